//! Traces the outer edge of the visible part.

use std::sync::LazyLock;

use nalgebra::{Vector2, Vector3};

use super::region::Region;
use crate::detection::PixelBox;
use crate::image::ColorImage;

pub const RAYS: usize = 64;

/// Unit vectors, evenly spaced.
pub static DIRECTIONS: LazyLock<[Vector2<f64>; RAYS]> = LazyLock::new(|| {
    std::array::from_fn(|i| {
        let (sin, cos) = (i as f64 * std::f64::consts::TAU / RAYS as f64).sin_cos();
        Vector2::new(cos, sin)
    })
});

/// The distance between parallel jaws that close on the points along a unit `direction`.
pub fn width_along(points: &[Vector2<f64>], direction: &Vector2<f64>) -> f64 {
    let (low, high) = points.iter().fold((f64::MAX, f64::MIN), |(low, high), point| {
        let reach = point.dot(direction);
        (if reach < low { reach } else { low }, if reach > high { reach } else { high })
    });
    high - low
}

/// Where a ray leaves the visible part for the last time.
pub struct Crossing {
    pub px: Vector2<f32>,
    /// Points out of the visible part.
    pub normal: Vector2<f32>,
    /// False where only the picture ends.
    pub is_real: bool,
}

/// One for each ray from `centre_px` that meets the visible part, in order around it.
pub fn crossings(region: &Region, centre_px: [f32; 2], rays: usize) -> Vec<Crossing> {
    let odds = region.mask.sampler();
    let odds = |px: Vector2<f32>| odds(px.into());
    let (centre, cell_px) = (Vector2::from(centre_px), region.mask.cell_px());
    let PixelBox { x0, y0, x1, y1 } = region.limits;
    let crossings = DIRECTIONS.iter().step_by(RAYS / rays).filter_map(|direction| {
        let direction = direction.cast::<f32>();
        let to_wall = |axis: usize, low: f32, high: f32| {
            ((if direction[axis] < 0.0 { low } else { high }) - 0.5 - centre[axis])
                / direction[axis]
        };
        let reach_px = to_wall(0, x0, x1).min(to_wall(1, y0, y1));
        let step_px = (0.7 * cell_px).max(reach_px / 64.0);
        let mut outer = odds(centre + direction * reach_px);
        if outer > 0.0 {
            return Some(Crossing {
                px: centre + direction * reach_px,
                normal: direction,
                is_real: false,
            });
        }
        (1..((reach_px / step_px) as usize).min(64)).find_map(|step| {
            let along_px = reach_px - step as f32 * step_px;
            let inner = odds(centre + direction * along_px);
            let beyond = std::mem::replace(&mut outer, inner);
            (inner > 0.0).then(|| {
                let px = centre + direction * (along_px + step_px * inner / (inner - beyond));
                let fall = |axis: Vector2<f32>| {
                    odds(px - axis * cell_px * 0.7) - odds(px + axis * cell_px * 0.7)
                };
                let normal =
                    Vector2::new(fall(Vector2::x()), fall(Vector2::y())).try_normalize(1e-6);
                Crossing {
                    px,
                    normal: normal.unwrap_or(direction),
                    is_real: region.known.contains(px.into()),
                }
            })
        })
    });
    crossings.collect()
}

/// Moves each crossing to the sharpest change of colour near it. A mask's cell is several florets
/// wide, and the picture is ten times finer.
pub fn sharpen(color: &ColorImage, region: &Region, crossings: &mut [Crossing]) {
    const STEPS: usize = 13;
    const MIDDLE: f32 = (STEPS / 2) as f32;
    /// Added to the brightness, so that noise in deep shadow is not contrast.
    const DARK_LEVEL: f32 = 60.0;
    /// The weight of leaving a crossing where it is; about that of a 6% step in brightness.
    const INERTIA: f32 = 1e-5;
    let step_px = (region.mask.cell_px() * 0.1).max(0.7);
    for Crossing { px, normal, .. } in crossings.iter_mut().filter(|crossing| crossing.is_real) {
        let aside = Vector2::new(-normal.y, normal.x) * step_px * 1.5;
        let mut profile = [Vector3::<f32>::zeros(); STEPS];
        for (step, sum) in profile.iter_mut().enumerate() {
            let middle = px.add_scalar(0.5) + *normal * (step as f32 - MIDDLE) * step_px;
            for at in [middle - aside, middle, middle + aside] {
                let [red, green, blue] = color.rgb(at.x as i32, at.y as i32).unwrap_or_default();
                *sum += Vector3::new(red.into(), green.into(), blue.into());
            }
        }
        let (mut moment, mut total) = (0.0, INERTIA);
        for step in 1..STEPS - 1 {
            let (before, after, offset) =
                (profile[step - 1], profile[step + 1], step as f32 - MIDDLE);
            let contrast = (after - before).norm_squared()
                / (after + before).add_scalar(DARK_LEVEL).norm_squared();
            let weight = (contrast * (1.0 - (offset / MIDDLE).powi(2))).powi(2);
            (moment, total) = (moment + weight * offset, total + weight);
        }
        *px += *normal * step_px * moment / total;
    }
}
