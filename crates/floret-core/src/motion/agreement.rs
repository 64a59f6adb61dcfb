//! What the pictures say about the odometry: its scale, its clock, and whether it is wrong outright.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::odometry::{PoseAt, PoseHistory};
use crate::time::Timestamp;

/// The two are compared over stretches of at least this, so that shake is a small part of one.
const STRETCH_S: f64 = 0.3;
/// At a crawl, one goes on until it is long enough to dispute, or for this long.
const SLOW_STRETCH_S: f64 = 3.0;
/// They dispute a stretch if one gives under half of the other, and differs by more than this.
const DISPUTE_M: f64 = 0.04;
/// Disputed stretches in a row that make a fault, and agreed ones that clear it.
const CONVINCING_STRETCHES: i32 = 2;
/// Slip changes with the soil, so the scale goes by about this much of the latest driving.
const SCALE_MEMORY_M: f64 = 2.0;
/// Within this of each other, the wheels are not slipping, and their calibration has a say.
const NO_SLIP: f64 = 0.02;
const WHEELS_SAY: f64 = 0.25;
/// Clock offsets are tried in steps of this, so many either way.
const OFFSET_STEP_S: f64 = 0.005;
const OFFSET_STEPS: usize = 40;
/// How much better another offset must fit before it is believed. Slip and shake give less.
const OFFSET_EVIDENCE_M2: f64 = 6e-4;
/// So that one glitch is never enough.
const MOST_MISFIT_M2: f64 = OFFSET_EVIDENCE_M2 / 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Agreed,
    Disputed,
    /// The same speed, the other way: the camera is mounted backwards.
    Opposed,
}

/// Forward distances between two frames.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Stretch {
    from: Timestamp,
    to: Timestamp,
    pictures_m: f64,
    wheels_m: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Agreement {
    pub verdict: Verdict,
    /// Added to a frame's stamp to get odometry's time.
    pub clock_offset_s: f64,
    /// Without them, neither the scale nor the offset is learnt.
    #[serde(default)]
    pub has_sound_stamps: bool,
    stated_offset_s: f64,
    stated_scale: f64,
    /// The newest measurement, and the stretch that is being gathered.
    last: Option<Stretch>,
    open: Option<Stretch>,
    /// Stretches that wait for odometry to run on past them.
    unreviewed: VecDeque<Stretch>,
    streak: i32,
    /// Decaying sums of distance, by the pictures and by the wheels.
    sums_m: [f64; 2],
    /// A decaying sum of squared misfits for each offset.
    misfits_m2: Vec<f64>,
}

impl Agreement {
    pub fn new(stated_offset_s: f64, stated_scale: f64) -> Self {
        Self {
            verdict: Verdict::Agreed,
            clock_offset_s: stated_offset_s,
            has_sound_stamps: true,
            stated_offset_s,
            stated_scale,
            last: None,
            open: None,
            unreviewed: VecDeque::new(),
            streak: 0,
            // As if they had agreed for a short way, so that the first stretch is not all.
            sums_m: [0.2 * stated_scale, 0.2],
            misfits_m2: vec![0.0; 2 * OFFSET_STEPS + 1],
        }
    }

    /// Distance in the pictures over distance by odometry: 0.95 when the wheels slip by 5%.
    pub fn scale(&self) -> f64 {
        self.sums_m[0] / self.sums_m[1]
    }

    pub fn picture_factor(&self) -> f64 {
        let unexplained = self.scale() / self.stated_scale;
        if (unexplained - 1.0).abs() < NO_SLIP {
            1.0 + WHEELS_SAY * (1.0 / unexplained - 1.0)
        } else {
            1.0
        }
    }

    pub fn wheel_factor(&self) -> f64 {
        self.scale()
            * self.picture_factor()
            * if self.verdict == Verdict::Opposed { -1.0 } else { 1.0 }
    }

    pub fn acquit(&mut self) {
        (self.verdict, self.streak) = (Verdict::Agreed, 0);
    }

    pub fn interrupt(&mut self) {
        (self.last, self.open) = (None, None);
        self.unreviewed.clear();
    }

