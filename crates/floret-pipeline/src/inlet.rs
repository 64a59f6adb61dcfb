//! Turns the input topics into frames and odometry.

use anyhow::{Result, ensure};
use bytes::Bytes;
use floret_core::camera::Intrinsics;
use floret_core::image::{ColorImage, DepthImage, Frame};
use floret_core::motion::OdometrySample;
use floret_core::params::{Params, Topics};
use floret_core::time::Timestamp;
use floret_msgs::{Schema, Stamped};

use crate::compressed;
use crate::pairing::Pairing;
use crate::poses::Poses;

/// What a topic is for. It prints as its parameter's name under `topics`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Color,
    Depth,
    CameraInfo,
    Odometry,
    Tf,
    TfStatic,
    Speed,
}

impl Role {
    pub const ALL: [Self; 7] = [
        Self::Color,
        Self::Depth,
        Self::CameraInfo,
        Self::Odometry,
        Self::Tf,
        Self::TfStatic,
        Self::Speed,
    ];

    /// The others are sources of odometry, which the pictures can stand in for.
    pub fn is_needed(self) -> bool {
        matches!(self, Self::Color | Self::Depth | Self::CameraInfo)
    }

    pub fn topic(self, topics: &Topics) -> &str {
        match self {
            Self::Color => &topics.color,
            Self::Depth => &topics.depth,
            Self::CameraInfo => &topics.camera_info,
            Self::Odometry => &topics.odometry,
            Self::Tf => "/tf",
            Self::TfStatic => "/tf_static",
            Self::Speed => &topics.speed,
        }
    }

    /// The message types that can fill the role, the uncompressed one first.
    pub fn schemas(self) -> &'static [Schema] {
        match self {
            Self::Color | Self::Depth => &[Schema::Image, Schema::CompressedImage],
            Self::CameraInfo => &[Schema::CameraInfo],
            Self::Odometry => &[Schema::Odometry],
            Self::Tf | Self::TfStatic => &[Schema::Transforms],
            Self::Speed => &[Schema::Speed],
        }
    }
}

#[derive(Clone, Debug)]
pub enum Event {
    Frame(Frame),
    Odometry(OdometrySample),
}

pub struct Inlet {
    pairing: Pairing<ColorImage, DepthImage>,
    intrinsics: Option<Intrinsics>,
    poses: Poses,
}

impl Inlet {
    pub fn new(params: &Params) -> Self {
        Self { pairing: Pairing::new(), intrinsics: None, poses: Poses::new(params) }
    }

    /// Takes one serialised message, and gives what it completes.
    pub fn accept(
        &mut self,
        now: Timestamp,
        role: Role,
        schema: Schema,
        message: &Bytes,
    ) -> Result<Vec<Event>> {
        let posed = |sample: Result<Option<OdometrySample>>| {
            Ok(sample?.map(Event::Odometry).into_iter().collect())
        };
        let is_compressed = schema == Schema::CompressedImage;
        match role {
            Role::Color if is_compressed => {
                self.pairing.add_color(unpack(message, compressed::color)?)
            }
            Role::Depth if is_compressed => {
                self.pairing.add_depth(unpack(message, compressed::depth)?)
            }
            Role::Color => self.pairing.add_color(floret_msgs::decode_color(message)?),
            Role::Depth => self.pairing.add_depth(floret_msgs::decode_depth(message)?),
            Role::CameraInfo => self.intrinsics = Some(floret_msgs::decode_camera_info(message)?),
            Role::Odometry => {
                return posed(self.poses.odometry(now, &floret_msgs::decode_odometry(message)?));
            }
            Role::Tf => {
                return posed(self.poses.moving(now, &floret_msgs::decode_transforms(message)?));
            }
            Role::Speed => {
                return posed(self.poses.speed(now, floret_msgs::decode_speed(message)?));
            }
            Role::TfStatic => self.poses.fixed(&floret_msgs::decode_transforms(message)?)?,
        }
        let Some(intrinsics) = &self.intrinsics else { return Ok(Vec::new()) };
        let frames = std::iter::from_fn(|| self.pairing.take()).map(|(color, depth)| {
            ensure!(
                color.frame_id == depth.frame_id,
                "depth is in frame {:?} but colour is in {:?}; enable depth alignment in the camera \
                 driver, and set topics.depth to the aligned topic",
                depth.frame_id,
                color.frame_id
            );
            self.poses.camera_frame = Some(color.frame_id);
            Ok(Event::Frame(Frame::new(color.stamp, color.value, depth.value, intrinsics)?))
        });
        frames.collect()
    }

    /// The name that odometry gives to the frame that heads are tracked in.
    pub fn ground_frame(&self) -> &str {
        &self.poses.ground_frame
    }
}

fn unpack<T>(
    message: &Bytes,
    decode: fn(&floret_msgs::Compressed) -> Result<T>,
) -> Result<Stamped<T>> {
    let compressed = floret_msgs::decode_compressed(message)?;
    let image = decode(&compressed.value)?;
    Ok(compressed.map(|_| image))
}
