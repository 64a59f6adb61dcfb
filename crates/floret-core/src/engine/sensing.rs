//! Vets frames and odometry, and keeps the machine's pose and the heads' tracks from what passes.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::frames::{Ground, Transform};
use crate::grading::Decision;
use crate::health::{FaultKind, Health, Intake, SILENCE_S, Sight};
use crate::motion::{
    Admission, Continuity, Fix, Navigator, OdometrySample, PoseAt, StampGate, Verdict,
};
use crate::mount::TYPICAL_CROWN_Z_M;
use crate::observation::Observation;
use crate::params::{Mount, Params};
use crate::plan::Status;
use crate::time::Timestamp;
use crate::tracking::{Track, Tracker, View};
use crate::verdicts::Course;

/// How long a frame waits for the odometry sample that follows it.
const POSE_WAIT_S: f64 = 0.3;
/// Bounds that wait in memory too, should the clock stand still.
const MOST_WAITING_FRAMES: usize = 64;
/// Beside odometry the pictures are looked at on every third frame. After this, they have failed.
const LOOK_WAIT_S: f64 = 0.25;
/// An unconfirmed track is a flicker if it is not seen again within this time.
const FLICKER_S: f64 = 1.5;
/// Leaves and stereo shadows alone never take this much of the depth away.
const LEAST_DEPTH_FILL: f64 = 0.05;
/// Stamps of one instant by different clocks may be this far apart.
const CLOCK_SLACK_S: f64 = 0.3;
/// No queue holds a frame this long, so an older one is stamped by another clock.
const LONGEST_DELAY_S: f64 = 10.0;

fn typical_range_m(mount: &Mount) -> f64 {
    (mount.machine_from_camera().isometry().translation.z - TYPICAL_CROWN_Z_M).max(0.3)
}

/// An observation that has no pose yet.
#[derive(Clone, Serialize, Deserialize)]
struct Waiting {
    arrived: Timestamp,
    observation: Observation,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sensing {
    pub health: Health,
    pub intake: Intake,
    pub sight: Sight,
    pub navigator: Navigator,
    pub tracker: Tracker,
    pub identified: Vec<(View, u64)>,
    now: Timestamp,
    gate: StampGate,
    odometry_gate: StampGate,
    waiting: VecDeque<Waiting>,
    /// The last frame that the pictures gave the motion for.
    last_look: Timestamp,
    /// The pose's variance that the tracks have been given so far.
    drift_m2: f64,
    /// To the frame that heads are reported in: odometry's, as it last lay.
    odom_from_ground: Transform<Ground, Ground>,
    status: Status,
    /// Tracks from before time started again.
    orphans: Vec<Track>,
}

impl Sensing {
    pub fn new(params: &Params) -> Self {
        Self {
            health: Health::default(),
            intake: Intake::default(),
            sight: Sight::default(),
            navigator: Navigator::new(&params.motion),
            tracker: Tracker::new(params.tracking.clone(), typical_range_m(&params.mount)),
            identified: Vec::new(),
            now: Timestamp::default(),
            gate: StampGate::default(),
            odometry_gate: StampGate::default(),
            waiting: VecDeque::new(),
            last_look: Timestamp::default(),
            drift_m2: 0.0,
            odom_from_ground: nalgebra::Isometry3::identity().into(),
            status: Status::default(),
            orphans: Vec::new(),
        }
    }

    pub fn remount(&mut self, before: &Mount, now: &Mount) {
        if before.height_m.is_none() && now.height_m.is_some() {
            self.tracker.crown_range_m = typical_range_m(now);
            // They were placed from a camera that was only assumed.
            self.withdraw(|_| true);
        }
    }

    pub fn start_clock(&mut self, now: Timestamp) {
        self.health = Health::default();
        self.intake.start(now);
    }

    pub fn begin_step(&mut self, now: Timestamp) {
        self.now = now;
        self.identified.clear();
    }

    /// Places the frames whose poses have come, and gives the tracks that no longer have a place.
    pub fn end_step(&mut self, params: &Params, is_armed: bool) -> Vec<Track> {
        let is_sound = self.gate.is_trusted(self.now) && self.odometry_gate.is_trusted(self.now);
        if std::mem::replace(&mut self.navigator.agreement.has_sound_stamps, is_sound) && !is_sound
        {
            self.waiting.clear();
            self.navigator.distrust_latest();
        }
        self.place_waiting_frames(params, is_armed);
        self.intake.report(&mut self.health, self.now);
        let verdict = self.navigator.agreement.verdict;
        for (kind, is_wrong) in [
            (FaultKind::MotionDisputed, verdict == Verdict::Disputed),
            (FaultKind::CameraBackwards, verdict == Verdict::Opposed),
            (FaultKind::CameraKnocked, self.navigator.is_knocked()),
        ] {
            self.health.note(kind, is_wrong && is_armed, self.now);
        }
        std::mem::take(&mut self.orphans)
    }

