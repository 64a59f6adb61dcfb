//! `nav_msgs/Odometry`, `sensor_msgs/NavSatFix`, and a speed as a `std_msgs/Float64`.

use floret_core::motion::OdometrySample;
use nalgebra::{Isometry3, Quaternion, UnitQuaternion};
use serde::{Deserialize, Serialize};

use crate::{Link, MessageError, Stamped, wire};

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

pub fn decode_odometry(message: &[u8]) -> Result<Stamped<Link>, MessageError> {
    let odometry = wire::decode::<OdometryBody>(message)?;
    let pose = isometry(odometry.value.position, odometry.value.orientation)?;
    Ok(odometry.map(|body| Link { child: body.child_frame_id, pose }))
}

/// In degrees, on WGS 84.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub latitude: f64,
    pub longitude: f64,
}

/// `None` while the receiver has no fix.
pub fn decode_fix(message: &[u8]) -> Result<Stamped<Option<Position>>, MessageError> {
    Ok(wire::decode(message)?.map(
        |(status, _service, latitude, longitude): (i8, u16, f64, f64)| {
            let is_known = status >= 0
                && latitude.abs() < 90.0
                && longitude.abs() <= 180.0
                && [latitude, longitude] != [0.0; 2];
            is_known.then_some(Position { latitude, longitude })
        },
    ))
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
