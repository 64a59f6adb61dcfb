//! `floret_interfaces/HarvestPlan`, field for field.

use floret_core::plan::{HarvestPlan, Target};
use serde::{Deserialize, Serialize};

use crate::wire::{self, Time};
use crate::{MessageError, Stamped};

/// With no odometry, the ground frame is `base_link` at the first frame.
const OWN_GROUND_FRAME: &str = "floret_ground";

#[derive(PartialEq, Serialize, Deserialize)]
struct PlanBody {
    valid_until: Time,
    run_id: u64,
    armed: bool,
    simulated: bool,
    faults: Vec<(String, Time)>,
    targets: Vec<TargetBody>,
    acknowledged: Vec<(u64, u64, u8)>,
    speed_m_per_s: f64,
    advised_speed_m_per_s: f64,
    /// Received, processed, skipped and rejected.
    frames: [u64; 4],
    frame_age_s: f64,
    clock_offset_s: f64,
    odometry_scale: f64,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct TargetBody {
    head_id: u64,
    arm: u8,
    committed: bool,
    located: bool,
    crown_ground: [f64; 3],
    crown_machine: [f64; 3],
    cut_height_m: f64,
    to_go_m: f64,
    arriving: bool,
    arrival: Time,
    diameter_mm: f64,
    diameter_sd_mm: f64,
    mass_g: f64,
    grade: String,
}

/// The frame that the plan's ground positions are in.
pub fn ground_frame<'a>(plan: &HarvestPlan, odometry_frame: &'a str) -> &'a str {
    if plan.status.uses_odometry { odometry_frame } else { OWN_GROUND_FRAME }
}

pub fn encode_plan(
    plan: &HarvestPlan,
    odometry_frame: &str,
    simulated: bool,
) -> Result<Vec<u8>, MessageError> {
    wire::encode(plan.stamp, ground_frame(plan, odometry_frame), body(plan, simulated))
}

/// Whether that message is this plan, to the last bit. One of another release's layout is not.
pub fn is_plan(message: &[u8], plan: &HarvestPlan) -> bool {
    wire::decode::<PlanBody>(message).is_ok_and(|Stamped { stamp, value, .. }| {
        stamp == plan.stamp && value == body(plan, value.simulated)
    })
}

fn body(plan: &HarvestPlan, simulated: bool) -> PlanBody {
    let status = plan.status;
    PlanBody {
        valid_until: plan.valid_until().into(),
        run_id: plan.run_id.unwrap_or(0),
        armed: plan.run_id.is_some(),
        simulated,
        faults: plan
            .faults
            .iter()
            .map(|fault| (fault.kind.to_string(), fault.since.into()))
            .collect(),
        targets: plan.targets.iter().map(target).collect(),
        acknowledged: plan
            .acknowledged
            .iter()
            .map(|report| (report.run_id, report.head_id, report.outcome as u8))
            .collect(),
        speed_m_per_s: plan.speed_m_per_s,
        advised_speed_m_per_s: plan.advised_speed_m_per_s,
        frames: [
            status.frames_received,
            status.frames_processed,
            status.frames_skipped,
            status.frames_rejected,
        ],
        frame_age_s: status.frame_age_s,
        clock_offset_s: status.clock_offset_s,
        odometry_scale: status.odometry_scale,
    }
}

fn target(target: &Target) -> TargetBody {
    TargetBody {
        head_id: target.head_id,
        arm: target.arm as u8,
        committed: target.is_committed,
        located: target.is_located,
        crown_ground: target.crown_ground.coords.into(),
        crown_machine: target.crown_machine.coords.into(),
        cut_height_m: target.cut_height_m,
        to_go_m: target.to_go_m,
        arriving: target.arrival.is_some(),
        arrival: target.arrival.unwrap_or_default().into(),
        diameter_mm: target.size.diameter_m * 1e3,
        diameter_sd_mm: target.size.diameter_sd_m * 1e3,
        mass_g: target.mass_g,
        grade: target.grade.clone(),
    }
}
