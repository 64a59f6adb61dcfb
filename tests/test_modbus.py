"""The Modbus bridge, driven by pymodbus as a PLC would."""

import re
import subprocess
from contextlib import ExitStack, contextmanager
from socket import SHUT_WR, create_connection

import pytest
from builtin_interfaces.msg import Time
from floret_interfaces.msg import CutReport, Fault, HarvestPlan, HarvestTarget
from geometry_msgs.msg import Point
from nav_msgs.msg import Odometry
from pymodbus.client import ModbusTcpClient
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Bool, Header

from live import (
    Listener,
    nearest_approaches_m,
    program,
    ros,
    ros_arguments,
    running_node,
    simulator,
)
from programs import BUILT

COMMAND, ENCODER, REPORT = 200, 201, 203
ARM, DISARM = 1, 2
RUN_ID = 0x1234_5678_9ABC_DEF0


class Plc:
    def __init__(self, client):
        self.client = client

    def scan(self):
        words = self.client.read_input_registers(0, count=112).registers
        slots = [words[first : first + 12] for first in range(16, 16 + 12 * words[3], 12)]
        return words[:16], slots

    def write(self, address, *words):
        return self.client.write_registers(address, list(words))


@contextmanager
def bridge(settings):
    arguments = ros_arguments({"listen": "127.0.0.1:0"} | settings)
    command = [BUILT / "floret-modbus", "--ros-args", *arguments]
    with program(*command, stderr=subprocess.PIPE) as process:
        port = int(re.search(r"on 127\.0\.0\.1:(\d+)", process.stderr.readline())[1])
        with ModbusTcpClient("127.0.0.1", port=port, timeout=20) as client:
            yield Plc(client), process


class ScriptedNode(Listener):
    """Stands in for the node, so that every figure in a register can be checked."""

    def __init__(self):
        super().__init__()
        self.armings = []
        self.node.create_subscription(Bool, "/floret/arm", self.armings.append, 10)
        self.plan_topic = self.node.create_publisher(HarvestPlan, "/floret/plan", 1)
        self.clock_topic = self.node.create_publisher(Clock, "/clock", 1)

    def at(self, ms):
        self.clock_topic.publish(Clock(clock=Time(sec=100, nanosec=ms * 10**6)))

    def publish(self, ms, **fields):
        self.at(ms)
        times = [Time(sec=100, nanosec=at_ms * 10**6) for at_ms in (ms, ms + 200)]
        plan = HarvestPlan(header=Header(stamp=times[0]), valid_until=times[1], **fields)
        self.plan_topic.publish(plan)

    def repeat(self, send, until):
        self.wait_for(lambda: send() or until())


def test_the_registers_follow_the_plan_and_the_encoder_and_go_blank_when_it_expires():
    crown = Point(x=-1.0, y=-0.04, z=0.55)
    sizes = {"cut_height_m": 0.4, "diameter_mm": 141.0, "mass_g": 380.0}
    target = HarvestTarget(head_id=70000, arm=1, crown_machine=crown, to_go_m=0.5, **sizes)
    target.committed = target.located = True
    plan = {"run_id": RUN_ID, "armed": True, "simulated": True, "targets": [target]}
    plan |= {"speed_m_per_s": 0.5, "advised_speed_m_per_s": 0.3, "faults": [Fault(kind="overload")]}
    with ros(), bridge({"use_sim_time": True, "counts_per_m": 10000}) as (plc, _):
        node = ScriptedNode()
        node.repeat(lambda: node.publish(0, **plan), lambda: plc.scan()[1])
        node.repeat(lambda: node.at(100), lambda: plc.scan()[1][0][6] == 450)
        plc.write(ENCODER, 0xFFFF, 0xFFFF - 999)
        header, slots = plc.scan()
        assert header[0] == 1 and header[2:10] == [0b111, 1, 0x9ABC, 0xDEF0, 0, 1 << 7, 500, 300]
        assert slots == [[1, 70000 - 65536, 0, 3500, 0b111, 1, 450, 65536 - 40, 550, 400, 141, 380]]

        node.repeat(lambda: node.at(201), lambda: not plc.scan()[1])
        watchdog = plc.scan()[0][1]
        assert plc.scan()[0][2:10] == [0] * 8
        node.repeat(lambda: node.publish(250, **plan), lambda: plc.scan()[0][1] != watchdog)

        assert not plc.write(REPORT, 0x9ABC, 0xDEF0, 1, 70000 - 65536, CutReport.MISSED).isError()
        node.repeat(lambda: node.publish(260, **plan), lambda: len(node.reports) > 2)
        report = CutReport(run_id=RUN_ID, head_id=70000, outcome=CutReport.MISSED)
        assert node.reports[:3] == [report] * 3 and plc.scan()[0][10:14] == [0] * 4
        node.repeat(
            lambda: node.publish(270, acknowledged=[report], **plan),
            lambda: plc.scan()[0][10:14] == [0x9ABC, 0xDEF0, 1, 70000 - 65536],
        )

        target.located = False
        node.repeat(
            lambda: node.publish(280, **plan), lambda: plc.scan()[1][0][2:5] == [0, 0, 0b001]
        )

        codes = [plc.write(*words).exception_code for words in [(3, 1), (ENCODER, 5), (COMMAND, 7)]]
        assert codes == [2, 2, 3]
        assert plc.client.read_holding_registers(100, count=20).exception_code == 2
        assert plc.client.read_coils(0).exception_code == 1


