//! The lens: from rays to pixels and back.

use nalgebra::{Isometry3, Point2, Rotation3, Vector2, Vector3};

/// The longest image side that Floret accepts: twice that of a 4K camera.
pub const MAX_IMAGE_SIDE_PX: u32 = 8192;
/// A usual webcam's focal length, in lengths of its image's longer side.
pub const WEBCAM_FOCAL: f64 = 0.75;

/// A pinhole with OpenCV's distortion. Pixel coordinates are whole at pixel centres, as in ROS.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Intrinsics {
    size_px: [u32; 2],
    focal_px: Vector2<f64>,
    centre_px: Point2<f64>,
    /// k1, k2, p1, p2, k3, k4, k5, k6.
    distortion: [f64; 8],
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum IntrinsicsError {
    #[error("the focal length is {0:?} px, so the camera is uncalibrated; calibrate it")]
    Uncalibrated([f64; 2]),
    #[error("the principal point or distortion is not a finite number; calibrate the camera again")]
    NotFinite,
    #[error("there are {0} distortion terms; use the plumb_bob or rational_polynomial model")]
    TooManyTerms(usize),
    #[error("the calibrated size is {}x{}; each side must be 1 to {MAX_IMAGE_SIDE_PX} px", .0[0], .0[1])]
    Size([u32; 2]),
    #[error(
        "the camera is calibrated at {}x{} but the image is {}x{}, which is another view; \
         use the calibration that belongs to this image",
        .calibrated_px[0], .calibrated_px[1], .image_px[0], .image_px[1]
    )]
    OtherView { calibrated_px: [u32; 2], image_px: [u32; 2] },
    #[error(
        "the calibration puts the right lens at {0:.3?} m from the left, but it must be 0.015 to 0.3 m \
         to its right (a ZED's is 0.12); check which is which, and the square size that it was calibrated with"
    )]
    Baseline([f64; 3]),
}

impl Intrinsics {
    pub fn new(
        size_px: [u32; 2],
        focal_px: [f64; 2],
        centre_px: [f64; 2],
        distortion: &[f64],
    ) -> Result<Self, IntrinsicsError> {
        if !focal_px.iter().all(|f| (1.0..1e6).contains(f)) {
            return Err(IntrinsicsError::Uncalibrated(focal_px));
        }
        if !centre_px.iter().chain(distortion).all(|value| value.is_finite()) {
            return Err(IntrinsicsError::NotFinite);
        }
        if !size_px.iter().all(|side| (1..=MAX_IMAGE_SIDE_PX).contains(side)) {
            return Err(IntrinsicsError::Size(size_px));
        }
        if distortion.iter().skip(8).any(|term| *term != 0.0) {
            return Err(IntrinsicsError::TooManyTerms(distortion.len()));
        }
        let distortion = std::array::from_fn(|i| distortion.get(i).copied().unwrap_or(0.0));
        Ok(Self { size_px, focal_px: focal_px.into(), centre_px: centre_px.into(), distortion })
    }

    /// A usual webcam, for when nothing is known of the lens.
    pub fn assumed(size_px: [u32; 2]) -> Result<Self, IntrinsicsError> {
        let focal_px = WEBCAM_FOCAL * f64::from(size_px[0].max(size_px[1]));
        Self::new(size_px, [focal_px; 2], size_px.map(|px| f64::from(px) / 2.0 - 0.5), &[])
    }

    pub fn size_px(&self) -> [u32; 2] {
        self.size_px
    }

    pub fn focal_px(&self) -> [f64; 2] {
        self.focal_px.into()
    }

    pub fn centre_px(&self) -> [f64; 2] {
        self.centre_px.into()
    }

    pub fn distortion(&self) -> [f64; 8] {
        self.distortion
    }

    /// The same view, delivered at another resolution.
    pub fn resized(&self, image_px: [u32; 2]) -> Result<Self, IntrinsicsError> {
        if !is_same_view(self.size_px, image_px) {
            return Err(IntrinsicsError::OtherView { calibrated_px: self.size_px, image_px });
        }
        let scale = Vector2::from_fn(|i, _| f64::from(image_px[i]) / f64::from(self.size_px[i]));
        let centre_px = self.centre_px.coords.add_scalar(0.5).component_mul(&scale);
        Ok(Self {
            size_px: image_px,
            focal_px: self.focal_px.component_mul(&scale),
            centre_px: centre_px.add_scalar(-0.5).into(),
            distortion: self.distortion,
        })
    }

    /// For the image with its rows and columns exchanged.
    pub fn transposed(&self) -> Self {
        let mut distortion = self.distortion;
        distortion.swap(2, 3);
        Self {
            size_px: [self.size_px[1], self.size_px[0]],
            focal_px: self.focal_px.yx(),
            centre_px: self.centre_px.yx(),
            distortion,
        }
    }

