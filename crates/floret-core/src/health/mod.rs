//! Tells a blind camera from an empty row, and a known position from a guess.

mod intake;
mod kinds;
mod sight;

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

pub use self::intake::Arrival;
pub(crate) use self::intake::Intake;
pub use self::kinds::{FaultKind, Reaction};
pub(crate) use self::sight::Sight;
use crate::time::Timestamp;

/// More than one period at 10 Hz. With one heartbeat more, it is still under 200 ms.
pub(crate) const SILENCE_S: f64 = 0.155;
/// Several frames in a row at any usable rate.
const LASTING_S: f64 = 0.25;
/// Something that is over in an instant stays a fault this long, so that it is seen.
const LINGERING_S: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub since: Timestamp,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Symptom {
    since: Timestamp,
    ends: Option<Timestamp>,
}

/// Since when each thing has been wrong, by the clock that the core is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Health([Option<Symptom>; <FaultKind as strum::EnumCount>::COUNT]);

impl Health {
    pub fn set(&mut self, kind: FaultKind, since: Option<Timestamp>) {
        self.0[kind as usize] = since.map(|since| Symptom { since, ends: None });
    }

    /// For an input that must keep coming: it is missing from now, until it comes again.
    pub fn renew(&mut self, kind: FaultKind, now: Timestamp) {
        self.set(kind, Some(now));
    }

    pub fn note(&mut self, kind: FaultKind, is_wrong: bool, now: Timestamp) {
        self.set(kind, is_wrong.then(|| self.since(kind, now).unwrap_or(now)));
    }

    /// For an event, which clears by itself if it does not happen again.
    pub fn flag(&mut self, kind: FaultKind, now: Timestamp) {
        let since = self.since(kind, now).unwrap_or(now);
        self.0[kind as usize] = Some(Symptom { since, ends: Some(now.plus_seconds(LINGERING_S)) });
    }

    pub fn age_s(&self, kind: FaultKind, now: Timestamp) -> Option<f64> {
        self.since(kind, now).map(|since| now.seconds_since(since))
    }

    pub fn faults(&self, now: Timestamp) -> impl Iterator<Item = Fault> {
        FaultKind::iter()
            .filter_map(move |kind| Some(Fault { kind, since: self.since(kind, now)? }))
            .filter(move |fault| now.seconds_since(fault.since) >= patience_s(fault.kind))
    }

    pub fn reaction(&self, now: Timestamp) -> Reaction {
        self.faults(now).map(|fault| fault.kind.reaction()).max().unwrap_or(Reaction::CarryOn)
    }

    fn since(&self, kind: FaultKind, now: Timestamp) -> Option<Timestamp> {
        let symptom = self.0[kind as usize]?;
        symptom.ends.is_none_or(|end| now < end).then_some(symptom.since)
    }
}

/// How long a symptom must last to be a fault. Those not named are vetted where they are found.
fn patience_s(kind: FaultKind) -> f64 {
    use FaultKind::*;
    match kind {
        FramesMissing | DepthStopped | InferenceStalled | OdometryMissing | MotionLost => SILENCE_S,
        StampsWrong | ClocksDisagree | DepthMissing | DepthSlow | Overload => LASTING_S,
        _ => 0.0,
    }
}
