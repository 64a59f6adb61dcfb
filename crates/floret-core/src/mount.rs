//! Where the camera sits on the machine.

use nalgebra::{Isometry3, Rotation3, UnitQuaternion, Vector3};

use crate::frames::{Camera, Machine, Transform};

/// Stands in until the row's own heads give a height.
pub const TYPICAL_CROWN_Z_M: f64 = 0.55;

/// The pose of a camera at `position_m` that is turned from looking straight down, with the top
/// of its image forward, by `[roll, pitch, yaw]` about the machine's x, y and z axes.
pub fn machine_from_camera(position_m: [f64; 3], turn_deg: [f64; 3]) -> Transform<Machine, Camera> {
    let [roll, pitch, yaw] = turn_deg.map(f64::to_radians);
    let turn = UnitQuaternion::from_euler_angles(roll, pitch, yaw);
    Isometry3::from_parts(position_m.into(), turn * looking_down()).into()
}

/// The `turn_deg` that gives a camera this attitude.
pub fn turn_deg(machine_from_camera: &UnitQuaternion<f64>) -> [f64; 3] {
    let turn = machine_from_camera * looking_down().inverse();
    <[f64; 3]>::from(turn.euler_angles()).map(f64::to_degrees)
}

fn looking_down() -> UnitQuaternion<f64> {
    Rotation3::from_basis_unchecked(&[-Vector3::y(), -Vector3::x(), -Vector3::z()]).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frames::Point;

    #[test]
    fn the_top_right_of_the_image_is_forward_and_to_the_right() {
        let seen = Point::new(0.1, -0.2, 0.45);
        let placed = machine_from_camera([0.0, 0.0, 1.0], [0.0; 3]).apply(seen);
        assert!((*placed - *Point::<Machine>::new(0.2, -0.1, 0.55)).norm() < 1e-12);
    }

    #[test]
    fn negative_pitch_looks_ahead() {
        let mount = machine_from_camera([0.0, 0.0, 1.0], [0.0, -30.0, 0.0]);
        assert!((mount.apply(Point::new(0.0, 0.0, 1.0)).x - 0.5).abs() < 1e-12);
    }
}
