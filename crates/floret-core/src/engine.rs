//! The deciding half of the pipeline: timestamped inputs in, a plan out.

use std::collections::VecDeque;

use crate::frames::{Ground, Point, Transform};
use crate::health::{FaultKind, Health, SILENCE_S};
use crate::mass::MassModel;
use crate::motion::{Admission, Continuity, Navigator, OdometrySample, PoseAt, StampGate, Verdict};
use crate::observation::Observation;
use crate::params::Params;
use crate::plan::{HarvestPlan, Head, Status};
use crate::time::Timestamp;
use crate::tracking::{Spent, Track, Tracker, View};
use crate::verdicts::{Course, Judge};

/// How long a frame waits for the odometry sample that follows it.
const POSE_WAIT_S: f64 = 0.3;
/// Bounds that wait in memory too, should the clock stand still.
const MOST_WAITING_FRAMES: usize = 64;
/// A head is remembered this far beyond the cutter, in case the machine backs up.
const MEMORY_M: f64 = 3.0;
/// An unconfirmed track is a flicker if it is not seen again within this time.
const FLICKER_S: f64 = 1.5;
/// Leaves and stereo shadows alone never take this much of the depth away.
const LEAST_DEPTH_FILL: f64 = 0.05;
/// How far odometry's newest stamp may be ahead of a frame's, which has had to be measured first.
const ODOMETRY_LEAD_S: std::ops::RangeInclusive<f64> = -POSE_WAIT_S..=0.8;
/// Odometry that goes back by more than this has started again, and is not just out of order.
const OWN_RESTART_S: f64 = 0.5;
/// How long a jump in odometry stays a fault.
const JUMP_REPORT_S: f64 = 0.5;
/// Stands in until the row's own heads give a height.
const TYPICAL_CROWN_Z_M: f64 = 0.55;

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

/// An observation that has no pose yet.
struct Waiting {
    arrived: Timestamp,
    follows_rejection: bool,
    observation: Observation,
}

pub struct Core {
    judge: Judge,
    now: Timestamp,
    run_id: Option<u64>,
    health: Health,
    gate: StampGate,
    odometry_gate: StampGate,
    navigator: Navigator,
    waiting: VecDeque<Waiting>,
    last_jump: Option<(Timestamp, Continuity)>,
    /// The pose's variance that the tracks have been given so far.
    drift_m2: f64,
    /// To the frame that heads are reported in: odometry's, as it last lay.
    odom_from_ground: Transform<Ground, Ground>,
    tracker: Tracker,
    status: Status,
    identified: Vec<(View, u64)>,
    finished: Vec<Head>,
}

impl Core {
    /// Starts disarmed.
    pub fn new(params: Params, mass: MassModel) -> Self {
        let height_m = params.mount.machine_from_camera().isometry().translation.z;
        Self {
            now: Timestamp::default(),
            run_id: None,
            health: Health::default(),
            gate: StampGate::default(),
            odometry_gate: StampGate::default(),
            navigator: Navigator::new(params.motion.clock_offset_s),
            waiting: VecDeque::new(),
            last_jump: None,
            drift_m2: 0.0,
            odom_from_ground: nalgebra::Isometry3::identity().into(),
            tracker: Tracker::new(params.tracking.clone(), (height_m - TYPICAL_CROWN_Z_M).max(0.3)),
            status: Status::default(),
            identified: Vec::new(),
            finished: Vec::new(),
            judge: Judge { params, mass },
        }
    }

    /// `now` is when the input arrived. Geometry goes by the stamps inside the input.
    pub fn step(&mut self, now: Timestamp, input: Input) {
        if self.now == Timestamp::default() || now < self.now.plus_seconds(-1.0) {
            // The clock has just started, or was set back.
            (self.health, self.last_jump) = (Health::default(), None);
            self.health.renew(FaultKind::FramesMissing, now);
        }
        self.now = now;
        self.identified.clear();
        match input {
            Input::Observation(observation) => self.receive(observation),
            Input::Odometry(sample) => self.add_odometry(sample),
            Input::Arm(run_id) => {
                self.retire(|_| true);
                self.navigator.agreement.acquit();
                self.run_id = Some(run_id);
            }
            Input::Disarm => self.run_id = None,
            Input::Tick => {}
        }
        self.place_waiting_frames();
        let jumped =
            self.last_jump.is_some_and(|(then, _)| now.seconds_since(then) < JUMP_REPORT_S);
        self.health.note(FaultKind::OdometryJumped, jumped, now);
        self.leave_behind();
    }

