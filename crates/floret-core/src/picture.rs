//! How well exposed and how sharp a picture is, from a sparse sample of it.

use nalgebra::Vector2;
use serde::{Deserialize, Serialize};

use crate::detection::PixelBox;
use crate::image::{ColorImage, Encoding};

/// Columns and rows of the sample.
const GRID: [usize; 2] = [64, 24];
/// The Laplacian's two spacings, as shares of the picture's height.
const SPACINGS: [f32; 2] = [1.0 / 180.0, 1.0 / 20.0];
const WHITE_LEVEL: f32 = 245.0;

/// Levels run from 0 to 255.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub mean_level: f32,
    pub white_fraction: f32,
    /// The variance of the Laplacian, at the scale of a bud and at that of a floret.
    pub fine_variance: f32,
    pub coarse_variance: f32,
}

impl Picture {
    pub fn of(image: &ColorImage, band: PixelBox) -> Self {
        let [width, height] = image.size_px().map(|px| px as usize);
        let pixel_bytes = image.encoding().bytes_per_pixel();
        let level = |row: &[u8], x: usize| {
            let pixel = &row[x.min(width - 1) * pixel_bytes..][..3];
            f32::from(u16::from(pixel[0]) + u16::from(pixel[1]) + u16::from(pixel[2])) * (1.0 / 3.0)
        };
        let spacings_px = SPACINGS.map(|share| ((height as f32 * share).round() as usize).max(2));
        let margin_px = spacings_px[1];
        let place = |index: usize, count: usize, start: f32, length: f32| {
            let inner = (length - 2.0 * margin_px as f32).max(0.0);
            margin_px + (start + inner * (index as f32 + 0.5) / count as f32) as usize
        };

        let (mut sum, mut whites, mut squares) = (0.0, 0.0, [Vector2::zeros(); 2]);
        let columns: [usize; GRID[0]] =
            std::array::from_fn(|i| place(i, GRID[0], band.x0, band.width()));
        for y in (0..GRID[1]).map(|i| place(i, GRID[1], band.y0, band.height())) {
            let row = |y: usize| image.row(y.min(height - 1));
            let here = row(y);
            for centre in columns.map(|x| level(here, x)) {
                sum += centre;
                whites += f32::from(centre >= WHITE_LEVEL);
            }
            for (square, px) in squares.iter_mut().zip(spacings_px) {
                let (above, below) = (row(y - px), row(y + px));
                for x in columns {
                    // The Laplacian's two terms, here and one pixel on. Neighbours share their
                    // detail but not their noise, which would pass for sharpness.
                    let [first, second] = [x, x + 1].map(|x| {
                        let across = level(here, x - px) + level(here, x + px);
                        Vector2::new(across, level(above, x) + level(below, x))
                            .add_scalar(-2.0 * level(here, x))
                    });
                    *square += first.component_mul(&second);
                }
            }
        }
        let count = (GRID[0] * GRID[1]) as f32;
        // A smear along the row takes away one term only, which their sum would hide.
        let [fine_variance, coarse_variance] =
            squares.map(|terms| 2.0 * (terms.x.max(0.0) * terms.y.max(0.0)).sqrt() / count);
        Self {
            mean_level: sum / count,
            white_fraction: whites / count,
            fine_variance,
            coarse_variance,
        }
    }

    /// Shade and bare soil lower both variances alike. Blur lowers the fine one first.
    pub fn sharpness(&self) -> f64 {
        f64::from((self.fine_variance + 1e-3) / (self.coarse_variance + 1e-3))
    }

    pub fn contrast(&self) -> f32 {
        self.coarse_variance.sqrt() / self.mean_level.max(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::ColorEncoding;

    fn picture(size_px: [u32; 2], level: impl Fn(u32, u32) -> u8) -> Picture {
        let pixels =
            (0..size_px[0] * size_px[1]).flat_map(|i| [level(i % size_px[0], i / size_px[0]); 3]);
        let image = ColorImage::packed(size_px, ColorEncoding::Rgb8, pixels.collect()).unwrap();
        Picture::of(&image, PixelBox::central_band(size_px, 0.5))
    }

    #[test]
    fn noise_is_not_detail() {
        let speck = |x: u32, y: u32| {
            ((x * 7919 + y * 104_729).wrapping_pow(3).wrapping_mul(0x9e37_79b9) >> 27) as u8
        };
        let noisy = picture([1280, 720], |x, y| 100 + speck(x, y));
        let mottled = picture([1280, 720], |x, y| 100 + speck(x / 4, y / 4));
        assert!(noisy.fine_variance < 0.1 * mottled.fine_variance, "{noisy:?}, {mottled:?}");
    }

    #[test]
    fn the_smallest_pictures_are_measured_too() {
        for size_px in [[1, 1], [2, 9], [3, 400]] {
            assert!(
                (
                    picture(size_px, |_, _| 250).white_fraction,
                    picture(size_px, |_, _| 9).contrast()
                ) == (1.0, 0.0)
            );
        }
    }
}
