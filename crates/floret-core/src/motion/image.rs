//! The camera's motion between two frames, from points that were followed from one to the other.

use nalgebra::{Isometry3, Matrix6, Point3, Vector2, Vector3, Vector6};
use serde::{Deserialize, Serialize};

use crate::frames::{Camera, Transform};
use crate::statistics::median;
use crate::time::Timestamp;

/// Fewer points than this could all lie on one leaf.
const LEAST_INLIERS: usize = 10;
/// How far a point on a leaf in the wind may stray, as an angle.
const TOLERANCE_RAD: f64 = 0.004;
/// Depth's error, in inverse metres, where it is the same at every range.
const NEARNESS_SD_PER_M: f64 = 0.012;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageMotion {
    /// The stamp of an earlier frame.
    pub since: Timestamp,
    pub then_from_now: Transform<Camera, Camera>,
}

#[derive(Clone, Copy, Debug)]
pub struct Match {
    /// In the earlier camera's frame.
    pub then_m: Point3<f64>,
    /// Where it is seen now, on the plane z = 1.
    pub now: Vector2<f64>,
    pub depth_now_m: Option<f64>,
}

impl Match {
    fn misfit(&self, now_from_then: &Isometry3<f64>) -> Vector2<f64> {
        let moved = now_from_then * self.then_m;
        self.now - moved.xy().coords / moved.z
    }
}

/// `now_from_then` and the number of points that agree with it, or `None` if too few do.
pub fn solve(matches: &[Match]) -> Option<(Isometry3<f64>, usize)> {
    let within = |pose: &Isometry3<f64>, point: &Match, rad: f64| {
        point.misfit(pose).norm_squared() < rad * rad
    };
    let still = Isometry3::identity();
    // Parts of the machine, its shadow and dirt on the lens all stand still in the picture. If a
    // good share of the points move as one, the ground is moving, even if more stand still.
    let moving: Vec<Match> =
        matches.iter().filter(|point| !within(&still, point, TOLERANCE_RAD)).copied().collect();
    let needed = LEAST_INLIERS.max(matches.len() / 4);
    let of_moving = fit(&moving).filter(|(pose, inliers)| {
        let clearly = |point: &&Match| {
            within(pose, point, TOLERANCE_RAD) && !within(&still, point, 4.0 * TOLERANCE_RAD)
        };
        *inliers >= needed && moving.iter().filter(clearly).count() >= needed
    });
    of_moving.or_else(|| fit(matches).filter(|(_, inliers)| *inliers >= needed))
}

/// As `solve`, with no depth: the middling shift of the points that `is_on_head`, which are at the
/// range that all were given. With too few of those, the leaves around them stand in.
pub fn slide(
    matches: &[Match],
    is_on_head: impl Fn(&Match) -> bool,
) -> Option<(Isometry3<f64>, usize)> {
    const LEAST_ON_HEADS: usize = 3;
    let shift_m = |point: &Match| point.now * point.then_m.z - point.then_m.xy().coords;
    let mut shifts_m: Vec<_> =
        matches.iter().filter(|point| is_on_head(point)).map(shift_m).collect();
    if shifts_m.len() < LEAST_ON_HEADS {
        shifts_m = matches.iter().map(shift_m).collect();
    }
    (matches.len() >= LEAST_INLIERS).then(|| {
        let [x_m, y_m] = [0, 1].map(|axis| median(shifts_m.iter().map(|shift_m| shift_m[axis])));
        (Isometry3::translation(x_m, y_m, 0.0), matches.len())
    })
}