    pub fn plan(&self) -> HarvestPlan {
        let mut targets = Vec::new();
        if let Some(fix) =
            self.navigator.now().filter(|_| self.run_id.is_some() && !self.is_withholding())
        {
            let course = Course {
                fix,
                time: fix.stamp.plus_seconds(self.navigator.agreement.clock_offset_s),
                speed_m_per_s: self.navigator.speed_m_per_s(),
                odom_from_ground: fix.odom_from_ground().unwrap_or(self.odom_from_ground),
            };
            targets.extend(
                self.tracker
                    .tracks
                    .iter()
                    .filter_map(|track| self.judge.target(track, &course, self.now)),
            );
            targets.sort_by(|a, b| a.crown_machine.x.total_cmp(&b.crown_machine.x));
        }
        let agreement = &self.navigator.agreement;
        let status = Status {
            clock_offset_s: agreement.clock_offset_s,
            odometry_scale: agreement.scale(),
            ..self.status
        };
        HarvestPlan {
            stamp: self.now,
            run_id: self.run_id,
            faults: self.health.faults(self.now).collect(),
            targets,
            status,
        }
    }

    /// Whether odometry is giving poses for the frames, so that the pictures need only check it.
    pub fn has_odometry(&self) -> bool {
        self.odometry_is_alive()
            && self.health.age_s(FaultKind::ClocksDisagree, self.now).is_none()
            && self.navigator.agreement.verdict == Verdict::Agreed
    }

    /// The detections that the last step gave a head's id to.
    pub fn identified(&self) -> &[(View, u64)] {
        &self.identified
    }

    /// The heads that have been left behind for good since the last call.
    pub fn take_finished(&mut self) -> Vec<Head> {
        std::mem::take(&mut self.finished)
    }

    /// Ends the run, and gives every head not yet taken.
    pub fn finish(mut self) -> Vec<Head> {
        self.retire(|_| true);
        self.finished
    }

    /// The frames that are some head's best view so far, or may yet become one.
    pub fn frames_of_interest(&self) -> impl Iterator<Item = Timestamp> {
        let best = self.tracker.tracks.iter().map(|track| track.best_view.0);
        best.chain(self.waiting.iter().map(|waiting| waiting.observation.stamp))
    }

    fn odometry_is_alive(&self) -> bool {
        self.health
            .age_s(FaultKind::OdometryMissing, self.now)
            .is_some_and(|age_s| age_s <= SILENCE_S)
    }

    fn is_withholding(&self) -> bool {
        self.health.faults(self.now).any(|fault| fault.kind.withholds_targets())
    }

    fn receive(&mut self, observation: Observation) {
        self.health.renew(FaultKind::FramesMissing, self.now);
        self.health.note(
            FaultKind::DepthMissing,
            observation.depth_fill < LEAST_DEPTH_FILL,
            self.now,
        );
        self.status.frame_age_s = self.now.seconds_since(observation.stamp);
        let lead_s =
            self.navigator.odometry_lead_s(observation.stamp).filter(|_| self.odometry_is_alive());
        let odometry_restarted = self.last_jump.is_some_and(|(then, how)| {
            how == Continuity::Restarted && self.now.seconds_since(then) < JUMP_REPORT_S
        });
        let went_back_together = odometry_restarted && lead_s.is_some_and(|s| s.abs() < SILENCE_S);
        let admission = self.gate.admit(observation.stamp, self.now, went_back_together);
        let follows_rejection = self.health.age_s(FaultKind::StampsWrong, self.now).is_some();
        self.health.note(FaultKind::StampsWrong, admission == Admission::Rejected, self.now);
        if admission == Admission::Rejected {
            self.status.frames_rejected += 1;
            return;
        }
        if admission == Admission::Restarted {
            self.withdraw_all();
            self.retire(|_| true);
            self.waiting.clear();
            self.navigator.restart();
            self.status.restarts += 1;
            (self.drift_m2, self.odom_from_ground) = (0.0, nalgebra::Isometry3::identity().into());
        }
        self.status.clock_gap_s = lead_s.filter(|s| !ODOMETRY_LEAD_S.contains(s));
        self.health.note(FaultKind::ClocksDisagree, self.status.clock_gap_s.is_some(), self.now);
        self.waiting.push_back(Waiting { arrived: self.now, follows_rejection, observation });
    }

