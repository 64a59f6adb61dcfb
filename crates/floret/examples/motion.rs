//! Scores motion and identity on rendered rows, for `docs/figures.md`.

use std::collections::HashMap;

use anyhow::Result;
use clap::Parser;
use floret_core::detection::Exclusion;
use floret_core::engine::{Core, Input};
use floret_core::frames::{Ground, Machine, Transform};
use floret_core::observation::Observation;
use floret_core::params::{Cues, Params, Tracking};
use floret_core::time::Timestamp;
use floret_core::tracking::Tracker;
use floret_eval::mot::{Tally, Tracks};
use floret_pipeline::Perception;
use floret_sim::{Reading, Rendered, Scenario, Simulation};
use floret_vision::Flow;
use nalgebra::{Isometry3, Vector3};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_distr::{Distribution, Normal};

#[derive(Parser)]
struct Arguments {
    /// Rows for each of the two scenarios
    #[arg(long, default_value_t = 8)]
    rows: u64,
    /// Rows of 20 m, up to three
    #[arg(long, default_value_t = 3)]
    long_rows: usize,
    #[arg(long, default_value_t = 20_000)]
    first_seed: u64,
}

const SOURCES: [&str; 3] = ["odometry and pictures", "pictures alone", "odometry alone"];

/// What one frame showed, where odometry says it was, and which true head each sighting is.
struct View {
    observation: Observation,
    pose: Transform<Ground, Machine>,
    heads: Vec<Option<usize>>,
}

fn main() -> Result<()> {
    let Arguments { rows, long_rows, first_seed } = Arguments::parse();
    println!("| scenario, no odometry | distance, m | error |\n|{}", " --- |".repeat(3));
    for (name, seed) in ["d435-3kmh", "d435-2kmh", "d435-1kmh"]
        .into_iter()
        .zip(first_seed + 2 * rows..)
        .take(long_rows)
    {
        let (real_m, seen_m) =
            distance_m(&Simulation::new(name.parse::<Scenario>()?.with_plants(52)?, seed)?)?;
        println!("| {name} | {real_m:.1} | {:+.2}% |", 100.0 * (seen_m / real_m - 1.0));
    }

    let mut steady_rows = Vec::new();
    println!(
        "\n| scenario | motion from | targets | at the cutter: median, mm | 95th percentile, mm |\n|{}",
        " --- |".repeat(5)
    );
    for (name, first_seed) in [("d435-3kmh", first_seed), ("d435-slip", first_seed + rows)] {
        let mut errors_mm: [Vec<f64>; 3] = Default::default();
        for seed in first_seed..first_seed + rows {
            let views = drive(
                &Simulation::new(name.parse::<Scenario>()?.with_plants(16)?, seed)?,
                &mut errors_mm,
            )?;
            steady_rows.extend((name == "d435-3kmh").then_some(views));
        }
        for (source, mut errors_mm) in SOURCES.into_iter().zip(errors_mm) {
            errors_mm.sort_by(f64::total_cmp);
            let [median, high] = [50, 95].map(|percent| {
                errors_mm.get(errors_mm.len() * percent / 100).copied().unwrap_or(f64::NAN)
            });
            println!("| {name} | {source} | {} | {median:.1} | {high:.1} |", errors_mm.len());
        }
    }

    println!(
        "\n| views | pose noise, mm | position | appearance | both |\n|{}",
        " --- |".repeat(5)
    );
    for (name, every, shuffled) in
        [("all", 1, false), ("every third", 3, false), ("every third, shuffled", 3, true)]
    {
        for noise_m in [0.0, 0.05, 0.1] {
            let scores = [Cues::Position, Cues::Appearance, Cues::Both].map(|cues| {
                let tallies = steady_rows
                    .iter()
                    .map(|views| associate(views, every, shuffled, noise_m, cues));
                let tally = tallies
                    .collect::<Result<Vec<_>>>()?
                    .into_iter()
                    .fold(Tally::default(), |sum, tally| sum + tally);
                anyhow::Ok(format!("{:.1}", 100.0 * tally.metrics().hota))
            });
            println!(
                "| {name} | {} | {} |",
                noise_m * 1e3,
                scores.into_iter().collect::<Result<Vec<_>>>()?.join(" | ")
            );
        }
    }
    Ok(())
}

/// How far the last head is from where the drive began: really, and by the pictures alone.
fn distance_m(simulation: &Simulation) -> Result<(f64, f64)> {
    let params = Params::default();
    let (mut perception, mut core, mut started) =
        (Perception::new(&params)?, Core::new(params, Default::default()), None);
    for reading in simulation.readings() {
        if let Reading::Frame(rendered) = reading? {
            let stamp = rendered.frame.stamp;
            started.get_or_insert(stamp);
            core.step(
                stamp,
                Input::Observation(
                    perception.perceive(rendered.frame, Default::default())?.observation,
                ),
            );
        }
    }
    let real =
        simulation.crown_on_machine(simulation.heads().len() - 1, started.unwrap_or_default());
    Ok((
        real.xy().coords.norm(),
        core.finish().iter().map(|head| head.crown.xy().coords.norm()).fold(0.0, f64::max),
    ))
}

