//! The machine's pose at any recent instant, from odometry.

use std::collections::VecDeque;

use nalgebra::Vector3;
use serde::{Deserialize, Serialize};

use crate::frames::{Ground, Machine, Transform};
use crate::time::Timestamp;

/// Longer than any delay between an exposure and its measurement that is worth waiting for.
const HISTORY_S: f64 = 5.0;
/// Across a longer silence, a pose is not interpolated.
const LONGEST_GAP_S: f64 = 0.5;
/// A pose has jumped if it is off its course by more than a step that no jitter reaches, plus what
/// hard braking would explain.
const JUMP_M: f64 = 0.06;
const HARD_BRAKING_M_PER_S2: f64 = 1.5;
/// Turning, sliding sideways, and stamps that jitter.
const SWERVE_M_PER_S: f64 = 0.4;
/// Several times any harvester's speed, for when its course is not known yet.
const TOP_SPEED_M_PER_S: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Continuity {
    Smooth,
    Jumped,
    /// Its time went back.
    Restarted,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
            let step =
                *(last.ground_from_machine.inverse() * sample.ground_from_machine).isometry();
            let course_m = Vector3::x() * self.speed_m_per_s(LONGEST_GAP_S / 2.0) * elapsed_s;
            // A metre out, where the cutter is, a turn of one radian moves things by a metre.
            let off_course_m = (step.translation.vector - course_m).norm() + step.rotation.angle();
            let unknown_m_per_s =
                if self.samples.len() < 3 { TOP_SPEED_M_PER_S } else { SWERVE_M_PER_S };
            let allowed_m =
                JUMP_M + (unknown_m_per_s + HARD_BRAKING_M_PER_S2 * elapsed_s / 2.0) * elapsed_s;
            if elapsed_s < 0.0 || off_course_m > allowed_m {
                self.samples.clear();
                continuity =
                    if elapsed_s < 0.0 { Continuity::Restarted } else { Continuity::Jumped };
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

    /// Forwards, over the last `window_s`.
    pub fn speed_m_per_s(&self, window_s: f64) -> f64 {
        let Some(last) = self.latest() else { return 0.0 };
        let since = last.stamp.plus_seconds(-window_s);
        let index = self.samples.partition_point(|sample| sample.stamp <= since);
        let mut first = &self.samples[index.saturating_sub(1)];
        // The speed may have changed in a gap, so what came after one is enough.
        if since.seconds_since(first.stamp) > window_s / 2.0 && index + 1 < self.samples.len() {
            first = &self.samples[index];
        }
        let step = first.ground_from_machine.inverse() * last.ground_from_machine;
        step.isometry().translation.x / last.stamp.seconds_since(first.stamp).max(1e-9)
    }
}