fn fit(matches: &[Match]) -> Option<(Isometry3<f64>, usize)> {
    // Each point proposes the sideways shift that would explain it alone.
    let proposals = matches.iter().step_by(matches.len().div_ceil(24).max(1)).map(|point| {
        let shift_m = point.now * point.then_m.z - point.then_m.xy().coords;
        let agrees = |other: &&Match| {
            (other.now - (other.then_m.xy().coords + shift_m) / other.then_m.z).norm_squared()
                < (3.0 * TOLERANCE_RAD).powi(2)
        };
        (matches.iter().filter(agrees).count(), shift_m)
    });
    let (_, shift_m) = proposals.max_by_key(|(support, _)| *support)?;
    let mut pose = Isometry3::translation(shift_m.x, shift_m.y, 0.0);
    for looseness in [4.0, 2.5, 1.5, 1.0, 1.0] {
        pose = refined(matches, pose, looseness * TOLERANCE_RAD)?;
    }
    let inliers = matches.iter().filter(|point| point.misfit(&pose).norm() < TOLERANCE_RAD).count();
    Some((pose, inliers))
}

/// One robust Gauss-Newton step on where the points are seen, and how far away.
fn refined(matches: &[Match], pose: Isometry3<f64>, tolerance_rad: f64) -> Option<Isometry3<f64>> {
    let (mut information, mut evidence) = (Matrix6::identity() * 1e-3, Vector6::zeros());
    for point in matches {
        let moved = (pose * point.then_m).coords;
        let (nearness, misfit) = (1.0 / moved.z, point.misfit(&pose));
        let trust = (1.0 + misfit.norm_squared() / tolerance_rad.powi(2)).powi(-2);
        let mut add = |gradient: Vector3<f64>, misfit: f64, weight: f64| {
            let turn = moved.cross(&gradient);
            let row = Vector6::new(gradient.x, gradient.y, gradient.z, turn.x, turn.y, turn.z);
            information += row * weight * row.transpose();
            evidence += row * weight * misfit;
        };
        add(Vector3::new(1.0, 0.0, -moved.x * nearness) * nearness, misfit.x, trust);
        add(Vector3::new(0.0, 1.0, -moved.y * nearness) * nearness, misfit.y, trust);
        if let Some(depth_m) = point.depth_now_m {
            let misfit = 1.0 / depth_m - nearness;
            let doubt = (1.0 + (misfit / (2.0 * NEARNESS_SD_PER_M)).powi(2)).powi(2);
            add(
                -Vector3::z() * nearness * nearness,
                misfit,
                trust / doubt * (0.5 * TOLERANCE_RAD / NEARNESS_SD_PER_M).powi(2),
            );
        }
    }
    let step = information.cholesky()?.solve(&evidence);
    let pose = Isometry3::new(step.xyz(), step.fixed_rows::<3>(3).into()) * pose;
    (step.norm() < 1.0).then_some(pose)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Points over the picture, of which `riders` in ten stand still and the next two are mismatched.
    fn matches(now_from_then: Isometry3<f64>, riders: usize) -> Vec<Match> {
        let point = |i: usize| {
            let z_m = 0.4 + 0.06 * (i * 7 % 10) as f64;
            let then_m = Point3::new(
                ((i % 9) as f64 - 4.0) * 0.13 * z_m,
                ((i / 9) as f64 - 4.0) * 0.08 * z_m,
                z_m,
            );
            let now_m = if i % 10 < riders { then_m } else { now_from_then * then_m };
            let blunder = if (riders..riders + 2).contains(&(i % 10)) {
                (i as f64).sin() * 0.05
            } else {
                0.0
            };
            Match {
                then_m,
                now: (now_m.xy().coords / now_m.z).add_scalar(blunder),
                depth_now_m: Some(now_m.z),
            }
        };
        (0..81).map(point).collect()
    }

    #[test]
    fn the_ground_wins_even_where_half_the_picture_is_machine() {
        let truth =
            Isometry3::new(Vector3::new(0.002, 0.028, 0.003), Vector3::new(0.004, -0.002, 0.006));
        for riders in [0, 5] {
            let (pose, _) = solve(&matches(truth, riders)).unwrap();
            assert!(
                (pose.translation.vector - truth.translation.vector).norm() < 5e-4,
                "{riders}: {pose}"
            );
        }
    }

    #[test]
    fn standing_still_is_no_motion_and_too_few_points_are_no_answer() {
        let points = matches(Isometry3::identity(), 0);
        assert!(solve(&points).unwrap().0.translation.vector.norm() < 5e-4);
        assert!(solve(&points[..8]).is_none());
    }
}
