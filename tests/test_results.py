"""What replay writes beside its table, and tuning at the desk."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest

from bags import COLOR, TYPES, read_drive, write_bag
from programs import QUICK_CUTTER, floret, json_lines, replay, table


def page_data(folder):
    elements = r'<script type="application/json" id="([^"]+)">(.*?)</script>'
    found = re.findall(elements, (folder / "report.html").read_text())
    return {name: json.loads(text) for name, text in found}


def test_the_report_has_each_heads_picture_history_and_reason_and_needs_no_network(results):
    data, heads = page_data(results), table(results / "heads.csv")
    assert [listed[0] for listed in data["run"][0]] == [int(head["id"]) for head in heads]
    for head in heads:
        details = data[f"details-{head['id']}"]
        assert details["picture"].startswith("data:image/jpeg")
        views_mm = [mm for mm, _ in details["history_mm"]]
        assert min(views_mm) - 0.1 <= float(head["diameter_mm"]) <= max(views_mm) + 0.1
        assert ("grade.min_diameter_mm" in details["reason"]) == (head["decision"] == "too_small")
    assert not re.search(r"(src|href)=.http", (results / "report.html").read_text())


def test_names_from_a_bag_and_a_model_stay_text(short_bag, results, tmp_path):
    name = "</script><img src=x>"
    saved = (results / "detections.jsonl").read_text().splitlines()[:60]
    (tmp_path / "saved.jsonl").write_text("\n".join(saved).replace("broccoli", f"@{name}"))
    (bag := tmp_path / "<img src=x>").symlink_to(short_bag)
    options = [
        "--detections",
        tmp_path / "saved.jsonl",
        "--set",
        f"grade.leave_classes=['@{name}']",
    ]
    heads, _ = replay(bag, tmp_path / "out", *options)
    assert {(head["class"], head["decision"]) for head in heads} == {
        (f"'@{name}", "unwanted_class")
    }
    assert "<img" not in (tmp_path / "out/report.html").read_text()
    assert name in page_data(tmp_path / "out")["details-1"]["reason"]


def test_the_video_keeps_time_and_rosbags_reads_the_results(short, short_heads, tmp_path):
    lost_ns = [ns for topic, ns, _ in short if topic == COLOR][40:43]
    bag = write_bag(tmp_path / "bag", [m for m in short if m[0] == "/odom" or m[1] not in lost_ns])
    heads, _ = replay(bag, tmp_path / "out", "--video", "--mcap")
    entries = ["-show_entries", "stream=nb_frames,width", "-of", "csv=p=0"]
    probe = ["ffprobe", "-v", "error", *entries, tmp_path / "out/annotated.mp4"]
    assert subprocess.check_output(probe, text=True).strip() == "960,60"

    messages = read_drive(tmp_path / "out/results.mcap")
    last = {topic: message for topic, _, message in messages}
    assert len(messages) == 4 * 57 and last["/floret/plan"].simulated
    assert bytes(last["/floret/annotated/compressed"].data[:2]) == b"\xff\xd8"
    # Read again by Jazzy's own definition, in place of the one in the file.
    kind = "visualization_msgs/msg/MarkerArray"
    markers = TYPES.deserialize_cdr(
        TYPES.serialize_cdr(last["/floret/markers"], kind), kind
    ).markers
    balls_mm = {marker.id: marker.scale.x * 1e3 for marker in markers if marker.ns == "heads"}
    sizes_mm = {int(head["id"]): float(head["diameter_mm"]) for head in heads}
    assert balls_mm == pytest.approx(sizes_mm, abs=0.1) and len(heads) == len(short_heads)
    (link,) = last["/tf"].transforms
    assert link.header.frame_id == markers[0].header.frame_id == "odom"

    replay(bag, tmp_path / "out")
    assert not list((tmp_path / "out").glob("*.m*")), "an earlier run's files are left"


def test_no_input_and_nobody_elses_file_is_replaced_or_removed(short_bag, tmp_path):
    (tmp_path / "standing.geojson").write_text("last week's")
    replay(short_bag, tmp_path, "--video")
    saved = (tmp_path / "detections.jsonl").read_bytes()
    for given, out in [(tmp_path / "annotated.mp4", tmp_path), (short_bag, short_bag)]:
        assert "would spoil" in floret("replay", given, "--out", out, "--mcap", exit_code=1).stderr
    replay(short_bag, tmp_path, "--detections", tmp_path / "detections.jsonl", "--end", 1)
    assert (tmp_path / "detections.jsonl").read_bytes() == saved
    assert (tmp_path / "standing.geojson").read_text() == "last week's"


def test_heads_left_standing_are_placed_on_the_earth(drive, short_bag, results, tmp_path):
    def on_earth(x_m, y_m):
        """Longitude and latitude, for a row that runs 30 degrees north of east."""
        place_m = complex(x_m, y_m) * np.exp(1j * np.radians(30))
        return [-0.5 + place_m.real / 67_137, 53 + place_m.imag / 111_286]

    def with_fix(topic, ns, message):
        yield topic, ns, message
        if topic == "/odom":
            at, kind = message.pose.pose.position, TYPES.types["sensor_msgs/msg/NavSatFix"]
            status = TYPES.types["sensor_msgs/msg/NavSatStatus"](2, 1)
            longitude, latitude = on_earth(at.x + 2, at.y)
            yield "/gps", ns, kind(message.header, status, latitude, longitude, 9.0, np.zeros(9), 0)

    bag = write_bag(tmp_path / "bag", [new for old in drive for new in with_fix(*old)])
    saved = ["--detections", results / "detections.jsonl"]
    options = ["--geojson", "--set", "gnss.x_m=2", "--set", "grade.min_diameter_mm=150", *saved]
    heads, _ = replay(bag, tmp_path, *options)
    standing = [head for head in heads if head["decision"] != "cut"]
    features = json.loads((tmp_path / "standing.geojson").read_text())["features"]
    assert 1 < len(standing) < len(heads)
    for head, feature in zip(standing, features, strict=True):
        assert feature["properties"]["id"] == int(head["id"])
        expected = on_earth(float(head["x_m"]), float(head["y_m"]))
        assert feature["geometry"]["coordinates"] == pytest.approx(expected, abs=4e-7)
    refusal = floret("replay", short_bag, "--out", tmp_path, "--geojson", exit_code=1)
    assert "NavSatFix" in refusal.stderr


def test_a_sweep_detects_once_and_compare_names_the_heads_that_changed(
    simulated, results, tmp_path
):
    vary = ["--vary", "grade.min_diameter_mm=100,150"]
    printed = floret("sweep", simulated, *vary, "--out", tmp_path, *QUICK_CUTTER).stdout
    assert (tmp_path / "1/heads.csv").read_bytes() == (results / "heads.csv").read_bytes()
    assert json.loads((tmp_path / "2/summary.json").read_text())["model"] is None
    pairs = zip(table(tmp_path / "1/heads.csv"), table(tmp_path / "2/heads.csv"), strict=True)
    changed = [int(a["id"]) for a, b in pairs if a["decision"] != b["decision"]]
    assert changed and printed.splitlines()[-1].split()[4] == str(len(changed))
    listed = json_lines(floret("compare", tmp_path / "1", tmp_path / "2", "--json").stdout)
    assert [pair["first"]["id"] for pair in listed] == changed
    wrong = ["--vary", "grade.min_diameter_mm=100,250", "--out", tmp_path / "new"]
    assert "below grade.max" in floret("sweep", simulated, *wrong, exit_code=2).stderr
    assert not (tmp_path / "new").exists()


def test_compare_goes_by_place_when_the_ids_differ(simulated, results, tmp_path):
    heads, _ = replay(simulated, tmp_path, "--start", 2)
    listed = json_lines(floret("compare", results, tmp_path, "--all", "--json").stdout)
    both = [pair for pair in listed if pair["first"] and pair["second"]]
    assert len(listed) == len(table(results / "heads.csv")) > len(both) == len(heads)
    assert all(pair["first"]["id"] > pair["second"]["id"] for pair in both)


def test_many_bags_each_get_a_folder_and_a_bad_one_stops_no_other(short_bag, short_heads, tmp_path):
    (tmp_path / "bad.mcap").write_text("not a bag")
    twin = shutil.copytree(short_bag, tmp_path / "other/bag")
    inputs = [short_bag, tmp_path / "bad.mcap", twin]
    done = floret("replay", *inputs, "--out", tmp_path / "out", *QUICK_CUTTER, exit_code=1)
    assert "bad.mcap" in done.stderr and "1 of 3" in done.stderr
    assert [table(tmp_path / f"out/{name}/heads.csv") for name in ("bag", "bag-2")] == [
        short_heads
    ] * 2


def test_the_benchmark_takes_every_frame_through_each_stage_and_row(short_bag):
    figures = json.loads(floret("bench", short_bag, "--rounds", 1, "--rows", 2, "--json").stdout)
    assert (figures["frames"], figures["size_px"]) == (60, [1280, 720])
    means_ms = [stage["mean_ms"] for stage in figures["times"].values()]
    assert min(means_ms) > 0 and figures["peak_memory_mb"] > 0
    assert sum(means_ms[:6]) == pytest.approx(figures["times"]["whole frame"]["mean_ms"])
    assert list(figures["rates"]) == ["in turn", "overlapped", "rows, in real time"]
