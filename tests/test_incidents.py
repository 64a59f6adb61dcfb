"""The node's incident recorder, and replays of what it writes."""

import json
import re
import time
from pathlib import Path

import pytest
from floret_interfaces.msg import CutReport
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from bags import read_drive, write_bag
from live import nanoseconds, ros_arguments, running_node
from programs import floret, table

RIG = {"mount.height_m": 1, "cutter.cycle_s": 0}


def record(tractor):
    """Gives the bag, once it is whole."""
    answer = tractor.call(Trigger, "record")
    assert answer.success, answer.message
    tractor.wait_for(Path(answer.message, "metadata.yaml").exists)
    return Path(answer.message)


def replay_incident(bag, out, *options):
    """The heads, and the numbers of plans that were repeated and published."""
    printed = floret("replay", bag, "--out", out, *options).stdout
    counts = re.match(r"(\d+) of the node's (\d+) plans", printed).groups()
    return table(out / "heads.csv"), *map(int, counts)


def test_an_incident_replays_to_the_very_plans_of_the_node_and_can_be_retuned(drive, tmp_path):
    settings = RIG | {"incidents.folder": tmp_path / "incidents", "grade.min_diameter_mm": 90}
    with running_node(*ros_arguments(settings)) as tractor:
        tractor.arm()
        tractor.play(drive)
        bag = record(tractor)
    heads, repeated, published = replay_incident(bag, tmp_path / "a")
    assert repeated == published > 100

    recorded = [m for topic, _, m in read_drive(bag) if topic == "/floret/incident/plans"]
    sizes = lambda plan: [(t.head_id, t.diameter_mm, t.to_go_m) for t in plan.targets]  # noqa: E731
    by_stamp = {nanoseconds(plan.header.stamp): sizes(plan) for plan in recorded}
    live = [plan for plan in tractor.plans if nanoseconds(plan.header.stamp) <= max(by_stamp)]
    assert all(sizes(plan) == by_stamp[nanoseconds(plan.header.stamp)] for plan in live)
    targeted = {target.head_id for plan in live for target in plan.targets}
    assert {int(head["id"]) for head in heads if head["decision"] == "cut"} == targeted != set()
    assert (tmp_path / "a/report.html").read_text().count("data:image/jpeg") >= len(heads) - 1
    assert "grade.min_diameter_mm: 90.0" in (bag / "params.yaml").read_text()

    heads, repeated, _ = replay_incident(bag, tmp_path / "b", "--set", "grade.min_diameter_mm=195")
    assert repeated < published and "too_small" in {head["decision"] for head in heads}
    refusal = floret("replay", bag, "--out", tmp_path / "c", "--frames", exit_code=1)
    assert "incidents.frames_s" in refusal.stderr


def test_a_fault_and_a_missed_cut_are_recorded_unasked_but_not_while_disarmed(short, tmp_path):
    def causes():
        return [path.parent.name.split("_floret_")[1] for path in tmp_path.glob("*/metadata.yaml")]

    with running_node(*ros_arguments(RIG | {"incidents.folder": tmp_path})) as tractor:
        reports = tractor.node.create_publisher(CutReport, "/floret/report", 10)
        tractor.wait_for(lambda: tractor.plans[-1].faults)
        tractor.idle(time.time_ns() + 2_500_000_000)
        assert not causes()
        tractor.arm()
        tractor.wait_for(causes)
        assert "frames_missing" in causes()
        tractor.play(short)
        tractor.wait_for(lambda: any(plan.targets for plan in tractor.plans))
        plan = next(plan for plan in reversed(tractor.plans) if plan.targets)
        head_id = plan.targets[0].head_id
        # The drive's end is a fault too, and an incident takes the name of its first cause.
        tractor.wait_for(lambda: "motion_lost" in [f.kind for f in tractor.plans[-1].faults])
        tractor.idle(time.time_ns() + 2_500_000_000)
        reports.publish(CutReport(run_id=plan.run_id, head_id=head_id, outcome=CutReport.MISSED))
        tractor.wait_for(lambda: "missed_cut" in causes())


def test_whole_frames_are_kept_within_the_quota_and_only_its_own_files_go(short, tmp_path):
    shelf = tmp_path / "incidents"
    (shelf / "2001_floret_asked").mkdir(parents=True)
    (shelf / "2001_floret_asked/bag_0.mcap").write_text("somebody's")
    settings = {"incidents.folder": shelf, "incidents.frames_s": 30, "incidents.quota_mb": 200}
    with running_node(*ros_arguments(RIG | settings)) as tractor:
        scale = [Parameter("sizing.scale", value=1.1).to_parameter_msg()]
        tractor.call(SetParameters, "set_parameters", parameters=scale)
        tractor.play(short)
        kept = record(tractor).rename(shelf / "keep this")
        noted = record(tractor)
        (noted / "notes.txt").write_text("the left wheel")
        bags = [record(tractor) for _ in range(3)]
    assert [bag.exists() for bag in bags] == [False, True, True]
    assert sum(file.stat().st_size for bag in bags[1:] for file in bag.iterdir()) < 200e6
    assert [file.name for file in noted.iterdir()] == ["notes.txt"]
    assert (shelf / "2001_floret_asked/bag_0.mcap").exists()

    assert "/recorded/color/image_raw" in {topic for topic, _, _ in read_drive(kept)}
    measured, *_ = replay_incident(kept, tmp_path / "a")
    done = floret("replay", kept, "--frames", "--out", tmp_path / "b")
    assert "frames_missing" not in done.stderr or "fault frames_missing" in done.stdout
    again = table(tmp_path / "b/heads.csv")
    assert float(again[-1]["diameter_mm"]) == pytest.approx(
        float(measured[-1]["diameter_mm"]), abs=3
    )


def test_a_stored_incident_opens_whole(tmp_path):
    stored = Path(__file__).with_name("fixtures") / "v1/incident"
    assert "another release" not in floret("replay", stored, "--out", tmp_path).stderr
    heads, _, published = replay_incident(stored, tmp_path)
    found = [(head["diameter_mm"], head["decision"]) for head in heads]
    assert (found, published) == ([("110.0", "cut"), ("172.8", "cut")], 56)
    assert (
        json.loads((tmp_path / "summary.json").read_text())["parameters"]["grade.confidence"] == 0.9
    )
    floret("params", "check", stored / "params.yaml")


def test_a_later_releases_incident_is_refused_by_its_version(tmp_path):
    def as_version_2(topic, raw):
        return bytes(raw).replace(b"format_version\x01", b"format_version\x02")

    stored = read_drive(Path(__file__).with_name("fixtures") / "v1/incident")
    bag = write_bag(tmp_path / "bag", stored, spoil=as_version_2)
    assert "newer Floret" in floret("replay", bag, "--out", tmp_path, exit_code=1).stderr
