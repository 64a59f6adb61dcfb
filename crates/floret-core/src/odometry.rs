//! The machine's pose at any recent instant, from odometry.

use std::collections::VecDeque;

use crate::frames::{Ground, Machine, Transform};
use crate::time::Timestamp;

/// Longer than any delay between an exposure and its measurement that is worth waiting for.
const HISTORY_S: f64 = 5.0;
/// Across a longer silence the machine may have done anything.
const LONGEST_GAP_S: f64 = 0.25;
/// Speed is taken over this long, to ride out the jitter of single samples.
const SPEED_WINDOW_S: f64 = 0.2;
/// Several times any harvester's speed, plus a step that no sample's jitter reaches.
const JUMP_M_PER_S: f64 = 5.0;
const JUMP_M: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OdometrySample {
    pub stamp: Timestamp,
    pub ground_from_machine: Transform<Ground, Machine>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PoseAt {
    Known(Transform<Ground, Machine>),
    /// Odometry has not reached that instant yet.
    NotYet,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Continuity {
    Smooth,
    /// The pose leapt or time restarted, so earlier positions mean nothing now.
    Broken,
}

#[derive(Debug, Default)]
pub(crate) struct PoseHistory {
    samples: VecDeque<OdometrySample>,
}

impl PoseHistory {
    pub fn push(&mut self, sample: OdometrySample) -> Continuity {
        let mut continuity = Continuity::Smooth;
        if let Some(last) = self.samples.back() {
            let elapsed_s = sample.stamp.seconds_since(last.stamp);
            if (-LONGEST_GAP_S..=0.0).contains(&elapsed_s) {
                return continuity; // repeated, or delivered out of order
            }
            let step = last.ground_from_machine.inverse() * sample.ground_from_machine;
            // A metre out, where the cutter is, a turn of one radian moves things by a metre.
            let step_m =
                step.isometry().translation.vector.norm() + step.isometry().rotation.angle();
            if elapsed_s < 0.0 || step_m > JUMP_M + JUMP_M_PER_S * elapsed_s {
                self.samples.clear();
                continuity = Continuity::Broken;
            }
        }
        while self.samples.front().is_some_and(|s| sample.stamp.seconds_since(s.stamp) > HISTORY_S)
        {
            self.samples.pop_front();
        }
        self.samples.push_back(sample);
        continuity
    }

    pub fn latest(&self) -> Option<&OdometrySample> {
        self.samples.back()
    }

    pub fn at(&self, stamp: Timestamp) -> PoseAt {
        let index = self.samples.partition_point(|sample| sample.stamp < stamp);
        let Some(after) = self.samples.get(index) else { return PoseAt::NotYet };
        if after.stamp == stamp {
            return PoseAt::Known(after.ground_from_machine);
        }
        let Some(before) = index.checked_sub(1).map(|i| &self.samples[i]) else {
            return PoseAt::Never;
        };
        let gap_s = after.stamp.seconds_since(before.stamp);
        let share = stamp.seconds_since(before.stamp) / gap_s;
        let [from, to] = [before, after].map(|sample| sample.ground_from_machine.isometry());
        match from.try_lerp_slerp(to, share, 0.0) {
            Some(pose) if gap_s <= LONGEST_GAP_S => PoseAt::Known(pose.into()),
            _ => PoseAt::Never,
        }
    }

    /// From the poses, because many sources leave the twist at zero. Negative in reverse.
    pub fn forward_speed_m_per_s(&self) -> f64 {
        let Some(last) = self.latest() else { return 0.0 };
        let since = last.stamp.plus_seconds(-SPEED_WINDOW_S);
        let index = self.samples.partition_point(|sample| sample.stamp <= since);
        let first = &self.samples[index.saturating_sub(1)];
        let step = first.ground_from_machine.inverse() * last.ground_from_machine;
        step.isometry().translation.x / last.stamp.seconds_since(first.stamp).max(1e-9)
    }
}
