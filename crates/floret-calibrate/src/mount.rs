//! The camera's height and tilt from bare ground, and its heading from a drive.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use floret_core::mount::turn_deg;
use floret_core::statistics::median;
use floret_core::time::Timestamp;
use floret_report::{Series, plot};
use nalgebra::{Rotation3, UnitQuaternion, Vector3};

use crate::Finding;
use crate::finding::rms;
use crate::ground::Plane;
use crate::survey::{Step, Survey};
use floret_core::statistics::mean;

/// Of the picture, for the ground to count as bare.
const LEAST_SHARE: f64 = 0.7;
/// Past these, the frames disagree too much for their mean to be worth having.
const MOST_HEIGHT_SCATTER_M: f64 = 0.025;
const MOST_TILT_SCATTER_DEG: f64 = 2.0;
/// Less than this is standing still, and gives no heading.
const LEAST_DRIVE_M: f64 = 0.5;
/// Shake alone passes for about this speed.
const CREEP_M_PER_S: f64 = 0.15;
const LEAST_FRAMES: usize = 30;
/// The heading is checked over stretches of this length, and must be known to this.
const STRETCH_M: f64 = 0.25;
const MOST_HEADING_ERROR_DEG: f64 = 0.4;

pub fn fit(survey: &Survey) -> Result<Finding> {
    ensure!(
        2 * survey.planes.len() > survey.frames,
        "most frames have almost no depth; check that the camera looks at ground 0.3 to 2.5 m away"
    );
    // Odometry cannot say which way was forward: if it is the camera's own, it rests on the mount.
    let way_m = survey.way_m();
    let has_driven = way_m.norm() >= LEAST_DRIVE_M;
    // A long stop would count the one rut that the machine stood in many times over.
    let is_moving =
        |step: &&Step| step.way_m.norm() > CREEP_M_PER_S * step.to.seconds_since(step.from);
    let moving: BTreeSet<Timestamp> =
        survey.steps.iter().filter(is_moving).map(|step| step.to).collect();
    let counts = |stamp| !has_driven || moving.len() < LEAST_FRAMES || moving.contains(stamp);
    let planes = || survey.planes.iter().filter(|(stamp, _)| counts(stamp)).map(|(_, plane)| plane);
    let up = planes().map(|plane| plane.up).sum::<Vector3<f64>>().normalize();
    let height_m = mean(planes().map(|plane| plane.height_m));
    let height_scatter_m = rms(planes().map(|plane| plane.height_m - height_m));
    let tilt_scatter_deg = rms(planes().map(|plane| plane.up.angle(&up).to_degrees()));
    let share = median(planes().map(|plane| plane.share));

    // Roll and pitch turn with the heading, so any will do for finding them.
    let forward = if has_driven { way_m } else { -Vector3::y() };
    let attitude = |up: &Vector3<f64>| {
        let left = up.cross(&forward).normalize();
        turn_deg(&UnitQuaternion::from(
            Rotation3::from_basis_unchecked(&[left.cross(up), left, *up]).inverse(),
        ))
    };
    let [roll_deg, pitch_deg, yaw_deg] = attitude(&up);
    let veers_deg = veers_deg(survey, &way_m, &up);
    let heading_error_deg = rms(veers_deg.iter().copied()) / (veers_deg.len() as f64 - 1.0).sqrt();

    let mut values = vec![
        ("mount.height_m", height_m),
        ("mount.roll_deg", roll_deg),
        ("mount.pitch_deg", pitch_deg),
    ];
    let by_tf = survey.mount_by_tf.as_ref();
    values.extend(
        has_driven
            .then_some(yaw_deg)
            .or(by_tf.map(|mount| mount.yaw_deg))
            .map(|deg| ("mount.yaw_deg", deg)),
    );
    // This file overrules TF, so it must keep what only TF knew.
    values.extend(
        by_tf.into_iter().flat_map(|mount| [("mount.x_m", mount.x_m), ("mount.y_m", mount.y_m)]),
    );
    let mut lines = vec![
        format!(
            "height {height_m:.3} m, roll {roll_deg:.2} deg, pitch {pitch_deg:.2} deg, from {} frames",
            planes().count()
        ),
        format!(
            "residual: {:.0}% of the picture lies on one plane, to {:.1} mm; frames scatter by {:.1} mm and {tilt_scatter_deg:.2} deg",
            share * 100.0,
            1e3 * median(planes().map(|plane| plane.roughness_m)),
            1e3 * height_scatter_m
        ),
        match has_driven {
            true => format!(
                "heading {yaw_deg:.2} +- {heading_error_deg:.2} deg, from {:.1} m of driving, taken to be forwards",
                way_m.norm()
            ),
            false => "the heading was not measured; record a drive of 10 m for that".into(),
        },
    ];
    if has_driven && survey.is_reversed() {
        lines.push(
            "odometry has this drive in reverse; if it was, record one going forwards".into(),
        );
    }
    let refusal = if share < LEAST_SHARE {
        Some(
            "the ground is not bare and flat; record on a headland or a yard, and cover machine parts with roi.exclusion_mask",
        )
    } else if height_scatter_m > MOST_HEIGHT_SCATTER_M || tilt_scatter_deg > MOST_TILT_SCATTER_DEG {
        Some(
            "the height or tilt changes too much from frame to frame; keep the implement at its working height, on level ground",
        )
    } else if has_driven
        && (heading_error_deg.is_nan() || heading_error_deg > MOST_HEADING_ERROR_DEG)
    {
        Some(
            "the direction of travel wanders too much to give a heading; drive straight, for 10 m or so",
        )
    } else {
        None
    };
    let picture = draw(survey, height_m, |plane| attitude(&plane.up))?;
    Ok(Finding::of_parameters(lines, ("svg", picture.into()), &values, refusal.map(String::from)))
}

/// How far each stretch of the drive points off the whole.
fn veers_deg(survey: &Survey, whole_m: &Vector3<f64>, up: &Vector3<f64>) -> Vec<f64> {
    let (forward, mut stretch_m) = (whole_m.normalize(), Vector3::zeros());
    let veers = survey.steps.iter().filter_map(|step| {
        stretch_m += step.way_m;
        let way_m = (stretch_m.norm() >= STRETCH_M).then(|| std::mem::take(&mut stretch_m))?;
        Some((forward.cross(&way_m).dot(up) / forward.dot(&way_m)).atan().to_degrees())
    });
    veers.collect()
}

fn draw(
    survey: &Survey,
    height_m: f64,
    attitude_deg: impl Fn(&Plane) -> [f64; 3],
) -> Result<String> {
    let series = |label: &str, value: &dyn Fn(&Plane) -> f64| {
        let points = survey
            .planes
            .iter()
            .map(|(stamp, plane)| [stamp.seconds_since(survey.planes[0].0), value(plane)]);
        Series { label: label.into(), points: points.collect(), joined: false }
    };
    let all = [
        series(&format!("height less {height_m:.3} m, in cm"), &|plane| {
            100.0 * (plane.height_m - height_m)
        }),
        series("roll, deg", &|plane| attitude_deg(plane)[0]),
        series("pitch, deg", &|plane| attitude_deg(plane)[1]),
    ];
    plot("The ground in each frame", ["time, s", "cm or degrees"], &all)
}
