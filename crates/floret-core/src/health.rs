//! Tells a blind camera from an empty row, and a known position from a guess.

use serde::Serialize;
use strum::IntoEnumIterator;

use crate::time::Timestamp;

/// Several missed messages at any usable rate.
pub(crate) const SILENCE_S: f64 = 0.25;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumIter, strum::EnumCount,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FaultKind {
    FramesMissing,
    DepthMissing,
    StampsWrong,
    OdometryMissing,
    OdometryJumped,
    ClocksDisagree,
    MotionLost,
    MotionDisputed,
    CameraBackwards,
}

impl FaultKind {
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
            Self::StampsWrong => {
                "the frames' stamps are zero, repeat or leap about; check the camera driver's clock"
            }
            Self::OdometryMissing => {
                "odometry has stopped, so the pictures alone give the motion; check its source"
            }
            Self::OdometryJumped => {
                "the pose leapt; check that one source publishes it, and in a continuous frame"
            }
            Self::ClocksDisagree => {
                "odometry and frames that arrive together have stamps far apart; stamp both by the same \
                 clock, find what delays one of them, or stop publishing the odometry"
            }
            Self::MotionLost => {
                "neither odometry nor the pictures show how the machine moves; check the odometry, the lens and the depth"
            }
            Self::MotionDisputed => {
                "odometry and the pictures give very different speeds; check for spinning wheels, stuck \
                 odometry or a wrong mount, and cover machine parts with roi.exclusion_mask"
            }
            Self::CameraBackwards => {
                "the pictures move the opposite way to odometry; turn mount.yaw_deg by 180"
            }
        }
    }

    /// Whether the heads' positions cannot be trusted. Those measured before a camera fault can.
    pub fn withholds_targets(self) -> bool {
        matches!(
            self,
            Self::ClocksDisagree | Self::MotionLost | Self::MotionDisputed | Self::CameraBackwards
        )
    }

    /// How long it must last to be a fault.
    fn patience_s(self) -> f64 {
        match self {
            Self::OdometryJumped | Self::MotionDisputed | Self::CameraBackwards => -1.0,
            _ => SILENCE_S,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub since: Timestamp,
}

/// Since when each thing has been wrong, by the clock that the core is given.
#[derive(Debug, Default)]
pub(crate) struct Health([Option<Timestamp>; <FaultKind as strum::EnumCount>::COUNT]);

impl Health {
    /// For an input that must keep coming: it is missing from now, until it comes again.
    pub fn renew(&mut self, kind: FaultKind, now: Timestamp) {
        self.0[kind as usize] = Some(now);
    }

    pub fn note(&mut self, kind: FaultKind, is_wrong: bool, now: Timestamp) {
        let since = &mut self.0[kind as usize];
        *since = since.or(Some(now)).filter(|_| is_wrong);
    }

    pub fn age_s(&self, kind: FaultKind, now: Timestamp) -> Option<f64> {
        self.0[kind as usize].map(|since| now.seconds_since(since))
    }

    pub fn faults(&self, now: Timestamp) -> impl Iterator<Item = Fault> {
        let wrong = FaultKind::iter()
            .zip(self.0)
            .filter_map(|(kind, since)| Some(Fault { kind, since: since? }));
        wrong.filter(move |fault| now.seconds_since(fault.since) > fault.kind.patience_s())
    }
}
