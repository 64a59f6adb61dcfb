//! Depth from a stereo pair, matched only where it is needed.
//!
//! Small grey copies of both eyes are rectified. Semi-global matching covers the heads, and any
//! other point, such as one that optical flow follows, is matched by itself when it is asked for.

mod point;
mod rectify;

use std::ops::RangeInclusive;
use std::sync::Arc;

use floret_core::detection::PixelBox;
use floret_core::image::{Depth, DepthProbe, Frame};
use opencv::calib3d::{StereoSGBM, StereoSGBM_MODE_SGBM_3WAY};
use opencv::core::{Mat, Rect};
use opencv::prelude::*;

use self::point::Gradients;
use self::rectify::{Geometry, Rectifier};
use crate::VisionError;

/// From a ZED-2's least range to the soil under the highest mount.
const RANGES_M: RangeInclusive<f64> = 0.3..=2.5;
/// Sizing looks this far beyond a head's box, as a share of its longer side.
const MARGIN: f32 = 0.3;
const BLOCK_PX: i32 = 5;
/// The costs of a step of one pixel in disparity, and of a leap.
const PENALTIES: [i32; 2] = [8 * BLOCK_PX * BLOCK_PX, 32 * BLOCK_PX * BLOCK_PX];
const UNIQUENESS_PERCENT: i32 = 10;
/// OpenCV's disparities are in sixteenths of a pixel.
const SUBPIXELS: f32 = 16.0;

pub struct Stereo {
    ranges_m: RangeInclusive<f64>,
    rectifier: Option<Rectifier>,
}

impl Default for Stereo {
    fn default() -> Self {
        Self::within(RANGES_M)
    }
}

impl Stereo {
    /// Nothing nearer or farther will be matched.
    pub fn within(ranges_m: RangeInclusive<f64>) -> Self {
        Self { ranges_m, rectifier: None }
    }

    /// Gives a stereo frame its depth. Any other frame comes back as it is.
    pub fn complete(&mut self, frame: Frame, heads: &[PixelBox]) -> Result<Frame, VisionError> {
        let Depth::Stereo { right, rig } = frame.depth() else { return Ok(frame) };
        let rig = rig.resized(right.size_px())?;
        let rectifier = match self.rectifier.take() {
            Some(kept) if kept.geometry.rig == rig => kept,
            _ => Rectifier::new(rig, &self.ranges_m)?,
        };
        let rectifier = self.rectifier.insert(rectifier);
        let (eyes, geometry) = (rectifier.apply([frame.color(), right])?, &rectifier.geometry);
        let windows =
            merged(heads.iter().map(|head| geometry.window(head.grown(MARGIN * head.span_px()))));
        let dense =
            windows.into_iter().map(|window| Ok((window, match_densely(&eyes, window, geometry)?)));
        let dense = dense.collect::<Result<_, VisionError>>()?;
        Ok(frame.matched(Matched {
            geometry: geometry.clone(),
            dense,
            gradients: Gradients::of(&eyes)?,
        }))
    }
}

#[derive(Debug)]
struct Matched {
    geometry: Arc<Geometry>,
    /// Each window with its disparities, row by row. Those that were not found are negative.
    dense: Vec<(Rect, Vec<i16>)>,
    gradients: Gradients,
}

impl DepthProbe for Matched {
    fn depth_m(&self, x_px: f32, y_px: f32) -> Option<f32> {
        let (at, stretch) = self.geometry.locate([x_px, y_px]);
        let disparity_px = match self.dense.iter().find(|(window, _)| window.contains(at)) {
            Some((window, values)) => {
                f32::from(values[((at.y - window.y) * window.width + at.x - window.x) as usize])
                    / SUBPIXELS
            }
            None => self.gradients.disparity_px(at, self.geometry.disparities as usize)?,
        };
        (disparity_px > 0.0).then(|| self.geometry.range_m(disparity_px) * stretch)
    }
}

/// Joins windows where that saves work, so that no crowd of heads costs more than the whole image.
fn merged(windows: impl Iterator<Item = Rect>) -> Vec<Rect> {
    let mut kept: Vec<Rect> = Vec::new();
    for mut window in windows.filter(|window| window.width.min(window.height) > BLOCK_PX) {
        while let Some(index) =
            kept.iter().position(|other| (*other | window).area() <= other.area() + window.area())
        {
            window |= kept.swap_remove(index);
        }
        kept.push(window);
    }
    let all = kept.iter().copied().reduce(|all, window| all | window);
    match all {
        Some(all) if all.area() < kept.iter().map(Rect::area).sum() => vec![all],
        _ => kept,
    }
}

fn match_densely(
    eyes: &[Mat; 2],
    window: Rect,
    geometry: &Geometry,
) -> Result<Vec<i16>, VisionError> {
    let count = geometry.disparities;
    let mut matcher = StereoSGBM::create_def()?;
    matcher.set_num_disparities(count)?;
    matcher.set_block_size(BLOCK_PX)?;
    matcher.set_p1(PENALTIES[0])?;
    matcher.set_p2(PENALTIES[1])?;
    matcher.set_uniqueness_ratio(UNIQUENESS_PERCENT)?;
    matcher.set_mode(StereoSGBM_MODE_SGBM_3WAY)?;
    // The right eye sees the window farther to the left. That part gets no disparities of its own.
    let searched = Rect { x: window.x - count, width: window.width + count, ..window };
    let mut found = Mat::default();
    matcher.compute(&eyes[0].roi(searched)?, &eyes[1].roi(searched)?, &mut found)?;
    let rows = found.data_typed::<i16>()?.chunks_exact(searched.width as usize);
    Ok(rows.flat_map(|row| &row[count as usize..]).copied().collect())
}
