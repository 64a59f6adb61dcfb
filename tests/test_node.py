import signal
import subprocess
import time
from pathlib import Path

import pytest
from tf2_msgs.msg import TFMessage

from bags import as_tf, write_bag
from live import nanoseconds, running_node
from programs import BUILT, nearest, replay


def udp_addresses(pid):
    """The local address of each UDP socket that a process holds, as /proc writes it."""
    inodes = {link.readlink().name for link in Path(f"/proc/{pid}/fd").iterdir()}
    tables = Path(f"/proc/{pid}/net").glob("udp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return {row[1].split(":")[0] for row in rows if f"socket:[{row[9]}]" in inodes}


def test_each_ripe_head_is_targeted_once_live_and_a_bag_of_the_drive_agrees(drive, truth, tmp_path):
    with running_node("-p", "mount.height_m:=1", "-p", "cutter.cycle_s:=0") as tractor:
        assert udp_addresses(tractor.process.pid) == {"0100007F"}, "DDS is not held to 127.0.0.1"
        assert not tractor.plans[-1].armed
        assert tractor.arm().success
        tractor.play(drive)
        tractor.idle(time.time_ns() + 100_000_000)
        tractor.wait_for(lambda: "frames_missing" in [f.kind for f in tractor.plans[-1].faults])
        tractor.process.send_signal(signal.SIGTERM)
        tractor.wait_for(lambda: not tractor.plans[-1].armed)
        assert tractor.process.wait(timeout=10) == 0

    plans = [plan for plan in tractor.plans if plan.targets]
    assert len({plan.run_id for plan in plans}) == 1
    assert {plan.header.frame_id for plan in plans} == {"odom"}
    assert all(nanoseconds(plan.valid_until) > nanoseconds(plan.header.stamp) for plan in plans)
    targets = {target.head_id: target for plan in plans for target in plan.targets}
    hit = {nearest(truth, t.crown_ground.x, t.crown_ground.y)["id"]: t for t in targets.values()}
    ripe = {head["id"] for head in truth if 100 <= float(head["diameter_mm"]) <= 200}
    small = {head["id"] for head in truth if float(head["diameter_mm"]) < 100}
    assert ripe and small
    assert len(hit) == len(targets), "a head has two ids"
    assert ripe <= hit.keys() and not small & hit.keys()

    heads, _ = replay(write_bag(tmp_path / "bag", drive), tmp_path / "out")
    cut = [head for head in heads if head["decision"] == "cut"]
    replayed = {nearest(truth, float(h["x_m"]), float(h["y_m"]))["id"]: h for h in cut}
    assert replayed.keys() == hit.keys()
    for id_, head in replayed.items():
        # A loaded machine may drop a live frame or two.
        tolerance_mm = float(head["diameter_sd_mm"])
        assert hit[id_].diameter_mm == pytest.approx(float(head["diameter_mm"]), abs=tolerance_mm)


@pytest.mark.parametrize(("source", "frame"), [("tf", "odom"), ("pictures", "floret_ground")])
def test_the_node_gives_targets_with_no_odometry_topic(drive, truth, source, frame):
    messages = [as_tf(*message) for message in drive]
    with running_node("-p", "mount.height_m:=1", "-p", "cutter.cycle_s:=0") as tractor:
        tractor.publish_on("/tf", TFMessage)
        tractor.arm()
        tractor.play([m for m in messages if source == "tf" or m[0] != "/tf"])
        tractor.idle(time.time_ns() + 100_000_000)
    plans = [plan for plan in tractor.plans if plan.targets]
    assert {plan.header.frame_id for plan in plans} == {frame}
    ripe = sum(100 <= float(head["diameter_mm"]) <= 200 for head in truth)
    assert len({target.head_id for plan in plans for target in plan.targets}) == ripe


def test_with_no_mount_the_node_measures_but_will_not_arm(drive):
    with running_node() as tractor:
        answer = tractor.arm()
        assert not answer.success and "mount.height_m" in answer.message
        tractor.play(drive[:241])
        tractor.wait_for(lambda: tractor.plans[-1].frames_processed > 0)
        assert "join camera_color_optical_frame to base_link" in tractor.arm().message
    assert not any(plan.armed or plan.targets for plan in tractor.plans)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["-p", "grade.min_diamter_mm:=90"], "grade.min_diameter_mm"),
        (["-p", "detector.device:=cuda"], "detector.device is cuda"),
        (["--params-file", "absent.yaml"], "absent.yaml"),
        (["-p", "mount.height_m=1"], "name:=value"),
    ],
)
def test_a_bad_setting_stops_the_node_with_the_reason(arguments, hint):
    command = [BUILT / "floret-node", "--ros-args", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert done.returncode == 1 and hint in done.stderr and "panicked" not in done.stderr
