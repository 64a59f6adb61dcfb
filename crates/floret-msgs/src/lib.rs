//! ROS 2 messages to frames and poses, and back, for bags and live topics alike.
//!
//! Messages arrive as CDR bytes. Pixels stay in those bytes and are never copied.

mod camera_info;
mod cutter;
mod definitions;
mod image;
mod markers;
mod plan;
mod rvl;
mod sensors;
mod transforms;
mod wire;

pub use camera_info::{CameraInfo, decode_camera_info, encode_camera_info};
pub use cutter::{decode_flag, decode_report, decode_run_id};
pub use definitions::Schema;
pub use image::{
    Color, Compressed, decode_color, decode_compressed, decode_depth, encode_color, encode_depth,
    encode_jpeg,
};
pub use markers::{Ball, encode_markers};
pub use plan::{encode_plan, ground_frame, is_plan};
pub use rvl::decode_rvl;
pub use sensors::{Position, decode_fix, decode_odometry, decode_speed, encode_odometry};
pub use transforms::{FrameTree, Link, decode_transforms, encode_transforms, plain};
pub use wire::{decode_blob, encode_blob};

use floret_core::time::Timestamp;

/// A message's content, with its header.
#[derive(Clone, Debug, PartialEq)]
pub struct Stamped<T> {
    pub stamp: Timestamp,
    pub frame_id: String,
    pub value: T,
}

impl<T> Stamped<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Stamped<U> {
        Stamped { stamp: self.stamp, frame_id: self.frame_id, value: change(self.value) }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum MessageError {
    #[error("the message is not plain CDR; record it again with a standard ROS 2 middleware")]
    NotCdr,
    #[error("the message is damaged, or of another type: {0}")]
    Damaged(#[from] cdr_encoding::Error),
    #[error(
        "it carries {0:?} images, but colour must be rgb8, bgr8, rgba8, bgra8, yuv422 or yuv422_yuy2; check topics.color"
    )]
    NotColor(String),
    #[error(
        "it carries {0:?} images, but depth must be 16UC1, mono16 or 32FC1; check topics.depth"
    )]
    NotDepth(String),
    #[error("the RVL depth image is damaged, or cut short")]
    Rvl,
    #[error("the lens model is {0:?}; calibrate with plumb_bob or rational_polynomial")]
    LensModel(String),
    #[error("the camera info describes a cropped view; turn off the driver's region of interest")]
    Cropped,
    #[error("the pose is not finite, or its quaternion is zero; check the odometry source")]
    BadPose,
    #[error("the frame {child:?} has two parents, {:?} and {:?}; stop one of them being published", .parents[0], .parents[1])]
    TwoParents { child: String, parents: [String; 2] },
    #[error("a report's outcome is {0}; it must be 1 for cut, 2 for missed or 3 for refused")]
    Outcome(u8),
    #[error(transparent)]
    Image(#[from] floret_core::image::ImageError),
    #[error(transparent)]
    Intrinsics(#[from] floret_core::camera::IntrinsicsError),
}
