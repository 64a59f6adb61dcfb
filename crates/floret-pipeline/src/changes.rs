//! Logs what changes from one plan to the next.

use floret_core::health::FaultKind;
use floret_core::plan::HarvestPlan;

pub fn log_changes(before: &HarvestPlan, now: &HarvestPlan) {
    let kinds = |plan: &HarvestPlan| plan.faults.iter().map(|fault| fault.kind).collect::<Vec<_>>();
    let (old, new) = (kinds(before), kinds(now));
    for kind in new.iter().filter(|kind| !old.contains(kind)) {
        match now.status.clock_gap_s.filter(|_| *kind == FaultKind::ClocksDisagree) {
            Some(gap_s) => tracing::warn!("{kind}, by {gap_s:.3} s: {}", kind.remedy()),
            None => tracing::warn!("{kind}: {}", kind.remedy()),
        }
    }
    for kind in old.iter().filter(|kind| !new.contains(kind)) {
        tracing::info!("{kind} has cleared");
    }
    if now.status.restarts > before.status.restarts {
        tracing::warn!(
            "time has started again, as when a bag loops; every head and pose is forgotten"
        );
    }
    if (now.status.clock_offset_s - before.status.clock_offset_s).abs() > 0.015 {
        tracing::warn!(
            "odometry's clock is off; set motion.clock_offset_s to {:.3}",
            now.status.clock_offset_s
        );
    }
}
