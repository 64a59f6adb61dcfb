//! How fast to drive.

use serde::{Deserialize, Serialize};

use crate::grading::Decision;
use crate::params::Cutter;
use crate::time::Timestamp;

/// Slower than this, no driver can hold a speed and no cutter is worth waiting for.
const SLOWEST_M_PER_S: f64 = 0.04;
/// The driver's foot and the ground move the real speed by about this much.
const MARGIN: f64 = 0.9;
/// Ripe heads come in clumps, and a faster machine could not slow down for one in time.
const BUSY_SHARE: f64 = 0.8;
const DENSITY_MEMORY_M: f64 = 10.0;
const UNSURE_MEMORY_HEADS: f64 = 15.0;
/// Up to this share of unsure heads, or of soft frames, is usual.
const USUAL_DOUBT: f64 = 0.15;
/// The advice changes no faster than this, so that a driver can follow it.
const RISE_M_PER_S2: f64 = 0.02;
const FALL_M_PER_S2: f64 = 0.15;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Advisor {
    /// Decaying sums.
    ripe_heads: f64,
    driven_m: f64,
    unsure_share: f64,
    advice_m_per_s: Option<(Timestamp, f64)>,
}

impl Default for Advisor {
    /// A new row is taken to be ripe throughout, until it shows otherwise.
    fn default() -> Self {
        Self { ripe_heads: 2.5, driven_m: 1.0, unsure_share: 0.0, advice_m_per_s: None }
    }
}

impl Advisor {
    pub fn speed_m_per_s(&self) -> f64 {
        self.advice_m_per_s.map_or(0.0, |(_, m_per_s)| m_per_s)
    }

    pub fn ripe_per_m(&self) -> f64 {
        self.ripe_heads / self.driven_m
    }

    /// Once for each head, with its decision before any lack of time.
    pub fn count(&mut self, decision: Decision) {
        self.ripe_heads += f64::from(decision == Decision::Cut);
        let is_unsure = matches!(decision, Decision::Unsure | Decision::Unsized);
        self.unsure_share += (f64::from(is_unsure) - self.unsure_share) / UNSURE_MEMORY_HEADS;
    }

    /// `takes_all` says whether, at some speed, the arms have time for the heads on their way.
    pub fn best_m_per_s(
        &self,
        cutter: &Cutter,
        soft_share: f64,
        takes_all: impl Fn(f64) -> bool,
    ) -> f64 {
        let capacity =
            BUSY_SHARE * cutter.arms as f64 / (cutter.cycle_s * self.ripe_per_m()).max(1e-9);
        let doubt = (self.unsure_share.max(soft_share) - USUAL_DOUBT).clamp(0.0, 0.5);
        let mut too_fast =
            (capacity.min(cutter.max_speed_m_per_s) * (1.0 - doubt)).max(SLOWEST_M_PER_S);
        if takes_all(too_fast / MARGIN) {
            return too_fast;
        }
        let mut fine = SLOWEST_M_PER_S;
        for _ in 0..8 {
            let middle = (fine * too_fast).sqrt();
            *(if takes_all(middle / MARGIN) { &mut fine } else { &mut too_fast }) = middle;
        }
        fine
    }

    /// Moves the advice towards `wanted_m_per_s`.
    pub fn advance(&mut self, now: Timestamp, speed_m_per_s: f64, wanted_m_per_s: f64) {
        let (then, last) = self.advice_m_per_s.unwrap_or((now, wanted_m_per_s));
        let elapsed_s = now.seconds_since(then).clamp(0.0, 1.0);
        let change =
            (wanted_m_per_s - last).clamp(-FALL_M_PER_S2 * elapsed_s, RISE_M_PER_S2 * elapsed_s);
        self.advice_m_per_s = Some((now.max(then), last + change));

        let forward_m = speed_m_per_s.max(0.0) * elapsed_s;
        let decay = (-forward_m / DENSITY_MEMORY_M).exp();
        self.ripe_heads *= decay;
        self.driven_m = self.driven_m * decay + forward_m;
    }
}
