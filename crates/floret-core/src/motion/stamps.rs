//! Keeps frames and poses with impossible stamps out of the tracker.

use serde::{Deserialize, Serialize};

use crate::time::Timestamp;

/// A stamp may run ahead of the arrival clock by this much, as after frames that came late.
const LEEWAY_S: f64 = 0.75;
/// So many frames in a row on another timeline show that the clock itself has changed.
const CONVINCING_FRAMES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Accepted,
    Rejected,
    /// Accepted, as the first of a new timeline.
    Restarted,
}

/// A frame's stamp, and when it arrived.
type Mark = (Timestamp, Timestamp);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StampGate {
    accepted: Option<Mark>,
    /// The last frame that was rejected, and how many in a row have followed on from each other.
    rival: Option<(Mark, usize)>,
}

impl StampGate {
    /// `is_vouched_for` lets a new timeline in at once.
    pub fn admit(
        &mut self,
        stamp: Timestamp,
        arrived: Timestamp,
        is_vouched_for: bool,
    ) -> Admission {
        let follows = |(last, then): Mark| {
            let elapsed_s = stamp.seconds_since(last);
            elapsed_s > 0.0 && elapsed_s < arrived.seconds_since(then).max(0.0) + LEEWAY_S
        };
        let run =
            self.rival.take().filter(|(mark, _)| follows(*mark)).map_or(1, |(_, run)| run + 1);
        let admission = match self.accepted {
            _ if stamp.nanos() <= 0 => Admission::Rejected,
            Some(mark) if !follows(mark) && (run >= CONVINCING_FRAMES || is_vouched_for) => {
                Admission::Restarted
            }
            Some(mark) if !follows(mark) => Admission::Rejected,
            _ => Admission::Accepted,
        };
        match admission {
            Admission::Rejected => self.rival = Some(((stamp, arrived), run)),
            _ => self.accepted = Some((stamp, arrived)),
        }
        admission
    }
}
