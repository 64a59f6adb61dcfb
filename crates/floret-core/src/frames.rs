//! Points and transforms that know their coordinate frame (REP 103 and 105). Lengths are metres.

use std::marker::PhantomData;
use std::ops::{Deref, Mul};

use nalgebra::{Isometry3, Point3};
use serde::{Deserialize, Serialize};

/// The colour camera's optical frame: x right, y down, z along the view.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Camera {}
/// `base_link`: rides with the implement; x forward, y left, z up from the ground.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Machine {}
/// `odom`: fixed to the soil, z up. A standing plant stays put here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ground {}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Point<F>(Point3<f64>, #[serde(skip)] PhantomData<F>);

impl<F> Point<F> {
    pub fn new(x_m: f64, y_m: f64, z_m: f64) -> Self {
        Point3::new(x_m, y_m, z_m).into()
    }
}

impl<F> From<Point3<f64>> for Point<F> {
    fn from(point_m: Point3<f64>) -> Self {
        Self(point_m, PhantomData)
    }
}

impl<F> Deref for Point<F> {
    type Target = Point3<f64>;

    fn deref(&self) -> &Point3<f64> {
        &self.0
    }
}

/// Takes points in `Src` to points in `To`. Name values `to_from_src`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Transform<To, Src>(Isometry3<f64>, #[serde(skip)] PhantomData<(To, Src)>);

impl<To, Src> Transform<To, Src> {
    pub fn apply(&self, point: Point<Src>) -> Point<To> {
        (self.0 * point.0).into()
    }

    pub fn inverse(&self) -> Transform<Src, To> {
        self.0.inverse().into()
    }

    pub fn isometry(&self) -> &Isometry3<f64> {
        &self.0
    }
}

impl<To, Src> From<Isometry3<f64>> for Transform<To, Src> {
    fn from(isometry: Isometry3<f64>) -> Self {
        Self(isometry, PhantomData)
    }
}

impl<To, Via, Src> Mul<Transform<Via, Src>> for Transform<To, Via> {
    type Output = Transform<To, Src>;

    fn mul(self, first: Transform<Via, Src>) -> Self::Output {
        (self.0 * first.0).into()
    }
}
