//! Randomness: seeded streams for building things, and stateless noise for rendering them.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// A named generator, so that a seed gives the same row in every release of `rand`.
pub struct Dice(rand_pcg::Pcg64);

impl Dice {
    /// Each `purpose` has its own stream, so a change to one part leaves the others alone.
    pub fn new(seed: u64, purpose: u64) -> Self {
        Self(rand_pcg::Pcg64::seed_from_u64(seed.rotate_left(16) ^ purpose))
    }

    pub fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * self.0.random::<f32>()
    }

    pub fn within(&mut self, extent: f32) -> f32 {
        self.between(-extent, extent)
    }

    pub fn angle(&mut self) -> f32 {
        self.between(0.0, std::f32::consts::TAU)
    }

    pub fn count(&mut self, low: usize, high: usize) -> usize {
        self.0.random_range(low..=high)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    pub fn normal(&mut self, sd: f32) -> f32 {
        sd * self.0.sample::<f32, _>(StandardNormal)
    }

    pub fn salt(&mut self) -> u32 {
        self.0.random()
    }
}

/// Uniform in -1..1, and unrelated for neighbouring arguments.
#[inline]
pub fn white(x: u32, y: u32, salt: u32) -> f32 {
    let mut bits =
        x.wrapping_mul(0x9e37_79b1) ^ y.wrapping_mul(0x85eb_ca77) ^ salt.wrapping_mul(0xc2b2_ae3d);
    bits = (bits ^ (bits >> 15)).wrapping_mul(0x2c1b_3c6d);
    bits = (bits ^ (bits >> 13)).wrapping_mul(0x297a_2d39);
    bits as i32 as f32 / i32::MAX as f32
}

/// Smooth in both arguments over a distance of 1, with a deviation of about 0.45.
/// It repeats every `period`.
#[inline]
pub fn tiled(x: f32, y: f32, period: i32, salt: u32) -> f32 {
    let (column, row) = (x.floor(), y.floor());
    let ease = |t: f32| t * t * (3.0 - 2.0 * t);
    let (across, down) = (ease(x - column), ease(y - row));
    let at = |dx: i32, dy: i32| {
        let wrap = |index: i32| index.rem_euclid(period) as u32;
        white(wrap(column as i32 + dx), wrap(row as i32 + dy), salt)
    };
    let line = |dy: i32| at(0, dy) * (1.0 - across) + at(1, dy) * across;
    line(0) * (1.0 - down) + line(1) * down
}

pub fn smooth(x: f32, y: f32, salt: u32) -> f32 {
    tiled(x, y, 1 << 20, salt)
}

/// An image of noise with a deviation near 1, alike over `grain_px` and over one unit of `time`.
pub fn field([width, height]: [usize; 2], grain_px: usize, time: f32, salt: u32) -> Vec<f32> {
    let epoch = salt.wrapping_add((time as u32).wrapping_mul(7919));
    let (new, old) = (time.fract() * std::f32::consts::FRAC_PI_2).sin_cos();
    // Uniform noise has a deviation of 0.58, and interpolation takes a third of that away.
    let knot = |x: usize, y: usize| {
        let at = |salt| white(x as u32, y as u32, salt);
        2.6 * (old * at(epoch) + new * at(epoch.wrapping_add(7919)))
    };
    let blend = |a: f32, b: f32, step: usize| a + (b - a) * step as f32 / grain_px as f32;
    let knot_row = |y: usize| {
        let mut row = Vec::with_capacity(width + grain_px);
        for x in 0..width.div_ceil(grain_px) {
            let (left, right) = (knot(x, y), knot(x + 1, y));
            row.extend((0..grain_px).map(|step| blend(left, right, step)));
        }
        row.truncate(width);
        row
    };
    let knot_rows: Vec<_> = (0..=height.div_ceil(grain_px)).map(knot_row).collect();
    let mut image = Vec::with_capacity(width * height);
    for y in 0..height {
        let (above, below) = (&knot_rows[y / grain_px], &knot_rows[y / grain_px + 1]);
        image.extend(above.iter().zip(below).map(|(a, b)| blend(*a, *b, y % grain_px)));
    }
    image
}
