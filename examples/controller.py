"""A cutter controller that follows docs/cutter.md. Your commands go in `aim` and `strike`."""

import contextlib

import rclpy
from floret_interfaces.msg import CutReport, HarvestPlan, HarvestTarget
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time

# A stroke that would come later than this is worse than none.
MOST_PAST_M = 0.04
# A reliable subscriber would wait for a lost plan while newer ones went stale.
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


class Controller:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.run_id, self.speed_m_per_s = 0, 0.0
        # The last word on each committed target, and how long that word holds.
        self.committed: dict[int, tuple[HarvestTarget, Time]] = {}
        self.done: set[int] = set()
        self.unacknowledged: list[CutReport] = []
        self.reports = node.create_publisher(CutReport, "floret/report", 10)
        node.create_subscription(HarvestPlan, "floret/plan", self.hear, NEWEST)
        node.create_timer(0.002, self.work)

    def aim(self, target: HarvestTarget) -> None:
        """Send arm `target.arm` to `target.crown_machine.y` and `target.cut_height_m`."""

    def strike(self, target: HarvestTarget) -> int:
        """Fire the knife, and say what became of it. It must not wait for the arm."""
        self.node.get_logger().info(f"cutting head {target.head_id}, {target.diameter_mm:.0f} mm")
        return int(CutReport.CUT)

    def hear(self, plan: HarvestPlan) -> None:
        self.work()
        now, valid_until = self.node.get_clock().now(), Time.from_msg(plan.valid_until)
        if plan.simulated != self.node.get_parameter("use_sim_time").value or valid_until <= now:
            return
        self.speed_m_per_s = plan.speed_m_per_s
        if plan.run_id != self.run_id:
            for head_id in list(self.committed):
                self.finish(head_id, CutReport.REFUSED)
            self.run_id, self.done = plan.run_id, set()
        targets = [target for target in plan.targets if target.head_id not in self.done]
        for target in {target.arm: target for target in reversed(targets)}.values():
            self.aim(target)
        self.committed |= {t.head_id: (t, valid_until) for t in targets if t.committed}
        for head_id, (_, last_valid_until) in list(self.committed.items()):
            # Plans are coming, this one is in none of them, and its moment never came.
            if last_valid_until < now:
                self.finish(head_id, CutReport.REFUSED)
        self.unacknowledged = [r for r in self.unacknowledged if r not in plan.acknowledged]
        for report in self.unacknowledged:
            self.reports.publish(report)

    def work(self) -> None:
        for head_id, (target, valid_until) in list(self.committed.items()):
            now, arrival = self.node.get_clock().now(), Time.from_msg(target.arrival)
            if target.arriving and arrival <= now < valid_until:
                past_m = (now - arrival).nanoseconds / 1e9 * self.speed_m_per_s
                self.finish(
                    head_id, self.strike(target) if past_m < MOST_PAST_M else CutReport.REFUSED
                )

    def finish(self, head_id: int, outcome: int) -> None:
        del self.committed[head_id]
        self.done.add(head_id)
        self.unacknowledged.append(CutReport(run_id=self.run_id, head_id=head_id, outcome=outcome))


if __name__ == "__main__":
    rclpy.init()
    controller = Controller(Node("cutter"))
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(controller.node)
