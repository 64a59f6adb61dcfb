//! A stereo matcher's faults, applied to perfect depth.

use crate::noise::{Dice, field};
use crate::raster::Canvas;
use crate::scenario::Sensor;

/// Half the side of the matching window.
const WINDOW_PX: usize = 2;

pub struct Matcher {
    sensor: Sensor,
    /// Every range reads this many times too long.
    pub scale: f32,
    /// Colour and depth share a stamp but not an instant.
    pub lag_s: f64,
    salt: u32,
}

impl Matcher {
    pub fn new(seed: u64, sensor: Sensor) -> Self {
        let dice = &mut Dice::new(seed, 4);
        let (scale, lag_s) = (1.0 + dice.within(0.005), f64::from(dice.normal(0.002)));
        Self { sensor, scale, lag_s, salt: dice.salt() }
    }

    /// Millimetres, 0 where there is no reading.
    pub fn read(
        &self,
        perfect: &Canvas,
        focal_px: f64,
        is_dazzled: impl Fn(usize, usize) -> bool,
        frame: usize,
    ) -> Vec<u16> {
        let [width, height] = perfect.size_px;
        let focal_baseline = focal_px as f32 * self.sensor.baseline_m;
        let disparity: Vec<f32> = perfect.nearness.iter().map(|n| n * focal_baseline).collect();
        let unmatched = self.unmatched(&disparity, width, focal_baseline);
        let mean = windowed(&disparity, width, |a, b| a + b);
        let nearest = windowed(&disparity, width, f32::max);
        let noise = |grain_px: usize, lasting_frames: f32, purpose: u32| {
            let time = frame as f32 / lasting_frames;
            field(perfect.size_px, grain_px, time, self.salt ^ purpose)
        };
        let (speckle, ripple, warp) = (noise(3, 1.0, 1), noise(12, 8.0, 2), noise(70, 300.0, 3));
        let (edges, gaps) = (noise(5, 2.0, 4), noise(7, 4.0, 5));

        let mut depth_mm = vec![0_u16; width * height];
        for (y, row) in depth_mm.chunks_exact_mut(width).enumerate() {
            for (x, mm) in row.iter_mut().enumerate() {
                let i = y * width + x;
                let at_edge = nearest[i] - mean[i] / 25.0 > 0.4;
                if unmatched[i] || is_dazzled(x, y) || gaps[i] > if at_edge { 1.0 } else { 2.0 } {
                    continue;
                }
                // Across an edge the window locks onto the nearer side, or lands between the two.
                let matched = match edges[i] {
                    bias if bias > 0.6 && at_edge => nearest[i],
                    bias if bias > -0.6 => mean[i] / 25.0,
                    _ => disparity[i],
                };
                let error = 0.6 * speckle[i] + 0.6 * ripple[i] + 0.53 * warp[i];
                // Now and then it matches the wrong texture altogether.
                let blunder =
                    if gaps[i] < -2.6 { 1.0 + 0.25 * ripple[i].clamp(-2.0, 2.0) } else { 1.0 };
                let read = (matched * blunder + error * self.sensor.disparity_sd_px).max(0.1);
                *mm = (1000.0 * self.scale * focal_baseline / read + 0.5) as u16;
            }
        }
        depth_mm
    }

    /// Pixels that are too near, or that something nearer hides from the right-hand eye.
    fn unmatched(&self, disparity: &[f32], width: usize, focal_baseline: f32) -> Vec<bool> {
        let mut unmatched = vec![false; disparity.len()];
        for (row, flags) in disparity.chunks(width).zip(unmatched.chunks_mut(width)) {
            let mut leftmost = f32::MAX;
            for (x, (disparity, flag)) in row.iter().zip(flags).enumerate().rev() {
                let in_right_eye = x as f32 - disparity;
                *flag = in_right_eye > leftmost + 0.5
                    || *disparity == 0.0
                    || focal_baseline / disparity < self.sensor.min_range_m;
                leftmost = leftmost.min(in_right_eye);
            }
        }
        unmatched
    }
}

/// Folds each pixel's window with `combine`, across and then down. Edges repeat.
fn windowed(image: &[f32], width: usize, combine: impl Fn(f32, f32) -> f32 + Copy) -> Vec<f32> {
    [1, width].into_iter().fold(image.to_vec(), |source, stride| {
        let mut out = source.clone();
        for offset in (1..=WINDOW_PX).map(|step| step * stride) {
            let rest = source.len() - offset;
            let before = source[..offset].iter().chain(&source[..rest]);
            out.iter_mut().zip(before).for_each(|(out, value)| *out = combine(*out, *value));
            let after = source[offset..].iter().chain(&source[rest..]);
            out.iter_mut().zip(after).for_each(|(out, value)| *out = combine(*out, *value));
        }
        out
    })
}
