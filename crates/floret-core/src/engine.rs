//! The deciding half of the pipeline: timestamped inputs in, a plan out.

use std::collections::VecDeque;

use crate::frames::{Ground, Machine, Point, Transform};
use crate::grading::{self, Decision};
use crate::health::{FaultKind, Health};
use crate::mass::MassModel;
use crate::observation::Observation;
use crate::odometry::{Continuity, OdometrySample, PoseAt, PoseHistory};
use crate::params::Params;
use crate::plan::{HarvestPlan, Head, Target};
use crate::time::Timestamp;
use crate::tracking::{Track, Tracker};

/// How long a frame waits for the odometry sample that follows it.
const POSE_WAIT_S: f64 = 0.3;
/// Bounds that wait in memory too, should the clock stand still.
const MOST_WAITING_FRAMES: usize = 64;
/// A head is remembered this far beyond the cutter, in case the machine backs up.
const MEMORY_M: f64 = 3.0;
/// A head that has not been seen for this long has had all of its views.
const OUT_OF_SIGHT_S: f64 = 0.2;
/// An unconfirmed track is a flicker if it is not seen again within this time.
const FLICKER_S: f64 = 1.5;
/// Slower than this, an arrival time would be mostly noise.
const CREEP_M_PER_S: f64 = 0.02;

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Observation(Observation),
    Odometry(OdometrySample),
    /// Starts a new row with this run id, forgetting every head.
    Arm(u64),
    Disarm,
    /// Only time has passed.
    Tick,
}

pub struct Core {
    params: Params,
    mass: MassModel,
    now: Timestamp,
    run_id: Option<u64>,
    health: Health,
    poses: PoseHistory,
    /// Observations that have no pose yet, with the time they came.
    waiting: VecDeque<(Timestamp, Observation)>,
    last_placed: Timestamp,
    tracker: Tracker,
    finished: Vec<Head>,
}

impl Core {
    /// Starts disarmed.
    pub fn new(params: Params, mass: MassModel) -> Self {
        let now = Timestamp::default();
        Self {
            params,
            mass,
            now,
            run_id: None,
            health: Health::new(now),
            poses: PoseHistory::default(),
            waiting: VecDeque::new(),
            last_placed: Timestamp::default(),
            tracker: Tracker::default(),
            finished: Vec::new(),
        }
    }

    /// `now` is when the input arrived. Geometry goes by the stamps inside the input.
    pub fn step(&mut self, now: Timestamp, input: Input) {
        if self.now == Timestamp::default() || now < self.now.plus_seconds(-1.0) {
            self.health = Health::new(now); // the clock has just started, or was set back
        }
        self.now = now;
        match input {
            Input::Observation(observation) => {
                self.health.saw_frame(now, observation.depth_fill);
                self.waiting.push_back((now, observation));
            }
            Input::Odometry(sample) => {
                self.health.saw_odometry(now);
                if self.poses.push(sample) == Continuity::Broken {
                    self.retire(true, |_| true);
                }
                self.leave_behind();
            }
            Input::Arm(run_id) => {
                self.retire(false, |_| true);
                self.run_id = Some(run_id);
            }
            Input::Disarm => self.run_id = None,
            Input::Tick => {}
        }
        self.place_waiting_frames();
    }

    pub fn plan(&self) -> HarvestPlan {
        let faults: Vec<_> = self.health.faults(self.now).collect();
        // Heads measured before the camera failed can still be cut; without a pose, none can.
        let placed = faults.iter().all(|fault| fault.kind != FaultKind::OdometryMissing);
        let mut targets: Vec<Target> = match self.poses.latest() {
            Some(pose) if placed && self.run_id.is_some() => {
                self.tracker.tracks.iter().filter_map(|track| self.target(track, pose)).collect()
            }
            _ => Vec::new(),
        };
        targets.sort_by(|a, b| a.crown_machine.x.total_cmp(&b.crown_machine.x));
        HarvestPlan { stamp: self.now, run_id: self.run_id, faults, targets }
    }

    /// The heads that have been left behind for good since the last call.
    pub fn take_finished(&mut self) -> Vec<Head> {
        std::mem::take(&mut self.finished)
    }

    /// Ends the run, and gives every head not yet taken.
    pub fn finish(mut self) -> Vec<Head> {
        self.retire(false, |_| true);
        self.finished
    }

    /// Whether any frame has found a pose.
    pub fn has_placed_a_frame(&self) -> bool {
        self.tracker.has_observed()
    }

    /// The frames that are some head's best view so far, or may yet become one.
    pub fn frames_of_interest(&self) -> impl Iterator<Item = Timestamp> {
        let best = self.tracker.tracks.iter().map(|track| track.best_view.0);
        best.chain(self.waiting.iter().map(|(_, observation)| observation.stamp))
    }

