//! What the cutter's controller says back.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::time::Timestamp;

/// Long enough for a controller that loses most plans to see one that acknowledges it.
const ACKNOWLEDGE_S: f64 = 1.0;
const MOST_ACKNOWLEDGED: usize = 64;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::FromRepr, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[repr(u8)]
pub enum Outcome {
    Cut = 1,
    /// The knife struck, and took no head.
    Missed = 2,
    /// The knife did not strike.
    Refused = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CutReport {
    pub run_id: u64,
    pub head_id: u64,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reports {
    recent: VecDeque<(Timestamp, CutReport)>,
    /// When one last came that was not a repeat.
    last_news: Timestamp,
    /// When the controller will have been silent for too long.
    due: Option<Timestamp>,
}

impl Reports {
    pub fn add(&mut self, report: CutReport, now: Timestamp) {
        if !self.acknowledged(now).any(|known| known == report) {
            (self.last_news, self.due) = (now, None);
        }
        self.recent.retain(|(_, known)| *known != report);
        if self.recent.len() == MOST_ACKNOWLEDGED {
            self.recent.pop_front();
        }
        self.recent.push_back((now, report));
    }

    pub fn acknowledged(&self, now: Timestamp) -> impl Iterator<Item = CutReport> {
        let fresh =
            self.recent.iter().filter(move |(then, _)| now.seconds_since(*then) < ACKNOWLEDGE_S);
        fresh.map(|(_, report)| *report)
    }

    /// Any report since the commitment will do, because a replay names its heads afresh.
    pub fn expect(&mut self, committed: Timestamp, by: Timestamp) {
        if self.last_news < committed {
            self.due.get_or_insert(by);
        }
    }

    pub fn expect_none(&mut self) {
        self.due = None;
    }

    pub fn overdue_since(&self, now: Timestamp) -> Option<Timestamp> {
        self.due.filter(|due| *due <= now)
    }
}
