"""The real node on a looped clip, with something going wrong about three times a minute.

`python tests/soak.py BAG [MINUTES [SEED]]`, where BAG is from `floret simulate`.
"""

import gc
import math
import os
import random
import signal
import statistics
import struct
import sys
import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path

import numpy as np
from floret_interfaces.msg import CutReport
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import CompressedImage
from std_srvs.srv import SetBool, Trigger

from bags import COLOR, DEPTH, TYPES, read_drive
from live import along_m, moved, nanoseconds, ros_arguments, running_node
from programs import table

KNIFE_M, PERIODS = 1.5, 9
SETTINGS = {"mount.height_m": 1, "cutter.cycle_s": 0, "cutter.distance_m": KNIFE_M}
MEAN_CALM_S, LONGEST_MISHAP_S = 18, 4
ODOMETRY, INFO = "/odom", "/camera/camera/color/camera_info"
SILENCED = {
    "no colour": {COLOR},
    "no depth": {DEPTH},
    "no camera info": {INFO},
    "no odometry": {ODOMETRY},
    "nothing at all": {COLOR, DEPTH, INFO, ODOMETRY},
}
SPOILT = ["dark", "blank depth", "cut short", "wild stamps", "wild odometry stamps"]
DONE = ["odometry jump", "node frozen", "retune", "new model", "new row", "record", "viewer"]