    /// Where a direction in the camera's frame lands in the image.
    #[inline]
    pub fn project(&self, direction: &Vector3<f64>) -> Point2<f64> {
        let ideal = direction.xy() / direction.z;
        let (radial, tangential) = self.distortion_at(ideal);
        self.centre_px + (ideal * radial + tangential).component_mul(&self.focal_px)
    }

    /// The direction seen at a pixel, scaled so that its z is 1.
    #[inline]
    pub fn ray(&self, pixel: Point2<f64>) -> Vector3<f64> {
        let seen = (pixel - self.centre_px).component_div(&self.focal_px);
        let mut ideal = seen;
        for _ in 0..20 {
            let (radial, tangential) = self.distortion_at(ideal);
            let previous = std::mem::replace(&mut ideal, (seen - tangential) / radial);
            if (ideal - previous).norm_squared() < 1e-12 {
                break;
            }
        }
        ideal.push(1.0)
    }

    #[inline]
    fn distortion_at(&self, ideal: Vector2<f64>) -> (f64, Vector2<f64>) {
        let [k1, k2, p1, p2, k3, k4, k5, k6] = self.distortion;
        let (x, y, r2) = (ideal.x, ideal.y, ideal.norm_squared());
        let radial =
            (1.0 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1.0 + r2 * (k4 + r2 * (k5 + r2 * k6)));
        let tangential = Vector2::new(
            2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x),
            2.0 * p2 * x * y + p1 * (r2 + 2.0 * y * y),
        );
        (radial, tangential)
    }
}

/// Two lenses, side by side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StereoRig {
    pub left: Intrinsics,
    pub right: Intrinsics,
    pub right_from_left: Isometry3<f64>,
}

impl StereoRig {
    /// Wider apart than this, two lenses share too little of a crop half a metre away.
    const BASELINES_M: std::ops::RangeInclusive<f64> = 0.015..=0.3;

    pub fn checked(self) -> Result<Self, IntrinsicsError> {
        let offset_m = self.right_lens_m();
        let is_beside = Self::BASELINES_M.contains(&offset_m.x) && offset_m.normalize().x > 0.98;
        if is_beside { Ok(self) } else { Err(IntrinsicsError::Baseline(offset_m.into())) }
    }

    /// In the left camera's frame.
    pub fn right_lens_m(&self) -> Vector3<f64> {
        self.right_from_left.inverse().translation.vector
    }

    /// To the frame whose x axis runs through both lenses, in which they see a point on one row.
    pub fn rectified_from_left(&self) -> Rotation3<f64> {
        let across = self.right_lens_m().normalize();
        let down = Vector3::z().cross(&across).normalize();
        Rotation3::from_basis_unchecked(&[across, down, across.cross(&down)]).inverse()
    }

    pub fn resized(&self, image_px: [u32; 2]) -> Result<Self, IntrinsicsError> {
        Ok(Self {
            left: self.left.resized(image_px)?,
            right: self.right.resized(image_px)?,
            ..*self
        })
    }
}

/// Whether one size is a pure scaling of the other. 848x480 passes for 16:9.
pub(crate) fn is_same_view(a_px: [u32; 2], b_px: [u32; 2]) -> bool {
    let aspect = |[width, height]: [u32; 2]| f64::from(width) / f64::from(height);
    (aspect(a_px) / aspect(b_px) - 1.0).abs() < 0.01
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lens(distortion: &[f64]) -> Intrinsics {
        Intrinsics::new([1280, 720], [900.0, 900.0], [639.5, 359.5], distortion).unwrap()
    }

    #[test]
    fn barrel_distortion_pulls_a_point_inwards_by_the_amount_on_paper() {
        // x' = 0.5 * (1 - 0.2 * 0.25) = 0.475
        let pixel = lens(&[-0.2]).project(&Vector3::new(1.0, 0.0, 2.0));
        assert!((pixel - Point2::new(639.5 + 427.5, 359.5)).norm() < 1e-9);
    }

    #[test]
    fn a_corner_pixel_survives_the_round_trip_through_a_strong_lens() {
        let lens = lens(&[-0.25, 0.08, 0.001, -0.002, -0.01, 0.02]);
        let pixel = Point2::new(20.0, 700.0);
        assert!((lens.project(&lens.ray(pixel)) - pixel).norm() < 0.01);
    }

    #[test]
    fn half_resolution_is_the_same_view_but_four_by_three_is_not() {
        let half = lens(&[]).resized([640, 360]).unwrap();
        assert_eq!((half.focal_px(), half.centre_px()), ([450.0; 2], [319.5, 179.5]));
        let message = lens(&[]).resized([640, 480]).unwrap_err().to_string();
        assert!(message.contains("1280x720") && message.contains("640x480"), "{message}");
    }
}
