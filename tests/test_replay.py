import json
import shutil
from dataclasses import replace
from functools import partial
from itertools import count, pairwise

import numpy as np
import pytest
from PIL import Image, ImageFilter

from bags import (
    COLOR,
    DEPTH,
    TYPES,
    as_bgra_and_metres,
    as_compressed,
    as_speed,
    as_tf,
    own_message,
    rgb,
    write_bag,
)
from programs import QUICK_CUTTER, floret, json_lines, nearest, replay, table


def sizes_mm(heads):
    return [float(head["diameter_mm"]) for head in heads]


def test_a_camera_that_is_not_joined_to_the_machine_is_named(short_bag, tmp_path):
    """F43."""
    done = floret("replay", short_bag, "--out", tmp_path)
    assert 'does not join "camera_color_optical_frame" to "base_link"' in done.stderr
    assert "no mount was given" in done.stdout


def test_every_head_is_found_once_and_sized(results, truth, drive):
    heads = table(results / "heads.csv")
    assert ",".join(heads[0]).startswith(
        "id,x_m,y_m,z_m,diameter_mm,diameter_sd_mm,mass_g,decision"
    )
    real = [nearest(truth, float(head["x_m"]), float(head["y_m"])) for head in heads]
    assert real == truth
    errors_mm = [abs(a - b) for a, b in zip(sizes_mm(heads), sizes_mm(real), strict=True)]
    assert sum(errors_mm) / len(errors_mm) < 4

    summary = json.loads((results / "summary.json").read_text())
    stamps_ns = [ns for topic, ns, _ in drive if topic == COLOR]
    cut = [head for head in heads if head["decision"] == "cut"]
    counts = [summary[key] for key in ("frames", "heads", "targets", "faults")]
    assert counts == [len(stamps_ns), len(heads), len(cut), []]
    assert summary["cut_mass_g"] == pytest.approx(sum(float(head["mass_g"]) for head in cut))
    lines = json_lines((results / "detections.jsonl").read_text())
    assert [line["stamp_ns"] for line in lines] == stamps_ns
    assert (results / "report.html").read_text().count("data:image/jpeg") == len(heads)


def test_a_bag_from_rosbags_and_saved_detections_give_the_same_bytes(drive, results, tmp_path):
    bag, expected = write_bag(tmp_path / "bag", drive), (results / "heads.csv").read_bytes()
    replay(bag, tmp_path / "a", "--set", "detector.threads=1")
    assert (tmp_path / "a/heads.csv").read_bytes() == expected
    no_runtime = {"ORT_DYLIB_PATH": "absent.so"}
    options = ["--out", tmp_path / "b", "--detections", results / "detections.jsonl"]
    floret("replay", bag, *options, *QUICK_CUTTER, env=no_runtime)
    assert (tmp_path / "b/heads.csv").read_bytes() == expected


def test_plain_boxes_from_another_detector_are_sized_and_its_names_stay_text(
    simulated, truth, tmp_path
):
    with open(tmp_path / "boxes.jsonl", "w") as file:
        for line in json_lines((simulated / "truth.jsonl").read_text()):
            boxes = [{"box": head["box"], "score": 0.9, "class": "=1+1"} for head in line["heads"]]
            print(json.dumps({"stamp_ns": line["stamp_ns"], "detections": boxes}), file=file)
    options = ["--detections", tmp_path / "boxes.jsonl", "--set", "grade.names=[<b>,<b>,<b>]"]
    heads, _ = replay(simulated, tmp_path / "out", *options)
    errors_mm = [abs(a - b) for a, b in zip(sizes_mm(heads), sizes_mm(truth), strict=True)]
    assert sum(errors_mm) / len(errors_mm) < 6
    assert {head["class"] for head in heads} == {"'=1+1"}
    assert "<td>&lt;b&gt;<td>" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("convert", "tolerance_mm"),
    [(as_bgra_and_metres, 0.2), (as_compressed, 3), (partial(as_compressed, float_depth=True), 3)],
)
def test_other_encodings_give_the_same_sizes(short, short_heads, tmp_path, convert, tolerance_mm):
    heads, _ = replay(write_bag(tmp_path / "bag", [convert(*m) for m in short]), tmp_path / "out")
    assert sizes_mm(heads) == pytest.approx(sizes_mm(short_heads), abs=tolerance_mm)