class Mishaps:
    def __init__(self, tractor, seed):
        self.tractor, self.dice = tractor, random.Random(seed)
        self.kind, self.until_ns, self.counts = None, 0, Counter()
        self.jumped_m, self.undo = 0.0, lambda: None
        services = [(SetParameters, "set_parameters"), (Trigger, "record")]
        self.tuner, self.recorder = (
            tractor.node.create_client(kind, f"/floret/{name}") for kind, name in services
        )

    def spoil(self, topic, ns, raw):
        if ns >= self.until_ns:
            self.change(ns)
        if topic == ODOMETRY and self.jumped_m:
            raw = bytes(moved(TYPES.deserialize_cdr(raw, "nav_msgs/msg/Odometry"), self.jumped_m))
        if topic in SILENCED.get(self.kind, ()):
            return None
        if (self.kind, topic) in [("dark", COLOR), ("blank depth", DEPTH)]:
            return raw[:1000].ljust(len(raw), b"\0")
        if (self.kind, topic) == ("cut short", COLOR):
            return raw[:1000] + raw[:-2000:-1]
        if self.kind == ("wild odometry stamps" if topic == ODOMETRY else "wild stamps"):
            # The same for a frame's colour and its depth.
            wild_ns = int(random.Random(ns).uniform(-1, 1) ** 3 * 3e9)
            return raw[:4] + struct.pack("<iI", *divmod(ns + wild_ns, 10**9)) + raw[12:]
        return raw

    def change(self, ns):
        self.undo()
        self.undo, dice, tractor = lambda: None, self.dice, self.tractor
        if self.kind:
            self.kind, self.until_ns = None, ns + int(dice.expovariate(1 / MEAN_CALM_S) * 1e9)
            return
        self.kind = dice.choice([*SILENCED, *SPOILT, *DONE])
        self.until_ns = ns + int(dice.uniform(0, LONGEST_MISHAP_S) * 1e9)
        self.counts[self.kind] += 1
        match self.kind:
            case "odometry jump":
                self.jumped_m += dice.uniform(-2, 2)
            case "node frozen":
                tractor.process.send_signal(signal.SIGSTOP)
                self.undo = lambda: tractor.process.send_signal(signal.SIGCONT)
            case "retune":
                self.tune("grade.min_diameter_mm", dice.uniform(95, 105))
            case "new model":
                self.tune("detector.model", "")
            case "new row":
                tractor.arming.call_async(SetBool.Request(data=False))
                self.undo = lambda: tractor.arming.call_async(SetBool.Request(data=True))
            case "record":
                self.recorder.call_async(Trigger.Request())
            case "viewer":
                topic = "/floret/annotated/compressed"
                viewer = tractor.node.create_subscription(CompressedImage, topic, lambda _: None, 1)
                self.undo = lambda: tractor.node.destroy_subscription(viewer)

    def tune(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        self.tuner.call_async(SetParameters.Request(parameters=parameters))


class Cutter:
    """Strikes at the arrival in the last plan that held, and reports it."""

    def __init__(self, tractor):
        self.tractor, self.words, self.strokes_ns = tractor, {}, {}
        self.reports = tractor.node.create_publisher(CutReport, "/floret/report", 10)
        self.processed = 0

    def work(self):
        for plan in self.tractor.plans:
            check(plan)
            now_ns, self.processed = nanoseconds(plan.header.stamp), plan.frames_processed
            for name, (arrival_ns, valid_ns) in self.words.items():
                if arrival_ns <= min(now_ns, valid_ns) and name not in self.strokes_ns:
                    self.strokes_ns[name] = arrival_ns
                    run_id, head_id = name
                    self.reports.publish(CutReport(run_id=run_id, head_id=head_id, outcome=1))
            self.words = {
                (plan.run_id, t.head_id): (nanoseconds(t.arrival), nanoseconds(plan.valid_until))
                for t in plan.targets
                if t.committed and t.arriving
            }
        self.tractor.plans.clear()
        self.tractor.diagnostics.clear()


def check(plan):
    assert math.isfinite(plan.speed_m_per_s + plan.advised_speed_m_per_s), plan
    for t in plan.targets:
        numbers = [t.crown_ground.x, t.crown_machine.y, t.cut_height_m, t.diameter_mm, t.mass_g]
        assert math.isfinite(sum(numbers)) and t.to_go_m > 0, plan
        assert not t.arriving or nanoseconds(t.arrival) >= nanoseconds(plan.header.stamp), plan


def resources(pid):
    """Memory in MB, threads and open files."""
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    memory_mb = int(status["VmRSS"].split()[0]) / 1000
    return memory_mb, int(status["Threads"]), len(os.listdir(f"/proc/{pid}/fd"))


def struck(strokes_ns, began_ns, drive, truth):
    """For each stroke: its lap and head, and how far along the row from that head it fell."""
    poses = [(ns - drive[0][1], along_m(m)) for topic, ns, m in drive if topic == ODOMETRY]
    times_ns, places_m = np.array(poses).T
    lap_m, heads_m = places_m[-1] - places_m[0], np.array([float(head["x_m"]) for head in truth])
    for ns in strokes_ns:
        lap, into_ns = divmod(ns - began_ns, times_ns[-1])
        knife_m = lap * lap_m + np.interp(into_ns, times_ns, places_m) - KNIFE_M
        misses_m = (knife_m - heads_m + lap_m / 2) % lap_m - lap_m / 2
        head = abs(misses_m).argmin()
        yield (round((knife_m - heads_m[head]) / lap_m), head), 1e3 * abs(misses_m[head])


def soak(bag, minutes=45, seed=1):
    drive, logging = read_drive(bag), os.environ | {"RUST_LOG": "info,ort=error,latency=debug"}
    laps = math.ceil(minutes * 60e9 / (drive[-1][1] - drive[0][1]))
    samples = []

    def each_message(topic, ns, raw):
        cutter.work()
        if not samples or ns > samples[-1][0] + 10**9:
            assert tractor.process.poll() is None, "the node has died"
            samples.append((ns, cutter.processed, *resources(tractor.process.pid)))
        return mishaps.spoil(topic, ns, raw)

    with tempfile.TemporaryFile("w+") as log:
        with running_node(*ros_arguments(SETTINGS), stderr=log, env=logging) as tractor:
            mishaps, cutter = Mishaps(tractor, seed), Cutter(tractor)
            assert tractor.arm().success
            gc.freeze()  # or this process would stall, to look through the clip
            tractor.play(drive, laps, spoil=each_message)
            mishaps.undo()
        log.seek(0)
        lines = [line.split() for line in log if "ms:" in line]
    times_s = np.array([datetime.fromisoformat(words[0]).timestamp() for words in lines])
    latencies_ms = np.array([float(words[-1]) for words in lines])
    strokes_ns, samples_ns = np.array([*cutter.strokes_ns.values()]), [ns for ns, *_ in samples]
    truth = table(bag / "truth.csv")
    heads, misses_mm = zip(*struck(strokes_ns, samples_ns[0], drive, truth), strict=True)

    print(
        "| until minute | frames | strokes | miss, mm: median, 95% | to plan, ms: median, p99",
        end=" ",
    )
    print("| memory, MB: median, most | threads | files |")
    memories_mb = []
    for part in np.array_split(np.array(samples), PERIODS):
        (first_ns, before, *_), (last_ns, after, *_) = part[0], part[-1]
        misses = np.array(misses_mm)[(first_ns <= strokes_ns) & (strokes_ns < last_ns)]
        latencies = latencies_ms[(first_ns <= times_s * 1e9) & (times_s * 1e9 < last_ns)]
        memory_mb, threads, files = np.median(part[:, 2:], axis=0)
        memories_mb.append(memory_mb)
        print(
            f"| {(last_ns - samples_ns[0]) / 60e9:.0f} | {after - before:.0f} | {len(misses)}",
            "| {:.1f}, {:.1f}".format(*np.percentile(misses, [50, 95])),
            "| {:.1f}, {:.1f}".format(*np.percentile(latencies, [50, 99])),
            f"| {memory_mb:.0f}, {part[:, 2].max():.0f} | {threads:.0f} | {files:.0f} |",
        )
    ripe = laps * sum(100 <= float(head["diameter_mm"]) <= 200 for head in truth)
    print(f"{mishaps.counts.total()} mishaps: {dict(mishaps.counts)}")
    print(
        f"{len(heads)} strokes for {ripe} ripe heads, {len(heads) - len(set(heads))} of them second"
    )
    print(f"{sum(mm > 40 for mm in misses_mm)} over 40 mm off; the worst, {max(misses_mm):.0f} mm")
    assert tractor.process.returncode == 0 and len(heads) == len(set(heads))
    assert statistics.mean(memories_mb[-3:]) < 1.1 * statistics.mean(memories_mb[1:4]), "it grows"


if __name__ == "__main__":
    soak(Path(sys.argv[1]), *map(int, sys.argv[2:]))
