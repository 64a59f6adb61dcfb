//! One identity for each head. Heads stand still, so they are tracked on the ground.

use nalgebra::{Matrix3, Vector3};
use pathfinding::kuhn_munkres::kuhn_munkres_min;
use pathfinding::matrix::Matrix;

use crate::frames::{Camera, Ground, Machine, Point, Transform};
use crate::fusion::Views;
use crate::observation::{Observation, Sighting};
use crate::sizing::{Size, Unsized};
use crate::time::Timestamp;

/// Squared Mahalanobis distance that a true match exceeds about once in a thousand.
const GATE: f64 = 16.3;
/// Sightings that make a head. A flicker on a leaf does not last this long.
const CONFIRMING_SIGHTINGS: usize = 3;
/// Shake of the camera, and error in the pose, for one frame.
const POSE_SD_M: f64 = 0.006;
/// A head's middle is this many times less certain than its diameter.
const CENTRE_SD_RATIO: f64 = 2.0;
/// How odometry's error grows, as variance per metre driven.
const DRIFT_M2_PER_M: f64 = 3e-5;
/// Heads that touch are one sum of radii apart. Nearer than this share of it, they are one head.
const SAME_HEAD_SHARE: f64 = 0.75;
/// Stand-ins for a head with no size, until the row's own heads give a height.
const TYPICAL_RADIUS_M: f64 = 0.07;
const TYPICAL_CROWN_Z_M: f64 = 0.55;

#[derive(Clone, Debug)]
pub struct Track {
    /// Given once the track is confirmed, so that ids have no gaps from flickers.
    pub id: Option<u64>,
    pub crown: Point<Ground>,
    covariance_m2: Matrix3<f64>,
    /// Where the crown was on the machine when it was last seen.
    pub seen_at: Point<Machine>,
    views: Views,
    pub size: Option<Size>,
    /// The summed score of each class that it has been taken for.
    votes: Vec<(String, f32)>,
    pub sightings: usize,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    pub best_view: (Timestamp, usize),
    best_doubt: f64,
    /// It has reached the cutter, and must not be offered again if the machine backs up.
    pub spent: bool,
}

impl Track {
    /// The track that one sighting would start. `crown_z_m` stands in for missing depth.
    fn of(
        sighting: &Sighting,
        view: (Timestamp, usize),
        ground_from_camera: &Transform<Ground, Camera>,
        crown_z_m: f64,
    ) -> Option<Self> {
        let (crown, sd_m, size) = match &sighting.size {
            Ok(measured) => {
                let rim = ground_from_camera.apply(measured.rim_centre);
                let crown = Point::new(rim.x, rim.y, rim.z + measured.dome_height_m);
                (
                    crown,
                    POSE_SD_M.hypot(CENTRE_SD_RATIO * measured.size.diameter_sd_m),
                    Some(measured.size),
                )
            }
            // The middle of a cut-off box is not the middle of its head.
            Err(Unsized::CutOff | Unsized::BoxTooSmall) => return None,
            Err(_) => {
                let pose = ground_from_camera.isometry();
                let (eye_m, direction) =
                    (pose.translation.vector, pose.rotation * sighting.direction);
                let reach = (crown_z_m - eye_m.z) / direction.z;
                let crown = nalgebra::Point3::from(eye_m + direction * reach).into();
                ((0.0..20.0).contains(&reach).then_some(crown)?, TYPICAL_RADIUS_M * 0.6, None)
            }
        };
        let mut views = Views::default();
        size.into_iter().for_each(|size| views.add(size));
        Some(Self {
            id: None,
            crown,
            covariance_m2: Matrix3::from_diagonal(&Vector3::repeat(sd_m * sd_m)),
            seen_at: Point::new(0.0, 0.0, 0.0),
            views,
            size,
            votes: vec![(sighting.class.clone(), sighting.score)],
            sightings: 1,
            first_seen: view.0,
            last_seen: view.0,
            best_view: view,
            best_doubt: size.map_or(f64::MAX, |size| size.diameter_sd_m / size.diameter_m),
            spent: false,
        })
    }

    pub fn class(&self) -> &str {
        self.votes.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or("", |(class, _)| class)
    }

    fn mahalanobis2(&self, other: &Self) -> f64 {
        let offset_m = *other.crown - *self.crown;
        let information = (self.covariance_m2 + other.covariance_m2).try_inverse();
        information.map_or(f64::MAX, |information| offset_m.dot(&(information * offset_m)))
    }

    fn shares_space_with(&self, other: &Self) -> bool {
        let radius_m =
            |track: &Self| track.size.map_or(TYPICAL_RADIUS_M, |size| size.diameter_m / 2.0);
        (*other.crown - *self.crown).xy().norm()
            < SAME_HEAD_SHARE * (radius_m(self) + radius_m(other))
    }