    fn place_waiting_frames(&mut self) {
        while let Some((arrived, observation)) = self.waiting.front() {
            let patient = (0.0..POSE_WAIT_S).contains(&self.now.seconds_since(*arrived))
                && self.waiting.len() < MOST_WAITING_FRAMES;
            match self.poses.at(observation.stamp) {
                PoseAt::NotYet if patient => return,
                PoseAt::Known(ground_from_machine) => {
                    let mount = self.params.mount.machine_from_camera();
                    let height_m = mount.isometry().translation.z;
                    self.tracker.observe(observation, &(ground_from_machine * mount), height_m);
                    self.last_placed = observation.stamp;
                    self.health.placed_frame(self.now, true);
                    self.note_places(&ground_from_machine);
                }
                PoseAt::NotYet | PoseAt::Never => self.health.placed_frame(*arrived, false),
            }
            self.waiting.pop_front();
        }
    }

    /// Row and height are judged from the machine as it was when it saw the head.
    fn note_places(&mut self, ground_from_machine: &Transform<Ground, Machine>) {
        let machine_from_ground = ground_from_machine.inverse();
        for track in self.tracker.tracks.iter_mut().filter(|t| t.last_seen == self.last_placed) {
            track.seen_at = machine_from_ground.apply(track.crown);
        }
    }

    fn cutter_x_m(&self) -> f64 {
        self.params.mount.x_m - self.params.cutter.distance_m
    }

    fn leave_behind(&mut self) {
        let Some(pose) = self.poses.latest() else { return };
        let (machine_from_ground, cutter_x_m) =
            (pose.ground_from_machine.inverse(), self.cutter_x_m());
        for track in &mut self.tracker.tracks {
            track.spent |= machine_from_ground.apply(track.crown).x < cutter_x_m;
        }
        let cutter =
            pose.ground_from_machine.apply(Point::new(cutter_x_m, self.params.mount.y_m, 0.0));
        let (reach_m, last_placed) = (self.params.cutter.distance_m + MEMORY_M, self.last_placed);
        self.retire(false, |track| {
            let flicker =
                track.id.is_none() && last_placed.seconds_since(track.last_seen) > FLICKER_S;
            flicker || (*track.crown - *cutter).xy().norm() > reach_m
        });
    }

    fn retire(&mut self, position_lost: bool, is_over: impl Fn(&Track) -> bool) {
        let over: Vec<Track> = self.tracker.tracks.extract_if(.., |track| is_over(track)).collect();
        for track in over {
            let Some(mut head) = self.head(&track) else { continue };
            if position_lost && !track.spent && head.decision == Decision::Cut {
                (head.decision, head.grade) = (Decision::PositionLost, None);
            }
            self.finished.push(head);
        }
    }

    /// `None` for a flicker, or a head in another row.
    fn head(&self, track: &Track) -> Option<Head> {
        let Params { mount, roi, grade, cutter, .. } = &self.params;
        let id = track.id?;
        if (track.seen_at.y - mount.y_m).abs() > roi.corridor_half_width_m {
            return None;
        }
        let (decision, grade) =
            if mount.height_m.is_some() && track.seen_at.z < roi.min_crown_height_m {
                (Decision::TooLow, None)
            } else {
                grading::grade(track.size.as_ref(), track.class(), grade)
            };
        Some(Head {
            id,
            crown: track.crown,
            cut_height_m: track.crown.z - cutter.stem_length_m,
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

    fn target(&self, track: &Track, pose: &OdometrySample) -> Option<Target> {
        let head =
            self.head(track).filter(|head| head.decision == Decision::Cut && !track.spent)?;
        let size = head.size?;
        let speed_m_per_s = self.poses.forward_speed_m_per_s();
        let at_pose = pose.ground_from_machine.inverse().apply(head.crown);
        let to_go_m = at_pose.x - self.cutter_x_m();
        // A borderline head waits for all of its views, so that it does not come and go.
        let settled = grading::is_beyond_doubt(&size, &self.params.grade)
            || pose.stamp.seconds_since(track.last_seen) > OUT_OF_SIGHT_S
                && at_pose.x < self.params.mount.x_m
            || to_go_m < self.params.cutter.distance_m / 2.0;
        let pose_age_s = self.now.seconds_since(pose.stamp).clamp(0.0, POSE_WAIT_S);
        settled.then(|| Target {
            head_id: head.id,
            crown_ground: head.crown,
            crown_machine: Point::new(at_pose.x - speed_m_per_s * pose_age_s, at_pose.y, at_pose.z),
            cut_height_m: at_pose.z - self.params.cutter.stem_length_m,
            arrival: (speed_m_per_s > CREEP_M_PER_S)
                .then(|| pose.stamp.plus_seconds(to_go_m / speed_m_per_s)),
            size,
            mass_g: head.mass_g.unwrap_or_default(),
            grade: head.grade.unwrap_or_default(),
        })
    }
}
