//! All that is known of one head, and how a sighting adds to it.

use nalgebra::Point3;
use serde::{Deserialize, Serialize};

use super::appearance::Appearance;
use crate::cutter::Fate;
use crate::frames::{Camera, Ground, Machine, Point, Transform};
use crate::fusion::Views;
use crate::observation::Sighting;
use crate::plan::Head;
use crate::sizing::{Size, Unsized};
use crate::time::Timestamp;

/// Squared Mahalanobis distance that a true match exceeds about once in a thousand.
pub const GATE: f64 = 16.3;
/// A head's middle is this many times less certain than its diameter.
const CENTRE_SD_RATIO: f64 = 2.0;
/// With no size there is only the middle of a box, which may be cut off or half hidden.
const GLIMPSE_SD_M: f64 = 0.04;
const TYPICAL_RADIUS_M: f64 = 0.07;
/// Heads that touch are one sum of radii apart. Nearer than this share of it, they are one head.
const SAME_HEAD_SHARE: f64 = 0.75;
/// A size this certain is of a whole head, and not of a piece of one.
const WHOLE_HEAD_DOUBT: f64 = 0.04;

/// A frame's stamp, and which of its detections.
pub type View = (Timestamp, usize);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Track {
    /// Given once the track is confirmed, so that flickers use up no ids.
    pub id: Option<u64>,
    pub crown: Point<Ground>,
    /// The Kalman filter's variance, alike on each axis. It is kept in two parts: what the
    /// sightings left, and what the pose has drifted since, which other tracks share.
    own_m2: f64,
    pub drift_m2: f64,
    views: Views,
    pub size: Option<Size>,
    pub(super) appearance: Appearance,
    /// The summed score of each class that it has been taken for.
    votes: Vec<(String, f32)>,
    /// Frames that showed it, and those of them that showed it whole.
    pub sightings: usize,
    pub whole_sightings: usize,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    pub last_sized: Timestamp,
    pub best_view: View,
    best_doubt: f64,
    /// The crown and the radius, if the last sighting was plainly of a whole head.
    last_circle: Option<(Point<Ground>, f64)>,
    /// Sightings that have not been reported under an id yet.
    pub(super) unreported: Vec<View>,
    /// Where it was when last seen: on the machine, and in the frame that users know.
    pub seen_at: Point<Machine>,
    pub reported_at: Point<Ground>,
    pub odom_from_ground: Transform<Ground, Ground>,
    pub(crate) fate: Fate,
    /// How it stood when the parameters changed, if it was too late to cut by then.
    pub(crate) record: Option<Box<Head>>,
    /// Whether the speed advice has taken it into account.
    pub(crate) is_counted: bool,
    /// Its position is in doubt until it is seen again.
    pub withdrawn: bool,
}

impl Track {
    /// The track that one sighting would start. `crown_z_m` stands in for missing depth.
    pub(super) fn of(
        sighting: &Sighting,
        view: View,
        ground_from_camera: &Transform<Ground, Camera>,
        pose_sd_m: f64,
        crown_z_m: f64,
    ) -> Option<Self> {
        let (crown, sd_m, size) = match &sighting.size {
            Ok(measured) => {
                let rim = ground_from_camera.apply(measured.rim_centre);
                let crown = Point::new(rim.x, rim.y, rim.z + measured.dome_height_m);
                (crown, CENTRE_SD_RATIO * measured.size.diameter_sd_m, Some(measured.size))
            }
            Err(_) => {
                let pose = ground_from_camera.isometry();
                let (eye_m, direction) =
                    (pose.translation.vector, pose.rotation * sighting.direction);
                let reach = Some((crown_z_m - eye_m.z) / direction.z)
                    .filter(|reach| (0.0..20.0).contains(reach))?;
                (Point3::from(eye_m + direction * reach).into(), GLIMPSE_SD_M, None)
            }
        };
        let is_whole = !matches!(sighting.size, Err(Unsized::CutOff | Unsized::BoxTooSmall));
        let doubt = size
            .map_or(if is_whole { 1.0 } else { 2.0 }, |size| size.diameter_sd_m / size.diameter_m);
        let mut views = Views::default();
        size.into_iter().for_each(|size| views.add(size));
        Some(Self {
            id: None,
            crown,
            own_m2: sd_m * sd_m + pose_sd_m * pose_sd_m,
            drift_m2: 0.0,
            views,
            size,
            appearance: Appearance::of(if is_whole { &sighting.features } else { &[] }),
            votes: vec![(sighting.class.clone(), sighting.score)],
            sightings: 1,
            whole_sightings: usize::from(is_whole),
            first_seen: view.0,
            last_seen: view.0,
            last_sized: view.0,
            best_view: view,
            best_doubt: doubt,
            last_circle: size
                .filter(|_| doubt < WHOLE_HEAD_DOUBT)
                .map(|size| (crown, size.diameter_m / 2.0)),
            unreported: vec![view],
            seen_at: Point::new(0.0, 0.0, 0.0),
            reported_at: crown,
            odom_from_ground: nalgebra::Isometry3::identity().into(),
            fate: Fate::Open,
            record: None,
            is_counted: false,
            withdrawn: false,
        })
    }

