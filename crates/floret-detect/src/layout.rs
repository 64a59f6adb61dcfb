//! What a model file says about itself.

use std::collections::BTreeMap;

use floret_core::detection::PixelBox;
use ort::session::Session;
use ort::value::{Outlet, TensorElementType};

use crate::DetectError;
use crate::classes::{Classes, faster_rcnn_class_count};
use crate::decode::APPEARANCE;
use crate::letterbox::Fit;
use crate::network::declared_shape;

const INPUT_SIDE_PX: std::ops::RangeInclusive<u32> = 32..=2048;
/// The shorter side that DETR was trained on, and the most for the longer.
const DETR_SIDES_PX: [f64; 2] = [800.0, 1333.0];

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Yolo {
        /// Whether Ultralytics says that it detects or segments. YOLOv5's old files do not, and
        /// their rows only look like those of an end-to-end export.
        has_task: bool,
        has_nms: bool,
    },
    Detr,
    FasterRcnn {
        /// With the background, which is class 0.
        class_count: usize,
    },
}

pub struct Layout {
    pub family: Family,
    pub classes: Classes,
    /// Width and height, where the graph fixes them.
    fixed_px: [Option<u32>; 2],
    trained_px: [u32; 2],
    stride_px: u32,
    /// Floret's own models keep their height, so that a wider band does not shrink the heads.
    keeps_height: bool,
}

impl Layout {
    pub fn of(session: &Session, bytes: &[u8]) -> Result<Self, DetectError> {
        use TensorElementType::{Float16, Float32, Int64};
        let (inputs, outputs) = (session.inputs(), session.outputs());
        let refusal = || {
            DetectError::Layout(format!("inputs {} and outputs {}", list(inputs), list(outputs)))
        };
        let is = |outlet: &Outlet, types: &[TensorElementType]| {
            outlet.dtype().tensor_type().is_some_and(|found| types.contains(&found))
        };
        let has_output = |name: &str| outputs.iter().any(|output| output.name() == name);
        // Ultralytics writes these as Python literals, which happen to be valid YAML.
        let metadata = session.metadata()?;
        let text = |key: &str| metadata.custom(key).unwrap_or_default();
        let classes = serde_saphyr::from_str::<BTreeMap<usize, String>>(&text("names"))
            .ok()
            .filter(|names| !names.is_empty())
            .map_or(Classes::Unnamed, Classes::named);
        if matches!(&classes, Classes::Named { heads, .. } if heads.is_empty()) {
            return Err(DetectError::NoHeadClass(text("names")));
        }
        let is_picture_mask = |mask: &Outlet| {
            let is_small = |px: &i64| *px <= i64::from(*INPUT_SIDE_PX.end());
            is(mask, &[Int64])
                && matches!(declared_shape(mask), [-1 | 1, h, w] if is_small(h) && is_small(w))
        };

        let family = if has_output("logits") && has_output("pred_boxes") {
            Family::Detr
        } else if outputs.len() == 3 && outputs.iter().any(|output| is(output, &[Int64])) {
            let count = classes.count().or_else(|| faster_rcnn_class_count(bytes));
            Family::FasterRcnn { class_count: count.ok_or(DetectError::Unnamed)? }
        } else {
            // RT-DETR's rows have YOLO's shape, but other units.
            let kind = (text("head") + &text("description")).to_lowercase().replace('-', "");
            if kind.contains("rtdetr") || !["", "detect", "segment"].contains(&&*text("task")) {
                return Err(refusal());
            }
            let has_nms = text("args").contains("'nms': True");
            Family::Yolo { has_task: !text("task").is_empty(), has_nms }
        };

        let picture = match inputs {
            [picture] => picture,
            [picture, mask] if family == Family::Detr && is_picture_mask(mask) => picture,
            _ => return Err(refusal()),
        };
        let (&[-1 | 1, -1 | 3, height, width] | &[3, height, width]) = declared_shape(picture)
        else {
            return Err(refusal());
        };
        let [trained_height, trained_width] =
            serde_saphyr::from_str(&text("imgsz")).unwrap_or([640, 640]);
        let layout = Self {
            family,
            classes,
            fixed_px: [width, height].map(|px| u32::try_from(px).ok()),
            trained_px: [trained_width, trained_height],
            stride_px: text("stride").parse().unwrap_or(32).clamp(32, 128),
            keeps_height: has_output(APPEARANCE),
        };
        let mut sides_px = layout.fixed_px.iter().flatten().chain(&layout.trained_px);
        let is_readable = sides_px.all(|px| INPUT_SIDE_PX.contains(px))
            && is(picture, &[Float32, Float16])
            && outputs.iter().all(|output| is(output, &[Float32, Float16, Int64]));
        if is_readable { Ok(layout) } else { Err(refusal()) }
    }

    pub fn fit(&self) -> Fit {
        if self.family == Family::Detr { Fit::Stretched } else { Fit::Padded }
    }

    /// Whether every shape inside follows from the input's, whatever the picture shows.
    pub fn has_fixed_shapes(&self) -> bool {
        matches!(self.family, Family::Yolo { has_nms: false, .. })
    }

    /// Width and height. Where the graph leaves them free, they are what the model's own tools
    /// would choose for `band`. Floret's own models take `stretch` times their height.
    pub fn input_px(&self, band: PixelBox, stretch: f64) -> [u32; 2] {
        let band_px = [band.width(), band.height()].map(f64::from);
        let [short_px, long_px] = [band_px[0].min(band_px[1]), band_px[0].max(band_px[1])];
        let [width_px, height_px] =
            [0, 1].map(|axis| f64::from(self.fixed_px[axis].unwrap_or(self.trained_px[axis])));
        let stride_px = f64::from(self.stride_px);
        let wanted_px = match self.family {
            Family::Yolo { .. } if self.keeps_height => {
                let height_px = (height_px * stretch / stride_px).round() * stride_px;
                [(band_px[0] / band_px[1] * height_px / stride_px).round() * stride_px, height_px]
            }
            Family::Yolo { .. } => {
                let scale = (width_px / band_px[0]).min(height_px / band_px[1]);
                band_px.map(|px| ((px * scale).round_ties_even() / stride_px).ceil() * stride_px)
            }
            Family::Detr => {
                let side_px = DETR_SIDES_PX[0].min(DETR_SIDES_PX[1] * short_px / long_px);
                band_px.map(
                    |px| {
                        if px == short_px { side_px.round() } else { side_px * px / short_px }
                    },
                )
            }
            // It resizes the picture itself.
            Family::FasterRcnn { .. } => {
                band_px.map(|px| px * (f64::from(*INPUT_SIDE_PX.end()) / long_px).min(1.0))
            }
        };
        [0, 1].map(|axis| {
            let free_px = (wanted_px[axis] as u32).clamp(self.stride_px, *INPUT_SIDE_PX.end());
            self.fixed_px[axis].unwrap_or(free_px)
        })
    }
}

fn list(outlets: &[Outlet]) -> String {
    let named = outlets.iter().map(|outlet| format!("{} {}", outlet.name(), outlet.dtype()));
    named.collect::<Vec<_>>().join(", ")
}
