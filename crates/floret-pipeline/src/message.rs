//! An input, decoded, wherever it came from.

use anyhow::{Result, bail};
use bytes::Bytes;
use floret_core::cutter::CutReport;
use floret_core::image::{ColorImage, Depth, DepthImage, Frame};
use floret_core::time::Timestamp;
use floret_msgs::{CameraInfo, Color, Compressed, Link, Position, Schema, Stamped};

use crate::compressed;
use crate::topics::{Role, Source};

#[derive(Clone, Debug)]
pub enum Message {
    Color {
        image: Stamped<ColorImage>,
        is_rectified: bool,
    },
    Depth(Stamped<DepthImage>),
    Right(Stamped<ColorImage>),
    /// With which of the three infos it is.
    Info(Role, Box<Stamped<CameraInfo>>),
    Odometry(Stamped<Link>),
    Tf(Vec<Stamped<Link>>),
    TfStatic(Vec<Stamped<Link>>),
    Speed(f64),
    Arm(bool),
    Report(CutReport),
    /// A recorded plan's run id.
    Plan(u64),
    Gnss(Stamped<Option<Position>>),
}

impl Message {
    /// It needs no earlier message, so it can be done on any thread.
    pub fn decode(source: &Source, bytes: &Bytes) -> Result<Self> {
        let is_compressed = source.schema == Schema::CompressedImage;
        let color = || {
            if is_compressed {
                return unpack(bytes, compressed::color);
            }
            let Stamped { stamp, frame_id, value } = floret_msgs::decode_color(bytes)?;
            let value = match value {
                Color::Plain(image) => image,
                Color::Yuv(image) => floret_vision::decode_yuv(&image)?,
            };
            Ok(Stamped { stamp, frame_id, value })
        };
        Ok(match source.role {
            Role::Color => Self::Color { image: color()?, is_rectified: source.is_rectified },
            Role::Right => Self::Right(color()?),
            Role::Depth if is_compressed => Self::Depth(unpack(bytes, compressed::depth)?),
            Role::Depth => Self::Depth(floret_msgs::decode_depth(bytes)?),
            Role::CameraInfo | Role::DepthInfo | Role::RightInfo => {
                Self::Info(source.role, floret_msgs::decode_camera_info(bytes)?.into())
            }
            Role::Odometry => Self::Odometry(floret_msgs::decode_odometry(bytes)?),
            Role::Tf => Self::Tf(floret_msgs::decode_transforms(bytes)?),
            Role::TfStatic => Self::TfStatic(floret_msgs::decode_transforms(bytes)?),
            Role::Speed => Self::Speed(floret_msgs::decode_speed(bytes)?),
            Role::Arm => Self::Arm(floret_msgs::decode_flag(bytes)?),
            Role::Report => Self::Report(floret_msgs::decode_report(bytes)?),
            Role::Gnss => Self::Gnss(floret_msgs::decode_fix(bytes)?),
            Role::Plan => Self::Plan(floret_msgs::decode_run_id(bytes)?),
        })
    }

    /// In its role's uncompressed type. Only what a camera sends can be written.
    pub fn encode(&self) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Color { image, .. } | Self::Right(image) => {
                floret_msgs::encode_color(image.stamp, &image.frame_id, &image.value)?
            }
            Self::Depth(image) => {
                floret_msgs::encode_depth(image.stamp, &image.frame_id, &image.value)?
            }
            Self::Info(_, info) => {
                floret_msgs::encode_camera_info(info.stamp, &info.frame_id, &info.value)?
            }
            Self::TfStatic(links) => floret_msgs::encode_transforms(links)?,
            _ => bail!("a camera does not send {}", self.role()),
        })
    }

    /// What a driver would send for this frame, in an order that an inlet can use at once.
    pub fn of_frame(frame: &Frame, frame_id: &str) -> Vec<Self> {
        let header = |suffix: &str| Stamped {
            stamp: frame.stamp,
            frame_id: format!("{frame_id}{suffix}"),
            value: (),
        };
        let info = |role, suffix, info| Self::Info(role, header(suffix).map(|()| info).into());
        let own_info = info(Role::CameraInfo, "", CameraInfo::of(frame.intrinsics()));
        let color =
            Self::Color { image: header("").map(|()| frame.color().clone()), is_rectified: false };
        match frame.depth() {
            Depth::Aligned(image) => {
                vec![own_info, color, Self::Depth(header("").map(|()| image.clone()))]
            }
            Depth::Unaligned(depth) => {
                let link = Link {
                    child: header("_depth").frame_id,
                    pose: depth.depth_from_color.inverse(),
                };
                vec![
                    Self::TfStatic(vec![header("").map(|()| link)]),
                    own_info,
                    info(Role::DepthInfo, "_depth", CameraInfo::of(&depth.lens)),
                    color,
                    Self::Depth(header("_depth").map(|()| depth.image.clone())),
                ]
            }
            Depth::Stereo { right, rig } => {
                let [left_info, right_info] = CameraInfo::of_rig(rig);
                let right = Self::Right(header("_right").map(|()| right.clone()));
                vec![
                    info(Role::CameraInfo, "", left_info),
                    info(Role::RightInfo, "_right", right_info),
                    color,
                    right,
                ]
            }
            Depth::Matched(_) | Depth::Level { .. } => vec![own_info, color],
        }
    }

    pub fn pixel_bytes(&self) -> usize {
        match self {
            Self::Color { image, .. } | Self::Right(image) => image.value.data().len(),
            Self::Depth(image) => image.value.data().len(),
            _ => 0,
        }
    }

    pub fn role(&self) -> Role {
        match self {
            Self::Color { .. } => Role::Color,
            Self::Depth(_) => Role::Depth,
            Self::Right(_) => Role::Right,
            Self::Info(role, _) => *role,
            Self::Odometry(_) => Role::Odometry,
            Self::Tf(_) => Role::Tf,
            Self::TfStatic(_) => Role::TfStatic,
            Self::Speed(_) => Role::Speed,
            Self::Arm(_) => Role::Arm,
            Self::Report(_) => Role::Report,
            Self::Plan(_) => Role::Plan,
            Self::Gnss(_) => Role::Gnss,
        }
    }

    /// Of an image, its info, or odometry.
    pub fn stamp_mut(&mut self) -> Option<&mut Timestamp> {
        match self {
            Self::Color { image, .. } | Self::Right(image) => Some(&mut image.stamp),
            Self::Depth(image) => Some(&mut image.stamp),
            Self::Info(_, info) => Some(&mut info.stamp),
            Self::Odometry(link) => Some(&mut link.stamp),
            _ => None,
        }
    }
}

fn unpack<T>(message: &Bytes, decode: fn(&Compressed) -> Result<T>) -> Result<Stamped<T>> {
    let compressed = floret_msgs::decode_compressed(message)?;
    let image = decode(&compressed.value)?;
    Ok(compressed.map(|_| image))
}
