//! How high to mount a camera, and how briefly to expose it, for a speed.

use floret_core::camera::Intrinsics;
use floret_core::mount::TYPICAL_CROWN_Z_M;
use floret_core::params::Params;

/// Depth's least range, and leaves that stand above the crowns.
const LEAST_RANGE_M: f64 = 0.3 + 0.1;
/// The largest head must be whole in this many frames, and the smallest span this many pixels.
const LEAST_VIEWS: f64 = 5.0;
const LEAST_HEAD_PX: f64 = 50.0;
/// How far a plant may stand off the camera's line, either way.
const WANDER_M: f64 = 0.04;
/// Depth's noise grows with the square of range, and no farther one has been measured.
const MOST_RANGE_M: f64 = 1.0;
/// About the width of a bud, and the error of a diameter.
const MOST_BLUR_M: f64 = 0.002;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Advice {
    /// Of the lens above the ground. The lowest sizes best. It is above the highest if none will do.
    pub lowest_m: f64,
    pub highest_m: f64,
    pub longest_exposure_s: f64,
}

impl Advice {
    pub fn new(lens: &Intrinsics, params: &Params, speed_m_per_s: f64) -> Self {
        let mut metres_per_m =
            [0, 1].map(|axis| f64::from(lens.size_px()[axis]) / lens.focal_px()[axis]);
        if params.mount.is_sideways() {
            metres_per_m.reverse();
        }
        let [across, along] = metres_per_m;
        let [smallest_m, largest_m] =
            [params.grade.min_diameter_mm, params.grade.max_diameter_mm].map(|mm| mm / 1e3);
        let for_views_m = (largest_m + LEAST_VIEWS * speed_m_per_s / params.camera.rate_hz) / along;
        let for_band_m = (largest_m + 2.0 * WANDER_M) / (across * params.roi.width_fraction);
        Self {
            lowest_m: TYPICAL_CROWN_Z_M + LEAST_RANGE_M.max(for_views_m).max(for_band_m),
            highest_m: TYPICAL_CROWN_Z_M
                + MOST_RANGE_M.min(smallest_m * lens.focal_px()[0] / LEAST_HEAD_PX),
            longest_exposure_s: MOST_BLUR_M / speed_m_per_s,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_d435_at_3_km_per_h_needs_about_a_metre_and_at_half_the_rate_more() {
        let (lens, mut params) = (
            Intrinsics::new([1280, 720], [920.0; 2], [640.0, 360.0], &[]).unwrap(),
            Params::default(),
        );
        let advice = Advice::new(&lens, &params, 3.0 / 3.6);
        // (0.2 + 5 * 0.0278) / (720 / 920) = 0.433
        assert!(
            (advice.lowest_m - 0.983).abs() < 1e-3
                && (advice.longest_exposure_s - 0.0024).abs() < 1e-9,
            "{advice:?}"
        );
        params.camera.rate_hz = 15.0;
        assert!((Advice::new(&lens, &params, 3.0 / 3.6).lowest_m - 1.16).abs() < 1e-3);
    }
}
