//! What each input topic is for, and which topics to use.

mod select;
mod vendors;

use floret_core::params::Topics;
use floret_msgs::Schema;

pub use self::select::{Offer, Place, Selection, Source};

/// What a topic is for. It prints as its parameter's name under `topics`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Color,
    Depth,
    Right,
    CameraInfo,
    DepthInfo,
    RightInfo,
    Odometry,
    Tf,
    TfStatic,
    Speed,
    Arm,
    Report,
    /// Shows a replay when the node was armed, since a bag holds no service calls.
    Plan,
    Gnss,
}

impl Role {
    /// All but the camera's.
    pub const OF_MACHINE: [Self; 8] = [
        Self::Odometry,
        Self::Tf,
        Self::TfStatic,
        Self::Speed,
        Self::Arm,
        Self::Report,
        Self::Plan,
        Self::Gnss,
    ];

    pub fn is_image(self) -> bool {
        matches!(self, Self::Color | Self::Depth | Self::Right)
    }

    pub fn is_of_camera(self) -> bool {
        !Self::OF_MACHINE.contains(&self)
    }

    /// Whether only a replay reads it.
    pub fn is_for_replay(self) -> bool {
        matches!(self, Self::Plan | Self::Gnss)
    }

    /// Whether it is one of the node's own topics, and has no parameter to itself.
    pub fn is_nodes_own(self) -> bool {
        matches!(self, Self::Arm | Self::Report | Self::Plan)
    }

    pub fn topic(self, topics: &Topics) -> String {
        match self {
            Self::Color => topics.color.as_str(),
            Self::Depth => &topics.depth,
            Self::Right => &topics.right,
            Self::CameraInfo => &topics.camera_info,
            Self::DepthInfo => return vendors::info_beside(&topics.depth),
            Self::RightInfo => return vendors::info_beside(&topics.right),
            Self::Odometry => &topics.odometry,
            Self::Tf => "/tf",
            Self::TfStatic => "/tf_static",
            Self::Speed => &topics.speed,
            Self::Gnss => &topics.gnss,
            Self::Arm | Self::Report | Self::Plan => return format!("{}/{self}", topics.node),
        }
        .into()
    }

    /// Its topic in an incident's whole frames.
    pub fn recorded_topic(self) -> &'static str {
        match self {
            Self::Color => "/recorded/color/image_raw",
            Self::CameraInfo => "/recorded/color/camera_info",
            Self::Depth => "/recorded/depth/image_rect_raw",
            Self::DepthInfo => "/recorded/depth/camera_info",
            Self::Right => "/recorded/right/image_raw",
            Self::RightInfo => "/recorded/right/camera_info",
            Self::TfStatic => "/tf_static",
            _ => "/recorded/odom",
        }
    }

    /// The message types that can fill the role, the uncompressed one first.
    pub fn schemas(self) -> &'static [Schema] {
        match self {
            Self::Color | Self::Depth | Self::Right => &[Schema::Image, Schema::CompressedImage],
            Self::CameraInfo | Self::DepthInfo | Self::RightInfo => &[Schema::CameraInfo],
            Self::Odometry => &[Schema::Odometry],
            Self::Tf | Self::TfStatic => &[Schema::Transforms],
            Self::Speed => &[Schema::Speed],
            Self::Arm => &[Schema::Flag],
            Self::Report => &[Schema::CutReport],
            Self::Plan => &[Schema::HarvestPlan],
            Self::Gnss => &[Schema::SatelliteFix],
        }
    }
}