    fn add_odometry(&mut self, sample: OdometrySample) {
        self.health.renew(FaultKind::OdometryMissing, self.now);
        let went_back =
            self.navigator.odometry_lead_s(sample.stamp).is_some_and(|s| s > OWN_RESTART_S);
        if self.odometry_gate.admit(sample.stamp, self.now, went_back) == Admission::Rejected {
            return;
        }
        let continuity = self.navigator.add_odometry(sample);
        if continuity != Continuity::Smooth {
            self.last_jump = Some((self.now, continuity));
        }
        if continuity == Continuity::Jumped {
            self.withdraw_all();
        }
        if self.navigator.now().is_some_and(|fix| {
            fix.is_from_odometry() && fix.stamp.seconds_since(sample.stamp).abs() < SILENCE_S
        }) {
            self.health.renew(FaultKind::MotionLost, self.now);
        }
    }

    fn place_waiting_frames(&mut self) {
        while let Some(Waiting { arrived, observation, .. }) = self.waiting.front() {
            // Before its first sample, odometry gets the same time to show up.
            let may_come = self.has_odometry() || self.navigator.now().is_none();
            let patient = may_come
                && (0.0..POSE_WAIT_S).contains(&self.now.seconds_since(*arrived))
                && self.waiting.len() < MOST_WAITING_FRAMES;
            if patient && self.navigator.odometry_at(observation.stamp) == PoseAt::NotYet {
                return;
            }
            if let Some(Waiting { follows_rejection, observation, .. }) = self.waiting.pop_front() {
                if follows_rejection {
                    self.tracker.drift(self.navigator.take_stamp_doubt_m2());
                }
                self.place(&observation);
            }
        }
    }

    fn place(&mut self, observation: &Observation) {
        let mount = self.judge.params.mount.machine_from_camera();
        let fix = self.navigator.advance(
            observation.stamp,
            observation.motion.as_ref(),
            &mount,
            self.tracker.crown_range_m,
        );
        if self.navigator.agreement.verdict == Verdict::Disputed && !self.odometry_is_alive() {
            self.navigator.agreement.acquit(); // nothing is left to dispute with
        }
        let verdict = self.navigator.agreement.verdict;
        self.health.note(FaultKind::MotionDisputed, verdict == Verdict::Disputed, self.now);
        self.health.note(FaultKind::CameraBackwards, verdict == Verdict::Opposed, self.now);
        self.odom_from_ground = fix.odom_from_ground().unwrap_or(self.odom_from_ground);
        self.status.uses_odometry |= fix.is_from_odometry();
        self.tracker.drift(fix.drift_m2 - std::mem::replace(&mut self.drift_m2, fix.drift_m2));
        if !fix.is_measured {
            return; // heads seen from a guessed pose would be strewn along the row
        }
        self.health.renew(FaultKind::MotionLost, self.now);
        self.status.frames_placed += 1;
        self.identified
            .extend(self.tracker.observe(observation, &(fix.ground_from_machine * mount)));
        let machine_from_ground = fix.ground_from_machine.inverse();
        for track in
            self.tracker.tracks.iter_mut().filter(|track| track.last_seen == observation.stamp)
        {
            track.seen_at = machine_from_ground.apply(track.crown);
            // Odometry's frame slips, so it is taken as it lay when the head was best seen.
            if track.best_view.0 == observation.stamp {
                track.odom_from_ground = self.odom_from_ground;
            }
            track.reported_at = track.odom_from_ground.apply(track.crown);
        }
        if self.is_withholding() {
            self.withdraw_all();
        }
        self.retire(|track| {
            track.id.is_none() && observation.stamp.seconds_since(track.last_seen) > FLICKER_S
        });
    }

    fn leave_behind(&mut self) {
        let Some(fix) = self.navigator.now() else { return };
        let (machine_from_ground, cutter_x_m) =
            (fix.ground_from_machine.inverse(), self.judge.cutter_x_m());
        let withholding = self.is_withholding();
        for track in &mut self.tracker.tracks {
            if track.spent.is_none() && machine_from_ground.apply(track.crown).x < cutter_x_m {
                track.spent = Some(if withholding || self.judge.is_lost(track) {
                    Spent::Lost
                } else {
                    Spent::InPlace
                });
            }
        }
        let cutter =
            fix.ground_from_machine.apply(Point::new(cutter_x_m, self.judge.params.mount.y_m, 0.0));
        let reach_m = self.judge.params.cutter.distance_m + MEMORY_M;
        self.retire(|track| (*track.crown - *cutter).xy().norm() > reach_m);
    }

    fn withdraw_all(&mut self) {
        self.tracker.tracks.iter_mut().for_each(|track| track.withdrawn = true);
    }

    fn retire(&mut self, is_over: impl Fn(&Track) -> bool) {
        let over = self.tracker.tracks.extract_if(.., |track| is_over(track));
        self.finished.extend(over.filter_map(|track| self.judge.head(&track)));
    }
}
