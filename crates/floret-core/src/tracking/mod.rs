//! One identity for each head. Heads stand still, so they are tracked on the ground.
//!
//! Position decides wherever it can. When the pose is so uncertain that the next plant would pass
//! for this one, appearance is weighed with it.

mod appearance;
mod track;

use pathfinding::kuhn_munkres::kuhn_munkres_min;
use pathfinding::matrix::Matrix;
use serde::{Deserialize, Serialize};

use self::track::GATE;
pub use self::track::{Track, View};
use crate::frames::{Camera, Ground, Point, Transform};
use crate::observation::Observation;
use crate::params::{Cues, Tracking};
use crate::time::Timestamp;

/// Sightings that make a head, if one of them gave a size. A flicker on a leaf does not last.
const CONFIRMING_SIGHTINGS: usize = 3;
/// With frames farther apart than this, two must do.
const SLOW_FRAME_S: f64 = 0.09;
/// A head that never fits in the picture is listed, unsized, after this many; one that fits, after half.
const CONFIRMING_GLIMPSES: usize = 12;
/// With the pose this uncertain, the gate begins to reach the next plant. `cutter.tolerance_m` is
/// never more, so a head that is tracked afresh is no longer a target under its old id.
const AMBIGUOUS_SD_M: f64 = 0.045;
/// The cosine distance that views of one head seldom exceed, and views of two seldom fall under.
const SAME_LOOK: f64 = 0.38;
const LOOK_PER_LOG_ODDS: f64 = 0.03;
/// A leaf can change a head's look entirely, so looks are never more certain than this.
const MOST_LOOK_LOG_ODDS: f64 = 5.0;
const PLANT_SPACING_M: f64 = 0.4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tracker {
    /// Oldest first.
    pub tracks: Vec<Track>,
    pub(crate) settings: Tracking,
    issued_ids: u64,
    last_stamp: Timestamp,
    /// How far below the camera the row's crowns have been.
    pub crown_range_m: f64,
}

impl Tracker {
    pub fn new(settings: Tracking, crown_range_m: f64) -> Self {
        Self {
            tracks: Vec::new(),
            settings,
            issued_ids: 0,
            last_stamp: Timestamp::default(),
            crown_range_m,
        }
    }

    /// Adds variance that the pose has gathered to every track.
    pub fn drift(&mut self, variance_m2: f64) {
        self.tracks.iter_mut().for_each(|track| track.drift_m2 += variance_m2);
    }

    /// Gives the detections, of this frame or an earlier one, that now have a head's id.
    pub fn observe(
        &mut self,
        observation: &Observation,
        ground_from_camera: &Transform<Ground, Camera>,
    ) -> Vec<(View, u64)> {
        let eye_z_m = ground_from_camera.apply(Point::new(0.0, 0.0, 0.0)).z;
        let start = |(index, sighting)| {
            Track::of(
                sighting,
                (observation.stamp, index),
                ground_from_camera,
                self.settings.pose_sd_m,
                eye_z_m - self.crown_range_m,
            )
        };
        let seen: Vec<Track> = observation.sightings.iter().enumerate().filter_map(start).collect();
        for track in seen.iter().filter(|track| track.size.is_some()) {
            let quickness = if self.issued_ids < 2 { 0.2 } else { 0.02 };
            self.crown_range_m += quickness * (eye_z_m - track.crown.z - self.crown_range_m);
        }

        for (matched, sighting) in self.assign(&seen).into_iter().zip(seen) {
            match matched {
                Some(index) => self.update(index, sighting),
                None => self.tracks.push(sighting),
            }
        }
        self.merge_overlaps(observation.stamp);
        let is_slow = observation
            .stamp
            .seconds_since(std::mem::replace(&mut self.last_stamp, observation.stamp))
            > SLOW_FRAME_S;
        let mut identified = Vec::new();
        for track in &mut self.tracks {
            let lasts = match (track.size, track.whole_sightings) {
                (Some(_), _) => {
                    track.sightings >= CONFIRMING_SIGHTINGS || (track.sightings > 1 && is_slow)
                }
                (None, 0) => track.sightings >= CONFIRMING_GLIMPSES,
                (None, _) => track.sightings >= CONFIRMING_GLIMPSES / 2,
            };
            if track.id.is_none() && lasts {
                self.issued_ids += 1;
                track.id = Some(self.issued_ids);
            }
            if let Some(id) = track.id {
                identified.extend(track.unreported.drain(..).map(|view| (view, id)));
            }
        }
        identified
    }

