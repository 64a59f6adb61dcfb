//! Odometry's clock and scale, from a drive with changes of speed.

use anyhow::{Context, Result, ensure};
use floret_core::time::Timestamp;
use floret_report::{Series, plot};

use crate::Finding;
use crate::finding::rms;
use crate::survey::Survey;
use floret_core::statistics::mean;

/// The two are compared over stretches of this: long beside the shake, and short beside changes of slip.
const STRETCH_S: f64 = 0.2;
/// Offsets are tried this far either way, in coarse steps and then in fine ones.
const MOST_OFFSET_S: f64 = 1.5;
const STEPS_S: [f64; 2] = [0.01, 0.0002];
const LEAST_STRETCHES: usize = 30;
const BLOCK_STRETCHES: usize = 30;
const LEAST_DRIVE_M: f64 = 1.0;
const MOST_OFFSET_ERROR_S: f64 = 0.004;
/// Of the misfit, as a share of the distance.
const MOST_MISFIT: f64 = 0.15;

/// Forward distance by the pictures.
struct Stretch {
    from: Timestamp,
    to: Timestamp,
    pictures_m: f64,
}

struct Fit {
    offset_s: f64,
    scale: f64,
    misfit_m: f64,
}

pub fn fit(survey: &Survey) -> Result<Finding> {
    ensure!(
        survey.odometer_m.len() > 1,
        "the recording has no odometry; record it too, and check topics.odometry"
    );
    let (stretches, driven_m) = (stretches(survey), survey.way_m().norm());
    ensure!(
        stretches.len() >= LEAST_STRETCHES && driven_m >= LEAST_DRIVE_M,
        "the pictures show only {driven_m:.1} m of travel; drive 10 m or so, stopping and starting"
    );
    let wheels_m = |stretch: &Stretch, offset_s: f64| {
        Some(
            survey.odometer_at_m(stretch.to.plus_seconds(offset_s))?
                - survey.odometer_at_m(stretch.from.plus_seconds(offset_s))?,
        )
    };
    let fit_at = |offset_s: f64| {
        let pairs: Vec<_> = stretches
            .iter()
            .filter_map(|one| Some((one.pictures_m, wheels_m(one, offset_s)?)))
            .collect();
        let scale = mean(pairs.iter().map(|(seen, wheels)| seen * wheels))
            / mean(pairs.iter().map(|(_, wheels)| wheels * wheels));
        let misfit_m = rms(pairs.iter().map(|(seen, wheels)| seen - scale * wheels));
        (2 * pairs.len() > stretches.len() && misfit_m.is_finite()).then_some(Fit {
            offset_s,
            scale,
            misfit_m,
        })
    };
    let best_near = |middle_s: f64, reach_s: f64, step_s: f64| {
        let steps = (reach_s / step_s) as i32;
        let fits = (-steps..=steps).filter_map(|step| fit_at(middle_s + f64::from(step) * step_s));
        fits.min_by(|a, b| a.misfit_m.total_cmp(&b.misfit_m))
    };
    let Fit { offset_s, scale, misfit_m } = best_near(0.0, MOST_OFFSET_S, STEPS_S[0])
        .and_then(|coarse| best_near(coarse.offset_s, STEPS_S[0], STEPS_S[1]))
        .context("odometry stands still, or its stamps are over 1.5 s from the frames'; stamp both by one clock")?;

    // Only a change of speed shows an offset. It is read over a whole stretch, so that jitter does not pass for one.
    let evidence = stretches.iter().filter_map(|one| {
        let change_m =
            wheels_m(one, offset_s + STRETCH_S / 2.0)? - wheels_m(one, offset_s - STRETCH_S / 2.0)?;
        Some([one.pictures_m - scale * wheels_m(one, offset_s)?, change_m / STRETCH_S])
    });
    let offset_error_s = standard_error_s(&evidence.collect::<Vec<_>>());
    let length_s = |one: &Stretch| one.to.seconds_since(one.from);
    let lines = vec![
        format!(
            "clock offset {:.1} +- {:.1} ms, odometry scale {scale:.4}, from {driven_m:.1} m",
            offset_s * 1e3,
            offset_error_s * 1e3
        ),
        format!("residual: {:.1} mm in each {STRETCH_S} s", misfit_m * 1e3),
    ];
    let refusal = if misfit_m > MOST_MISFIT * rms(stretches.iter().map(|one| one.pictures_m)) {
        Some(
            "odometry and the pictures do not show the same drive; check for spinning wheels, and cover machine parts with roi.exclusion_mask",
        )
    } else if offset_error_s.is_nan() || offset_error_s > MOST_OFFSET_ERROR_S {
        Some(
            "the speed changes too little to show the clock's offset; drive 10 m or more, and stop and start briskly several times",
        )
    } else {
        None
    };
    let series = |label: &str, joined: bool, distance_m: &dyn Fn(&Stretch) -> Option<f64>| {
        let points = stretches.iter().filter_map(|one| {
            Some([one.to.seconds_since(stretches[0].from), distance_m(one)? / length_s(one)])
        });
        Series { label: label.into(), points: points.collect(), joined }
    };
    let all = [
        series("pictures", false, &|one| Some(one.pictures_m)),
        series("odometry, corrected", true, &|one| Some(scale * wheels_m(one, offset_s)?)),
        series("odometry, as it came", true, &|one| wheels_m(one, 0.0)),
    ];
    let picture = plot("Speed by the pictures and by odometry", ["time, s", "speed, m/s"], &all)?;
    let values = [("motion.clock_offset_s", offset_s), ("motion.odometry_scale", scale)];
    Ok(Finding::of_parameters(lines, ("svg", picture.into()), &values, refusal.map(String::from)))
}

/// From each stretch's misfit and change of speed. Neighbours share their errors, so it goes by how
/// hard whole blocks of them pull at the offset. A few blocks may agree by chance, so it is never
/// less than if no error were shared.
fn standard_error_s(evidence: &[[f64; 2]]) -> f64 {
    let pull = |[misfit_m, change_m_per_s]: &[f64; 2]| misfit_m * change_m_per_s;
    let in_blocks: f64 = evidence
        .chunks(BLOCK_STRETCHES)
        .map(|block| block.iter().map(pull).sum::<f64>().powi(2))
        .sum();
    let stiffness: f64 = evidence.iter().map(|[_, change]| change * change).sum();
    (in_blocks.sqrt() / stiffness)
        .max(rms(evidence.iter().map(|[misfit_m, _]| *misfit_m)) / stiffness.sqrt())
}

/// One from each step on, where the pictures were followed with no break.
fn stretches(survey: &Survey) -> Vec<Stretch> {
    let forward = survey.way_m().normalize() * if survey.is_reversed() { -1.0 } else { 1.0 };
    let from_step = |first: usize| {
        let from = survey.steps[first].from;
        let mut stretch = Stretch { from, to: from, pictures_m: 0.0 };
        for step in &survey.steps[first..] {
            if step.from != stretch.to {
                break;
            }
            (stretch.to, stretch.pictures_m) =
                (step.to, stretch.pictures_m + step.way_m.dot(&forward));
            if stretch.to.seconds_since(from) >= STRETCH_S {
                return Some(stretch);
            }
        }
        None
    };
    (0..survey.steps.len()).filter_map(from_step).collect()
}
