//! Turns ripe heads into work for the cutter's arms: what to offer, when to commit, how fast to go.

mod advice;
mod reports;
mod schedule;

use serde::{Deserialize, Serialize};

use self::advice::Advisor;
use self::reports::Reports;
pub use self::reports::{CutReport, Outcome};
use self::schedule::{Arms, Job, Stroke};
use crate::frames::{Ground, Point};
use crate::grading::Decision;
use crate::params::Cutter;
use crate::plan::Target;
use crate::time::Timestamp;
use crate::tracking::Track;
use crate::verdicts::{CREEP_M_PER_S, Course, Judge};

/// Only the nearest are scheduled. That is 12 m of the densest row.
const MOST_JOBS: usize = 40;
/// A report may wait for the end of the cycle, and then this long.
const REPORT_GRACE_S: f64 = 1.0;
const ADVICE_PERIOD_S: f64 = 0.1;

/// What is to become of a head, if it is ripe.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) enum Fate {
    /// Its views are still coming.
    #[default]
    Open,
    Left(Decision),
    Scheduled(Box<Target>),
    Committed(Box<Commitment>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Commitment {
    pub target: Target,
    /// Later views move the track, but not this.
    crown: Point<Ground>,
    since: Timestamp,
    /// It has reached its arm, or been reported. It is never offered again.
    is_over: bool,
    /// Finding the track again would not mend `crown`, so this lasts.
    is_lost: bool,
}

impl Commitment {
    fn new(target: Target, crown: Point<Ground>, since: Timestamp) -> Self {
        Self { target, crown, since, is_over: false, is_lost: false }
    }
}

impl Fate {
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Scheduled(target) => Some(target),
            Self::Committed(commitment) if !commitment.is_over => Some(&commitment.target),
            _ => None,
        }
    }

    /// For two tracks that turn out to be one head.
    pub fn absorb(&mut self, other: Self) {
        if matches!(other, Self::Committed(_)) && !matches!(self, Self::Committed(_)) {
            *self = other;
        }
    }

    /// Whatever has not reached the knife is left, even if it was committed.
    pub fn cancel(&mut self, reason: Decision) {
        if matches!(self, Self::Open) || self.target().is_some() {
            *self = Self::Left(reason);
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Dispatcher {
    pub reports: Reports,
    pub advisor: Advisor,
    /// For each arm that has struck, when it last did and at what.
    struck: Vec<(Timestamp, Target)>,
    /// The heads that wait for an arm, nearest first.
    jobs: Vec<Job>,
    /// With when it was found, since that takes several schedules.
    best_m_per_s: Option<(Timestamp, f64)>,
}

impl Dispatcher {
    pub fn start_row(&mut self) {
        (self.advisor, self.best_m_per_s) = (Advisor::default(), None);
        self.reports.expect_none();
    }

    /// `run_id` is the present one. A report of another run is only acknowledged.
    pub fn hear(
        &mut self,
        report: CutReport,
        run_id: Option<u64>,
        tracks: &mut [Track],
        now: Timestamp,
    ) {
        self.reports.add(report, now);
        for track in tracks.iter_mut().filter(|_| run_id == Some(report.run_id)) {
            let named = track.fate.target().filter(|target| target.head_id == report.head_id);
            if let Some(target) = named.cloned() {
                if report.outcome != Outcome::Refused {
                    self.strike(&target, now);
                }
                let reported =
                    Commitment { is_over: true, ..Commitment::new(target, track.crown, now) };
                track.fate = Fate::Committed(reported.into());
            }
        }
    }

    /// Brings every head's fate up to date.
    pub fn dispatch(&mut self, tracks: &mut [Track], judge: &Judge, course: &Course) {
        let mut waiting = Vec::new();
        for (index, track) in tracks.iter_mut().enumerate() {
            waiting.extend(self.review(track, judge, course).map(|target| (index, target)));
        }
        waiting.sort_by(|a, b| a.1.to_go_m.total_cmp(&b.1.to_go_m));
        waiting.truncate(MOST_JOBS);
        self.jobs = waiting.iter().map(|(_, target)| job(target)).collect();

        let cutter = &judge.params.cutter;
        let latest = &self.latest_strokes(tracks, cutter, course.now);
        // Standing still or reversing, there is time for everything.
        let speed_m_per_s = course.speed_m_per_s.max(CREEP_M_PER_S);
        // An arm cuts one head in each cycle and wait, and those beyond the camera are like those before it.
        let mean_g =
            self.jobs.iter().map(|job| job.mass_g).sum::<f64>() / self.jobs.len().max(1) as f64;
        let wait_m = cutter.arms as f64 / self.advisor.ripe_per_m();
        let unseen_g_per_m = mean_g / (cutter.cycle_s * speed_m_per_s + wait_m);
        let taken_by = Arms { cutter, latest, speed_m_per_s, unseen_g_per_m }.heaviest(&self.jobs);
        for ((index, mut target), arm) in waiting.into_iter().zip(taken_by) {
            if let Some(arm) = arm {
                target.arm = arm;
                judge.aim(&mut target, tracks[index].crown, course);
                tracks[index].fate = Fate::Scheduled(target.into());
            }
        }
    }

    /// `soft_share` is of the recent frames.
    pub fn advise(
        &mut self,
        tracks: &[Track],
        cutter: &Cutter,
        &Course { now, speed_m_per_s, .. }: &Course,
        soft_share: f64,
        must_stop: bool,
    ) {
        let is_fresh = |(then, _): &(Timestamp, f64)| now.seconds_since(*then) < ADVICE_PERIOD_S;
        let best = (self.best_m_per_s.filter(is_fresh))
            .unwrap_or_else(|| (now, self.find_best_m_per_s(tracks, cutter, soft_share, now)));
        self.best_m_per_s = Some(best);
        self.advisor.advance(now, speed_m_per_s, if must_stop { 0.0 } else { best.1 });
    }

    fn find_best_m_per_s(
        &self,
        tracks: &[Track],
        cutter: &Cutter,
        soft_share: f64,
        now: Timestamp,
    ) -> f64 {
        let latest = &self.latest_strokes(tracks, cutter, now);
        let at = |speed_m_per_s| Arms { cutter, latest, speed_m_per_s, unseen_g_per_m: 0.0 };
        let taken = |speed_m_per_s| at(speed_m_per_s).heaviest(&self.jobs).iter().flatten().count();
        let keeps_commitments = |speed_m_per_s| {
            committed(tracks).all(|target| {
                let slack_s =
                    |made| at(speed_m_per_s).slack_s(&made, target.to_go_m, target.knife_m());
                self.made_stroke(target.arm, now).is_none_or(|made| slack_s(made) > 0.0)
            })
        };
        // Two heads side by side are too much for one arm at any speed.
        let most = taken(CREEP_M_PER_S * 2.0);
        let takes_all = |speed| keeps_commitments(speed) && taken(speed) >= most;
        self.advisor.best_m_per_s(cutter, soft_share, takes_all)
    }

    /// Settles what can be settled without the other heads, and gives the target if it needs an arm.
    fn review(&mut self, track: &mut Track, judge: &Judge, course: &Course) -> Option<Target> {
        let cutter = &judge.params.cutter;
        let is_lost = judge.is_lost(track);
        if let Fate::Committed(commitment) = &mut track.fate {
            commitment.is_lost |= is_lost;
            let is_sound = course.is_sound && !commitment.is_lost;
            self.follow(commitment, judge, &Course { is_sound, ..*course });
            return None;
        }
        let is_sound = course.is_sound && !is_lost;
        let to_go_m = judge.to_go_m(track.crown, course);
        let is_too_late = judge.is_too_late(track, course);
        if is_too_late && matches!(track.fate, Fate::Left(_)) {
            return None;
        }
        track.record = None;
        if matches!(track.fate, Fate::Open) && track.last_sized > course.vetted {
            return None;
        }
        let before = std::mem::take(&mut track.fate);
        let offer = judge.offer(track, course)?;
        if !std::mem::replace(&mut track.is_counted, true) {
            self.advisor.count(offer.as_ref().err().copied().unwrap_or(Decision::Cut));
        }
        let mut target = offer.inspect_err(|reason| track.fate = Fate::Left(*reason)).ok()?;
        track.fate = Fate::Left(if is_sound { Decision::NoTime } else { Decision::PositionLost });
        if !is_sound {
            return None;
        }
        if let Fate::Scheduled(scheduled) = before
            && to_go_m + cutter.setback_m(scheduled.arm) <= cutter.commit_m()
        {
            (target.arm, target.is_committed) = (scheduled.arm, true);
            judge.aim(&mut target, track.crown, course);
            track.fate = match target.to_go_m {
                ..=0.0 => Fate::Left(Decision::PositionLost), // it went by in one leap
                _ => Fate::Committed(Commitment::new(target, track.crown, course.now).into()),
            };
            return None;
        }
        (!is_too_late).then_some(target)
    }

    fn follow(&mut self, commitment: &mut Commitment, judge: &Judge, course: &Course) {
        if commitment.is_over {
            return;
        }
        judge.aim(&mut commitment.target, commitment.crown, course);
        if commitment.target.to_go_m <= 0.0 {
            commitment.is_over = true;
            let late_s = -commitment.target.to_go_m / course.speed_m_per_s.max(CREEP_M_PER_S);
            self.strike(&commitment.target, course.now.plus_seconds(-late_s.min(0.1)));
            let by = course.now.plus_seconds(judge.params.cutter.cycle_s + REPORT_GRACE_S);
            self.reports.expect(commitment.since, by);
        }
    }

    fn strike(&mut self, target: &Target, when: Timestamp) {
        self.struck.retain(|(_, earlier)| earlier.arm != target.arm);
        self.struck.push((when, target.clone()));
    }

    fn made_stroke(&self, arm: usize, now: Timestamp) -> Option<Stroke> {
        let (then, target) = self.struck.iter().find(|(_, target)| target.arm == arm)?;
        Some(Stroke { to_go_m: 0.0, ago_s: now.seconds_since(*then), place_m: job(target).place_m })
    }

    fn latest_strokes(
        &self,
        tracks: &[Track],
        cutter: &Cutter,
        now: Timestamp,
    ) -> Vec<Option<Stroke>> {
        let latest = |arm: usize| {
            let coming = committed(tracks).filter(|target| target.arm == arm).map(job);
            let last = coming.max_by(|a, b| a.to_go_m.total_cmp(&b.to_go_m));
            last.map(|Job { to_go_m, place_m, .. }| Stroke { to_go_m, ago_s: 0.0, place_m })
                .or_else(|| self.made_stroke(arm, now))
        };
        (0..cutter.arms).map(latest).collect()
    }
}

fn committed(tracks: &[Track]) -> impl Iterator<Item = &Target> {
    tracks.iter().filter_map(|track| track.fate.target()).filter(|target| target.is_committed)
}

fn job(target: &Target) -> Job {
    Job { to_go_m: target.to_go_m, place_m: target.knife_m(), mass_g: target.mass_g }
}
