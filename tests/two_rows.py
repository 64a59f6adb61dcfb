"""Two rows, each in a network namespace, joined by lossy links to one controller in a third.

As root: `python tests/two_rows.py [LOSS]`. It needs iproute2.
All traffic stays in the namespaces that it makes.
"""

import fcntl
import json
import os
import random
import select
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

ROOT = Path(__file__).parents[1]
ROWS = {"row1": 2011, "row2": 2012}
TUNSETIFF, TAP_WITH_NO_HEADER = 0x400454CA, 0x1002


def as_in_the_field():
    """Multicast discovery, which the other tests turn off."""
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(ROOT / "config/fastdds.xml")
    os.environ |= {"ROS_DOMAIN_ID": "7", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}


def drive_row(row, bag):
    """Prints the heads that the node committed, as it is heard beside it, with no loss."""
    import live
    from bags import read_drive

    as_in_the_field()
    drive = read_drive(Path(bag))
    # The camera and the wheels are the row's own.
    names = [f"{topic}:=/{row}{topic}" for topic in live.TOPICS]
    inputs = [word for rule in names for word in ("-r", rule)]
    own = ["-r", f"/floret/plan:=/{row}/floret/plan"]
    settings = ["cutter.cycle_s:=0", "mount.height_m:=1"]
    inputs_and_settings = inputs + [word for setting in settings for word in ("-p", setting)]
    node = live.start_node("-r", f"__ns:=/{row}", *inputs_and_settings)
    live.rclpy.init(args=["--ros-args", *inputs, *own])
    try:
        tractor = live.Tractor(node)
        tractor.wait_for(lambda: tractor.plans and tractor.plans[-1].armed, patience_s=120)
        tractor.wait_for(
            lambda: all(p.get_subscription_count() for p in tractor.publishers.values())
        )
        tractor.play(drive, laps=6)
        # The drive ends before these come to the knife.
        ahead = {(tractor.plans[-1].run_id, t.head_id) for t in tractor.plans[-1].targets}
        tractor.idle(time.time_ns() + 3 * 10**9)
    finally:
        live.stop(node)
    nearest_m = {(p.run_id, t.head_id): t.to_go_m for p in tractor.plans for t in p.targets}
    acknowledged = {(r.run_id, r.head_id) for p in tractor.plans for r in p.acknowledged}
    reached = [name for name, m in nearest_m.items() if m < 0.1 or name in acknowledged]
    reached = [name for name in reached if name not in ahead]
    print(json.dumps({"reached": reached, "acknowledged": list(acknowledged)}))


def control():
    """The example controller, once for each row. Prints its strokes when its input closes."""
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from std_msgs.msg import Bool

    sys.path.append(str(ROOT / "examples"))
    from controller import Controller

    class Counting(Controller):
        heard_s = None

        def hear(self, plan):
            before_s, self.heard_s = self.heard_s, time.monotonic()
            if before_s and plan.targets and self.heard_s - before_s > 0.2:
                print(f"no plan for {self.heard_s - before_s:.2f} s", file=sys.stderr)
            super().hear(plan)

        def strike(self, target):
            strokes.append((self.run_id, target.head_id))
            return super().strike(target)

    as_in_the_field()
    rclpy.init()
    strokes, executor = [], SingleThreadedExecutor()
    for row in ROWS:
        node = Counting(rclpy.create_node("cutter", namespace=row)).node
        arming = node.create_publisher(Bool, "floret/arm", 1)
        # By then, discovery has got through the loss.
        node.create_timer(20.0, partial(arming.publish, Bool(data=True)))
        executor.add_node(node)
    while not select.select([sys.stdin], [], [], 0)[0]:
        executor.spin_once(timeout_sec=0.01)
    print(json.dumps(strokes))


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def plug(space, name, stack):
    """One end of a cable, as a file."""
    end = stack.enter_context(open("/dev/net/tun", "r+b", buffering=0))  # noqa: SIM115
    fcntl.ioctl(end, TUNSETIFF, struct.pack("16sH", name.encode(), TAP_WITH_NO_HEADER))
    ip(f"link set {name} netns {space}")
    ip(f"-n {space} link set {name} up")
    return end


def relay(cables, loss, counts):
    other_end, dice = dict(cables) | {b: a for a, b in cables}, random.Random(0)
    # It ends when the cables are closed.
    with suppress(ValueError):
        while True:
            for end in select.select(list(other_end), [], [])[0]:
                packet, is_lost = end.read(2000), dice.random() < loss
                counts["lost" if is_lost else "passed"] += 1
                if not is_lost:
                    other_end[end].write(packet)


def start_in(space, *arguments):
    # Its own /dev/shm, or DDS would go round the link.
    script = 'mount -t tmpfs none /dev/shm && exec "$@"'
    command = ["ip", "netns", "exec", space, "sh", "-c", script, "sh", sys.executable, __file__]
    return subprocess.Popen([*command, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def check(folder, stack, loss="0.2"):
    from programs import floret

    spaces = {name: f"floret{os.getpid()}{name}" for name in ["cab", *ROWS]}
    for space in spaces.values():
        ip(f"netns add {space}")
        stack.callback(ip, f"netns delete {space}")
        ip(f"-n {space} link set lo up")
    ip(f"-n {spaces['cab']} link add switch up type bridge mcast_snooping 0")
    cables, counts = [], Counter()
    for row, seed in ROWS.items():
        cables.append((plug(spaces[row], "cable", stack), plug(spaces["cab"], row, stack)))
        ip(f"-n {spaces['cab']} link set {row} master switch")
        floret("simulate", "--seed", seed, "--plants", 10, "--out", folder / row)
    for host, (name, space) in enumerate(spaces.items(), 1):
        device = "switch" if name == "cab" else "cable"
        ip(f"-n {space} address add 192.0.2.{host}/24 dev {device}")
        ip(f"-n {space} route add default dev {device}")
    threading.Thread(target=relay, args=(cables, float(loss), counts), daemon=True).start()

    controller = start_in(spaces["cab"], "control")
    stack.callback(controller.kill)
    rows = [start_in(spaces[row], "row", row, folder / row) for row in ROWS]
    rows = [json.loads(row.communicate()[0]) for row in rows]
    strokes = Counter(map(tuple, json.loads(controller.communicate()[0])))
    reached, acknowledged = ({tuple(name) for row in rows for name in row[key]} for key in rows[0])
    lost, doubled = reached - strokes.keys(), sum(strokes.values()) - len(strokes)
    print(f"packets: {dict(counts)}; reached the knife: {[len(row['reached']) for row in rows]}")
    print(f"{len(strokes)} struck, {len(lost)} lost, {doubled} doubled, {len(acknowledged)} heard")
    assert all(row["reached"] for row in rows) and len({run_id for run_id, _ in strokes}) == 2
    assert not lost and not doubled and strokes.keys() <= acknowledged


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["row", row, bag]:
            drive_row(row, bag)
        case ["control"]:
            control()
        case given:
            with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
                check(Path(folder), stack, *given)
