//! The same simulated rows through each kind of camera, against a D435 with aligned depth.
//!
//! `cameras [FIRST_SEED] [ROWS]`

use std::time::{Duration, Instant};

use anyhow::Result;
use floret_core::params::Params;
use floret_eval::row::match_heads;
use floret_pipeline::{Event, Perception, Run};
use floret_sim::{Delivery, Reading, Scenario, Simulation};

const CAMERAS: [(&str, &str, Delivery, f64); 6] = [
    ("D435, 720p", "d435-3kmh", Delivery::Aligned, 0.0),
    ("D435, unaligned", "d435-3kmh", Delivery::Unaligned, 0.0),
    ("D435, turned 90 degrees", "d435-3kmh", Delivery::Aligned, 90.0),
    ("ZED-2, 1080p", "zed2-3kmh", Delivery::Aligned, 0.0),
    ("ZED-2, 640x360 at 15 Hz", "zed2-default", Delivery::Aligned, 0.0),
    ("ZED-2, 1080p pair alone", "zed2-3kmh", Delivery::Stereo, 0.0),
];

#[derive(Default)]
struct Score {
    /// For each true head, its diameter and the one that was found.
    heads_mm: Vec<(f64, Option<f64>)>,
    doubled: usize,
    false_heads: usize,
    frames_ms: Vec<f64>,
}

fn main() -> Result<()> {
    let number = |index: usize, default: u64| {
        std::env::args().nth(index).map_or(Ok(default), |text| text.parse())
    };
    let (first_seed, rows) = (number(1, 45_000)?, number(2, 4)?);
    println!(
        "| camera | heads sized | twice | false | error, mm | from the D435: mean | worst | within 2 mm | ms a frame: mean | p99 |"
    );
    println!("|{}", " --- |".repeat(10));
    let mut first = None;
    for (name, scenario, delivery, yaw_deg) in CAMERAS {
        let (scenario, mut score) = (
            Scenario { delivery, mount_deg: [0.0, 0.0, yaw_deg], ..scenario.parse()? },
            Score::default(),
        );
        (first_seed..first_seed + rows).try_for_each(|seed| drive(scenario, seed, &mut score))?;
        let Score { heads_mm, doubled, false_heads, mut frames_ms } = score;
        let errors: Vec<f64> = heads_mm
            .iter()
            .filter_map(|(real, found)| Some((found.as_ref()? - real).abs()))
            .collect();
        let pairs = first.get_or_insert(heads_mm.clone()).iter().zip(&heads_mm);
        let apart: Vec<f64> = pairs.filter_map(|(a, b)| Some((a.1? - b.1?).abs())).collect();
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        frames_ms.sort_by(f64::total_cmp);
        println!(
            "| {name} | {} of {} | {doubled} | {false_heads} | {:.2} | {:.2} | {:.1} | {:.0}% | {:.1} | {:.1} |",
            errors.len(),
            heads_mm.len(),
            mean(&errors),
            mean(&apart),
            apart.iter().copied().fold(0.0, f64::max),
            100.0 * apart.iter().filter(|mm| **mm <= 2.0).count() as f64 / apart.len() as f64,
            mean(&frames_ms),
            frames_ms[frames_ms.len() * 99 / 100],
        );
    }
    Ok(())
}

fn drive(scenario: Scenario, seed: u64, score: &mut Score) -> Result<()> {
    let (simulation, mut params) = (Simulation::new(scenario, seed)?, Params::default());
    (params.mount.height_m, params.mount.yaw_deg) =
        (Some(scenario.camera_height_m), scenario.mount_deg[2]);
    let mut run = Run::new(&params, Default::default(), Perception::new(&params)?);
    // Rendered first, so that nothing else runs while a frame is timed.
    for reading in simulation.readings().collect::<Result<Vec<_>, _>>()? {
        let began = Instant::now();
        let (now, event) = match reading {
            Reading::Odometry(sample) => (sample.stamp, Event::Odometry(sample)),
            Reading::Frame(rendered) => (rendered.frame.stamp, Event::Frame(rendered.frame)),
        };
        let perceived = run.feed(now, event)?;
        score.frames_ms.extend(
            perceived.as_ref().map(|_| began.elapsed().div_duration_f64(Duration::from_millis(1))),
        );
    }
    let mut heads = run.core().take_finished();
    heads.extend(run.finish()?.last_heads);
    let truth = simulation.heads();
    let real_m: Vec<_> = truth.iter().map(|head| [head.x_m, head.y_m]).collect();
    let matching = match_heads(
        &real_m,
        &heads.iter().map(|head| [head.crown.x, head.crown.y]).collect::<Vec<_>>(),
    );
    let found_mm = matching.found.iter().map(|found| Some(heads[(*found)?].size?.diameter_m * 1e3));
    score.heads_mm.extend(truth.iter().map(|head| head.diameter_mm).zip(found_mm));
    score.doubled += matching.doubles.len();
    score.false_heads += matching.phantoms.len();
    Ok(())
}
