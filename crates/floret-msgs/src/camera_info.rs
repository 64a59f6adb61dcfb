//! `sensor_msgs/CameraInfo`, which ROS's calibration files mirror.

use floret_core::camera::{Intrinsics, IntrinsicsError, StereoRig};
use floret_core::time::Timestamp;
use nalgebra::{Isometry3, Matrix3, Translation3, UnitQuaternion};
use serde::{Deserialize, Serialize};

use crate::{MessageError, Stamped, wire};

/// Matrices are row by row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CameraInfo {
    pub height: u32,
    pub width: u32,
    pub distortion_model: String,
    pub d: Vec<f64>,
    pub k: [f64; 9],
    pub r: [f64; 9],
    pub p: [f64; 12],
    pub binning: [u32; 2],
    /// x and y offsets, then height and width.
    pub roi: [u32; 4],
    pub do_rectify: bool,
}

impl CameraInfo {
    pub fn of(lens: &Intrinsics) -> Self {
        let ([width, height], [fx, fy], [cx, cy]) =
            (lens.size_px(), lens.focal_px(), lens.centre_px());
        let rational = lens.distortion()[5..] != [0.0; 3];
        let (model, terms) = if rational { ("rational_polynomial", 8) } else { ("plumb_bob", 5) };
        Self {
            height,
            width,
            distortion_model: model.into(),
            d: lens.distortion()[..terms].into(),
            k: [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0],
            r: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
            p: [fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0],
            ..Default::default()
        }
    }

    /// The left eye's and the right's.
    pub fn of_rig(rig: &StereoRig) -> [Self; 2] {
        let [mut left, mut right] = [&rig.left, &rig.right].map(Self::of);
        let from_left = rig.rectified_from_left();
        let from_right = from_left * rig.right_from_left.rotation.inverse().to_rotation_matrix();
        left.r.copy_from_slice(from_left.inverse().matrix().as_slice());
        right.r.copy_from_slice(from_right.inverse().matrix().as_slice());
        right.p = left.p;
        right.p[3] = -left.p[0] * rig.right_lens_m().norm();
        [left, right]
    }

    /// `is_rectified` says whether the images have had their distortion taken out.
    pub fn lens(&self, is_rectified: bool) -> Result<Intrinsics, MessageError> {
        let size_px = [self.width, self.height];
        if self.roi != [0; 4] && self.roi != [0, 0, self.height, self.width] {
            return Err(MessageError::Cropped);
        }
        if is_rectified && self.p[0] != 0.0 {
            let [fx, _, cx, _, _, fy, cy, ..] = self.p;
            return Ok(Intrinsics::new(size_px, [fx, fy], [cx, cy], &[])?);
        }
        if !["plumb_bob", "rational_polynomial", ""].contains(&self.distortion_model.as_str()) {
            return Err(MessageError::LensModel(self.distortion_model.clone()));
        }
        let [fx, _, cx, _, fy, cy, ..] = self.k;
        Ok(Intrinsics::new(size_px, [fx, fy], [cx, cy], &self.d)?)
    }

    pub fn rig(left: &Self, right: &Self, is_rectified: bool) -> Result<StereoRig, MessageError> {
        let [from_left, from_right] = [left, right].map(|eye| {
            let rows = Matrix3::from_row_slice(&eye.r);
            let is_turned = !is_rectified && rows.is_special_orthogonal(1e-3);
            if is_turned { UnitQuaternion::from_matrix(&rows) } else { UnitQuaternion::identity() }
        });
        let shift = Translation3::new((right.p[3] - left.p[3]) / right.p[0], 0.0, 0.0);
        let right_from_left: Isometry3<f64> = from_right.inverse() * shift * from_left;
        let (left, right) = (left.lens(is_rectified)?, right.lens(is_rectified)?);
        if !shift.x.is_finite() {
            return Err(IntrinsicsError::NotFinite.into());
        }
        Ok(StereoRig { left, right, right_from_left }.checked()?)
    }
}

pub fn decode_camera_info(message: &[u8]) -> Result<Stamped<CameraInfo>, MessageError> {
    wire::decode(message)
}

pub fn encode_camera_info(
    stamp: Timestamp,
    frame_id: &str,
    info: &CameraInfo,
) -> Result<Vec<u8>, MessageError> {
    wire::encode(stamp, frame_id, info)
}

#[cfg(test)]
mod tests {
    use nalgebra::Vector3;

    use super::*;

    #[test]
    fn a_crooked_rig_survives_being_written_as_two_camera_infos() {
        let lens = |cx| Intrinsics::new([1280, 720], [530.0; 2], [cx, 360.0], &[-0.04]).unwrap();
        let pose =
            Isometry3::new(Vector3::new(-0.12, 0.001, -0.002), Vector3::new(0.003, 0.02, -0.001));
        let [left, right] = CameraInfo::of_rig(&StereoRig {
            left: lens(650.0),
            right: lens(620.0),
            right_from_left: pose,
        });
        let read = CameraInfo::rig(&left, &right, false).unwrap();
        assert!((read.right_from_left.to_matrix() - pose.to_matrix()).norm() < 1e-9);
        assert_eq!(read.right, lens(620.0));
        let exchanged = CameraInfo::rig(&right, &left, false).unwrap_err().to_string();
        assert!(exchanged.contains("which is which"), "{exchanged}");
    }
}
