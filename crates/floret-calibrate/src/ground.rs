//! The plane of the soil in one frame, among weeds and parts of the machine.

use floret_core::detection::Exclusion;
use floret_core::image::Frame;
use nalgebra::{Matrix3, Point2, Point3, Vector3};

use crate::finding::rms;

const GRID: [u32; 2] = [32, 18];
/// Clods stay within this of the plane.
const TOLERANCE_M: f64 = 0.04;
const LEAST_POINTS: usize = 60;

#[derive(Clone, Copy, Debug)]
pub struct Plane {
    /// In the camera's frame.
    pub up: Vector3<f64>,
    /// Of the camera above it.
    pub height_m: f64,
    /// The share of the points that lie on it, and their scatter about it.
    pub share: f64,
    pub roughness_m: f64,
}

/// Points all over the picture, in the camera's frame.
pub fn samples_m(frame: &Frame, exclusion: &Exclusion) -> Vec<Point3<f64>> {
    let size_px = frame.color().size_px();
    let points = (0..GRID[0] * GRID[1]).filter_map(|cell| {
        let cells = [cell % GRID[0], cell / GRID[0]];
        let px = [0, 1]
            .map(|axis| (cells[axis] as f32 + 0.5) * size_px[axis] as f32 / GRID[axis] as f32);
        let depth_m = frame.depth_m(px[0], px[1]).filter(|_| !exclusion.covers(px, size_px))?;
        Some((frame.intrinsics().ray(Point2::from(px).cast()) * f64::from(depth_m)).into())
    });
    points.collect()
}

impl Plane {
    pub fn fit(points_m: &[Point3<f64>]) -> Option<Self> {
        let count = Some(points_m.len()).filter(|count| *count >= LEAST_POINTS)?;
        let near = |(up, height_m): (Vector3<f64>, f64)| {
            points_m
                .iter()
                .filter(move |point| (up.dot(&point.coords) + height_m).abs() < TOLERANCE_M)
        };
        // Primes spread the triples over the picture.
        let triples = (0..LEAST_POINTS).map(|i| {
            [i * 101, i * 211 + count / 3, i * 307 + 2 * count / 3].map(|at| points_m[at % count])
        });
        let mut plane = triples
            .filter_map(|triple| through(triple.iter()))
            .max_by_key(|plane| near(*plane).count())?;
        for _ in 0..3 {
            plane = through(near(plane))?;
        }
        let (up, height_m) = plane;
        Some(Self {
            up,
            height_m,
            share: near(plane).count() as f64 / count as f64,
            roughness_m: rms(near(plane).map(|point| up.dot(&point.coords) + height_m)),
        })
    }
}

/// The plane of least squares: its normal towards the camera, and its distance.
fn through<'a>(
    points_m: impl Iterator<Item = &'a Point3<f64>> + Clone,
) -> Option<(Vector3<f64>, f64)> {
    let count = Some(points_m.clone().count()).filter(|count| *count >= 3)?;
    let middle_m = points_m.clone().map(|point| point.coords).sum::<Vector3<f64>>() / count as f64;
    let scatter: Matrix3<f64> = points_m
        .map(|point| (point.coords - middle_m) * (point.coords - middle_m).transpose())
        .sum();
    let axes = scatter.try_symmetric_eigen(1e-12, 100)?;
    let normal = axes.eigenvectors.column(axes.eigenvalues.imin()).into_owned();
    Some((-normal * normal.dot(&middle_m).signum(), normal.dot(&middle_m).abs()))
}
