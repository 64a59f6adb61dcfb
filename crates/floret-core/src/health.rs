//! Tells a blind camera from an empty row.

use serde::Serialize;

use crate::time::Timestamp;

/// Several missed messages at any usable rate.
const SILENCE_S: f64 = 0.25;
/// Leaves and stereo shadows alone never take this much of the depth away.
const LEAST_DEPTH_FILL: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FaultKind {
    FramesMissing,
    DepthMissing,
    OdometryMissing,
}

impl FaultKind {
    const ALL: [Self; 3] = [Self::FramesMissing, Self::DepthMissing, Self::OdometryMissing];

    pub fn remedy(self) -> &'static str {
        match self {
            Self::FramesMissing => {
                "no colour frame with matching depth and camera info is arriving; \
                 check the camera, and the topics that are logged at start-up"
            }
            Self::DepthMissing => {
                "the depth image has almost no readings from 0.05 to 20 m; check for glare or a \
                 covered lens, and that 16-bit depth is in millimetres and float depth in metres"
            }
            Self::OdometryMissing => {
                "there is no pose for the frames; check topics.odometry, and that odometry and \
                 the camera are stamped by the same clock"
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    /// When the input was last good.
    pub since: Timestamp,
}

/// When each input was last good, by the clock that the core is given.
#[derive(Debug)]
pub(crate) struct Health {
    frame: Timestamp,
    depth: Timestamp,
    odometry: Timestamp,
    /// Since when frames have been finding no pose, although odometry arrives.
    unplaced: Option<Timestamp>,
}

impl Health {
    pub fn new(now: Timestamp) -> Self {
        Self { frame: now, depth: now, odometry: now, unplaced: None }
    }

    pub fn saw_frame(&mut self, now: Timestamp, depth_fill: f64) {
        self.frame = now;
        if depth_fill >= LEAST_DEPTH_FILL {
            self.depth = now;
        }
    }

    pub fn saw_odometry(&mut self, now: Timestamp) {
        self.odometry = now;
    }

    pub fn placed_frame(&mut self, now: Timestamp, found_pose: bool) {
        self.unplaced = if found_pose { None } else { self.unplaced.or(Some(now)) };
    }

    pub fn faults(&self, now: Timestamp) -> impl Iterator<Item = Fault> {
        FaultKind::ALL.into_iter().filter_map(move |kind| {
            let (since, until) = match kind {
                FaultKind::FramesMissing => (self.frame, now),
                FaultKind::DepthMissing => (self.depth, self.frame),
                FaultKind::OdometryMissing => {
                    (self.odometry.min(self.unplaced.unwrap_or(now)), now)
                }
            };
            (until.seconds_since(since) > SILENCE_S).then_some(Fault { kind, since })
        })
    }
}
