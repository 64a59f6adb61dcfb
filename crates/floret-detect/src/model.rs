//! What a model file says about itself.

use std::collections::BTreeMap;

use floret_core::detection::{PixelBox, is_head_class};
use floret_core::params::Device;
use ort::session::Session;
use ort::value::{Outlet, TensorElementType};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::DetectError;

/// The coarsest of YOLOv8's grids.
const STRIDE_PX: u32 = 32;
const MAX_INPUT_SIDE_PX: u32 = 2048;

/// Which model ran, and where.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ModelInfo {
    pub name: String,
    pub sha256: String,
    pub device: String,
}

impl ModelInfo {
    pub(crate) fn new(name: &str, bytes: &[u8], device: Device) -> Self {
        let sha256 = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        Self { name: name.into(), sha256, device: device.to_string() }
    }
}

pub struct Layout {
    height_px: u32,
    /// `None` if the graph takes any width.
    width_px: Option<u32>,
    pub class_names: Vec<String>,
    /// The classes that are heads: all of them, unless the model knows other things too.
    pub head_classes: Vec<usize>,
}

impl Layout {
    pub fn of(session: &Session) -> Result<Self, DetectError> {
        let refusal = || {
            DetectError::Layout(format!(
                "inputs {} and outputs {}",
                shapes(session.inputs()),
                shapes(session.outputs())
            ))
        };
        let [input] = session.inputs() else { return Err(refusal()) };
        let is_float = input.dtype().tensor_type() == Some(TensorElementType::Float32);
        let (Some(&[-1 | 1, 3, height, width]), true) =
            (input.dtype().tensor_shape().map(|shape| &**shape), is_float)
        else {
            return Err(refusal());
        };
        // Ultralytics writes these as Python literals, which happen to be valid YAML.
        let metadata = session.metadata()?;
        let names = metadata
            .custom("names")
            .and_then(|text| serde_saphyr::from_str::<BTreeMap<usize, String>>(&text).ok());
        let trained_px = metadata
            .custom("imgsz")
            .and_then(|text| serde_saphyr::from_str::<[u32; 2]>(&text).ok());
        let height_px =
            u32::try_from(height).ok().or(trained_px.map(|[height, _]| height)).unwrap_or(640);
        let width_px = u32::try_from(width).ok();
        if ![height_px, width_px.unwrap_or(height_px)]
            .iter()
            .all(|px| (STRIDE_PX..=MAX_INPUT_SIDE_PX).contains(px))
        {
            return Err(refusal());
        }
        let class_names: Vec<String> =
            names.map_or(vec!["broccoli".into()], |names| names.into_values().collect());
        let head_classes = (0..class_names.len())
            .filter(|i| is_head_class(&class_names[*i], &class_names))
            .collect();
        Ok(Self { height_px, width_px, class_names, head_classes })
    }

    /// Width and height. Where the graph allows, the width follows the band, so that a wider band
    /// does not shrink the heads.
    pub fn input_px(&self, band: PixelBox) -> [u32; 2] {
        let strides = (band.width() / band.height() * self.height_px as f32 / STRIDE_PX as f32)
            .round() as u32;
        let fitting_px = strides.clamp(1, MAX_INPUT_SIDE_PX / STRIDE_PX) * STRIDE_PX;
        [self.width_px.unwrap_or(fitting_px), self.height_px]
    }
}

fn shapes(outlets: &[Outlet]) -> String {
    outlets.iter().map(|outlet| outlet.dtype().to_string()).collect::<Vec<_>>().join(", ")
}
