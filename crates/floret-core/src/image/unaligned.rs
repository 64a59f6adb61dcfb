//! Depth from a second lens, aligned to the colour one pixel at a time.
//!
//! Aligning a whole image costs more than the network does. A frame needs only some thousands of
//! readings, so each is found by following its colour ray through the depth image, from near to far.

use nalgebra::{Isometry3, Point2, Vector2};

use super::{DepthImage, DepthProbe, ImageError};
use crate::camera::Intrinsics;

/// No depth camera reads nearer than this.
const NEAREST_M: f64 = 0.16;
/// A depth pixel is taken to be a little wider than it is, which closes the cracks in a slope.
const REACH_PX: f32 = 0.7;
/// Four times a D435's at its highest resolution.
const MOST_STEPS: usize = 256;

#[derive(Debug)]
pub struct Unaligned {
    pub image: DepthImage,
    pub lens: Intrinsics,
    pub depth_from_color: Isometry3<f64>,
    color_lens: Intrinsics,
}

impl Unaligned {
    /// `color_lens` is for the colour image at the size that it came in.
    pub fn new(
        image: DepthImage,
        lens: &Intrinsics,
        depth_from_color: Isometry3<f64>,
        color_lens: Intrinsics,
    ) -> Result<Self, ImageError> {
        Ok(Self { lens: lens.resized(image.size_px())?, image, depth_from_color, color_lens })
    }
}

impl DepthProbe for Unaligned {
    fn depth_m(&self, x_px: f32, y_px: f32) -> Option<f32> {
        let ray =
            self.depth_from_color.rotation * self.color_lens.ray(Point2::new(x_px, y_px).cast());
        let color_lens_m = self.depth_from_color.translation.vector;
        // A point on the ray moves in a straight line from `far_px`, in step with one over its depth.
        let far_px = self.lens.project(&ray);
        let nearest_m = color_lens_m + ray * (NEAREST_M - color_lens_m.z) / ray.z;
        let sweep_px: Vector2<f32> = (self.lens.project(&nearest_m) - far_px).cast();
        let length_px = sweep_px.amax().max(1e-6);
        let (step_px, steps_at_1_m) = (sweep_px / length_px, length_px * NEAREST_M as f32);
        // Starting on a whole pixel keeps every step on one.
        let axis = sweep_px.iamax();
        let lead = (far_px[axis].round() - far_px[axis]) as f32 * step_px[axis];
        let start_px = far_px.cast::<f32>() + step_px * lead;

        let depth_m = (0..=(length_px as usize + 1).min(MOST_STEPS)).rev().find_map(|step| {
            let [x, y] = [0, 1]
                .map(|i| ((start_px[i] + step_px[i] * step as f32).max(-9.0) + 1.5) as i32 - 1);
            let depth_m = self.image.depth_m(x, y)?;
            let is_on_ray =
                ((step as f32 + lead) * depth_m - steps_at_1_m).abs() <= REACH_PX * depth_m;
            is_on_ray.then_some(depth_m)
        })?;
        Some(((f64::from(depth_m) - color_lens_m.z) / ray.z) as f32).filter(|m| *m > 0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A wall at 1 m, and a post at 0.5 m in the depth image's columns 100 to 119.
    fn post(color_lens_m: [f64; 3]) -> Unaligned {
        let lens = Intrinsics::new([200, 100], [400.0; 2], [100.0, 50.0], &[]).unwrap();
        let mm = (0..20_000).map(|i| if (100..120).contains(&(i % 200)) { 500 } else { 1000 });
        let image = DepthImage::from_millimetres([200, 100], &mm.collect::<Vec<_>>()).unwrap();
        Unaligned::new(image, &lens, Isometry3::from(color_lens_m), lens).unwrap()
    }

    #[test]
    fn a_near_thing_moves_over_what_is_behind_it_and_leaves_a_shadow() {
        // From 20 mm to the left, the post moves 16 px to the right, and the wall 8.
        let depth = post([-0.02, 0.0, 0.0]);
        let read_mm = |x_px| depth.depth_m(x_px, 50.0).map(|m| (m * 1e3).round());
        let (wall, post) = (Some(1000.0), Some(500.0));
        assert_eq!(
            [107.0, 108.0, 115.0, 116.0, 135.0, 136.0].map(read_mm),
            [wall, None, None, post, post, wall]
        );
    }

    #[test]
    fn depth_is_from_the_colour_lens() {
        assert!((post([0.0, 0.0, 0.01]).depth_m(110.0, 50.0).unwrap() - 0.49).abs() < 1e-4);
        assert!((post([0.0; 3]).depth_m(100.0, 50.0).unwrap() - 0.5).abs() < 1e-4);
    }
}
