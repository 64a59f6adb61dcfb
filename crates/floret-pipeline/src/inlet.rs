//! Turns the four input topics into frames and odometry.

use anyhow::{Result, ensure};
use bytes::Bytes;
use floret_core::camera::Intrinsics;
use floret_core::image::{ColorImage, DepthImage, Frame};
use floret_core::odometry::OdometrySample;
use floret_core::params::Topics;
use floret_msgs::{Schema, Stamped};

use crate::compressed;
use crate::pairing::Pairing;

/// What a topic is for. It prints as its parameter's name under `topics`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Color,
    Depth,
    CameraInfo,
    Odometry,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Color, Self::Depth, Self::CameraInfo, Self::Odometry];

    pub fn topic(self, topics: &Topics) -> &str {
        match self {
            Self::Color => &topics.color,
            Self::Depth => &topics.depth,
            Self::CameraInfo => &topics.camera_info,
            Self::Odometry => &topics.odometry,
        }
    }

    /// The message types that can fill the role, the uncompressed one first.
    pub fn schemas(self) -> &'static [Schema] {
        match self {
            Self::Color | Self::Depth => &[Schema::Image, Schema::CompressedImage],
            Self::CameraInfo => &[Schema::CameraInfo],
            Self::Odometry => &[Schema::Odometry],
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
    ground_frame: String,
}

impl Default for Inlet {
    fn default() -> Self {
        Self { pairing: Pairing::new(), intrinsics: None, ground_frame: "odom".into() }
    }
}

impl Inlet {
    /// Takes one serialised message, and gives what it completes.
    pub fn accept(&mut self, role: Role, schema: Schema, message: &Bytes) -> Result<Vec<Event>> {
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
                let Stamped { stamp, frame_id, value } = floret_msgs::decode_odometry(message)?;
                self.ground_frame = frame_id;
                return Ok(vec![Event::Odometry(OdometrySample {
                    stamp,
                    ground_from_machine: value,
                })]);
            }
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
            Ok(Event::Frame(Frame::new(color.stamp, color.value, depth.value, intrinsics)?))
        });
        frames.collect()
    }

    /// The name that odometry gives to the frame that heads are tracked in.
    pub fn ground_frame(&self) -> &str {
        &self.ground_frame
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
