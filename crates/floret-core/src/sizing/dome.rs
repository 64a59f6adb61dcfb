//! Finds the range of the rim.
//!
//! Depth is poor at the rim itself, and the crown's top is nearer by most of a radius. So a tilted
//! dome is fitted to the depth over the visible crown, and followed down to its edge.

use std::sync::LazyLock;

use nalgebra::{Matrix2, Matrix4, Vector2, Vector4};

use super::Unsized;
use super::outline::Outline;
use super::region::Region;
use super::sight::Sight;
use crate::statistics::median;

const SAMPLES: usize = 200;
const LEAST_READINGS: usize = 10;
/// The mask's log-odds from which a sample's depth is believed to be the head's.
const SURELY_HEAD: f32 = 1.5;
/// Florets and the sensor's ripples each span this many samples, which then count as one.
const SAMPLES_PER_RIPPLE: f64 = 8.0;
/// How far the highest floret stands above the fitted dome, in radii.
const FLORET_HEIGHT: f64 = 0.08;
/// The rim's slope at a slant of 30 degrees. More than that is noise or misregistration.
const MOST_SLOPE: f64 = 0.3;

/// A sunflower spiral over the unit disc: a direction, and a distance from the middle.
static SPIRAL: LazyLock<[(Vector2<f64>, f64); SAMPLES]> = LazyLock::new(|| {
    std::array::from_fn(|i| {
        let (sin, cos) = (i as f64 * 2.399_963).sin_cos();
        (Vector2::new(cos, sin), 0.96 * ((i as f64 + 0.5) / SAMPLES as f64).sqrt())
    })
});

pub struct Dome {
    /// Along the line of sight, to the middle of the outline.
    rim_range_m: f64,
    pub relative_range_sd: f64,
    pub height_m: f64,
    /// How the rim's range grows across the line of sight, in metres per metre.
    slope: Vector2<f64>,
    pub visible_fraction: f64,
    pub visible_px: Vec<[f32; 2]>,
}

impl Dome {
    /// Takes one in `every` of the samples. It must not be a Fibonacci number, which would leave
    /// one arm of the spiral.
    pub fn fit(
        sight: &Sight,
        region: &Region,
        outline: &Outline,
        every: usize,
    ) -> Result<Self, Unsized> {
        let odds = region.mask.sampler();
        let (mut visible_px, mut readings) =
            (Vec::with_capacity(SAMPLES), Vec::with_capacity(SAMPLES));
        for (direction, share) in SPIRAL.iter().step_by(every) {
            let tangent = outline.centre + direction * (share * outline.radius_towards(*direction));
            let px = sight.pixel(tangent);
            let odds = if region.limits.contains(px) { odds(px) } else { 0.0 };
            if odds > 0.0 {
                visible_px.push(px);
                if let Some(depth_m) =
                    region.depth_m(sight.frame, px).filter(|_| odds > SURELY_HEAD)
                {
                    let [across, down] = (direction * *share).into();
                    let rise = (1.0 - share * share).sqrt();
                    readings.push((
                        Vector4::new(1.0, across, down, -rise),
                        sight.range_m(tangent, depth_m),
                    ));
                }
            }
        }
        if readings.len() < (LEAST_READINGS / every).max(visible_px.len() / 10) {
            return Err(Unsized::NoDepth);
        }

        let middling_m = median(readings.iter().map(|(_, range_m)| *range_m));
        let radius_m = outline.radius() * middling_m;
        // The terms are the rim's range, its rise across and down, and the dome's height.
        let prior = Vector4::w() * super::TYPICAL_DOME_HEIGHT * radius_m;
        let prior_sd = Vector4::new(1e3, 0.1, 0.1, 0.18) * radius_m;
        let prior_information = prior_sd.map(|sd| sd.powi(-2));
        // Florets, tilt and the sensor's noise all stay within this of the dome; leaves seldom do.
        let tolerance_m = (0.3 * radius_m).max(0.015 * middling_m);
        let mut terms = prior;
        terms.x = commonest(
            readings.iter().map(|(basis, range_m)| range_m - basis.dot(&prior)),
            tolerance_m,
        );
        let mut range_variance_m2 = 0.0;
        for _ in 0..3 {
            let misfit_m = |(basis, range_m): &(Vector4<f64>, f64)| range_m - basis.dot(&terms);
            let near_m: Vec<f64> = readings
                .iter()
                .map(|reading| misfit_m(reading).abs())
                .filter(|m| *m < tolerance_m)
                .collect();
            if near_m.len() < readings.len().div_ceil(4) {
                return Err(Unsized::ErraticDepth);
            }
            // Much depth that is not on the dome casts doubt on the depth that is.
            let scatter_m = (1.48 * median(near_m.iter().copied())).max(0.03 * radius_m)
                * readings.len() as f64
                / near_m.len() as f64;
            let mut information = Matrix4::from_diagonal(&prior_information);
            let mut evidence = prior.component_mul(&prior_information);
            for reading in &readings {
                let trust =
                    (1.0 - (misfit_m(reading) / (1.5 * tolerance_m)).powi(2)).max(0.0).powi(2);
                let weight = trust / (SAMPLES_PER_RIPPLE * scatter_m * scatter_m);
                information += reading.0 * weight * reading.0.transpose();
                evidence += reading.0 * weight * reading.1;
            }
            let factor = information.cholesky().ok_or(Unsized::ErraticDepth)?;
            terms = factor.solve(&evidence);
            range_variance_m2 = factor.solve(&Vector4::x()).x;
        }
        Ok(Self {
            rim_range_m: terms.x,
            relative_range_sd: range_variance_m2.sqrt() / terms.x,
            height_m: terms.w + FLORET_HEIGHT * radius_m,
            slope: (terms.yz() / radius_m).cap_magnitude(MOST_SLOPE),
            visible_fraction: (visible_px.len() * every) as f64 / SAMPLES as f64,
            visible_px,
        })
    }

    pub fn rim_range_at_m(&self, tangent: Vector2<f64>) -> f64 {
        self.rim_range_m * (1.0 + self.slope.dot(&tangent))
    }

    /// The line of sight grazes a ball a little in front of its widest part.
    pub fn centre_range_m(&self) -> f64 {
        self.rim_range_m + self.height_m * self.height_m / self.rim_range_m
    }

    pub fn metres_per_tangent(&self) -> f64 {
        self.rim_range_m.hypot(self.height_m)
    }

    /// A flattened head seen at a slant looks narrower along the slant. This stretches it back.
    pub fn unforeshortening(&self) -> Matrix2<f64> {
        // The factor follows from a spheroid about 0.6 as high as it is wide.
        Matrix2::identity() + self.slope * self.slope.transpose() * 0.8
    }
}

/// The middle of the fullest stretch of values that is `2 * reach` long.
fn commonest(values: impl Iterator<Item = f64>, reach: f64) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    let stretches = (0..values.len())
        .step_by(2)
        .map(|first| first..values.partition_point(|value| *value <= values[first] + 2.0 * reach));
    stretches
        .max_by_key(ExactSizeIterator::len)
        .map_or(f64::NAN, |fullest| values[fullest.start.midpoint(fullest.end)])
}
