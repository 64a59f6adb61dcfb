//! `sensor_msgs/CameraInfo`, `nav_msgs/Odometry`, and a speed as a `std_msgs/Float64`.

use floret_core::camera::Intrinsics;
use floret_core::motion::OdometrySample;
use floret_core::time::Timestamp;
use nalgebra::{Isometry3, Quaternion, UnitQuaternion};
use serde::{Deserialize, Serialize};

use crate::{Link, MessageError, Stamped, wire};

#[derive(Default, Serialize, Deserialize)]
struct CameraInfoBody {
    height: u32,
    width: u32,
    distortion_model: String,
    d: Vec<f64>,
    k: [f64; 9],
    r: [f64; 9],
    p: [f64; 12],
    binning: [u32; 2],
    /// x and y offsets, then height and width.
    roi: [u32; 4],
    do_rectify: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct OdometryBody {
    child_frame_id: String,
    position: [f64; 3],
    /// x, y, z, w.
    orientation: [f64; 4],
    pose_covariance: [[f64; 6]; 6],
    twist: [f64; 6],
    twist_covariance: [[f64; 6]; 6],
}

pub fn decode_camera_info(message: &[u8]) -> Result<Intrinsics, MessageError> {
    let info = wire::decode::<CameraInfoBody>(message)?.value;
    if !["plumb_bob", "rational_polynomial", ""].contains(&info.distortion_model.as_str()) {
        return Err(MessageError::LensModel(info.distortion_model));
    }
    if info.roi != [0; 4] && info.roi != [0, 0, info.height, info.width] {
        return Err(MessageError::Cropped);
    }
    let [fx, _, cx, _, fy, cy, ..] = info.k;
    Ok(Intrinsics::new([info.width, info.height], [fx, fy], [cx, cy], &info.d)?)
}

pub fn encode_camera_info(
    stamp: Timestamp,
    frame_id: &str,
    lens: &Intrinsics,
) -> Result<Vec<u8>, MessageError> {
    let ([width, height], [fx, fy], [cx, cy]) = (lens.size_px(), lens.focal_px(), lens.centre_px());
    let rational = lens.distortion()[5..] != [0.0; 3];
    let (model, terms) = if rational { ("rational_polynomial", 8) } else { ("plumb_bob", 5) };
    let info = CameraInfoBody {
        height,
        width,
        distortion_model: model.into(),
        d: lens.distortion()[..terms].into(),
        k: [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0],
        r: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        p: [fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0],
        ..Default::default()
    };
    wire::encode(stamp, frame_id, info)
}

pub fn decode_odometry(message: &[u8]) -> Result<Stamped<Link>, MessageError> {
    let odometry = wire::decode::<OdometryBody>(message)?;
    let pose = isometry(odometry.value.position, odometry.value.orientation)?;
    Ok(odometry.map(|body| Link { child: body.child_frame_id, pose }))
}

pub fn decode_speed(message: &[u8]) -> Result<f64, MessageError> {
    wire::decode_bare(message)
}

pub fn isometry(position: [f64; 3], orientation: [f64; 4]) -> Result<Isometry3<f64>, MessageError> {
    let finite = position.iter().chain(&orientation).all(|value| value.abs() < 1e9);
    let rotation = UnitQuaternion::try_new(Quaternion::from(orientation), 1e-3).filter(|_| finite);
    Ok(Isometry3::from_parts(position.into(), rotation.ok_or(MessageError::BadPose)?))
}

/// The twist is left at zero.
pub fn encode_odometry(sample: &OdometrySample) -> Result<Vec<u8>, MessageError> {
    let pose = sample.ground_from_machine.isometry();
    let body = OdometryBody {
        child_frame_id: "base_link".into(),
        position: pose.translation.vector.into(),
        orientation: pose.rotation.coords.into(),
        ..Default::default()
    };
    wire::encode(sample.stamp, "odom", body)
}