def test_a_gap_in_the_frames_is_a_fault_with_its_times(short, tmp_path):
    first_ns = next(ns for topic, ns, _ in short if topic == COLOR)
    kept = [m for m in short if m[0] != DEPTH or not 0.51 < (m[1] - first_ns) / 1e9 < 0.99]
    _, summary = replay(write_bag(tmp_path / "bag", kept), tmp_path / "out")
    times = {"start_s": pytest.approx(0.5, abs=0.01), "end_s": pytest.approx(1, abs=0.01)}
    assert summary["faults"] == [{"kind": "depth_stopped", **times}]
    half_s = pytest.approx(0.5, abs=0.01)
    assert summary["gaps"] == {"count": 1, "lost_s": half_s, "longest_s": half_s}


def test_a_bump_that_shears_and_smears_a_frame_doubles_no_head_and_barely_moves_a_size(
    short, short_heads, tmp_path
):
    """F48."""

    def bumped(topic, ns, image):
        if topic == COLOR and next(frames) % 10 == 5:
            picture, shear = Image.fromarray(rgb(image)), (1, 0.03, -11, 0, 1, 0)
            picture = picture.transform(picture.size, Image.Transform.AFFINE, shear)
            pixels = np.asarray(picture.filter(ImageFilter.BoxBlur((0, 8))))
            image = replace(image, data=pixels.ravel())
        return topic, ns, image

    frames = count()
    heads, _ = replay(write_bag(tmp_path / "bag", [bumped(*m) for m in short]), tmp_path / "out")
    assert sizes_mm(heads) == pytest.approx(sizes_mm(short_heads), abs=3)


def test_a_commercial_arm_at_3_km_per_h_leaves_heads_for_lack_of_time(simulated, results, tmp_path):
    options = ["--out", tmp_path, "--detections", results / "detections.jsonl"]
    assert "no time for them at 3.0 km/h" in floret("replay", simulated, *options).stdout
    ripe = [head["id"] for head in table(results / "heads.csv") if head["decision"] == "cut"]
    heads = [head for head in table(tmp_path / "heads.csv") if head["id"] in ripe]
    assert {head["decision"] for head in heads} == {"cut", "no_time"}
    cuts_m = [float(head["x_m"]) for head in heads if head["decision"] == "cut"]
    assert all(later - earlier > 2.3 for earlier, later in pairwise(cuts_m))


@pytest.mark.parametrize("topic", ["/floret/arm", "/floret/plan"])
def test_a_replay_follows_recorded_arming(drive, results, tmp_path, topic):
    def arming(index, run_id):
        _, ns, sensor = drive[index]
        if topic == "/floret/arm":
            return topic, ns, TYPES.types["std_msgs/msg/Bool"](run_id > 0)
        return topic, ns, own_message("HarvestPlan", header=sensor.header, run_id=run_id)

    half = len(drive) // 2
    messages = [arming(0, 5), *drive[:half], arming(half, 0), *drive[half:]]
    heads, _ = replay(write_bag(tmp_path / "bag", messages), tmp_path / "out")
    armed = [head["decision"] for head in table(results / "heads.csv")]
    decisions = [head["decision"] for head in heads]
    assert decisions.count("disarmed") >= 3
    assert [decision.replace("disarmed", "cut") for decision in decisions] == armed


def test_a_cutter_that_falls_silent_is_in_the_summary(drive, tmp_path):
    report = own_message("CutReport", run_id=5, head_id=1, outcome=1)
    bag = write_bag(tmp_path / "bag", [("/floret/report", drive[0][1], report), *drive])
    _, summary = replay(bag, tmp_path / "out")
    assert [fault["kind"] for fault in summary["faults"]] == ["cutter_silent"]


def test_a_recorder_with_another_clock_makes_no_frame_late(short, short_heads, tmp_path):
    bag = write_bag(tmp_path / "bag", [(topic, ns + 10**15, m) for topic, ns, m in short])
    heads, summary = replay(bag, tmp_path / "a")
    assert (heads, summary["faults"]) == (short_heads, [])


def unaligned(topic, ns, message):
    if topic == DEPTH:
        message = replace(message, header=replace(message.header, frame_id="depth_optical"))
    return topic, ns, message