def test_clients_past_the_limit_are_turned_away_until_one_leaves():
    with bridge({}) as (plc, process), ExitStack() as stack:
        assert plc.scan()
        address = (plc.client.comm_params.host, plc.client.comm_params.port)
        others = [stack.enter_context(create_connection(address, timeout=20)) for _ in range(32)]
        assert others[-1].recv(1) == b"" and plc.scan()
        others[0].shutdown(SHUT_WR)
        assert others[0].recv(1) == b""
        with ModbusTcpClient(address[0], port=address[1], timeout=20) as client:
            assert Plc(client).scan()
    assert "32 clients" in process.stderr.read()


def test_a_plan_from_simulated_time_or_from_the_past_is_not_served():
    with ros(), bridge({}) as (plc, process):
        node = ScriptedNode()
        for simulated, hint in [(True, "simulated time"), (False, "synchronise")]:
            fields = {"armed": True, "simulated": simulated, "targets": [HarvestTarget()]}
            timer = node.node.create_timer(0.05, lambda fields=fields: node.publish(0, **fields))
            node.wait_for_line(process, hint)
            timer.cancel()
        assert plc.scan() == ([1] + [0] * 15, [])


def test_a_plc_arms_the_node_reports_each_stroke_and_cannot_undo_a_disarm_by_repeating_itself():
    rig = {"mount.height_m": 1.0, "use_sim_time": True, "cutter.cycle_s": 0.2}
    drive = {"scenario": "d435-3kmh", "follow_advice": False, "own_cutter": False}
    counts_per_m, poses, held, struck = 10000, [Odometry()], {}, set()
    with (
        running_node(*ros_arguments(rig)) as tractor,
        bridge({"use_sim_time": True, "counts_per_m": counts_per_m}) as (plc, _),
    ):
        tractor.node.create_subscription(Odometry, "/odom", poses.append, 1)

        def cycle():
            # It wraps two metres into the row.
            count = round((poses[-1].pose.pose.position.x - 2) * counts_per_m) % 2**32
            plc.write(COMMAND, ARM, *divmod(count, 65536))
            header, slots = plc.scan()
            for slot in slots:
                if slot[4] == 0b111 and slot[1] not in struck:
                    held[slot[1]] = slot[2] * 65536 + slot[3]
            for head_id in [id_ for id_, due in held.items() if (count - due) % 2**32 < 2**31]:
                struck.add(head_id)
                del held[head_id]
                plc.write(REPORT, *header[4:6], 0, head_id, CutReport.CUT)

        def is_armed_by_repeating():
            watchdog = plc.scan()[0][1]
            tractor.wait_for(lambda: cycle() or plc.scan()[0][1] > watchdog + 10)
            return plc.scan()[0][2] & 0b10

        assert not is_armed_by_repeating(), "a restarted bridge armed the node"
        plc.write(COMMAND, 0)
        tractor.wait_for(lambda: cycle() or plc.scan()[0][2] == 0b111)
        with simulator(drive | {"seed": 44003, "plants": 6}) as machine:
            tractor.wait_for(lambda: cycle() or machine.poll() is not None, patience_s=300)
        # The simulator has disarmed the node, at the end of its row.
        assert not is_armed_by_repeating()
        plc.write(COMMAND, 0)
        plc.write(COMMAND, ARM)
        tractor.wait_for(lambda: tractor.plans[-1].armed)
        plc.write(COMMAND, DISARM)
        tractor.wait_for(lambda: not tractor.plans[-1].armed)
    offered = {target.head_id for plan in tractor.plans for target in plan.targets}
    acknowledged = {report.head_id for plan in tractor.plans for report in plan.acknowledged}
    assert len(offered) > 1 and offered == struck == acknowledged
    assert max(nearest_approaches_m(tractor.plans)) < 0.12, "it struck early"


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ([], "set listen"),
        (["-p", "listen:=5020"], "a parameter is wrong"),
        (["-p", "listen:=127.0.0.1:0", "-p", "count_per_m:=1000"], "counts_per_m"),
    ],
)
def test_the_bridge_listens_nowhere_unless_it_is_told_where(arguments, hint):
    command = [BUILT / "floret-modbus", "--ros-args", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert done.returncode == 1 and hint in done.stderr