/// Adds, for each source of motion, how far each target is from its head, over the ground, as it
/// reaches the cutter.
fn drive(simulation: &Simulation, errors_mm: &mut [Vec<f64>; 3]) -> Result<Vec<View>> {
    let mut params = Params::default();
    (params.mount.height_m, params.detector.threads) = (Some(1.0), 1);
    params.cutter.cycle_s = 0.0; // so that every ripe head is a target
    let (mut perception, mut own_flow) = (Perception::new(&params)?, Flow::default());
    let mut cores = SOURCES.map(|_| Core::new(params.clone(), Default::default()));
    cores.iter_mut().for_each(|core| core.step(Timestamp::default(), Input::Arm(1)));
    let mut last_errors_mm: [HashMap<u64, f64>; 3] = Default::default();
    let (mut views, mut pose, head_count) = (Vec::<View>::new(), None, simulation.heads().len());
    for reading in simulation.readings() {
        let Rendered { frame, truth } = match reading? {
            Reading::Frame(rendered) => *rendered,
            Reading::Odometry(sample) => {
                [0, 2]
                    .into_iter()
                    .for_each(|source| cores[source].step(sample.stamp, Input::Odometry(sample)));
                pose = Some(sample.ground_from_machine);
                continue;
            }
        };
        let (stamp, own_motion) =
            (frame.stamp, own_flow.follow(&frame, &[], &Exclusion::default(), false)?);
        let seen = perception.perceive(frame, cores[0].guidance())?;
        for ((core, motion), last_errors_mm) in cores
            .iter_mut()
            .zip([seen.observation.motion, own_motion, None])
            .zip(&mut last_errors_mm)
        {
            core.step(
                stamp,
                Input::Observation(Observation { motion, ..seen.observation.clone() }),
            );
            for target in core
                .plan()
                .targets
                .iter()
                .filter(|target| target.crown_machine.x < 0.06 - params.cutter.distance_m)
            {
                let apart_mm = (0..head_count).map(|id| {
                    (*simulation.crown_on_machine(id, stamp) - *target.crown_machine).xy().norm()
                        * 1e3
                });
                last_errors_mm.insert(target.head_id, apart_mm.fold(f64::MAX, f64::min));
            }
        }
        let heads = seen.detections.iter().map(|found| {
            let shared =
                |view: &&floret_sim::TrueView| view.bounds.intersection(&found.bounds).area();
            truth
                .iter()
                .max_by(|a, b| shared(a).total_cmp(&shared(b)))
                .filter(|view| shared(view) > 0.5 * found.bounds.area())?
                .id
        });
        views.extend(pose.map(|pose| View {
            heads: heads.collect(),
            observation: seen.observation,
            pose,
        }));
    }
    errors_mm.iter_mut().zip(last_errors_mm).for_each(|(all, last)| all.extend(last.into_values()));
    Ok(views)
}

/// Runs the tracker alone on the views that show a head whole. Each sighting is its own truth's
/// box, so that only identity is scored.
fn associate(
    views: &[View],
    every: usize,
    shuffled: bool,
    noise_m: f64,
    cues: Cues,
) -> Result<Tally> {
    let mut dice = rand_pcg::Pcg64::seed_from_u64(views.len() as u64);
    let mut views: Vec<&View> = views.iter().step_by(every).collect();
    if shuffled {
        views.shuffle(&mut dice);
    }
    let defaults = Params::default();
    let (noise, mount) = (Normal::new(0.0, noise_m)?, defaults.mount.machine_from_camera());
    let mut tracker = Tracker::new(
        Tracking { cues, pose_sd_m: noise_m.hypot(defaults.tracking.pose_sd_m) },
        0.45,
    );
    let (mut truth, mut reported) = (String::new(), String::new());
    let line = |frame: i64, id: u64, index: usize| format!("{frame},{id},{},0,1,1\n", 2 * index);
    for (frame, view) in (1..).zip(views) {
        let whole = view
            .observation
            .sightings
            .iter()
            .zip(&view.heads)
            .filter(|(sighting, _)| sighting.size.is_ok());
        let (sightings, heads): (Vec<_>, Vec<&Option<usize>>) =
            whole.map(|(sighting, head)| (sighting.clone(), head)).unzip();
        for (index, head) in
            heads.iter().enumerate().filter(|(index, head)| !heads[..*index].contains(head))
        {
            truth.extend(head.map(|id| line(frame, id as u64, index)));
        }
        let observation = Observation {
            stamp: Timestamp::from_nanos(frame * 100_000_000),
            sightings,
            ..view.observation.clone()
        };
        let error: Transform<Ground, Ground> =
            Isometry3::from(Vector3::from_fn(|_, _| noise.sample(&mut dice))).into();
        for ((stamp, index), id) in tracker.observe(&observation, &(error * view.pose * mount)) {
            let prefix = format!("{},{id},", stamp.nanos() / 100_000_000);
            if !reported.lines().any(|known| known.starts_with(&prefix)) {
                reported += &line(stamp.nanos() / 100_000_000, id, index);
            }
        }
    }
    Ok(Tally::new(&Tracks::parse(&truth)?, &Tracks::parse(&reported)?)?)
}
