"""Plays a drive to the real node over ROS, as a camera, a tractor and a cutter controller would.

Run it as a program to benchmark the node: `python tests/live.py BAG [SECONDS]`.
"""

import gc
import math
import os
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from floret_interfaces.msg import CutReport, HarvestPlan
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import SetBool

from bags import COLOR, DEPTH, TYPES, read_drive
from programs import BUILT

# Both ends read these when they start. LOCALHOST would add a transport on every interface.
os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(Path(__file__).with_name("loopback.xml"))
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SYSTEM_DEFAULT"
os.environ["ROS_DOMAIN_ID"] = str(60 + os.getpid() % 40)
for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "FASTDDS_DEFAULT_PROFILES_FILE"):
    os.environ.pop(name, None)
# Keeps these runs out of the user's own harvest log.
ROS_HOME = tempfile.TemporaryDirectory()
os.environ["ROS_HOME"] = ROS_HOME.name

TOPICS = {
    COLOR: Image,
    DEPTH: Image,
    "/camera/camera/color/camera_info": CameraInfo,
    "/odom": Odometry,
}


class Listener:
    def __init__(self):
        self.node = rclpy.create_node("tractor")
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.reports = []
        self.node.create_subscription(CutReport, "/floret/report", self.reports.append, 1000)

    def wait_for(self, condition, patience_s=60):
        deadline = time.monotonic() + patience_s
        while not condition():
            assert time.monotonic() < deadline, "what was waited for did not happen"
            self.executor.spin_once(timeout_sec=0.02)

    def wait_for_line(self, process, hint):
        with ThreadPoolExecutor() as pool:
            found = pool.submit(any, (hint in line for line in process.stderr))
            try:
                self.wait_for(found.done)
            finally:
                if not found.done():
                    process.kill()
        assert found.result()