    pub fn class(&self) -> &str {
        self.votes.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or("", |(class, _)| class)
    }

    /// The variance of the offset between two tracks, if they are one head.
    pub(super) fn variance_to_m2(&self, other: &Self) -> f64 {
        self.own_m2 + other.own_m2 + (self.drift_m2 - other.drift_m2).abs()
    }

    pub(super) fn mahalanobis2(&self, other: &Self) -> f64 {
        (*other.crown - *self.crown).norm_squared() / self.variance_to_m2(other)
    }

    pub(super) fn shares_space_with(&self, other: &Self) -> bool {
        let overlap = |(a, a_m): (Point<Ground>, f64), (b, b_m): (Point<Ground>, f64)| {
            (*a - *b).xy().norm() < SAME_HEAD_SHARE * (a_m + b_m)
        };
        let circle = |track: &Self| {
            (track.crown, track.size.map_or(TYPICAL_RADIUS_M, |size| size.diameter_m / 2.0))
        };
        // Two heads seen side by side are two, even if one box around both began a larger track.
        let seen_apart = self.last_seen == other.last_seen
            && self.last_circle.zip(other.last_circle).is_some_and(|(a, b)| !overlap(a, b));
        !seen_apart && overlap(circle(self), circle(other))
    }

    /// The Kalman update, for a sighting or for a whole track that turns out to be the same head.
    pub(super) fn absorb(&mut self, other: Self) {
        // A head keeps the name that the cutter knows it by.
        let is_offered = |track: &Self| track.fate.target().is_some();
        self.id =
            if is_offered(&other) && !is_offered(self) { other.id } else { self.id.or(other.id) };
        match (self.size, other.size) {
            // Glimpses of a head's edge all err the same way, so they are never averaged.
            (None, _) => {
                (self.crown, self.own_m2, self.drift_m2) =
                    (other.crown, other.own_m2, other.drift_m2)
            }
            (Some(_), None) => {}
            (Some(_), Some(_)) => {
                // Past the gate, a sighting is more likely a poor fit than news about the position.
                let theirs_m2 = other.own_m2 * (self.mahalanobis2(&other) / GATE).max(1.0);
                let ours_m2 = self.own_m2 + (self.drift_m2 - other.drift_m2).max(0.0);
                let gain = ours_m2 / (ours_m2 + theirs_m2);
                self.crown = self.crown.lerp(&other.crown, gain).into();
                (self.own_m2, self.drift_m2) =
                    (ours_m2 * (1.0 - gain), self.drift_m2.min(other.drift_m2));
            }
        }
        if other.size.is_some() {
            self.last_sized = self.last_sized.max(other.last_sized);
            self.withdrawn &= other.withdrawn;
            self.views.absorb(other.views);
            self.size = self.views.fused();
        }
        self.appearance.absorb(other.appearance);
        for (class, score) in other.votes {
            match self.votes.iter_mut().find(|(known, _)| *known == class) {
                Some((_, sum)) => *sum += score,
                None => self.votes.push((class, score)),
            }
        }
        // Two pieces of a head in one frame are one sighting.
        let same_frame = other.last_seen == self.last_seen;
        self.sightings += other.sightings - usize::from(same_frame);
        self.whole_sightings = (self.whole_sightings + other.whole_sightings).min(self.sightings);
        if !same_frame {
            self.last_circle = other.last_circle;
        }
        self.unreported
            .extend(other.unreported.into_iter().filter(|(stamp, _)| *stamp != self.last_seen));
        self.last_seen = self.last_seen.max(other.last_seen);
        if other.best_doubt < self.best_doubt {
            (self.best_view, self.best_doubt) = (other.best_view, other.best_doubt);
            self.odom_from_ground = other.odom_from_ground;
        }
        self.fate.absorb(other.fate);
        self.is_counted |= other.is_counted;
    }
}
