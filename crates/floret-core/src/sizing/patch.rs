//! A coarse grid of samples over and around a box, and the cues that it gives of a head.

use nalgebra::{Matrix4, Vector4};

use crate::detection::PixelBox;
use crate::image::{Encoding, Frame};
use crate::statistics::median;

pub const SIDE: usize = 32;
pub const CELLS: usize = SIDE * SIDE;
pub const BINS: usize = 16;
/// The bin of a cell that has no value, and so no say.
const BLANK: u8 = BINS as u8;
/// The margin around the box, as a share of its longer side.
const MARGIN: f32 = 0.2;

pub type Grid = [f32; CELLS];
pub type Bins = [u8; CELLS];

#[inline]
pub fn grid<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> [T; CELLS] {
    // Unlike `array::from_fn`, this compiles to one vectorised loop.
    let mut cells = [T::default(); CELLS];
    cells.iter_mut().enumerate().for_each(|(i, cell)| *cell = value(i));
    cells
}

/// Each grid has NaN where there is no value.
pub struct Patch {
    pub area: PixelBox,
    /// For x and y: each column's or row's pixel, and its distance from the middle in half-boxes.
    pixels: [[f32; SIDE]; 2],
    places: [[f32; SIDE]; 2],
    /// Half the box, as an angle.
    radius: f32,
    redness: Grid,
    blueness: Grid,
    brightness: Grid,
    /// Florets are rough where leaves are smooth.
    roughness: Grid,
    depth_m: Grid,
}

impl Patch {
    pub fn sample(frame: &Frame, bounds: PixelBox) -> Self {
        let area = bounds.grown(MARGIN * bounds.span_px());
        let pixels: [[f32; SIDE]; 2] =
            [(area.x0, area.width()), (area.y0, area.height())].map(|(start, length)| {
                std::array::from_fn(|i| start + length * (i as f32 + 0.5) / SIDE as f32 - 0.5)
            });
        let sides = [bounds.width(), bounds.height()];
        let blank = [f32::NAN; CELLS];
        let mut patch = Self {
            area,
            pixels,
            places: [0, 1].map(|axis| {
                pixels[axis].map(|px| 2.0 * (px - bounds.centre_px()[axis]) / sides[axis])
            }),
            radius: bounds.span_px() / 2.0 / frame.intrinsics().focal_px()[0] as f32,
            redness: blank,
            blueness: blank,
            brightness: blank,
            roughness: blank,
            depth_m: grid(|i| {
                frame.depth_m(pixels[0][i % SIDE], pixels[1][i / SIDE]).unwrap_or(f32::NAN)
            }),
        };
        patch.sample_color(frame);
        patch
    }

    /// Five pixels across each cell, since motion blurs the image the other way.
    fn sample_color(&mut self, frame: &Frame) {
        let color = frame.color();
        let (pixel_bytes, [red, green, blue]) =
            (color.encoding().bytes_per_pixel(), color.encoding().rgb_offsets());
        let step_px = (self.area.width() / SIDE as f32 / 5.0).max(1.0) as usize;
        let step = step_px * pixel_bytes;
        let rows = self.pixels[1]
            .iter()
            .enumerate()
            .filter(|(_, y)| (0.0..color.size_px()[1] as f32 - 0.5).contains(*y));
        for (row, y_px) in rows {
            let bytes = color.row((y_px + 0.5) as usize);
            for (column, x_px) in self.pixels[0].iter().enumerate() {
                let first =
                    ((x_px + 0.5) as usize).checked_sub(2 * step_px).map(|x| x * pixel_bytes);
                let Some(span) =
                    first.and_then(|first| bytes.get(first..first + 4 * step + pixel_bytes))
                else {
                    continue;
                };
                let at = |tap: usize, channel: usize| i32::from(span[tap * step + channel]);
                // The 15 keeps the colour of black from being noise.
                let level =
                    |channel| (at(1, channel) + at(2, channel) + at(3, channel) + 15) as f32;
                let bend =
                    |tap| (at(tap - 1, green) - 2 * at(tap, green) + at(tap + 1, green)).abs();
                let (a, b, c) = (bend(1), bend(2), bend(3));
                let (i, total) = (row * SIDE + column, level(red) + level(green) + level(blue));
                self.redness[i] = level(red) / total;
                self.blueness[i] = level(blue) / total;
                self.brightness[i] = total.sqrt();
                // The sharpest bend counts half, so that one edge does not pass for roughness.
                self.roughness[i] =
                    ((a + b + c - a.max(b).max(c) / 2) as f32 / level(green)).sqrt();
            }
        }
    }

    #[inline]
    pub fn pixel(&self, cell: usize) -> [f32; 2] {
        [self.pixels[0][cell % SIDE], self.pixels[1][cell / SIDE % SIDE]]
    }

