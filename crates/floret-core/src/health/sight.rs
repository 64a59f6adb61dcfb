//! Whether a picture is fit to measure heads in.

use serde::{Deserialize, Serialize};

use super::{FaultKind, Health, LASTING_S};
use crate::observation::Observation;
use crate::picture::Picture;
use crate::time::Timestamp;

const DARK_LEVEL: f32 = 12.0;
const MOST_WHITE_FRACTION: f32 = 0.5;
/// Smooth soil has five times this.
const BLANK_CONTRAST: f32 = 0.12;
/// Shares of the camera's usual sharpness: a frame is soft below the first, and useless below the second.
const SOFT: f64 = 0.5;
const BLURRED: f64 = 0.25;
/// The norm is learnt by distance, since a camera that stands still is sharper than it can be at work.
const LEAST_NORM_M: f64 = 0.3;
const NORM_MEMORY_M: f64 = 100.0;
const SOFT_MEMORY_S: f64 = 3.0;

const KINDS: [FaultKind; 4] =
    [FaultKind::TooDark, FaultKind::WashedOut, FaultKind::LensCovered, FaultKind::Blurred];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sight {
    /// The mean logarithm of sharpness, and the distance that it rests on.
    norm: f64,
    norm_m: f64,
    /// The last frame's, as a share of the norm.
    pub sharpness: Option<f64>,
    pub soft_share: f64,
    /// Rises with unfit frames and falls with fit ones, so that an odd good frame hides nothing.
    unfit_s: f64,
    last_unfit: Option<(FaultKind, Timestamp)>,
    is_faulty: bool,
    last_frame: Timestamp,
}

impl Sight {
    /// What is wrong with this frame, if anything. `speed_m_per_s` is `None` while disarmed, when
    /// the camera may be looking at anything.
    pub fn judge(
        &mut self,
        Observation { picture, sightings, .. }: &Observation,
        speed_m_per_s: Option<f64>,
        health: &mut Health,
        now: Timestamp,
    ) -> Option<FaultKind> {
        let elapsed_s = now.seconds_since(std::mem::replace(&mut self.last_frame, now));
        let elapsed_s = elapsed_s.clamp(0.0, 0.1);
        self.sharpness = (self.norm_m >= LEAST_NORM_M && speed_m_per_s.is_some())
            .then(|| picture.sharpness() / self.norm.exp());
        let is_below = |share: f64| self.sharpness.is_some_and(|sharpness| sharpness < share);
        let symptoms = [
            picture.mean_level < DARK_LEVEL,
            picture.white_fraction > MOST_WHITE_FRACTION,
            picture.contrast() < BLANK_CONTRAST,
            is_below(BLURRED),
        ];
        let unfit = KINDS.into_iter().zip(symptoms).find_map(|(kind, shows)| shows.then_some(kind));
        self.soft_share +=
            (f64::from(is_below(SOFT)) - self.soft_share) * elapsed_s / SOFT_MEMORY_S;

        match unfit {
            Some(kind) => {
                self.unfit_s = (self.unfit_s + elapsed_s).min(LASTING_S);
                self.last_unfit = Some((kind, self.last_unfit.map_or(now, |(_, since)| since)));
            }
            None => {
                self.unfit_s = (self.unfit_s - elapsed_s).max(0.0);
                self.last_unfit = self.last_unfit.filter(|_| self.unfit_s > 0.0);
                // Bare soil is farther away, and looks sharper than any crop.
                if !sightings.is_empty() {
                    self.learn(picture, speed_m_per_s.unwrap_or(0.0).abs() * elapsed_s);
                }
            }
        }
        self.is_faulty = self.unfit_s >= LASTING_S || (self.is_faulty && self.unfit_s > 0.0);
        for kind in KINDS {
            let named = self.last_unfit.filter(|(unfit, _)| self.is_faulty && *unfit == kind);
            health.set(kind, named.map(|(_, since)| since.min(now)));
        }
        unfit
    }

    fn learn(&mut self, picture: &Picture, driven_m: f64) {
        if driven_m > 0.0 {
            self.norm_m = (self.norm_m + driven_m).min(NORM_MEMORY_M);
            self.norm += (picture.sharpness().ln() - self.norm) * driven_m / self.norm_m;
        }
    }
}
