//! One exposure: colour, its lens, and whatever gives its depth.

use std::fmt::Debug;
use std::sync::Arc;

use super::{ColorImage, DepthImage, ImageError, Unaligned};
use crate::camera::{Intrinsics, StereoRig, is_same_view};
use crate::detection::PixelBox;
use crate::time::Timestamp;

/// Works depth out only where it is asked for.
pub trait DepthProbe: Debug + Send + Sync {
    /// Under a position in the colour image.
    fn depth_m(&self, x_px: f32, y_px: f32) -> Option<f32>;
}

#[derive(Clone, Debug)]
pub enum Depth {
    /// Of the colour image's view, at any resolution.
    Aligned(DepthImage),
    Unaligned(Arc<Unaligned>),
    /// The right eye of a pair. It gives no depth until it has been matched.
    Stereo {
        right: ColorImage,
        rig: Arc<StereoRig>,
    },
    Matched(Arc<dyn DepthProbe>),
    /// There is none, and everything is taken to be as far away as the crowns' tops.
    Level {
        range_m: f32,
    },
}

#[derive(Clone, Debug)]
pub struct Frame {
    pub stamp: Timestamp,
    /// Multiplies every depth that was measured.
    pub depth_scale: f32,
    color: ColorImage,
    intrinsics: Intrinsics,
    depth: Depth,
    depth_per_color_px: [f32; 2],
    /// The colour image's rows are the depth's columns.
    is_transposed: bool,
}

impl Frame {
    /// With aligned depth.
    pub fn new(
        stamp: Timestamp,
        color: ColorImage,
        depth: DepthImage,
        intrinsics: &Intrinsics,
    ) -> Result<Self, ImageError> {
        Self::with(stamp, color, Depth::Aligned(depth), intrinsics)
    }

    pub fn with(
        stamp: Timestamp,
        color: ColorImage,
        depth: Depth,
        intrinsics: &Intrinsics,
    ) -> Result<Self, ImageError> {
        let color_px = color.size_px;
        let depth_px = match &depth {
            Depth::Aligned(image) => image.size_px,
            Depth::Stereo { right, .. } if right.size_px != color_px => {
                return Err(ImageError::UnequalEyes([color_px, right.size_px]));
            }
            _ => color_px,
        };
        if !is_same_view(color_px, depth_px) {
            return Err(ImageError::DepthNotAligned { depth_px, color_px });
        }
        Ok(Self {
            stamp,
            depth_scale: 1.0,
            color,
            intrinsics: intrinsics.resized(color_px)?,
            depth,
            depth_per_color_px: [0, 1].map(|i| depth_px[i] as f32 / color_px[i] as f32),
            is_transposed: false,
        })
    }

    /// A stereo frame, once its eyes have been matched.
    pub fn matched(self, probe: impl DepthProbe + 'static) -> Self {
        Self { depth: Depth::Matched(Arc::new(probe)), ..self }
    }

    /// With rows and columns exchanged, so that a row of plants that ran across the image runs up it.
    /// `color` is this frame's own, transposed already.
    pub fn transposed(&self, color: ColorImage) -> Self {
        Self {
            color,
            intrinsics: self.intrinsics.transposed(),
            depth: self.depth.clone(),
            is_transposed: !self.is_transposed,
            ..*self
        }
    }

    pub fn color(&self) -> &ColorImage {
        &self.color
    }

    pub fn depth(&self) -> &Depth {
        &self.depth
    }

    /// Those of the colour image, as it was delivered.
    pub fn intrinsics(&self) -> &Intrinsics {
        &self.intrinsics
    }

    /// The depth under a position in the colour image.
    #[inline]
    pub fn depth_m(&self, x_px: f32, y_px: f32) -> Option<f32> {
        let [x, y] = if self.is_transposed { [y_px, x_px] } else { [x_px, y_px] };
        let read_m = match &self.depth {
            Depth::Aligned(image) => {
                let [scale_x, scale_y] = self.depth_per_color_px;
                // The offset makes the cast round down for positions just outside the image too.
                let index = |px: f32, scale: f32| ((px.max(-9.0) + 0.5) * scale + 1.0) as i32 - 1;
                image.depth_m(index(x, scale_x), index(y, scale_y))
            }
            _ if !PixelBox::whole_image(self.color.size_px).contains([x_px, y_px]) => None,
            Depth::Unaligned(unaligned) => unaligned.depth_m(x, y),
            Depth::Matched(probe) => probe.depth_m(x, y),
            Depth::Stereo { .. } => None,
            Depth::Level { range_m } => return Some(*range_m),
        };
        Some(read_m? * self.depth_scale)
    }
}
