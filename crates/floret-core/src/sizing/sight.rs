//! An ideal camera, turned to look straight at the head.
//!
//! Off the axis of the real camera a ball is drawn as an ellipse, and the lens bends it further.
//! On this camera's tangent plane it is a circle again.

use nalgebra::{Point2, Point3, Rotation3, Vector2, Vector3};

use crate::frames::{Camera, Point};
use crate::image::Frame;

pub struct Sight<'a> {
    pub frame: &'a Frame,
    camera_from_sight: Rotation3<f64>,
}

impl<'a> Sight<'a> {
    pub fn towards(frame: &'a Frame, centre_px: [f32; 2]) -> Self {
        let axis = frame.intrinsics().ray(Point2::from(centre_px).cast());
        let camera_from_sight =
            Rotation3::rotation_between(&Vector3::z(), &axis).unwrap_or_default();
        Self { frame, camera_from_sight }
    }

    pub fn focal_px(&self) -> f32 {
        self.frame.intrinsics().focal_px()[0] as f32
    }

    pub fn pixel(&self, tangent: Vector2<f64>) -> [f32; 2] {
        self.frame.intrinsics().project(&self.direction(tangent)).cast().into()
    }

    pub fn tangent(&self, px: [f32; 2]) -> Vector2<f64> {
        let ray = self.frame.intrinsics().ray(Point2::from(px).cast());
        let turned = self.camera_from_sight.inverse_transform_vector(&ray);
        turned.xy() / turned.z
    }

    /// Distance along the line of sight, from depth along the real camera's axis.
    pub fn range_m(&self, tangent: Vector2<f64>, depth_m: f32) -> f64 {
        f64::from(depth_m) / self.direction(tangent).z
    }

    pub fn point(&self, tangent: Vector2<f64>, range_m: f64) -> Point<Camera> {
        Point3::from(self.direction(tangent) * range_m).into()
    }

    fn direction(&self, tangent: Vector2<f64>) -> Vector3<f64> {
        self.camera_from_sight * tangent.push(1.0)
    }
}