    /// Whoever arms the node vouches for the mount.
    pub fn trust_mount(&mut self) {
        self.navigator.trust_mount();
    }

    pub fn course(&self, is_sound: bool) -> Option<Course> {
        let fix = self.navigator.now()?;
        Some(Course {
            now: self.now,
            fix,
            fix_age_s: self.age_s(fix.stamp),
            speed_m_per_s: self.navigator.speed_m_per_s(),
            odom_from_ground: fix.odom_from_ground().unwrap_or(self.odom_from_ground),
            vetted: if fix.stamp.seconds_since(self.last_look) < LOOK_WAIT_S {
                self.last_look
            } else {
                fix.stamp
            },
            is_sound,
        })
    }

    pub fn status(&self) -> Status {
        let [frames_received, frames_processed, frames_skipped] = self.intake.counts();
        Status {
            clock_offset_s: self.navigator.agreement.clock_offset_s,
            odometry_scale: self.navigator.agreement.scale(),
            sharpness: self.sight.sharpness,
            frames_received,
            frames_processed,
            frames_skipped,
            ..self.status
        }
    }

    pub fn has_odometry(&self) -> bool {
        self.odometry_is_timely() && self.navigator.agreement.verdict == Verdict::Agreed
    }

    pub fn waiting_frames(&self) -> impl Iterator<Item = Timestamp> {
        self.waiting.iter().map(|waiting| waiting.observation.stamp)
    }

    pub fn receive(&mut self, mut observation: Observation, params: &Params, is_armed: bool) {
        let now = self.now;
        self.intake.observe(now);
        self.health.note(FaultKind::DepthMissing, observation.depth_fill < LEAST_DEPTH_FILL, now);
        let speed_m_per_s = is_armed.then(|| self.navigator.speed_m_per_s());
        if let Some(unfit) = self.sight.judge(&observation, speed_m_per_s, &mut self.health, now) {
            observation.sightings.clear();
            // Blur leaves enough to follow. A cover stands still, and would dispute the odometry.
            observation.motion = observation.motion.filter(|_| unfit == FaultKind::Blurred);
        }
        observation.motion = observation.motion.filter(|seen| !self.gate.has_refused(seen.since));
        if self.admit(observation.stamp, params) {
            self.waiting.push_back(Waiting { arrived: now, observation });
        } else {
            self.status.frames_rejected += 1;
        }
    }

    pub fn add_odometry(&mut self, sample: OdometrySample) {
        self.health.renew(FaultKind::OdometryMissing, self.now);
        if self.odometry_gate.admit(sample.stamp, self.now) == Admission::Rejected {
            return;
        }
        let continuity = self.navigator.add_odometry(sample);
        if continuity != Continuity::Smooth {
            self.health.flag(FaultKind::OdometryJumped, self.now);
        }
        if continuity == Continuity::Jumped {
            self.withdraw(|_| true);
        }
        if self.navigator.now().is_some_and(|fix| {
            fix.is_from_odometry() && fix.stamp.seconds_since(sample.stamp).abs() < CLOCK_SLACK_S
        }) {
            self.health.renew(FaultKind::MotionLost, self.now);
        }
    }

    /// Of something that the camera stamped.
    fn age_s(&self, stamp: Timestamp) -> f64 {
        self.now.seconds_since(stamp) - self.navigator.agreement.clock_offset_s
    }

    fn odometry_is_alive(&self) -> bool {
        self.health.age_s(FaultKind::OdometryMissing, self.now).is_some_and(|s| s < SILENCE_S)
    }

    fn odometry_is_timely(&self) -> bool {
        self.odometry_is_alive() && self.health.age_s(FaultKind::ClocksDisagree, self.now).is_none()
    }

    /// Whether a frame's stamp is right, and recent enough.
    fn admit(&mut self, stamp: Timestamp, params: &Params) -> bool {
        let now = self.now;
        self.status.frame_age_s = now.seconds_since(stamp);
        let lead_s = self.navigator.odometry_lead_s(stamp).filter(|_| self.odometry_is_alive());
        let admission = self.gate.admit(stamp, now);
        self.health.note(FaultKind::StampsWrong, admission == Admission::Rejected, now);
        match admission {
            Admission::Rejected => return false,
            Admission::Restarted => self.restart(),
            Admission::Accepted => {}
        }
        let age_s = self.age_s(stamp);
        let from_node_s = Some(age_s).filter(|s| !(-CLOCK_SLACK_S..LONGEST_DELAY_S).contains(s));
        let from_odometry_s =
            lead_s.filter(|s| !(-CLOCK_SLACK_S..=age_s.max(0.0) + CLOCK_SLACK_S).contains(s));
        self.status.clock_gap_s = from_odometry_s.or(from_node_s);
        self.health.note(FaultKind::ClocksDisagree, self.status.clock_gap_s.is_some(), now);
        let is_late = from_node_s.is_none() && age_s > params.health.max_frame_age_s;
        if is_late {
            self.health.flag(FaultKind::FramesLate, now);
        }
        !is_late
    }

