//! A webcam, or a video file.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use floret_core::params::Params;
use floret_vision::Video;

use super::{Camera, FILE_START, Shot};

pub struct Footage {
    video: Video,
    frame_id: String,
    is_live: bool,
    /// The last frame's time in a file, and how long one lasts where the file does not say.
    last_s: Option<f64>,
    period_s: f64,
}

impl Footage {
    pub fn webcam(params: &Params) -> Result<Self> {
        let device = match params.camera.device.0.as_str() {
            path if path.starts_with('/') => path.into(),
            "" => "/dev/video0".into(),
            number => format!("/dev/video{number}"),
        };
        Ok(Self::new(Video::webcam(&device, &params.camera).context(device)?, true, params))
    }

    pub fn file(path: &Path, params: &Params) -> Result<Self> {
        Ok(Self::new(Video::open(path)?, false, params))
    }

    fn new(video: Video, is_live: bool, params: &Params) -> Self {
        Self {
            video,
            frame_id: params.frames.camera.clone(),
            is_live,
            last_s: None,
            period_s: 1.0 / params.camera.rate_hz,
        }
    }
}

impl Camera for Footage {
    fn shoot(&mut self) -> Result<Option<Shot>> {
        let Some(image) = self.video.next_frame()? else {
            ensure!(!self.is_live, "the camera has stopped; check its cable");
            return Ok(None);
        };
        if self.is_live {
            return Ok(Some(Shot::of_color(None, &self.frame_id, image)));
        }
        let time_s = match (self.video.time_s()?, self.last_s) {
            (stated_s, Some(last_s)) if stated_s <= last_s => last_s + self.period_s,
            (stated_s, _) => stated_s,
        };
        self.last_s = Some(time_s);
        Ok(Some(Shot::of_color(Some(FILE_START.plus_seconds(time_s)), &self.frame_id, image)))
    }

    fn frame_count(&self) -> Option<u64> {
        self.video.frame_count()
    }
}