    /// For each sighting, the track that it continues, chosen for the best odds together.
    fn assign(&self, seen: &[Track]) -> Vec<Option<usize>> {
        let known = self.tracks.len();
        // Each sighting also has a column of its own, at even odds, that stands for a new head.
        let costs = Matrix::from_fn(seen.len(), known + seen.len(), |(row, column)| {
            (self
                .tracks
                .get(column)
                .map_or(0.0, |track| self.log_odds(track, &seen[row]))
                .max(-1.0)
                * -1e6) as i64
        });
        kuhn_munkres_min(&costs)
            .1
            .into_iter()
            .map(|column| (column < known).then_some(column))
            .collect()
    }

    /// The log-odds that the sighting is of this head, and not of a new one.
    fn log_odds(&self, track: &Track, sighting: &Track) -> f64 {
        let misfit = track.mahalanobis2(sighting) / 2.0;
        let by_look = (track.appearance.distance(&sighting.appearance)).map(|distance| {
            ((SAME_LOOK - distance) / LOOK_PER_LOG_ODDS)
                .clamp(-MOST_LOOK_LOG_ODDS, MOST_LOOK_LOG_ODDS)
        });
        match (self.settings.cues, by_look) {
            (Cues::Appearance, Some(by_look)) => by_look,
            (Cues::Both, Some(by_look)) if self.is_ambiguous(track) => {
                // The wider the gate, the less it says that a sighting falls inside it.
                let narrowness =
                    3.0 * (PLANT_SPACING_M / track.variance_to_m2(sighting).sqrt()).ln();
                narrowness - misfit + by_look
            }
            // Mistaken for its neighbour, a small head would be cut on the strength of a ripe one.
            _ if track.drift_m2 > AMBIGUOUS_SD_M.powi(2) => -1.0,
            _ => GATE / 2.0 - misfit,
        }
    }

    fn is_ambiguous(&self, track: &Track) -> bool {
        track.drift_m2 + self.settings.pose_sd_m.powi(2) > AMBIGUOUS_SD_M.powi(2)
    }

    fn update(&mut self, index: usize, sighting: Track) {
        let track = &self.tracks[index];
        let (offset_m, variance_m2, drift_m2) =
            (*sighting.crown - *track.crown, track.variance_to_m2(&sighting), track.drift_m2);

        // Finding one head again shows how the pose has drifted, and so where all the others are.
        if track.size.and(sighting.size).is_some() && track.mahalanobis2(&sighting) < GATE {
            for (_, other) in
                self.tracks.iter_mut().enumerate().filter(|(other, _)| *other != index)
            {
                let shared_m2 = other.drift_m2.min(drift_m2);
                other.crown = (*other.crown + offset_m * shared_m2 / variance_m2).into();
                other.drift_m2 -= shared_m2 * shared_m2 / variance_m2;
            }
        }
        self.tracks[index].absorb(sighting);
    }

    /// A leaf across a head splits it into two boxes, and a poor fit lands off centre. Either
    /// starts a second track, which must not become a second cut.
    fn merge_overlaps(&mut self, stamp: Timestamp) {
        for newer in (0..self.tracks.len()).rev() {
            let track = &self.tracks[newer];
            let comparable = |older: &Track| {
                let both_placed = older.drift_m2.max(track.drift_m2) < AMBIGUOUS_SD_M.powi(2);
                (older.last_seen, track.last_seen) == (stamp, stamp)
                    || (both_placed && self.settings.cues != Cues::Appearance)
            };
            let distance_m = |older: &Track| (*older.crown - *track.crown).xy().norm();
            let nearest = (self.tracks[..newer].iter().enumerate())
                .filter(|(_, older)| comparable(older) && older.shares_space_with(track))
                .min_by(|(_, a), (_, b)| distance_m(a).total_cmp(&distance_m(b)));
            if let Some((older, _)) = nearest {
                let track = self.tracks.remove(newer);
                self.tracks[older].absorb(track);
            }
        }
    }
}
