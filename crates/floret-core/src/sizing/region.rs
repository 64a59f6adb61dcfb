//! The visible part of a head, whoever found it.

use std::borrow::Cow;

use super::segment::segment;
use crate::detection::{Mask, PixelBox};
use crate::image::Frame;

pub struct Region<'a> {
    pub mask: Cow<'a, Mask>,
    /// Nothing outside this is head.
    pub limits: PixelBox,
    /// An edge outside this is only where the picture ends.
    pub known: PixelBox,
    /// How far down the image a colour pixel's depth lies, when the two were not exposed together.
    pub depth_shift_px: f32,
}

impl<'a> Region<'a> {
    pub fn of_mask(mask: &'a Mask, bounds: PixelBox, image: PixelBox) -> Self {
        // A network's box is less exact than its mask.
        let slack_px = 0.5 * mask.cell_px() + 0.05 * bounds.span_px();
        Self::new(Cow::Borrowed(mask), bounds.grown(slack_px), image)
    }

    fn new(mask: Cow<'a, Mask>, limits: PixelBox, image: PixelBox) -> Self {
        let known = image.grown(-0.75 * mask.cell_px());
        Self { mask, limits: limits.intersection(&image), known, depth_shift_px: 0.0 }
    }

    #[inline]
    pub fn depth_m(&self, frame: &Frame, [x_px, y_px]: [f32; 2]) -> Option<f32> {
        frame.depth_m(x_px, y_px + self.depth_shift_px)
    }

    /// Roughly, from the box.
    pub fn radius_px(&self) -> f32 {
        // The limits are about a tenth wider than the box.
        self.limits.span_px() / 2.2
    }
}

pub fn visible_region<'a>(
    frame: &Frame,
    bounds: PixelBox,
    mask: Option<&'a Mask>,
    searched: PixelBox,
) -> Region<'a> {
    let image = PixelBox::whole_image(frame.color().size_px());
    let span_px = bounds.span_px();
    // Where the band cuts the box, the head may go on for as far as a round one would.
    let near_px = 2.0 + 0.03 * span_px;
    let overhang_px = (bounds.height() - bounds.width()).max(0.0) + 0.12 * span_px;
    let mut whole = bounds;
    if searched.x0 > 0.0 && (bounds.x0 - searched.x0).abs() < near_px {
        whole.x0 -= overhang_px;
    }
    if searched.x1 < image.x1 && (bounds.x1 - searched.x1).abs() < near_px {
        whole.x1 += overhang_px;
    }
    match mask {
        Some(mask) if whole == bounds => Region::of_mask(mask, bounds, image),
        _ => {
            let mask = segment(frame, bounds, whole, mask, searched);
            Region::new(Cow::Owned(mask), whole.grown(0.06 * span_px), image)
        }
    }
}