    fn restart(&mut self) {
        self.orphans.append(&mut self.tracker.tracks);
        self.orphans.iter_mut().for_each(|track| track.fate.cancel(Decision::PositionLost));
        self.waiting.clear();
        self.navigator.restart();
        self.status.restarts += 1;
        (self.drift_m2, self.odom_from_ground) = (0.0, nalgebra::Isometry3::identity().into());
        self.last_look = Timestamp::default();
    }

    fn place_waiting_frames(&mut self, params: &Params, is_armed: bool) {
        while let Some(Waiting { arrived, observation }) = self.waiting.front() {
            // Before its first sample, odometry gets the same time to show up.
            // Disputed odometry is waited for too, or it could never be found right again.
            let may_come = self.odometry_is_timely() || self.navigator.now().is_none();
            let patient = may_come
                && (0.0..POSE_WAIT_S).contains(&self.now.seconds_since(*arrived))
                && self.waiting.len() < MOST_WAITING_FRAMES;
            if patient && self.navigator.odometry_at(observation.stamp) == PoseAt::NotYet {
                return;
            }
            if let Some(Waiting { observation, .. }) = self.waiting.pop_front() {
                self.place(&observation, params, is_armed);
            }
        }
    }

    fn place(&mut self, observation: &Observation, params: &Params, is_armed: bool) {
        let (stamp, seen) = (observation.stamp, observation.motion.as_ref());
        let (mount, crown_range_m) =
            (params.mount.machine_from_camera(), self.tracker.crown_range_m);
        if let Some(seen) = seen.filter(|_| is_armed)
            && let Some(last_sound) = self.navigator.watch_mount(stamp, seen, &mount, crown_range_m)
        {
            self.withdraw(|track| track.last_seen > last_sound);
        }
        self.last_look = seen.map_or(self.last_look, |_| stamp);
        let fix = self.navigator.advance(stamp, seen, &mount, crown_range_m);
        if self.navigator.agreement.verdict == Verdict::Disputed && !self.odometry_is_alive() {
            self.navigator.agreement.acquit(); // nothing is left to dispute with
        }
        self.odom_from_ground = fix.odom_from_ground().unwrap_or(self.odom_from_ground);
        self.status.uses_odometry |= fix.is_from_odometry();
        self.tracker.drift(fix.drift_m2 - std::mem::replace(&mut self.drift_m2, fix.drift_m2));
        if !fix.is_measured {
            return; // heads seen from a guessed pose would be strewn along the row
        }
        self.health.renew(FaultKind::MotionLost, self.now);
        if !self.navigator.is_knocked() {
            self.track(observation, &fix, params);
        }
        if self.navigator.agreement.verdict != Verdict::Agreed
            || self.health.faults(self.now).any(|fault| fault.kind == FaultKind::ClocksDisagree)
        {
            self.withdraw(|_| true);
        }
    }

    fn track(&mut self, observation: &Observation, fix: &Fix, params: &Params) {
        let stamp = observation.stamp;
        self.status.frames_placed += 1;
        let ground_from_camera = fix.ground_from_machine * params.mount.machine_from_camera();
        self.identified.extend(self.tracker.observe(observation, &ground_from_camera));
        let machine_from_ground = fix.ground_from_machine.inverse();
        for track in self.tracker.tracks.iter_mut().filter(|track| track.last_seen == stamp) {
            track.seen_at = machine_from_ground.apply(track.crown);
            // Odometry's frame slips, so it is taken as it lay when the head was best seen.
            if track.best_view.0 == stamp {
                track.odom_from_ground = self.odom_from_ground;
            }
            track.reported_at = track.odom_from_ground.apply(track.crown);
        }
        let lasts =
            |track: &Track| track.id.is_some() || stamp.seconds_since(track.last_seen) <= FLICKER_S;
        self.tracker.tracks.retain(lasts);
    }

    fn withdraw(&mut self, is_tainted: impl Fn(&Track) -> bool) {
        self.tracker.tracks.iter_mut().for_each(|track| track.withdrawn |= is_tainted(track));
    }
}
