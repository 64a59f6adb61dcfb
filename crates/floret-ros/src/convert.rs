//! Between Floret's types and r2r's.

use floret_core::cutter::{CutReport, Outcome};
use floret_core::frames;
use floret_core::health::Fault;
use floret_core::plan::{HarvestPlan, Status, Target};
use floret_core::sizing::Size;
use floret_core::time::Timestamp;
use r2r::builtin_interfaces::msg::Time;
use r2r::floret_interfaces::msg;
use r2r::geometry_msgs::msg::Point;

/// As much of a plan as a controller needs.
pub fn heard(plan: &msg::HarvestPlan) -> HarvestPlan {
    let target = |target: &msg::HarvestTarget| Target {
        head_id: target.head_id,
        arm: target.arm.into(),
        is_committed: target.committed,
        is_located: target.located,
        crown_ground: point(&target.crown_ground),
        crown_machine: point(&target.crown_machine),
        cut_height_m: target.cut_height_m,
        to_go_m: target.to_go_m,
        arrival: target.arriving.then(|| stamp(&target.arrival)),
        size: Size { diameter_m: target.diameter_mm / 1e3, ..Size::default() },
        mass_g: target.mass_g,
        grade: target.grade.clone(),
    };
    let report = |&msg::CutReport { run_id, head_id, outcome }| {
        Some(CutReport { run_id, head_id, outcome: Outcome::from_repr(outcome)? })
    };
    let fault = |fault: &msg::Fault| {
        Some(Fault { kind: fault.kind.parse().ok()?, since: stamp(&fault.since) })
    };
    HarvestPlan {
        stamp: stamp(&plan.header.stamp),
        run_id: plan.armed.then_some(plan.run_id),
        faults: plan.faults.iter().filter_map(fault).collect(),
        targets: plan.targets.iter().map(target).collect(),
        acknowledged: plan.acknowledged.iter().filter_map(report).collect(),
        speed_m_per_s: plan.speed_m_per_s,
        advised_speed_m_per_s: plan.advised_speed_m_per_s,
        status: Status::default(),
    }
}

pub fn report(&CutReport { run_id, head_id, outcome }: &CutReport) -> msg::CutReport {
    msg::CutReport { run_id, head_id, outcome: outcome as u8 }
}

pub fn time(stamp: Timestamp) -> Time {
    r2r::Clock::to_builtin_time(&std::time::Duration::from_nanos(stamp.nanos().max(0) as u64))
}

pub fn stamp(time: &Time) -> Timestamp {
    Timestamp::from_nanos(i64::from(time.sec) * 1_000_000_000 + i64::from(time.nanosec))
}

fn point<F>(point: &Point) -> frames::Point<F> {
    frames::Point::new(point.x, point.y, point.z)
}