def unstamped(topic, ns, message):
    stamp = replace(message.header.stamp, sec=0, nanosec=0)
    return topic, ns, replace(message, header=replace(message.header, stamp=stamp))


def odometry_an_hour_out(topic, ns, message):
    if topic == "/odom":
        stamp = replace(message.header.stamp, sec=message.header.stamp.sec - 3600)
        message = replace(message, header=replace(message.header, stamp=stamp))
    return topic, ns, message


@pytest.mark.parametrize(
    ("spoil", "hint"),
    [
        (unaligned, "enable depth alignment"),
        (unstamped, "stamps are zero"),
        (
            lambda topic, *rest: (topic.replace("color/camera_info", "depth/info"), *rest),
            "one of: ",
        ),
    ],
)
def test_a_bag_that_cannot_give_heads_fails_and_keeps_the_last_result(
    short, results, tmp_path, spoil, hint
):
    out = shutil.copytree(results, tmp_path / "out")
    bag = write_bag(tmp_path / "bag", [spoil(*message) for message in short[:41]])
    assert hint in floret("replay", bag, "--out", out, exit_code=1).stderr
    files = lambda folder: {path.name: path.read_bytes() for path in folder.iterdir()}  # noqa: E731
    assert files(out) == files(results)


@pytest.mark.parametrize(
    ("convert", "said"),
    [
        (as_tf, "poses from Tf"),
        (as_speed, "poses from Speed"),
        (lambda topic, *rest: (topic.replace("odom", "wheels"), *rest), "odometry reads"),
        (lambda topic, *rest: topic != "/odom" and (topic, *rest), "from the pictures"),
    ],
)
def test_every_source_of_motion_gives_the_same_heads(short, short_heads, tmp_path, convert, said):
    def places_m(heads):
        return [float(head["x_m"]) - float(heads[0]["x_m"]) for head in heads]

    bag = write_bag(tmp_path / "bag", filter(None, (convert(*m) for m in short)))
    done = floret("replay", bag, "--out", tmp_path, *QUICK_CUTTER)
    heads = table(tmp_path / "heads.csv")
    assert said in done.stdout + done.stderr
    assert [head["decision"] for head in heads] == [head["decision"] for head in short_heads]
    assert places_m(heads) == pytest.approx(places_m(short_heads), abs=0.03)


def test_odometry_on_another_clock_is_named_with_the_gap_and_nothing_is_cut(short, tmp_path):
    bag = write_bag(tmp_path / "bag", [odometry_an_hour_out(*message) for message in short])
    assert "clocks_disagree, by -3600.0" in floret("replay", bag, "--out", tmp_path).stderr
    decisions = {head["decision"] for head in table(tmp_path / "heads.csv")}
    assert "position_lost" in decisions and "cut" not in decisions


def test_an_exclusion_mask_hides_heads_and_leaves_motion_to_the_rest(short_bag, tmp_path):
    mask = Image.new("L", (16, 9))
    mask.paste(255, (4, 0, 12, 9))
    mask.save(tmp_path / "mask.png")
    options = ["--set", f"roi.exclusion_mask={tmp_path / 'mask.png'}"]
    heads, summary = replay(short_bag, tmp_path / "out", *options)
    assert heads == [] and 0 < abs(summary["status"]["odometry_scale"] - 1) < 0.03


def test_a_simulated_run_is_scored_for_tracking_and_harvest(simulated, results, truth):
    tracking = json.loads(floret("eval", "tracking", results, simulated, "--json").stdout)
    assert tracking["IDSW"] == 0 and tracking["HOTA"] > 0.7
    harvest = json.loads(floret("eval", "harvest", results, simulated, "--json").stdout)
    ripe = sum(100 <= float(head["diameter_mm"]) <= 200 for head in truth)
    assert [harvest[key] for key in ("found", "doubled", "right_cuts")] == [len(truth), 0, ripe]


def test_simulate_repeats_exactly_and_never_overwrites_a_recording(short_bag, tmp_path):
    for name in "ab":
        floret("simulate", "--seed", 5, "--plants", 1, "--out", tmp_path / name)
    assert (tmp_path / "a/bag_0.mcap").read_bytes() == (tmp_path / "b/bag_0.mcap").read_bytes()
    assert "real recording" in floret("simulate", "--out", short_bag, exit_code=1).stderr
