//! The deciding half of the pipeline: timestamped inputs in, a plan out.

mod sensing;

use serde::{Deserialize, Serialize};

use self::sensing::Sensing;
use crate::cutter::{CutReport, Dispatcher, Fate};
use crate::frames::{Ground, Machine, Point, Transform};
use crate::grading::Decision;
use crate::health::{Arrival, FaultKind, Reaction};
use crate::mass::MassModel;
use crate::motion::OdometrySample;
use crate::observation::{Guidance, Observation};
use crate::params::{Change, Mount, Params};
use crate::plan::{HarvestPlan, Head, Target};
use crate::time::Timestamp;
use crate::tracking::{Track, View};
use crate::verdicts::{Course, Judge};

/// A head is remembered this far beyond the last arm, in case the machine backs up.
const MEMORY_M: f64 = 3.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    /// Lets a silence be blamed on the camera, on depth, or on the detector.
    Arrived(Arrival),
    Observation(Observation),
    Odometry(OdometrySample),
    /// Where TF says that the camera is.
    Mount(Mount),
    /// Starts a new row with this run id, forgetting every head.
    Arm(u64),
    Disarm,
    Report(CutReport),
    /// Whether the harvest log is being written.
    Logging(bool),
    /// New values for some parameters, and the mass model if it has been read again.
    Retune(Vec<Change>, Option<MassModel>),
    /// Only time has passed.
    Tick,
}

/// Saved, it is all that it has learnt. It must then be `retuned`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Core {
    #[serde(skip)]
    judge: Judge,
    now: Timestamp,
    run_id: Option<u64>,
    has_cutter: bool,
    sensing: Sensing,
    dispatcher: Dispatcher,
    finished: Vec<Head>,
}

impl Core {
    /// Starts disarmed.
    pub fn new(params: Params, mass: MassModel) -> Self {
        Self {
            now: Timestamp::default(),
            run_id: None,
            has_cutter: false,
            sensing: Sensing::new(&params),
            dispatcher: Dispatcher::default(),
            finished: Vec::new(),
            judge: Judge { params, mass },
        }
    }

    pub fn retuned(mut self, params: Params, mass: MassModel) -> Self {
        self.judge.mass = mass;
        self.retune(params);
        self
    }

    pub fn mass(&self) -> &MassModel {
        &self.judge.mass
    }

    /// With the mount that TF gave, if it did.
    pub fn params(&self) -> &Params {
        &self.judge.params
    }

    /// The machine's newest pose, in the frame that heads are reported in, and when that was.
    pub fn pose(&self) -> Option<(Timestamp, Transform<Ground, Machine>)> {
        let course = self.sensing.course(true)?;
        Some((
            self.now.plus_seconds(-course.fix_age_s),
            course.odom_from_ground * course.fix.ground_from_machine,
        ))
    }

    /// Makes it a fault if no reports come. Without this, that begins with the first report.
    pub fn with_cutter(self) -> Self {
        Self { has_cutter: true, ..self }
    }

    /// `now` is when the input arrived. Geometry goes by the stamps inside the input.
    pub fn step(&mut self, now: Timestamp, input: Input) {
        if self.now == Timestamp::default() || now < self.now.plus_seconds(-1.0) {
            // The clock has just started, or was set back.
            self.sensing.start_clock(now);
            self.dispatcher = Dispatcher::default();
        }
        self.now = now;
        self.sensing.begin_step(now);
        match input {
            Input::Arrived(arrival) => self.sensing.intake.arrive(arrival, now),
            Input::Observation(observation) => {
                self.sensing.receive(observation, &self.judge.params, self.run_id.is_some())
            }
            Input::Odometry(sample) => self.sensing.add_odometry(sample),
            Input::Mount(mount) => {
                self.sensing.remount(&self.judge.params.mount, &mount);
                self.judge.params.mount = mount;
            }
            Input::Arm(run_id) => {
                self.end_row();
                self.retire(|_| true);
                self.run_id = Some(run_id);
            }
            Input::Disarm => self.end_row(),
            Input::Report(report) => {
                self.has_cutter = true;
                self.dispatcher.hear(report, self.run_id, &mut self.sensing.tracker.tracks, now);
            }
            Input::Logging(works) => self.sensing.health.note(FaultKind::LogFailing, !works, now),
            Input::Retune(changes, mass) => {
                if let Ok(params) = self.judge.params.with(changes) {
                    self.close_records();
                    self.sensing.remount(&self.judge.params.mount, &params.mount);
                    self.retune(params);
                    mass.into_iter().for_each(|mass| self.judge.mass = mass);
                }
            }
            Input::Tick => {}
        }
        let orphans = self.sensing.end_step(&self.judge.params, self.run_id.is_some());
        self.finished.extend(orphans.iter().filter_map(|track| self.judge.head(track)));
        self.decide();
    }

