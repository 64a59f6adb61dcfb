//! Small grey copies of both eyes, in which a point lies on the same row of each.

use std::ops::RangeInclusive;
use std::sync::Arc;

use floret_core::camera::{Intrinsics, StereoRig};
use floret_core::detection::PixelBox;
use floret_core::image::{ColorImage, Encoding};
use nalgebra::{Point2, Rotation3, Vector2};
use opencv::core::{CV_16SC2, Mat, Point, Point2f, Rect};
use opencv::imgproc::{self, INTER_LINEAR};

use crate::VisionError;

/// The eyes are shrunk by a whole factor to this width or less. A head still spans 50 px from 1 m.
const MOST_WIDTH_PX: u32 = 760;
/// Twice what a ZED-2 needs.
const MOST_DISPARITIES: f64 = 320.0;

/// The rectified pictures have `disparities` more columns on their left, for the search to run into.
#[derive(Debug)]
pub struct Geometry {
    pub rig: StereoRig,
    pub disparities: i32,
    shrink: usize,
    size_px: [i32; 2],
    rectified_from_left: Rotation3<f64>,
    focal_px: f64,
    /// The left eye's and the right's. The right one is placed so that the farthest range has no disparity.
    centres_px: [Vector2<f64>; 2],
    focal_baseline: f32,
}

impl Geometry {
    fn new(rig: StereoRig, ranges_m: &RangeInclusive<f64>) -> Self {
        let shrink = rig.left.size_px()[0].div_ceil(MOST_WIDTH_PX);
        let focal_px = rig.left.focal_px()[1] / f64::from(shrink);
        let focal_baseline = focal_px * rig.right_lens_m().norm();
        let [most_px, least_px] = [ranges_m.start(), ranges_m.end()].map(|m| focal_baseline / m);
        let disparities =
            (((most_px - least_px).clamp(16.0, MOST_DISPARITIES)) / 16.0).round() as i32 * 16;
        let [left, right] =
            [rig.left, rig.right].map(|lens| shrunk(lens.centre_px().into(), shrink as usize));
        // Moving it by whole pixels spares a pair that is rectified already from being blurred.
        let right_x = right.x + (left.x - right.x + least_px).round();
        Self {
            disparities,
            shrink: shrink as usize,
            size_px: rig.left.size_px().map(|px| (px / shrink).max(1) as i32),
            rectified_from_left: rig.rectified_from_left(),
            focal_px,
            centres_px: [left.x, right_x].map(|x| Vector2::new(x + f64::from(disparities), left.y)),
            focal_baseline: focal_baseline as f32,
            rig,
        }
    }

    /// The rectified pixel of a position in the left image, and its depth there per rectified depth.
    pub fn locate(&self, px: [f32; 2]) -> (Point, f32) {
        let ray = self.rectified_from_left * self.rig.left.ray(Point2::from(px).cast());
        let at = (ray.xy() / ray.z * self.focal_px + self.centres_px[0])
            .map(|px| (px.clamp(-1e4, 1e4) + 0.5) as i32);
        (Point::new(at.x, at.y), 1.0 / ray.z as f32)
    }

    pub fn range_m(&self, disparity_px: f32) -> f32 {
        self.focal_baseline / (disparity_px + (self.centres_px[1].x - self.centres_px[0].x) as f32)
    }

    /// The part of the rectified picture that holds a part of the left image.
    pub fn window(&self, bounds: PixelBox) -> Rect {
        let PixelBox { x0, y0, x1, y1 } =
            bounds.intersection(&PixelBox::whole_image(self.rig.left.size_px()));
        let corners = [[x0, y0], [x1, y0], [x0, y1], [x1, y1]].map(|px| self.locate(px).0);
        let dots = corners.into_iter().map(|corner| Rect::new(corner.x, corner.y, 1, 1));
        let picture = Rect::new(self.disparities, 0, self.size_px[0], self.size_px[1]);
        dots.reduce(|all, dot| all | dot).unwrap_or_default() & picture
    }

    /// For each rectified pixel, where it is in that eye's shrunk image.
    fn map(
        &self,
        centre_px: Vector2<f64>,
        eye_from_rectified: Rotation3<f64>,
        lens: &Intrinsics,
    ) -> Result<[Mat; 2], VisionError> {
        let [width, height] = [self.size_px[0] + self.disparities, self.size_px[1]];
        let sources = (0..width * height).map(|i| {
            let ideal = (Vector2::new(i % width, i / width).cast() - centre_px) / self.focal_px;
            let source =
                shrunk(lens.project(&(eye_from_rectified * ideal.push(1.0))).coords, self.shrink);
            Point2f::new(source.x as f32, source.y as f32)
        });
        let sources: Vec<Point2f> = sources.collect();
        let [mut whole, mut fraction] = [Mat::default(), Mat::default()];
        let map = Mat::new_rows_cols_with_data(height, width, &sources)?;
        imgproc::convert_maps_def(&map, &Mat::default(), &mut whole, &mut fraction, CV_16SC2)?;
        Ok([whole, fraction])
    }
}

pub struct Rectifier {
    pub geometry: Arc<Geometry>,
    maps: [[Mat; 2]; 2],
}

impl Rectifier {
    pub fn new(rig: StereoRig, ranges_m: &RangeInclusive<f64>) -> Result<Self, VisionError> {
        let geometry = Geometry::new(rig, ranges_m);
        let to_left = geometry.rectified_from_left.inverse();
        let to_right = rig.right_from_left.rotation.to_rotation_matrix() * to_left;
        let [left_px, right_px] = geometry.centres_px;
        let maps = [
            geometry.map(left_px, to_left, &rig.left)?,
            geometry.map(right_px, to_right, &rig.right)?,
        ];
        Ok(Self { geometry: geometry.into(), maps })
    }

    pub fn apply(&self, eyes: [&ColorImage; 2]) -> Result<[Mat; 2], VisionError> {
        let [width, height] = self.geometry.size_px;
        let mut rectified = [Mat::default(), Mat::default()];
        for ((eye, [whole, fraction]), out) in eyes.into_iter().zip(&self.maps).zip(&mut rectified)
        {
            let levels = grey(eye, self.geometry.shrink);
            let small = Mat::new_rows_cols_with_data(height, width, &levels)?;
            imgproc::remap_def(&small, out, whole, fraction, INTER_LINEAR)?;
        }
        Ok(rectified)
    }
}

fn shrunk(px: Vector2<f64>, shrink: usize) -> Vector2<f64> {
    px.map(|px| (px + 0.5) / shrink as f64 - 0.5)
}

/// The mean of each block's three channels.
fn grey(image: &ColorImage, shrink: usize) -> Vec<u8> {
    let [width, height] = image.size_px().map(|px| px as usize / shrink);
    let pixel_bytes = image.encoding().bytes_per_pixel();
    let per_sample = 1.0 / (3 * shrink * shrink) as f32;
    let (mut levels, mut sums) =
        (Vec::with_capacity(width * height), vec![0_u16; image.row(0).len()]);
    for y in 0..height {
        sums.fill(0);
        for row in (0..shrink).map(|down| image.row(y * shrink + down)) {
            sums.iter_mut().zip(row).for_each(|(sum, byte)| *sum += u16::from(*byte));
        }
        levels.extend(sums.chunks_exact(shrink * pixel_bytes).map(|block| {
            let pixels = (0..shrink).map(|x| &block[x * pixel_bytes..][..3]);
            (pixels.map(|pixel| u32::from(pixel[0] + pixel[1] + pixel[2])).sum::<u32>() as f32
                * per_sample
                + 0.5) as u8
        }));
    }
    levels
}
