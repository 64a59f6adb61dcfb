//! Sources of images that need no ROS: a RealSense or a webcam, their recordings, and folders.

mod folder;
#[cfg_attr(not(feature = "realsense"), path = "no_realsense.rs")]
mod realsense;
mod video;

use std::path::Path;

use anyhow::{Context, Result};
use floret_core::image::ColorImage;
use floret_core::params::{CameraSource, Params};
use floret_core::time::Timestamp;
use floret_msgs::Stamped;

pub use self::folder::{PICTURE_ENDINGS, has_ending, pictures_in};
pub use self::realsense::check as check_realsense;
use crate::Message;

pub const NO_SCALE: &str = "its images give no sizes. With depth, set camera.calibration. With none, set \
                            reference.length_mm and reference.length_px";
/// Files that count time from their own start begin here, since a stamp of zero means a broken clock.
const FILE_START: Timestamp = Timestamp::from_nanos(1_000_000_000_000_000_000);

/// The messages of one exposure.
pub struct Shot {
    /// `None` if a live camera has no clock worth using, so that its arrival must stand in.
    pub stamp: Option<Timestamp>,
    pub messages: Vec<Message>,
}

impl Shot {
    fn of_color(stamp: Option<Timestamp>, frame_id: &str, value: ColorImage) -> Self {
        let image = Stamped { stamp: stamp.unwrap_or_default(), frame_id: frame_id.into(), value };
        Self { stamp, messages: vec![Message::Color { image, is_rectified: false }] }
    }
}

pub trait Camera {
    /// Waits for the next one. `None` at the end of a recording.
    fn shoot(&mut self) -> Result<Option<Shot>>;

    fn frame_count(&self) -> Option<u64> {
        None
    }
}

/// Whether `camera.device` names a recording, and not a camera.
pub fn is_recorded(params: &Params) -> bool {
    let device = Path::new(&params.camera.device.0);
    let is_hardware = match params.camera.source {
        CameraSource::Topics => true,
        CameraSource::RealSense => device.extension().is_none(),
        CameraSource::Webcam => {
            device.starts_with("/dev") || params.camera.device.0.chars().all(|c| c.is_ascii_digit())
        }
    };
    !is_hardware
}

/// The one that `camera.source` and `camera.device` name.
pub fn open(params: &Params) -> Result<Box<dyn Camera>> {
    match params.camera.source {
        _ if is_recorded(params) => open_file(params.camera.device.0.as_ref(), params),
        CameraSource::Webcam => Ok(Box::new(video::Footage::webcam(params)?)),
        _ => realsense::open(None, params),
    }
}

/// A RealSense SDK recording, a video, a folder of pictures or a picture.
pub fn open_file(path: &Path, params: &Params) -> Result<Box<dyn Camera>> {
    let open = || -> Result<Box<dyn Camera>> {
        if path.metadata()?.is_dir() || has_ending(path, &PICTURE_ENDINGS) {
            Ok(Box::new(folder::Folder::open(path, params)?))
        } else if has_ending(path, &["bag"]) {
            realsense::open(Some(path), params)
        } else {
            Ok(Box::new(video::Footage::file(path, params)?))
        }
    };
    open().with_context(|| path.display().to_string())
}
