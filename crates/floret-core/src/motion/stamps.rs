//! Keeps frames and poses with impossible stamps out of the tracker.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::time::Timestamp;

/// A stamp that runs ahead of the arrival clock by more than this is on another timeline.
const LEEWAY_S: f64 = 0.75;
/// So many stamps in a row that follow on from each other show that the clock itself has changed.
const CONVINCING_STAMPS: usize = 20;
/// The arrival clock may be this far behind. It is over a frame, a simulated clock's usual step.
const CLOCK_STEP_S: f64 = 0.04;
/// A delay is usual within this, and four times its mean deviation.
const JITTER_S: f64 = 0.005;
/// A source's delay is judged only after this many, since the first often come from a backlog.
const SETTLING_STAMPS: u32 = 30;
/// How fast the least delay is forgotten, in seconds a second.
const FORGETTING: f64 = 0.01;
/// For this long after an impossible stamp, one that is merely unusual is taken to be wrong too.
const DISTRUST_S: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Accepted,
    Rejected,
    /// Accepted, as the first of a new timeline.
    Restarted,
}

/// A stamp, and when it arrived.
type Mark = (Timestamp, Timestamp);

/// From stamp to arrival.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Delays {
    count: u32,
    mean_s: f64,
    deviation_s: f64,
    /// Zero, unless the source's clock is ahead.
    least_s: f64,
}

impl Delays {
    fn add(&mut self, delay_s: f64, elapsed_s: f64) {
        self.count = (self.count + 1).min(SETTLING_STAMPS);
        self.mean_s += (delay_s - self.mean_s) / f64::from(self.count);
        self.deviation_s +=
            ((delay_s - self.mean_s).abs() - self.deviation_s) / f64::from(self.count);
        self.least_s = (self.least_s + FORGETTING * elapsed_s).min(delay_s).min(0.0);
    }

    fn is_from_the_future(&self, delay_s: f64) -> bool {
        self.count == SETTLING_STAMPS && delay_s < self.least_s - CLOCK_STEP_S
    }

    fn is_usual(&self, delay_s: f64) -> bool {
        (delay_s - self.mean_s).abs() < (JITTER_S + 4.0 * self.deviation_s).min(CLOCK_STEP_S)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StampGate {
    accepted: Option<Mark>,
    /// The last stamp that was rejected, and how many in a row have followed on from each other.
    rival: Option<(Mark, usize)>,
    delays: Delays,
    /// When the last impossible stamp arrived.
    last_offence: Option<Timestamp>,
    /// The latest impossible stamps.
    offenders: VecDeque<Timestamp>,
}

impl StampGate {
    pub fn admit(&mut self, stamp: Timestamp, arrived: Timestamp) -> Admission {
        let follows = |(last, then): Mark| {
            let elapsed_s = stamp.seconds_since(last);
            elapsed_s > 0.0 && elapsed_s < arrived.seconds_since(then).max(0.0) + LEEWAY_S
        };
        let run =
            self.rival.take().filter(|(mark, _)| follows(*mark)).map_or(1, |(_, run)| run + 1);
        let (last, then) = self.accepted.unwrap_or((Timestamp::default(), arrived));
        let is_on_timeline = self.accepted.is_none_or(follows);
        let (delay_s, waited_s) = (arrived.seconds_since(stamp), arrived.seconds_since(then));
        let is_possible = is_on_timeline && !self.delays.is_from_the_future(delay_s);
        // A bag that loops takes the arrival clock back with it.
        let has_looped = waited_s < -LEEWAY_S && stamp < last;
        let is_believed = match is_possible {
            true => self.delays.is_usual(delay_s) || self.is_trusted(arrived),
            false => run >= CONVINCING_STAMPS || has_looped,
        };
        if !is_believed || stamp.nanos() <= 0 {
            self.rival = Some(((stamp, arrived), run));
            // One that is repeated, or just out of order, is dropped and does no harm.
            if !is_possible && !(0.0..CLOCK_STEP_S).contains(&last.seconds_since(stamp)) {
                self.last_offence = Some(arrived);
                self.offenders.truncate(CONVINCING_STAMPS);
                self.offenders.push_front(stamp);
            }
            return Admission::Rejected;
        }
        if !is_possible {
            *self = Self::default();
        }
        self.accepted = Some((stamp, arrived));
        if self.is_trusted(arrived) {
            self.delays.add(delay_s, waited_s.max(0.0));
        }
        if is_on_timeline { Admission::Accepted } else { Admission::Restarted }
    }

    /// A stamp that went back may also be that of an earlier, sound frame.
    pub fn has_refused(&self, stamp: Timestamp) -> bool {
        self.offenders.contains(&stamp)
    }

    /// False while stamps leap about.
    pub fn is_trusted(&self, now: Timestamp) -> bool {
        self.last_offence.is_none_or(|then| !(0.0..DISTRUST_S).contains(&now.seconds_since(then)))
    }
}
