//! What a track amounts to: a head with a decision, and perhaps a target.

use crate::frames::{Ground, Point, Transform};
use crate::grading::{self, Decision};
use crate::mass::MassModel;
use crate::motion::Fix;
use crate::params::Params;
use crate::plan::{Head, Target};
use crate::time::Timestamp;
use crate::tracking::{Spent, Track};

/// A head that has not been sized for this long has had all of its views.
const OUT_OF_SIGHT_S: f64 = 0.12;
/// Slower than this, an arrival time would be mostly noise.
const CREEP_M_PER_S: f64 = 0.02;
/// A pose is carried forward to the plan's stamp by no more than this.
const MOST_POSE_AGE_S: f64 = 0.3;

/// Where the machine is, and how it is going.
#[derive(Clone, Copy)]
pub struct Course {
    pub fix: Fix,
    /// The fix's time by odometry's clock, which is taken to be the controller's.
    pub time: Timestamp,
    pub speed_m_per_s: f64,
    pub odom_from_ground: Transform<Ground, Ground>,
}

pub struct Judge {
    pub params: Params,
    pub mass: MassModel,
}

impl Judge {
    pub fn cutter_x_m(&self) -> f64 {
        self.params.mount.x_m - self.params.cutter.distance_m
    }

    pub fn is_lost(&self, track: &Track) -> bool {
        track.withdrawn || track.drift_m2 > self.params.cutter.tolerance_m.powi(2)
    }

    /// `None` for a flicker, or a head in another row.
    pub fn head(&self, track: &Track) -> Option<Head> {
        let Params { mount, roi, grade, cutter, .. } = &self.params;
        let id = track.id?;
        if (track.seen_at.y - mount.y_m).abs() > roi.corridor_half_width_m {
            return None;
        }
        let (decision, grade) = match grading::grade(track.size.as_ref(), track.class(), grade) {
            _ if mount.height_m.is_some() && track.seen_at.z < roi.min_crown_height_m => {
                (Decision::TooLow, None)
            }
            (Decision::Cut, _)
                if track
                    .spent
                    .map_or_else(|| self.is_lost(track), |spent| spent == Spent::Lost) =>
            {
                (Decision::PositionLost, None)
            }
            graded => graded,
        };
        Some(Head {
            id,
            crown: track.reported_at,
            cut_height_m: track.reported_at.z - cutter.stem_length_m,
            size: track.size,
            mass_g: track.size.map(|size| self.mass.mass_g(size.diameter_m * 1e3)),
            decision,
            grade: grade.map(String::from),
            class: track.class().into(),
            views: track.sightings,
            first_seen: track.first_seen,
            best_view: track.best_view,
        })
    }

    pub fn target(&self, track: &Track, course: &Course, now: Timestamp) -> Option<Target> {
        let Course { fix, time, speed_m_per_s, odom_from_ground } = *course;
        let head = self
            .head(track)
            .filter(|head| head.decision == Decision::Cut && track.spent.is_none())?;
        let size = head.size?;
        let at_fix = fix.ground_from_machine.inverse().apply(track.crown);
        let to_go_m = at_fix.x - self.cutter_x_m();
        // A borderline head waits for all of its views, so that it does not come and go.
        let has_gone = fix.stamp.seconds_since(track.last_sized) > OUT_OF_SIGHT_S
            && at_fix.x < self.params.mount.x_m;
        let settled = grading::is_beyond_doubt(&size, &self.params.grade)
            || has_gone
            || to_go_m < self.params.cutter.distance_m / 2.0;
        let moved_m = speed_m_per_s * now.seconds_since(time).clamp(0.0, MOST_POSE_AGE_S);
        settled.then(|| Target {
            head_id: head.id,
            crown_ground: odom_from_ground.apply(track.crown),
            crown_machine: Point::new(at_fix.x - moved_m, at_fix.y, at_fix.z),
            cut_height_m: at_fix.z - self.params.cutter.stem_length_m,
            arrival: (speed_m_per_s > CREEP_M_PER_S)
                .then(|| time.plus_seconds(to_go_m / speed_m_per_s)),
            size,
            mass_g: head.mass_g.unwrap_or_default(),
            grade: head.grade.unwrap_or_default(),
        })
    }
}
