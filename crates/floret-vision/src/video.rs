//! The frames of a video file or a webcam, and writing a video.

use std::path::Path;

use floret_core::image::ColorImage;
use floret_core::params::Camera;
use opencv::core::{Mat, Size};
use opencv::imgproc;
use opencv::prelude::*;
use opencv::videoio::{self, CAP_PROP_FRAME_COUNT, VideoCapture, VideoWriter};

use crate::{Sketch, VisionError, pixels};

pub struct Video(VideoCapture);

impl Video {
    pub fn open(path: &Path) -> Result<Self, VisionError> {
        // OpenCV would take anything but an absolute path for a URL or a GStreamer pipeline too.
        let path = path.canonicalize().map_err(|_| VisionError::NotAVideo)?;
        let capture = VideoCapture::from_file_def(path)?;
        if capture.is_opened()? { Ok(Self(capture)) } else { Err(VisionError::NotAVideo) }
    }

    /// A Video4Linux device, asked for those settings. It gives the nearest that it has.
    pub fn webcam(device: &str, asked: &Camera) -> Result<Self, VisionError> {
        /// Video4Linux's number for manual exposure, which it counts in tenths of a millisecond.
        const MANUAL: f64 = 1.0;
        let mut capture = VideoCapture::from_file(device, videoio::CAP_V4L2)?;
        if !capture.is_opened()? {
            return Err(VisionError::NoWebcam);
        }
        let settings = [
            // Few webcams reach 30 fps uncompressed. One that has no MJPEG keeps its own format.
            (videoio::CAP_PROP_FOURCC, Some(VideoWriter::fourcc('M', 'J', 'P', 'G')?.into())),
            (videoio::CAP_PROP_FRAME_WIDTH, Some(asked.width_px as f64)),
            (videoio::CAP_PROP_FRAME_HEIGHT, Some(asked.height_px as f64)),
            (videoio::CAP_PROP_FPS, Some(asked.rate_hz)),
            (videoio::CAP_PROP_AUTO_EXPOSURE, asked.exposure_ms.and(Some(MANUAL))),
            (videoio::CAP_PROP_EXPOSURE, asked.exposure_ms.map(|ms| ms * 10.0)),
            (videoio::CAP_PROP_GAIN, asked.gain),
        ];
        for (property, value) in settings {
            let is_taken = value.map(|value| capture.set(property, value)).transpose()?;
            if is_taken == Some(false)
                && [videoio::CAP_PROP_EXPOSURE, videoio::CAP_PROP_GAIN].contains(&property)
            {
                return Err(VisionError::ExposureRefused);
            }
        }
        Ok(Self(capture))
    }

    /// Of a file's last frame, from its start.
    pub fn time_s(&self) -> Result<f64, VisionError> {
        Ok(self.0.get(videoio::CAP_PROP_POS_MSEC)? / 1e3)
    }

    /// As the file's header has it.
    pub fn frame_count(&self) -> Option<u64> {
        self.0.get(CAP_PROP_FRAME_COUNT).ok().filter(|count| *count > 0.0).map(|count| count as u64)
    }

    pub fn next_frame(&mut self) -> Result<Option<ColorImage>, VisionError> {
        let mut bgr = Mat::default();
        self.0.read(&mut bgr)?.then(|| pixels::from_bgr(&bgr)).transpose()
    }
}

/// An H.264 file, of the size of its first picture.
pub struct VideoFile(VideoWriter, Size);

impl VideoFile {
    pub fn create(path: &Path, first: &Sketch, rate_hz: f64) -> Result<Self, VisionError> {
        // The codec halves both sides for its colour.
        let size = Size::new((first.bgr.cols() & !1).max(2), (first.bgr.rows() & !1).max(2));
        let code = VideoWriter::fourcc('a', 'v', 'c', '1')?;
        let writer =
            VideoWriter::new_with_backend(path, videoio::CAP_FFMPEG, code, rate_hz, size, true)?;
        if writer.is_opened()? { Ok(Self(writer, size)) } else { Err(VisionError::NoEncoder) }
    }

    pub fn add(&mut self, picture: &Sketch) -> Result<(), VisionError> {
        let mut fitted = Mat::default();
        imgproc::resize_def(&picture.bgr, &mut fitted, self.1)?;
        Ok(self.0.write(&fitted)?)
    }

    pub fn finish(mut self) -> Result<(), VisionError> {
        Ok(self.0.release()?)
    }
}