    pub fn plan(&self) -> HarvestPlan {
        let tracks = self.sensing.tracker.tracks.iter();
        let mut targets: Vec<Target> =
            tracks.filter_map(|track| track.fate.target().cloned()).collect();
        targets.sort_by(|a, b| a.to_go_m.total_cmp(&b.to_go_m));
        HarvestPlan {
            stamp: self.now,
            run_id: self.run_id,
            faults: self.sensing.health.faults(self.now).collect(),
            targets,
            acknowledged: self.dispatcher.reports.acknowledged(self.now).collect(),
            speed_m_per_s: self.sensing.navigator.speed_m_per_s(),
            advised_speed_m_per_s: self.dispatcher.advisor.speed_m_per_s(),
            status: self.sensing.status(),
        }
    }

    pub fn guidance(&self) -> Guidance {
        Guidance {
            has_odometry: self.sensing.has_odometry(),
            is_sideways: self.params().mount.is_sideways(),
        }
    }

    /// The detections that the last step gave a head's id to.
    pub fn identified(&self) -> &[(View, u64)] {
        &self.sensing.identified
    }

    /// The heads that are still being tracked, as they now stand.
    pub fn heads(&self) -> impl Iterator<Item = Head> {
        self.sensing.tracker.tracks.iter().filter_map(|track| self.judge.head(track))
    }

    /// The heads that have been left behind for good since the last call.
    pub fn take_finished(&mut self) -> Vec<Head> {
        std::mem::take(&mut self.finished)
    }

    /// Ends the run, and gives every head not yet taken. Those that are scheduled count as cut.
    pub fn finish(mut self) -> Vec<Head> {
        self.retire(|_| true);
        self.finished
    }

    /// Whether that frame still waits for its pose.
    pub fn is_waiting(&self, frame: Timestamp) -> bool {
        self.sensing.waiting_frames().any(|waiting| waiting == frame)
    }

    /// The frames that are some head's best view so far, or may yet become one.
    pub fn frames_of_interest(&self) -> impl Iterator<Item = Timestamp> {
        let best = self.sensing.tracker.tracks.iter().map(|track| track.best_view.0);
        best.chain(self.sensing.waiting_frames())
    }

    fn retune(&mut self, params: Params) {
        self.sensing.tracker.settings = params.tracking.clone();
        self.judge.params = params;
    }

    /// New parameters must not rewrite why a head that has gone by was left.
    fn close_records(&mut self) {
        let Some(course) = self.sensing.course(true) else { return };
        for track in &mut self.sensing.tracker.tracks {
            if matches!(track.fate, Fate::Left(_)) && self.judge.is_too_late(track, &course) {
                track.record = self.judge.head(track).map(Box::new);
            }
        }
    }

    fn end_row(&mut self) {
        self.run_id = None;
        self.cancel_all();
        self.dispatcher.start_row();
        self.sensing.trust_mount();
    }

    fn cancel_all(&mut self) {
        let tracks = self.sensing.tracker.tracks.iter_mut();
        tracks.for_each(|track| track.fate.cancel(Decision::Disarmed));
    }

    fn decide(&mut self) {
        let Self { sensing, dispatcher, judge, now, .. } = self;
        let overdue = dispatcher.reports.overdue_since(*now).filter(|_| self.has_cutter);
        sensing.health.set(FaultKind::CutterSilent, overdue);
        let reaction = sensing.health.reaction(*now);
        let Some(course) = sensing.course(reaction != Reaction::Withhold) else { return };
        if self.run_id.is_some() {
            let (tracks, cutter) = (&mut sensing.tracker.tracks, &judge.params.cutter);
            dispatcher.dispatch(tracks, judge, &course);
            dispatcher.advise(
                tracks,
                cutter,
                &course,
                sensing.sight.soft_share,
                reaction > Reaction::CarryOn,
            );
        } else {
            self.cancel_all();
        }
        self.forget_far_from(&course);
    }

    fn forget_far_from(&mut self, course: &Course) {
        let params = &self.judge.params;
        let last_knife_x_m = params.knife_x_m(params.cutter.arms - 1);
        let knife =
            course.fix.ground_from_machine.apply(Point::new(last_knife_x_m, params.mount.y_m, 0.0));
        let reach_m = params.mount.x_m - last_knife_x_m + MEMORY_M;
        let is_far = |track: &Track| (*track.crown - *knife).xy().norm() > reach_m;
        // After a long reverse, these are ahead of the machine, and will be found afresh.
        let far = self.sensing.tracker.tracks.iter_mut().filter(|track| is_far(track));
        far.for_each(|track| track.fate.cancel(Decision::PositionLost));
        self.retire(is_far);
    }

    fn retire(&mut self, is_over: impl Fn(&Track) -> bool) {
        let over = self.sensing.tracker.tracks.extract_if(.., |track| is_over(track));
        self.finished.extend(over.filter_map(|track| self.judge.head(&track)));
    }
}