    /// The Kalman update, for a sighting or for a whole track that turns out to be the same head.
    fn absorb(&mut self, other: Self) {
        // Past the gate, a sighting is more likely a poor fit than news about the position.
        let surprise = (self.mahalanobis2(&other) / GATE).max(1.0);
        if let Some(information) =
            (self.covariance_m2 + other.covariance_m2 * surprise).try_inverse()
        {
            let gain = self.covariance_m2 * information;
            self.crown = (*self.crown + gain * (*other.crown - *self.crown)).into();
            self.covariance_m2 -= gain * self.covariance_m2;
        }
        self.views.absorb(other.views);
        self.size = self.views.fused();
        for (class, score) in other.votes {
            match self.votes.iter_mut().find(|(known, _)| *known == class) {
                Some((_, sum)) => *sum += score,
                None => self.votes.push((class, score)),
            }
        }
        // Two pieces of a head in one frame are one sighting.
        self.sightings += other.sightings - usize::from(other.last_seen == self.last_seen);
        self.last_seen = self.last_seen.max(other.last_seen);
        if other.best_doubt < self.best_doubt {
            (self.best_view, self.best_doubt) = (other.best_view, other.best_doubt);
        }
        self.id = self.id.or(other.id);
        self.spent |= other.spent;
    }
}

#[derive(Debug, Default)]
pub struct Tracker {
    /// Oldest first.
    pub tracks: Vec<Track>,
    issued_ids: u64,
    last_eye: Option<Point<Ground>>,
    /// How far below the camera the row's crowns have been.
    crown_range_m: Option<f64>,
}

impl Tracker {
    pub fn has_observed(&self) -> bool {
        self.last_eye.is_some()
    }

    pub fn observe(
        &mut self,
        observation: &Observation,
        ground_from_camera: &Transform<Ground, Camera>,
        camera_height_m: f64,
    ) {
        let eye = ground_from_camera.apply(Point::new(0.0, 0.0, 0.0));
        let driven_m = self.last_eye.replace(eye).map_or(0.0, |last| (*eye - *last).norm());
        for track in &mut self.tracks {
            track.covariance_m2 += Matrix3::from_diagonal_element(DRIFT_M2_PER_M * driven_m);
        }
        let crown_z_m = eye.z - self.crown_range_m.unwrap_or(camera_height_m - TYPICAL_CROWN_Z_M);
        let seen: Vec<Track> = (observation.sightings.iter().enumerate())
            .filter_map(|(i, s)| {
                Track::of(s, (observation.stamp, i), ground_from_camera, crown_z_m)
            })
            .collect();
        for track in seen.iter().filter(|track| track.size.is_some()) {
            let range_m = eye.z - track.crown.z;
            self.crown_range_m =
                Some(self.crown_range_m.map_or(range_m, |m| m + 0.02 * (range_m - m)));
        }

        for (matched, sighting) in self.assign(&seen).into_iter().zip(seen) {
            match matched {
                Some(index) => self.tracks[index].absorb(sighting),
                None => self.tracks.push(sighting),
            }
        }
        self.merge_overlaps(observation.stamp);
        for track in &mut self.tracks {
            if track.id.is_none() && track.sightings >= CONFIRMING_SIGHTINGS {
                self.issued_ids += 1;
                track.id = Some(self.issued_ids);
            }
        }
    }

    /// For each sighting, the track that it continues, chosen for the least total distance.
    fn assign(&self, seen: &[Track]) -> Vec<Option<usize>> {
        let known = self.tracks.len();
        // Each sighting also has a column of its own, at the gate, that stands for a new head.
        let costs = Matrix::from_fn(seen.len(), known + seen.len(), |(row, column)| {
            let distance = self.tracks.get(column).map_or(GATE, |t| t.mahalanobis2(&seen[row]));
            (distance.min(2.0 * GATE) * 1000.0) as i64
        });
        kuhn_munkres_min(&costs)
            .1
            .into_iter()
            .map(|column| (column < known).then_some(column))
            .collect()
    }

    /// A leaf across a head splits it into two boxes, and a poor fit lands off centre. Either
    /// starts a second track, which must not become a second cut.
    fn merge_overlaps(&mut self, stamp: Timestamp) {
        for newer in (0..self.tracks.len()).rev() {
            let track = &self.tracks[newer];
            let changed = |older: &Track| track.last_seen == stamp || older.last_seen == stamp;
            let distance_m = |older: &Track| (*older.crown - *track.crown).xy().norm();
            let nearest = (self.tracks[..newer].iter().enumerate())
                .filter(|(_, older)| changed(older) && older.shares_space_with(track))
                .min_by(|(_, a), (_, b)| distance_m(a).total_cmp(&distance_m(b)));
            if let Some((older, _)) = nearest {
                let track = self.tracks.remove(newer);
                self.tracks[older].absorb(track);
            }
        }
    }
}
