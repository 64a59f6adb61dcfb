//! ONNX model in, detections out. It runs YOLOv8 detect and segment exports on ONNX Runtime.

mod decode;
mod letterbox;
mod model;
mod runtime;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use floret_core::detection::{Detection, PixelBox};
use floret_core::image::ColorImage;
use floret_core::params::{Device, Params};
use ort::session::Session;
use ort::value::TensorRef;

pub use crate::decode::MAX_DETECTIONS;
use crate::letterbox::Letterbox;
use crate::model::Layout;
pub use crate::model::ModelInfo;

#[derive(Debug, thiserror::Error)]
pub enum DetectError {
    #[error(
        "ONNX Runtime could not be loaded from {path:?}: {cause}. Set ORT_DYLIB_PATH to a \
         libonnxruntime.so of version 1.22 or later"
    )]
    Runtime { path: PathBuf, cause: String },
    #[error(
        "detector.device is {device}, which cannot be used: {cause}. Point ORT_DYLIB_PATH at an \
         ONNX Runtime built for it, or set detector.device to auto or cpu"
    )]
    Device { device: Device, cause: String },
    #[error(
        "the model {name} could not be loaded: {cause}; set detector.model to an ONNX export of YOLOv8"
    )]
    Model { name: String, cause: String },
    #[error(
        "the model has {0}, which is not the layout of a YOLOv8 detect or segment model; \
         export it with format=onnx, in float32, and without nms=True"
    )]
    Layout(String),
    #[error("inference failed: {0}")]
    Inference(#[from] ort::Error),
}

pub struct Detector {
    session: Session,
    layout: Layout,
    info: ModelInfo,
    letterbox: Option<Letterbox>,
    width_fraction: f64,
    min_score: f32,
    last_inference: Duration,
}

impl Detector {
    /// Loads the model and runs it once, so that a bad one fails here and the first frame is quick.
    pub fn new(params: &Params) -> Result<Self, DetectError> {
        let (session, info) = runtime::open(&params.detector)?;
        let mut detector = Self {
            layout: Layout::of(&session)?,
            session,
            info,
            letterbox: None,
            width_fraction: params.roi.width_fraction,
            min_score: params.detector.min_score as f32,
            last_inference: Duration::ZERO,
        };
        let size_px = [1280, 720];
        let blank = vec![0; size_px[0] as usize * size_px[1] as usize * 3];
        if let Ok(image) =
            ColorImage::packed(size_px, floret_core::image::ColorEncoding::Rgb8, blank)
        {
            detector.detect(&image)?;
        }
        Ok(detector)
    }

    pub fn info(&self) -> &ModelInfo {
        &self.info
    }

    /// The heads in the image's central band, best score first.
    pub fn detect(&mut self, image: &ColorImage) -> Result<Vec<Detection>, DetectError> {
        let band = PixelBox::central_band(image.size_px(), self.width_fraction);
        let kept = self.letterbox.take().filter(|letterbox| letterbox.suits(band, image));
        let letterbox =
            kept.unwrap_or_else(|| Letterbox::new(band, image, self.layout.input_px(band)));
        let letterbox = self.letterbox.insert(letterbox);
        letterbox.fill(image);
        let input = TensorRef::from_array_view((letterbox.shape(), letterbox.tensor()))?;
        let started = Instant::now();
        let outputs = self.session.run(ort::inputs![input])?;
        self.last_inference = started.elapsed();
        decode::detections(&outputs, &self.layout, letterbox, self.min_score)
    }

    /// How long the network alone took on the last image.
    pub fn last_inference(&self) -> Duration {
        self.last_inference
    }

    /// Runs the network again on the last image's tensor and nothing else, as a benchmark's floor.
    pub fn rerun_bare(&mut self) -> Result<(), DetectError> {
        if let Some(letterbox) = &self.letterbox {
            let input = TensorRef::from_array_view((letterbox.shape(), letterbox.tensor()))?;
            self.session.run(ort::inputs![input])?;
        }
        Ok(())
    }
}