class Tractor(Listener):
    def __init__(self, process):
        super().__init__()
        self.process = process
        self.plans, self.diagnostics = [], []
        self.node.create_subscription(HarvestPlan, "/floret/plan", self.plans.append, 1000)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self.diagnostics.append, 100)
        self.publishers = {t: self.node.create_publisher(kind, t, 5) for t, kind in TOPICS.items()}
        self.arming = self.node.create_client(SetBool, "/floret/arm")
        self.clients = {"arm": self.arming}

    def wait_until_ready(self):
        self.wait_for(lambda: all(p.get_subscription_count() for p in self.publishers.values()))
        self.wait_for(lambda: self.plans and self.arming.service_is_ready())

    def idle(self, until_ns):
        while (left_ns := until_ns - time.time_ns()) > 0:
            self.executor.spin_once(timeout_sec=left_ns / 1e9)

    def arm(self, armed=True):
        return self.call(SetBool, "arm", data=armed)

    def call(self, kind, service, **request):
        if service not in self.clients:
            self.clients[service] = self.node.create_client(kind, os.path.join("/floret", service))
        self.wait_for(self.clients[service].service_is_ready)
        answer = self.clients[service].call_async(kind.Request(**request))
        self.wait_for(answer.done)
        return answer.result()

    def said(self, key):
        """Each value that the diagnostics have given for that key."""
        values = (value for message in self.diagnostics for value in message.status[0].values)
        return [value.value for value in values if value.key == key]

    def publish_on(self, topic, kind):
        self.publishers[topic] = self.node.create_publisher(kind, topic, 5)
        self.wait_for(self.publishers[topic].get_subscription_count)

    def play(self, drive, laps=1, midway=lambda: None, spoil=lambda topic, ns, raw: raw):
        """Publishes in real time, restamped to now. Each lap carries on along the row.

        A message that is spoilt to None is left out.
        """
        first_ns, last_ns = drive[0][1], drive[-1][1]
        serialised = [bytearray(TYPES.serialize_cdr(m, m.__msgtype__)) for _, _, m in drive]
        shift_ns, colors_ns = time.time_ns() + 50_000_000 - first_ns, []
        for lap in range(laps):
            for (topic, ns, message), raw in zip(drive, serialised, strict=True):
                if lap and topic == "/odom":
                    raw = bytearray(
                        moved(message, lap * (along_m(drive[-1][2]) - along_m(drive[0][2])))
                    )
                stamp_ns = ns + shift_ns + lap * (last_ns - first_ns)
                # The first header follows the CDR preamble and, in TF, a count.
                struct.pack_into("<iI", raw, 8 if topic == "/tf" else 4, *divmod(stamp_ns, 10**9))
                payload = spoil(topic, stamp_ns, bytes(raw))
                self.idle(stamp_ns)
                if payload is not None:
                    self.publishers[topic].publish(payload)
                colors_ns += [stamp_ns] * (topic == COLOR)
                if message is drive[len(drive) // 2][2]:
                    midway()
        # A slow computer has had no time to listen.
        self.idle(time.time_ns() + 50_000_000)
        return colors_ns


def along_m(odometry):
    return odometry.pose.pose.position.x


def moved(odometry, by_m):
    pose = odometry.pose.pose
    pose = replace(pose, position=replace(pose.position, x=pose.position.x + by_m))
    odometry = replace(odometry, pose=replace(odometry.pose, pose=pose))
    return TYPES.serialize_cdr(odometry, odometry.__msgtype__)


def nanoseconds(stamp):
    return stamp.sec * 10**9 + stamp.nanosec


def nearest_approaches_m(plans):
    """How near each target was to its knife when it left the plan, as a report makes it do."""
    return {t.head_id: t.to_go_m for plan in plans for t in plan.targets}.values()


def ros_arguments(settings):
    return [word for name, value in settings.items() for word in ("-p", f"{name}:={value}")]


def start(*command, **pipes):
    # With SIGXFSZ left ignored, a limit on file size acts as a full disk does.
    return subprocess.Popen(list(map(str, command)), text=True, restore_signals=False, **pipes)


def start_node(*arguments, **pipes):
    return start(BUILT / "floret-node", "--ros-args", *arguments, **pipes)


def stop(process):
    process.send_signal(signal.SIGINT)
    try:
        process.wait(timeout=20)
    finally:
        process.kill()


@contextmanager
def program(*command, **pipes):
    process = start(*command, **pipes)
    try:
        yield process
    finally:
        stop(process)


def simulator(settings):
    arguments = ["--ros-args", *ros_arguments(settings)]
    return program(BUILT / "floret-simulator", *arguments, stdout=subprocess.PIPE)


@contextmanager
def ros():
    rclpy.init()
    try:
        yield
    finally:
        rclpy.try_shutdown()


@contextmanager
def running_node(*arguments, is_ready=True, **pipes):
    with ros():
        tractor = Tractor(start_node(*arguments, **pipes))
        try:
            if is_ready:
                tractor.wait_until_ready()
            yield tractor
        finally:
            stop(tractor.process)
            # A failed test's traceback would keep its publishers alive for the tests after it.
            tractor.node.destroy_node()


def cpu_s(pid):
    ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def spread(times_ms):
    percentiles = statistics.quantiles(times_ms, n=100)
    return f"median {percentiles[49]:.1f} ms, p99 {percentiles[98]:.1f} ms"


def benchmark(bag, seconds):
    drive, logging = read_drive(bag), os.environ | {"RUST_LOG": "info,ort=error,latency=debug"}
    settings, launched = ["--params-file", bag / "params.yaml"], datetime.now(UTC)
    with tempfile.TemporaryFile("w+") as log:
        with running_node(*settings, stderr=log, env=logging) as tractor:
            tractor.arm()
            # A heap of messages would make this process stall, to collect its garbage.
            gc.disable()
            pid, began_s = tractor.process.pid, time.monotonic()
            used_s = cpu_s(pid)
            colors_ns = tractor.play(drive, math.ceil(seconds * 1e9 / (drive[-1][1] - drive[0][1])))
            share = (cpu_s(pid) - used_s) / (time.monotonic() - began_s)
            tractor.idle(time.time_ns() + 300_000_000)
            last, status = tractor.plans[-1], Path(f"/proc/{pid}/status").read_text()
        log.seek(0)
        lines = log.readlines()
    ready = next(datetime.fromisoformat(line.split()[0]) for line in lines if "ready" in line)
    print(f"ready after {(ready - launched).total_seconds():.2f} s")
    print(
        f"{len(colors_ns)} sent, {last.frames_received} received, {last.frames_processed} processed"
    )
    print(f"CPU: {share:.0%} of one core; peak memory:", status.split("VmHWM:")[1].split()[0], "kB")
    for name, place in [("received", -1), ("exposure", -2)]:
        times_ms = [float(line.split()[place]) for line in lines if "ms:" in line]
        print(f"{name} to plan:", spread(times_ms))


if __name__ == "__main__":
    benchmark(Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 10)
