"""Each kind of camera and file, through replay."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import drivers
from bags import COLOR, DEPTH, as_compressed, read_drive, rgb, write_bag
from programs import QUICK_CUTTER, floret, json_lines, nearest, replay, table

ROOT = Path(__file__).parents[1]


def sizes_mm(heads):
    return [float(head["diameter_mm"]) for head in heads]


def assert_true(heads, truth, tolerance_mm):
    """Each true head once, with that mean error."""
    assert len(heads) == len(truth) > 0
    assert np.abs(np.subtract(sizes_mm(heads), sizes_mm(truth))).mean() < tolerance_mm


def simulate(folder, *options):
    floret("simulate", "--seed", 2001, "--out", folder, *options)
    return read_drive(folder), table(folder / "truth.csv")


@pytest.fixture(scope="module")
def brief(drive):
    """The first second, in which two heads go by."""
    return drive[:129]


@pytest.fixture(scope="module")
def expected(brief, tmp_path_factory):
    folder = tmp_path_factory.mktemp("brief")
    heads, _ = replay(write_bag(folder / "bag", brief), folder / "out")
    assert heads
    return heads


def test_one_row_gives_the_same_heads_through_every_camera(tmp_path):
    def demo(*options):
        floret("demo", "--seed", 2002, "--plants", 6, "--out", tmp_path, *options)
        return table(tmp_path / "heads.csv")

    d435 = demo()
    assert len(d435) >= 5
    for options, tolerance_mm in [
        (["--scenario", "zed2-3kmh"], 3),
        (["--scenario", "zed2-default"], 4),
        (["--scenario", "zed2-3kmh", "--depth", "stereo"], 4),
        (["--mount-deg", "0,0,-90"], 4),
        (["--mount-deg", "0,0,180"], 3),
    ]:
        heads = demo(*options)
        assert_true(heads, d435, tolerance_mm)
        sideways_m = [[float(head["y_m"]) for head in run] for run in (heads, d435)]
        assert sideways_m[0] == pytest.approx(sideways_m[1], abs=0.04), options


def test_the_band_of_a_turned_camera_follows_the_row_and_its_boxes_replay(tmp_path):
    _, truth = simulate(tmp_path / "bag", "--plants", 2, "--mount-deg", "0,0,90")
    params = ["--params", tmp_path / "bag/params.yaml"]
    heads, summary = replay(tmp_path / "bag", tmp_path / "a", *params)
    assert_true(heads, truth, 6)
    assert not summary["faults"]
    saved = tmp_path / "a/detections.jsonl"
    boxes = np.array(
        [one["box"] for line in json_lines(saved.read_text()) for one in line["detections"]]
    )
    assert boxes[:, 1].min() >= 180 and boxes[:, 3].max() <= 540
    assert boxes[:, 0].min() < 100 and boxes[:, 2].max() > 1180
    assert replay(tmp_path / "bag", tmp_path / "b", *params, "--detections", saved)[0] == heads


@pytest.mark.parametrize("codec", ["", "png", "rvl"])
@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
def test_compressed_depth_of_every_kind_gives_the_same_sizes(
    brief, expected, tmp_path, encoding, codec
):
    """F08."""
    bag = write_bag(
        tmp_path / "bag", [drivers.as_compressed_depth(*m, encoding, codec) for m in brief]
    )
    assert sizes_mm(replay(bag, tmp_path / "out")[0]) == pytest.approx(sizes_mm(expected), abs=0.3)


@pytest.mark.parametrize("encoding", ["yuv422_yuy2", "yuv422"])
def test_padded_yuv_gives_the_same_sizes(brief, expected, tmp_path, encoding):
    bag = write_bag(tmp_path / "bag", [drivers.as_yuv(*m, encoding) for m in brief])
    heads, _ = replay(bag, tmp_path / "out")
    assert sizes_mm(heads) == pytest.approx(sizes_mm(expected), abs=2.5)
    assert [head["decision"] for head in heads] == [head["decision"] for head in expected]


def test_a_zeds_defaults_need_no_tuning_under_its_old_names_or_its_new(tmp_path):
    """F49 and F50."""
    drive, truth = simulate(tmp_path / "row", "--scenario", "zed2-default", "--plants", 6)
    for names in ("old", "new"):
        bag = write_bag(tmp_path / names, [drivers.as_zed(*m, names) for m in drive])
        heads, summary = replay(bag, tmp_path / "a", "--params", ROOT / "config/zed2.yaml")
        assert_true(heads, truth, 4)
        (images,) = summary["image_formats"]
        assert (images["size_px"], round(images["rate_hz"]), summary["faults"]) == (
            [640, 360],
            15,
            [],
        )
        assert replay(bag, tmp_path / "b")[0] == heads


def test_a_camera_that_comes_back_small_and_slow_is_followed_and_reported(drive, truth, tmp_path):
    """F46."""
    frames_ns = [ns for topic, ns, _ in drive if topic == COLOR]
    dropped = set(frames_ns[61::2])
    kept = [m for m in drive if m[1] not in dropped]
    bag = write_bag(
        tmp_path / "bag", [drivers.as_vga(*m) if m[1] >= frames_ns[60] else m for m in kept]
    )
    done = floret("replay", bag, "--out", tmp_path, *QUICK_CUTTER)
    assert (
        "from 1280x720 to 640x480" in done.stderr and "640x480 at 15 fps from 2.00 s" in done.stdout
    )
    assert_true(table(tmp_path / "heads.csv"), truth, 4)


def test_depth_that_is_really_colour_or_empty_is_named_with_what_it_carries(brief, tmp_path):
    """F09."""
    packed = [as_compressed(*m) for m in brief[:21] if m[0] == COLOR]
    empty = [
        (f"{COLOR}/compressedDepth", ns, replace(m, format="", data=m.data[:0]))
        for _, ns, m in packed
    ]
    bag = write_bag(tmp_path / "bag", brief[:21] + packed + empty)
    for end, carried in [("", '"rgb8"'), ("/compressed", "jpeg"), ("/compressedDepth", "empty")]:
        options = ["--out", tmp_path / "out", "--set", f"topics.depth={COLOR}{end}"]
        error = floret("replay", bag, *options, exit_code=1).stderr.splitlines()[-1]
        assert f"{COLOR}{end}:" in error and carried in error and "16UC1" in error


def test_the_mount_comes_from_tf_unless_a_parameter_states_it(brief, expected, tmp_path):
    link = drivers.mount_on_tf(drivers.on(brief, COLOR)[0].header, [0.0, 0.3, 1.2], [0, 0, 0])
    bag = write_bag(tmp_path / "bag", [("/tf_static", brief[0][1], link), *brief])
    for options, shift_m in [
        ([], [0.3, 0.2]),
        (["--set", "mount.height_m=1"], [0, 0]),
        (["--set", "mount.y_m=0.1"], [0.1, 0.2]),
    ]:
        heads, _ = replay(bag, tmp_path / "out", *options)
        moved_m = [float(heads[0][key]) - float(expected[0][key]) for key in ("y_m", "z_m")]
        assert moved_m == pytest.approx(shift_m, abs=0.005)
    link.transforms[0].transform.translation.z = 0.1
    bag = write_bag(tmp_path / "low", [("/tf_static", brief[0][1], link), *brief[:21]])
    assert "set mount.*" in floret("replay", bag, "--out", tmp_path / "out", exit_code=1).stderr


def test_unaligned_depth_from_topics_and_through_librealsense_gives_the_same_heads(
    unaligned, sdk_recording, tmp_path
):
    heads, _ = replay(unaligned, tmp_path / "a")
    assert_true(heads, table(unaligned / "truth.csv"), 4)
    played, summary = replay(sdk_recording, tmp_path / "b")
    # The SDK gives no pair until it has seen both streams.
    assert summary["frames"] >= len(drivers.on(read_drive(unaligned), COLOR)) - 1
    assert sizes_mm(played) == pytest.approx(sizes_mm(heads), abs=0.2)


def test_a_real_sdk_recording_opens_and_another_ros_1_bag_is_told_how_to_convert(data, tmp_path):
    _, summary = replay(data / "bags/ros1-realsense-sdk/single_depth_color_640x480.bag", tmp_path)
    assert (summary["frames"], summary["image_formats"][0]["size_px"]) == (1, [640, 480])
    other = next((data / "bags/ros1-spot-raw").glob("*.bag"))
    assert "rosbags-convert" in floret("replay", other, "--out", tmp_path, exit_code=1).stderr


def test_a_raw_pair_is_matched_from_topics_and_from_a_side_by_side_video(tmp_path):
    drive, truth = simulate(
        tmp_path / "bag", "--scenario", "zed2-3kmh", "--depth", "stereo", "--plants", 2
    )
    assert_true(replay(tmp_path / "bag", tmp_path / "a")[0], truth, 5)
    eyes = [drivers.on(drive, f"{side}/color/raw/image") for side in ("left", "right")]
    video = drivers.write_video(
        tmp_path / "pair.avi", [np.hstack([rgb(a), rgb(b)]) for a, b in zip(*eyes, strict=True)]
    )
    assert "factory file" in floret("replay", video, "--out", tmp_path / "b", exit_code=1).stderr
    infos = [drivers.on(drive, f"{side}/color/raw/camera_info")[0] for side in ("left", "right")]
    factory = drivers.write_factory_file(tmp_path / "SN1.conf", *infos)
    heads, summary = replay(video, tmp_path / "b", "--set", f"camera.calibration={factory}")
    assert_true(heads, truth, 5)
    assert not summary["faults"]


def test_a_video_or_a_folder_with_no_depth_is_sized_by_a_reference(drive, truth, tmp_path):
    pictures = [rgb(image) for image in drivers.on(drive, COLOR)]
    video = drivers.write_video(tmp_path / "row.avi", pictures)
    assert (
        "reference.length_mm"
        in floret("replay", video, "--out", tmp_path / "a", exit_code=1).stderr
    )
    # A 100 mm card among the crowns, 0.45 m below a focal length of 920 px.
    reference = ["--set", "reference.length_mm=100", "--set", "reference.length_px=204"]
    heads, summary = replay(video, tmp_path / "a", *reference)
    assert_true(heads, truth, 15)
    errors = np.subtract(sizes_mm(heads), sizes_mm(truth)) / [
        float(h["diameter_sd_mm"]) for h in heads
    ]
    assert np.abs(errors).max() < 3 and not summary["faults"]
    (tmp_path / "folder").mkdir()
    for index, picture in enumerate(pictures[:40]):
        Image.fromarray(picture).save(tmp_path / f"folder/{index}.JPG", quality=95)
    first, _ = replay(tmp_path / "folder", tmp_path / "b", *reference)
    assert sizes_mm(first[:2]) == pytest.approx(sizes_mm(heads[:2]), rel=0.05)

    bag = write_bag(tmp_path / "bag", [m for m in drive if m[0] != DEPTH])
    with_wheels, _ = replay(bag, tmp_path / "c", *reference)
    assert [nearest(truth, float(h["x_m"]), float(h["y_m"])) for h in with_wheels] == truth


def test_a_real_folder_with_depth_is_followed_until_the_hand_turns_the_camera(data, tmp_path):
    floret(
        "replay",
        data / "stereo/moving-rgbd-7scenes",
        "--out",
        tmp_path,
        "--set",
        "camera.rate_hz=10",
    )
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["frames"] == 60 and summary["status"]["frames_placed"] > 15
    assert "camera_knocked" in [fault["kind"] for fault in summary["faults"]]
