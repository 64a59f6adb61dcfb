//! Where frames are being lost: before they arrive, for want of depth, or for want of time.

use serde::{Deserialize, Serialize};

use super::{FaultKind, Health, SILENCE_S};
use crate::time::Timestamp;

/// A stage that passes on less than this share of its frames is at fault.
const LEAST_SHARE: f64 = 0.6;
const MEMORY_FRAMES: f64 = 20.0;

/// How far a frame has come on its way to being an observation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Arrival {
    Color,
    /// With its depth and camera info, and so ready to be measured.
    Pair,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Stage {
    total: u64,
    last: Timestamp,
    /// Since the next stage last gave anything.
    unanswered: u32,
    lost_share: f64,
}

impl Stage {
    fn take(&mut self, now: Timestamp, is_flowing: bool) {
        // A complete stop has its own name, and would leave this fault behind it.
        if is_flowing {
            self.lost_share += (f64::from(self.unanswered > 0) - self.lost_share) / MEMORY_FRAMES;
        }
        self.total += 1;
        self.last = now;
        self.unanswered = self.unanswered.saturating_add(1);
    }

    fn is_blocked(&self, now: Timestamp) -> bool {
        self.unanswered > 1 && now.seconds_since(self.last) < SILENCE_S
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Intake {
    colors: Stage,
    pairs: Stage,
    lacks_depth: bool,
    observations: u64,
    last_observation: Timestamp,
}

impl Intake {
    pub fn start(&mut self, now: Timestamp) {
        self.last_observation = now;
    }

    pub fn arrive(&mut self, arrival: Arrival, now: Timestamp) {
        let is_flowing = now.seconds_since(self.last_observation) < SILENCE_S;
        match arrival {
            Arrival::Color => self.colors.take(now, is_flowing),
            Arrival::Pair => {
                self.colors.unanswered = 0;
                self.pairs.take(now, is_flowing);
            }
        }
    }

    pub fn observe(&mut self, now: Timestamp) {
        self.observations += 1;
        self.pairs.unanswered = 0;
        self.last_observation = now;
    }

    /// Colour frames received, pairs processed, and pairs skipped.
    pub fn counts(&self) -> [u64; 3] {
        let in_hand = u64::from(self.pairs.unanswered > 0);
        let skipped = self.pairs.total.saturating_sub(self.observations + in_hand);
        [self.colors.total.max(self.pairs.total), self.observations, skipped]
    }

    pub fn report(&mut self, health: &mut Health, now: Timestamp) {
        use FaultKind::{DepthStopped, FramesMissing, InferenceStalled};
        // A pair that is in the detector now has ended the silence, but has not changed its cause.
        if self.pairs.unanswered != 1 {
            self.lacks_depth = self.colors.is_blocked(now);
        }
        let blamed = match (self.pairs.is_blocked(now), self.lacks_depth) {
            (true, _) => InferenceStalled,
            (_, true) => DepthStopped,
            _ => FramesMissing,
        };
        for kind in [InferenceStalled, DepthStopped, FramesMissing] {
            health.set(kind, (kind == blamed).then_some(self.last_observation));
        }
        health.note(FaultKind::DepthSlow, self.colors.lost_share > 1.0 - LEAST_SHARE, now);
        health.note(FaultKind::Overload, self.pairs.lost_share > 1.0 - LEAST_SHARE, now);
    }
}
