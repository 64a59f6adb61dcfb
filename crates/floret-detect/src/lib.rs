//! ONNX model in, detections out. What kind of model it is, and how it is fed, come from the file.

mod bound;
mod classes;
mod decode;
mod layout;
mod letterbox;
mod model;
mod network;
mod runtime;
mod stretch;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use floret_core::detection::{Detection, PixelBox};
use floret_core::image::{ColorEncoding, ColorImage};
use floret_core::params::{Device, Params};

pub use crate::decode::MAX_DETECTIONS;
use crate::layout::Layout;
use crate::letterbox::Letterbox;
use crate::model::ModelFile;
pub use crate::model::ModelInfo;
use crate::network::Network;
pub use crate::runtime::runtime_in_use;

#[derive(Debug, thiserror::Error)]
pub enum DetectError {
    #[error(
        "ONNX Runtime could not be loaded from {path:?}: {cause}. Set ORT_DYLIB_PATH to a \
         libonnxruntime.so of version 1.23 or later"
    )]
    Runtime { path: PathBuf, cause: String },
    #[error(
        "detector.device is {device}, which cannot be used: {cause}. Point ORT_DYLIB_PATH at an \
         ONNX Runtime built for it, or set detector.device to auto or cpu"
    )]
    Device { device: Device, cause: String },
    #[error("the model {name} could not be loaded: {cause}; set detector.model to an ONNX export")]
    Model { name: String, cause: String },
    #[error(
        "the model has {0}, which is not a layout that Floret reads; use an ONNX export of \
         Ultralytics' YOLO (detect or segment), of DETR or of Faster R-CNN, with a batch of 1"
    )]
    Layout(String),
    #[error(
        "the model does not say what its classes are, so a head cannot be told from a person; \
         add `names` to its metadata, as docs/models.md shows"
    )]
    Unnamed,
    #[error(
        "the model's classes are {0}. One that knows `person` is used for `broccoli` alone, so it would \
         find nothing; give the heads' class that name in its metadata, as docs/models.md shows"
    )]
    NoHeadClass(String),
    #[error("inference failed: {0}")]
    Inference(#[from] ort::Error),
}

pub struct Detector {
    network: Network,
    layout: Layout,
    info: ModelInfo,
    letterbox: Option<Letterbox>,
    width_fraction: f64,
    min_score: f32,
    last_inference: Duration,
}

impl Detector {
    /// Loads the model and warms it up, so that a bad one fails here and the first frame is quick.
    pub fn new(params: &Params) -> Result<Self, DetectError> {
        Self::load(params, true)
    }

    /// For while another is at work. It records no CUDA graph, since that needs the GPU to itself.
    pub fn beside_another(params: &Params) -> Result<Self, DetectError> {
        Self::load(params, false)
    }

    /// Whatever `detector.device` says.
    pub fn on_cpu(params: &Params) -> Result<Self, DetectError> {
        Self::on(Device::Cpu, params, false)
    }

    fn load(params: &Params, may_capture: bool) -> Result<Self, DetectError> {
        let asked = params.detector.device;
        let first = if asked == Device::Auto { Device::Cuda } else { asked };
        let (detector, why) = match Self::on(first, params, may_capture) {
            Ok(detector) => (detector, if asked == first { "" } else { ", chosen by auto" }),
            Err(error) if first == Device::Cpu => return Err(error),
            Err(error) => {
                // A missing CUDA library may show only at the first inference. If the CPU fails
                // too, the fault is not the device's.
                let on_cpu = Self::on_cpu(params)?;
                let cause = match error {
                    DetectError::Device { cause, .. } | DetectError::Model { cause, .. } => cause,
                    other => other.to_string(),
                };
                if asked != Device::Auto {
                    return Err(DetectError::Device { device: asked, cause });
                }
                tracing::debug!("CUDA cannot be used: {cause}");
                (on_cpu, ", chosen by auto as CUDA cannot be used")
            }
        };
        tracing::info!("detector: {} on {}{why}", detector.info.name, detector.info.device);
        Ok(detector)
    }

    fn on(device: Device, params: &Params, may_capture: bool) -> Result<Self, DetectError> {
        runtime::check(device)?;
        let file = ModelFile::read(&params.detector.model, device)?;
        let session = runtime::open(&file, device, params.detector.threads, None)?;
        let layout = Layout::of(&session, &file.bytes)?;
        let mut detector = Self {
            info: file.info(device),
            network: Network::new(session, file, device, may_capture && layout.has_fixed_shapes()),
            layout,
            letterbox: None,
            width_fraction: params.roi.width_fraction,
            min_score: params.detector.min_score as f32,
            last_inference: Duration::ZERO,
        };
        if device != Device::Cpu {
            tracing::info!("warming up on {device}; TensorRT takes minutes for a new model");
        }
        let size_px = [1280, 720];
        let blank = vec![0; size_px[0] as usize * size_px[1] as usize * 3];
        if let Ok(image) = ColorImage::packed(size_px, ColorEncoding::Rgb8, blank) {
            for _ in 0..detector.network.warm_up_runs() {
                detector.detect(&image)?;
            }
        }
        Ok(detector)
    }

    /// Takes what needs no new model.
    pub fn retune(&mut self, params: &Params) {
        if params.roi.width_fraction != self.width_fraction {
            self.network.capture_no_more();
        }
        (self.width_fraction, self.min_score) =
            (params.roi.width_fraction, params.detector.min_score as f32);
    }

    pub fn info(&self) -> &ModelInfo {
        &self.info
    }

    /// The heads in the image's central band, best score first.
    pub fn detect(&mut self, image: &ColorImage) -> Result<Vec<Detection>, DetectError> {
        self.detect_stretched(image, 1.0)
    }

    /// `image` has been transposed, so that a row that ran across it runs up it. Its heads keep the size
    /// that they had, and come back in the pixels of the image as it was.
    pub fn detect_transposed(&mut self, image: &ColorImage) -> Result<Vec<Detection>, DetectError> {
        let [width_px, height_px] = image.size_px().map(f64::from);
        Ok(self
            .detect_stretched(image, height_px / width_px)?
            .iter()
            .map(Detection::transposed)
            .collect())
    }

    fn detect_stretched(
        &mut self,
        image: &ColorImage,
        stretch: f64,
    ) -> Result<Vec<Detection>, DetectError> {
        let band = PixelBox::central_band(image.size_px(), self.width_fraction);
        let kept = self.letterbox.take().filter(|letterbox| letterbox.suits(band, image));
        let letterbox = kept.unwrap_or_else(|| {
            Letterbox::new(band, image, self.layout.input_px(band, stretch), self.layout.fit())
        });
        let letterbox = self.letterbox.insert(letterbox);
        letterbox.fill(image);
        let started = Instant::now();
        self.network.run(letterbox, |outputs| {
            self.last_inference = started.elapsed();
            decode::detections(outputs, &self.layout, letterbox, self.min_score)
        })?
    }

    /// How long the network alone took on the last image.
    pub fn last_inference(&self) -> Duration {
        self.last_inference
    }

    /// Whether the last image ran as one CUDA graph, and not as a launch for each layer.
    pub fn uses_cuda_graph(&self) -> bool {
        self.letterbox.as_ref().is_some_and(|letterbox| self.network.is_captured(letterbox))
    }

    /// Runs the network again on the last image's tensor and nothing else, as a benchmark's floor.
    pub fn rerun_bare(&mut self) -> Result<(), DetectError> {
        match &self.letterbox {
            Some(letterbox) => self.network.run(letterbox, |_| ()),
            None => Ok(()),
        }
    }
}
