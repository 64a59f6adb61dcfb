//! What a track amounts to: a head with a decision, and perhaps a target.

use crate::cutter::Fate;
use crate::frames::{Ground, Machine, Point, Transform};
use crate::grading::{self, Decision};
use crate::mass::MassModel;
use crate::motion::Fix;
use crate::params::Params;
use crate::plan::{Head, Target};
use crate::time::Timestamp;
use crate::tracking::Track;

/// A head that has not been sized for this long has had all of its views.
const OUT_OF_SIGHT_S: f64 = 0.12;
/// Slower than this, an arrival time would be mostly noise.
pub const CREEP_M_PER_S: f64 = 0.02;
/// A pose is carried forward to the plan's stamp by no more than this.
const MOST_POSE_AGE_S: f64 = 0.5;

/// Where the machine is, and how it is going.
#[derive(Clone, Copy)]
pub struct Course {
    pub now: Timestamp,
    pub fix: Fix,
    /// By odometry's clock, which is taken to be the controller's.
    pub fix_age_s: f64,
    pub speed_m_per_s: f64,
    pub odom_from_ground: Transform<Ground, Ground>,
    /// A knock after this frame would not have been noticed yet.
    pub vetted: Timestamp,
    /// Whether positions can be trusted.
    pub is_sound: bool,
}

impl Course {
    /// Where the cutter must be sent now, for its stroke to land on that point.
    fn on_machine(&self, point: Point<Ground>, params: &Params) -> Point<Machine> {
        let at_fix = self.fix.ground_from_machine.inverse().apply(point);
        let age_s = self.fix_age_s.clamp(-MOST_POSE_AGE_S, MOST_POSE_AGE_S);
        let driven_m = self.speed_m_per_s * (age_s + params.cutter.delay_s);
        params.as_cutter_has_it(Point::new(at_fix.x - driven_m, at_fix.y, at_fix.z))
    }
}

#[derive(Clone, Default)]
pub struct Judge {
    pub params: Params,
    pub mass: MassModel,
}

impl Judge {
    pub fn is_lost(&self, track: &Track) -> bool {
        track.withdrawn || track.drift_m2 > self.params.cutter.tolerance_m.powi(2)
    }

    /// To the first arm.
    pub fn to_go_m(&self, crown: Point<Ground>, course: &Course) -> f64 {
        course.on_machine(crown, &self.params).x - self.params.knife_x_m(0)
    }

    /// Whether it is past where the last arm could still be given it.
    pub fn is_too_late(&self, track: &Track, course: &Course) -> bool {
        let cutter = &self.params.cutter;
        self.to_go_m(track.crown, course) + cutter.setback_m(cutter.arms - 1) <= cutter.commit_m()
    }

    /// `None` for a flicker, or a head in another row.
    pub fn head(&self, track: &Track) -> Option<Head> {
        if let (Some(record), Fate::Left(_)) = (&track.record, &track.fate) {
            return Some(Head::clone(record));
        }
        let (mut id, mut size) = (track.id?, track.size);
        let mut mass_g = size.map(|size| self.mass.mass_g(size.diameter_m * 1e3));
        let (decision, grade) = match (&track.fate, self.graded(track)) {
            // The record is of what the cutter was told, whatever has been seen since.
            (Fate::Committed(commitment), _) => {
                (id, size) = (commitment.target.head_id, Some(commitment.target.size));
                mass_g = Some(commitment.target.mass_g);
                match commitment.target.is_located {
                    true => (Decision::Cut, Some(commitment.target.grade.as_str())),
                    false => (Decision::PositionLost, None),
                }
            }
            (Fate::Left(reason), Some((Decision::Cut, _))) => (*reason, None),
            (_, graded) => graded?,
        };
        Some(Head {
            id,
            crown: track.reported_at,
            cut_height_m: track.reported_at.z - self.params.cutter.stem_length_m,
            size,
            mass_g,
            decision,
            grade: grade.map(String::from),
            class: track.class().into(),
            views: track.sightings,
            first_seen: track.first_seen,
            best_view: track.best_view,
        })
    }

    /// The head as a target for the first arm, or why it is none. `None` while it is too soon to say.
    pub fn offer(&self, track: &Track, course: &Course) -> Option<Result<Target, Decision>> {
        let Params { mount, cutter, grade: rules, .. } = &self.params;
        let (head_id, (decision, grade)) = (track.id?, self.graded(track)?);
        let crown_machine = course.on_machine(track.crown, &self.params);
        // A borderline head waits for all of its views, so that it does not come and go.
        let has_gone = course.fix.stamp.seconds_since(track.last_sized) > OUT_OF_SIGHT_S
            && crown_machine.x < mount.x_m;
        let is_settled = has_gone
            || track.size.is_some_and(|size| grading::is_beyond_doubt(&size, rules))
            || self.to_go_m(track.crown, course) < cutter.distance_m.midpoint(cutter.commit_m());
        if !is_settled {
            return None;
        }
        let Some((size, grade)) = track.size.zip(grade) else { return Some(Err(decision)) };
        let mut target = Target {
            head_id,
            arm: 0,
            is_committed: false,
            is_located: false,
            crown_ground: course.odom_from_ground.apply(track.crown),
            crown_machine,
            cut_height_m: 0.0,
            to_go_m: 0.0,
            arrival: None,
            size,
            mass_g: self.mass.mass_g(size.diameter_m * 1e3),
            grade: grade.into(),
        };
        self.aim(&mut target, track.crown, course);
        Some(if self.params.reaches(target.knife_m()) {
            Ok(target)
        } else {
            Err(Decision::OutOfReach)
        })
    }

    /// Sets all that changes as the machine moves.
    pub fn aim(&self, target: &mut Target, crown: Point<Ground>, course: &Course) {
        target.is_located = course.is_sound;
        target.crown_machine = course.on_machine(crown, &self.params);
        target.cut_height_m = target.crown_machine.z - self.params.cutter.stem_length_m;
        target.to_go_m = target.crown_machine.x - self.params.knife_x_m(target.arm);
        target.arrival = (course.is_sound && course.speed_m_per_s > CREEP_M_PER_S)
            .then(|| course.now.plus_seconds(target.to_go_m / course.speed_m_per_s));
    }

    /// `None` for a head in another row.
    fn graded(&self, track: &Track) -> Option<(Decision, Option<&str>)> {
        let Params { mount, roi, grade, .. } = &self.params;
        if (track.seen_at.y - mount.y_m).abs() > roi.corridor_half_width_m {
            return None;
        }
        if mount.height_m.is_some() && track.seen_at.z < roi.min_crown_height_m {
            return Some((Decision::TooLow, None));
        }
        Some(grading::grade(track.size.as_ref(), track.class(), grade))
    }
}
