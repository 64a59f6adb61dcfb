//! The cutter's offset, heading and delay, from how far its strikes missed their markers.
//!
//! A turned cutter and one that sits to the side miss alike. Only strikes far to both sides, or by
//! several arms, tell them apart. Unless they clearly do, the miss is put down to the heading.

use anyhow::{Context, Result, ensure};
use floret_core::params::Params;
use floret_report::{Series, plot};
use nalgebra::{Matrix4, Vector4};

use crate::Finding;
use crate::finding::rms;
use floret_core::statistics::mean;

const LEAST_STRIKES: usize = 4;
/// Less of a spread in speed than this leaves the delay to be taken for a distance.
const LEAST_SPEED_SD_M_PER_S: f64 = 0.08;
/// No tape measure in a field does better.
const LEAST_SCATTER_M: f64 = 0.001;
const MOST_SCATTER_M: f64 = 0.012;
const MOST_HEADING_ERROR_DEG: f64 = 0.15;
/// Deviations by which a sideways offset must stand out to be believed.
const CONVINCING: f64 = 3.5;

/// The corrections, in their order in a solution.
const AHEAD_M: usize = 0;
const HEADING_RAD: usize = 1;
const DELAY_S: usize = 2;
const SIDE_M: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Strike {
    pub speed_m_per_s: f64,
    /// Where the marker lay, to the left of the camera's line.
    pub side_m: f64,
    pub arm: usize,
    /// From the marker to the knife's mark.
    pub ahead_m: f64,
    pub left_m: f64,
    pub above_m: Option<f64>,
}

struct Solution {
    corrections: Vector4<f64>,
    errors: Vector4<f64>,
    /// Ahead and to the left, for each strike.
    residuals_m: Vec<[f64; 2]>,
}

/// `params` are those that were in force for the strikes.
pub fn fit(strikes: &[Strike], params: &Params) -> Result<Finding> {
    ensure!(
        strikes.len() >= LEAST_STRIKES,
        "there are {} strikes; give {LEAST_STRIKES} or more, at two speeds",
        strikes.len()
    );
    let arms = params.cutter.arms;
    ensure!(
        strikes.iter().all(|strike| strike.arm < arms),
        "arms count from 0, and cutter.arms is {arms}; correct the column, or give --params"
    );
    let mean_speed = mean(strikes.iter().map(|strike| strike.speed_m_per_s));
    let has_speeds = rms(strikes.iter().map(|strike| strike.speed_m_per_s - mean_speed))
        >= LEAST_SPEED_SD_M_PER_S;
    let solve = |with_side: bool| solve(strikes, params, [true, true, has_speeds, with_side]);
    let with_side = solve(true)
        .filter(|free| free.corrections[SIDE_M].abs() > CONVINCING * free.errors[SIDE_M]);
    let Solution { corrections, errors, residuals_m } =
        with_side.or_else(|| solve(false)).context("the strikes cannot be solved")?;
    let above_m =
        Some(mean(strikes.iter().filter_map(|strike| strike.above_m))).filter(|m| m.is_finite());

    let was = &params.cutter;
    let values = [
        ("cutter.distance_m", was.distance_m - corrections[AHEAD_M]),
        ("cutter.heading_deg", was.heading_deg + corrections[HEADING_RAD].to_degrees()),
        ("cutter.side_offset_m", was.side_offset_m + corrections[SIDE_M]),
        ("cutter.height_offset_m", was.height_offset_m + above_m.unwrap_or(0.0)),
        ("cutter.delay_s", was.delay_s + corrections[DELAY_S]),
    ];
    let [distance_m, heading_deg, side_m, height_m, delay_s] = values.map(|(_, value)| value);
    let (scatter_m, heading_error_deg) =
        (rms(residuals_m.iter().flatten().copied()), errors[HEADING_RAD].to_degrees());
    let misses_m: Vec<_> = strikes.iter().map(|strike| [strike.ahead_m, strike.left_m]).collect();
    let lines = vec![
        format!("distance {distance_m:.3} +- {:.3} m, to the side {side_m:.3} m, in height {height_m:.3} m", errors[AHEAD_M]),
        format!("heading {heading_deg:.2} +- {heading_error_deg:.2} deg"),
        match has_speeds {
            true => format!("delay {:.0} +- {:.0} ms", delay_s * 1e3, errors[DELAY_S] * 1e3),
            false => "the delay was not measured, so this holds only at this speed; strike at a second one too".into(),
        },
        format!(
            "residual: {:.1} mm an axis over {} strikes, from {:.1} mm",
            scatter_m * 1e3,
            strikes.len(),
            1e3 * rms(misses_m.iter().flatten().copied())
        ),
    ];
    let off_m = |index: &usize| residuals_m[*index][0].hypot(residuals_m[*index][1]);
    let worst = (0..strikes.len()).max_by(|a, b| off_m(a).total_cmp(&off_m(b))).unwrap_or_default();
    let refusal = if scatter_m > MOST_SCATTER_M {
        Some(format!(
            "no one offset explains these strikes; number {} is {:.0} mm out, so check it and the signs, and look for play in the cutter",
            worst + 1,
            off_m(&worst) * 1e3
        ))
    } else {
        (heading_error_deg > MOST_HEADING_ERROR_DEG).then(|| {
            format!(
                "the heading is not known to {MOST_HEADING_ERROR_DEG} degrees; make more strikes"
            )
        })
    };
    let series = |label: &str, misses_m: &[[f64; 2]]| Series {
        label: label.into(),
        points: misses_m.iter().map(|[ahead_m, left_m]| [-left_m * 1e3, ahead_m * 1e3]).collect(),
        joined: false,
    };
    let all = [series("as struck", &misses_m), series("once corrected", &residuals_m)];
    let picture = plot("Each strike, from its marker", ["to the right, mm", "ahead, mm"], &all)?;
    Ok(Finding::of_parameters(lines, ("svg", picture.into()), &values, refusal))
}

/// Least squares, in which a correction that is not `free` stays at zero.
fn solve(strikes: &[Strike], params: &Params, free: [bool; 4]) -> Option<Solution> {
    let free = Vector4::from(free.map(f64::from));
    let rows = |strike: &Strike| {
        let behind_m = params.cutter.distance_m + params.cutter.setback_m(strike.arm);
        [
            (Vector4::new(1.0, -strike.side_m, strike.speed_m_per_s, 0.0), strike.ahead_m),
            (Vector4::new(0.0, -behind_m, 0.0, 1.0), strike.left_m),
        ]
        .map(|(row, miss_m)| (row.component_mul(&free), miss_m))
    };
    let (mut information, mut evidence) =
        (Matrix4::from_diagonal(&free.map(|is| 1.0 - is)), Vector4::zeros());
    for (row, miss_m) in strikes.iter().flat_map(rows) {
        information += row * row.transpose();
        evidence += row * miss_m;
    }
    let covariance = information.cholesky()?.inverse();
    let corrections = covariance * evidence;
    let residuals_m: Vec<_> = strikes
        .iter()
        .map(|strike| rows(strike).map(|(row, miss_m)| miss_m - row.dot(&corrections)))
        .collect();
    let count = 2.0 * strikes.len() as f64;
    let scatter_m =
        rms(residuals_m.iter().flatten().copied()) * (count / (count - free.sum())).sqrt();
    let errors = covariance.diagonal().map(f64::sqrt) * scatter_m.max(LEAST_SCATTER_M);
    Some(Solution { corrections, errors, residuals_m })
}