    #[inline]
    pub fn place(&self, cell: usize) -> [f32; 2] {
        [self.places[0][cell % SIDE], self.places[1][cell / SIDE % SIDE]]
    }

    /// Redness, blueness, brightness and roughness, each binned over its own spread.
    pub fn looks(&self) -> [Bins; 4] {
        [&self.redness, &self.blueness, &self.brightness, &self.roughness].map(|values| {
            let known = || values.iter().step_by(3).filter(|value| !value.is_nan());
            let count = known().count() as f32;
            let mean = known().sum::<f32>() / count;
            let sd = (known().map(|value| (value - mean).powi(2)).sum::<f32>() / count).sqrt();
            let scale = 1.0 / (2.5 * sd.max(1e-3));
            grid(|i| bin((values[i] - mean) * scale))
        })
    }

    /// From -1 for a cell that can be reached from outside the box without crossing an edge, as a
    /// leaf lying over the head can, to 1 for one that is well walled in.
    pub fn enclosure(&self) -> Grid {
        // The costs of stepping to each cell from the left, and from above. Steps are squared, so
        // that a gradual change is cheap, and their units are what makes a plain edge.
        let [across, down] = [1, SIDE].map(|stride| {
            let mut costs = [0.0; CELLS];
            for (i, cost) in costs.iter_mut().enumerate().skip(stride) {
                let step = |values: &Grid, unit: f32| {
                    ((values[i] - values[i - stride]) / unit).powi(2).max(0.0)
                };
                let hue = step(&self.redness, 0.029) + step(&self.blueness, 0.029);
                let shade = step(&self.brightness, 0.075 * self.brightness[i]);
                *cost = (hue + shade + step(&self.depth_m, 0.15 * self.radius * self.depth_m[i]))
                    .min(10.0);
            }
            costs
        });
        let mut distance =
            grid(
                |i| if self.place(i).iter().any(|half| half.abs() > 1.06) { 0.0 } else { f32::MAX },
            );
        let least = |a: f32, b: f32| if a < b { a } else { b };
        for _ in 0..2 {
            for i in SIDE..CELLS {
                distance[i] = least(
                    least(distance[i], distance[i - SIDE] + down[i]),
                    distance[i - 1] + across[i],
                );
            }
            for i in (0..CELLS - SIDE).rev() {
                let from_below = least(distance[i], distance[i + SIDE] + down[i + SIDE]);
                distance[i] = least(from_below, distance[i + 1] + across[i + 1]);
            }
        }
        let wall = 0.2 * distance.iter().copied().fold(1e-6, f32::max);
        grid(|i| (distance[i] - wall) / (distance[i] + wall))
    }

    /// Each cell's depth against a cap fitted to the cells that are believed to be head.
    pub fn relief(&self, belief: &Grid) -> Bins {
        let believed: Vec<usize> = (0..CELLS)
            .step_by(5)
            .filter(|i| belief[*i] > 0.5 && !self.depth_m[*i].is_nan())
            .collect();
        if believed.len() < 5 {
            return [BLANK; CELLS];
        }
        let basis = |i: usize| {
            let [x, y] = self.place(i);
            Vector4::new(1.0, x, y, (x * x + y * y).min(1.3))
        };
        let misfit_m = |i: usize, cap: &Vector4<f32>| self.depth_m[i] - basis(i).dot(cap);
        let level_m = |cap| median(believed.iter().map(|i| f64::from(misfit_m(*i, &cap)))) as f32;
        let radius_m = self.radius * level_m(Vector4::zeros());
        let curve = Vector4::w() * 0.45 * radius_m;
        let prior = curve + Vector4::x() * level_m(curve);
        let stiffness = Vector4::new(1e-3, 1.0, 1.0, 2.0);
        let (mut information, mut evidence) =
            (Matrix4::from_diagonal(&stiffness), prior.component_mul(&stiffness));
        for &i in &believed {
            let weight =
                belief[i] / (1.0 + (misfit_m(i, &prior) / (0.15 * radius_m)).powi(2)).powi(2);
            information += basis(i) * basis(i).transpose() * weight;
            evidence += basis(i) * weight * self.depth_m[i];
        }
        let cap = information.try_inverse().map_or(prior, |inverse| inverse * evidence);
        grid(|i| bin(misfit_m(i, &cap) / (0.27 * radius_m + misfit_m(i, &cap).abs())))
    }
}

/// Spreads -1..1 over the bins.
#[inline]
fn bin(value: f32) -> u8 {
    if value.is_nan() { BLANK } else { (((value + 1.0) * BINS as f32 / 2.0) as u8).min(BLANK - 1) }
}
