//! Each fault's name, remedy and reaction.

use serde::{Deserialize, Serialize};

/// The order gives the Modbus bridge its bits, so new kinds go last.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::EnumCount,
    Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FaultKind {
    FramesMissing,
    FramesLate,
    StampsWrong,
    DepthStopped,
    DepthSlow,
    DepthMissing,
    InferenceStalled,
    Overload,
    LensCovered,
    TooDark,
    WashedOut,
    Blurred,
    CameraKnocked,
    CameraBackwards,
    OdometryMissing,
    OdometryJumped,
    ClocksDisagree,
    MotionLost,
    MotionDisputed,
    CutterSilent,
    LogFailing,
}

/// Mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reaction {
    CarryOn,
    /// Driving on would leave ripe heads behind. Those already measured are still cut.
    AdviseStop,
    /// No head's position can be trusted. The advice is to stop, too.
    Withhold,
}

impl FaultKind {
    pub fn reaction(self) -> Reaction {
        match self {
            Self::DepthSlow
            | Self::Overload
            | Self::OdometryMissing
            | Self::OdometryJumped
            | Self::LogFailing => Reaction::CarryOn,
            Self::FramesMissing
            | Self::FramesLate
            | Self::StampsWrong
            | Self::DepthStopped
            | Self::DepthMissing
            | Self::InferenceStalled
            | Self::LensCovered
            | Self::TooDark
            | Self::WashedOut
            | Self::Blurred
            | Self::CameraKnocked
            | Self::CutterSilent => Reaction::AdviseStop,
            Self::CameraBackwards
            | Self::ClocksDisagree
            | Self::MotionLost
            | Self::MotionDisputed => Reaction::Withhold,
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::FramesMissing => {
                "no colour frame is arriving; check the camera, its cable, and the topics that are \
                 logged at start-up"
            }
            Self::FramesLate => {
                "frames are older than health.max_frame_age_s when they have been measured; find what \
                 delays them, or set motion.clock_offset_s if the camera's clock lags"
            }
            Self::StampsWrong => {
                "the frames' stamps are zero, repeat or leap about; check the camera driver's clock"
            }
            Self::DepthStopped => {
                "colour is arriving with no matching depth or camera info; see the log for the topic \
                 at fault, and check that the driver synchronises its streams"
            }
            Self::DepthSlow => {
                "far fewer depth frames than colour frames arrive; check the USB link, and the load \
                 that aligning depth puts on the camera's driver"
            }
            Self::DepthMissing => {
                "the depth image has almost no readings from 0.05 to 20 m; check for glare or a \
                 covered lens, and that 16-bit depth is in millimetres and float depth in metres"
            }
            Self::InferenceStalled => {
                "frames are arriving, but the detector gives no result; see the log for its error, \
                 and check the GPU and the computer's load"
            }
            Self::Overload => {
                "many frames are skipped for lack of time; stop other programs, or use a smaller \
                 model or a GPU"
            }
            Self::LensCovered => {
                "the picture is blank; clean the lens, and take off any leaf or cap"
            }
            Self::TooDark => "the picture is black; check the lamps, the exposure and the lens cap",
            Self::WashedOut => {
                "most of the picture is white; shade the crop, or shorten the exposure"
            }
            Self::Blurred => {
                "the picture is far less sharp than this camera's have been; clean the lens, slow \
                 down, or add light to shorten the exposure"
            }
            Self::CameraKnocked => {
                "the camera has turned on its mount, or does not point as mount.* says; put it \
                 back, and if the fault stays, creep on by 0.2 m, or disarm and then arm"
            }
            Self::CameraBackwards => {
                "the pictures move the opposite way to odometry; turn mount.yaw_deg by 180"
            }
            Self::OdometryMissing => {
                "odometry has stopped, so the pictures alone give the motion; check its source"
            }
            Self::OdometryJumped => {
                "the pose leapt; check that one source publishes it, and in a continuous frame"
            }
            Self::ClocksDisagree => {
                "the frames' stamps are far from odometry's or from this computer's clock; stamp all by \
                 one clock, and set use_sim_time for `ros2 bag play --clock`"
            }
            Self::MotionLost => {
                "neither odometry nor the pictures show how the machine moves; check the odometry, \
                 the lens and the depth"
            }
            Self::MotionDisputed => {
                "odometry and the pictures give very different speeds; check for spinning wheels, stuck \
                 odometry or a wrong mount, and cover machine parts with roi.exclusion_mask"
            }
            Self::CutterSilent => {
                "a committed target has passed the knife, and no report has come; check the cutter's \
                 controller and its link"
            }
            Self::LogFailing => {
                "the harvest log cannot be written, so heads are not on record; free some disk space, \
                 or check log.file"
            }
        }
    }
}