    /// Takes both distances since the pictures' reference frame. If this is the first sign of a
    /// dispute, it gives how far apart they are, since either could be the one that is wrong.
    pub fn weigh(&mut self, from: Timestamp, to: Timestamp, pictures_m: f64, wheels_m: f64) -> f64 {
        let whole = Stretch { from, to, pictures_m, wheels_m };
        let step = match self.last.replace(whole).filter(|last| last.from == from) {
            Some(last) => Stretch {
                from: last.to,
                to,
                pictures_m: pictures_m - last.pictures_m,
                wheels_m: wheels_m - last.wheels_m,
            },
            None => whole,
        };
        let stretch = match self.open.take().filter(|open| open.to == step.from) {
            Some(open) => Stretch {
                to,
                pictures_m: open.pictures_m + step.pictures_m,
                wheels_m: open.wheels_m + step.wheels_m,
                ..open
            },
            None => step,
        };
        let is_long = stretch.pictures_m.abs().max(stretch.wheels_m.abs()) > 2.0 * DISPUTE_M;
        if to.seconds_since(stretch.from) < if is_long { STRETCH_S } else { SLOW_STRETCH_S } {
            self.open = Some(stretch);
        } else {
            self.close(stretch);
        }
        let is_news = self.verdict == Verdict::Agreed && is_disputed(pictures_m, wheels_m);
        if is_news { (pictures_m - wheels_m).abs() } else { 0.0 }
    }

    fn close(&mut self, stretch @ Stretch { pictures_m, wheels_m, .. }: Stretch) {
        if is_disputed(pictures_m, wheels_m) {
            self.streak = self.streak.min(0) - 1;
            if self.streak <= -CONVINCING_STRETCHES {
                self.verdict = if is_disputed(-pictures_m, wheels_m) {
                    Verdict::Disputed
                } else {
                    Verdict::Opposed
                };
            }
            return;
        }
        self.unreviewed.push_back(stretch);
        // Standing still, they agree whatever is wrong.
        if wheels_m.abs().min(pictures_m.abs()) > DISPUTE_M {
            self.streak = self.streak.max(0).saturating_add(1);
            if self.streak >= CONVINCING_STRETCHES {
                self.verdict = Verdict::Agreed;
            }
            if !self.has_sound_stamps {
                return;
            }
            let decay = (-wheels_m.abs() / SCALE_MEMORY_M).exp();
            self.sums_m = [
                self.sums_m[0] * decay + pictures_m.abs(),
                self.sums_m[1] * decay + wheels_m.abs(),
            ];
        }
    }

    /// Finds the clock offset at which odometry best repeats the pictures. Only a change of speed shows it.
    pub fn review(&mut self, odometry: &PoseHistory) {
        let offset_s = |index: usize| {
            self.stated_offset_s + (index as f64 - OFFSET_STEPS as f64) * OFFSET_STEP_S
        };
        if !self.has_sound_stamps {
            self.unreviewed.clear();
        }
        while let Some(&Stretch { from, to, pictures_m, .. }) = self.unreviewed.front()
            && odometry.at(to.plus_seconds(offset_s(2 * OFFSET_STEPS))) != PoseAt::NotYet
        {
            self.unreviewed.pop_front();
            let misfits_m = (0..self.misfits_m2.len()).map(|index| {
                match [from, to].map(|t| odometry.at(t.plus_seconds(offset_s(index)))) {
                    [PoseAt::Known(then), PoseAt::Known(now)] => Some(
                        (then.inverse() * now).isometry().translation.x * self.scale() - pictures_m,
                    ),
                    _ => None,
                }
            });
            let Some(misfits_m) = misfits_m.collect::<Option<Vec<_>>>() else { continue };
            self.misfits_m2
                .iter_mut()
                .zip(misfits_m)
                .for_each(|(sum, m)| *sum = 0.99 * *sum + (m * m).min(MOST_MISFIT_M2));
            let current = ((self.clock_offset_s - offset_s(0)) / OFFSET_STEP_S).round() as usize;
            let best = self.misfits_m2.iter().enumerate().min_by(|a, b| a.1.total_cmp(b.1));
            if let Some((index, _)) =
                best.filter(|(_, m2)| self.misfits_m2[current] > 1.2 * **m2 + OFFSET_EVIDENCE_M2)
            {
                self.clock_offset_s = offset_s(index);
            }
        }
    }
}

fn is_disputed(a_m: f64, b_m: f64) -> bool {
    (a_m - b_m).abs() > DISPUTE_M.max(a_m.abs().max(b_m.abs()) / 2.0)
}
