//! A RealSense's captures, as the messages that its ROS driver would send with alignment off.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use floret_core::image::{Depth, Frame, Unaligned};
use floret_core::params::Params;
use floret_realsense::{Capture, Connected, Playback};

use super::{Camera, FILE_START, Shot};
use crate::Message;

enum Device {
    Live(floret_realsense::Camera),
    Recorded(Playback),
}

struct RealSense {
    device: Device,
    frame_id: String,
}

pub fn open(recording: Option<&Path>, params: &Params) -> Result<Box<dyn Camera>> {
    let device = match recording {
        None => Device::Live(floret_realsense::Camera::open(&params.camera)?),
        Some(path) => Device::Recorded(Playback::open(path).map_err(|cause| {
            tracing::debug!("the SDK says: {cause}");
            anyhow!(
                "it is a ROS 1 bag, and not a RealSense SDK recording of colour and depth; convert it with \
                 `rosbags-convert --src {} --dst DIR`",
                path.display()
            )
        })?),
    };
    Ok(Box::new(RealSense { device, frame_id: params.frames.camera.clone() }))
}

/// Describes the camera that would be opened, without taking it from whoever has it.
pub fn check(params: &Params) -> Result<String> {
    let cameras = floret_realsense::connected()?;
    let camera @ Connected { name, serial, usb } =
        Connected::choose(&cameras, &params.camera.device.0)?;
    ensure!(
        !camera.is_on_slow_link(),
        "{name} {serial} is on USB {usb}, which is too slow; use a USB 3 port and cable"
    );
    Ok(format!("{name} {serial} on USB {usb}"))
}

impl Camera for RealSense {
    fn shoot(&mut self) -> Result<Option<Shot>> {
        let (capture, is_live) = match &mut self.device {
            Device::Live(camera) => (Some(camera.capture()?), true),
            Device::Recorded(playback) => (playback.capture()?, false),
        };
        let Some(Capture {
            stamp,
            is_by_computers_clock,
            color,
            color_lens,
            depth,
            depth_lens,
            color_from_depth,
        }) = capture
        else {
            return Ok(None);
        };
        let stamp = match (is_by_computers_clock, is_live) {
            (true, _) => Some(stamp),
            (false, true) => None,
            (false, false) => Some(FILE_START.plus_seconds(stamp.nanos() as f64 / 1e9)),
        };
        let Some(depth) = depth else {
            return Ok(Some(Shot::of_color(stamp, &self.frame_id, color)));
        };
        let depth = Unaligned::new(depth, &depth_lens, color_from_depth.inverse(), color_lens)?;
        let frame = Frame::with(
            stamp.unwrap_or_default(),
            color,
            Depth::Unaligned(depth.into()),
            &color_lens,
        )?;
        Ok(Some(Shot { stamp, messages: Message::of_frame(&frame, &self.frame_id) }))
    }
}
