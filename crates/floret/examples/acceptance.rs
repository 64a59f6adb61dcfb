//! Scores whole simulated rows through the real detector, for `docs/figures.md`.
//!
//! Every frame is sized three ways: from its mask, from its box alone, and as box width times
//! median depth. Each rig and speed has rows of its own.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Parser;
use floret_core::detection::{Detection, PixelBox};
use floret_core::engine::{Core, Input};
use floret_core::grading::Decision;
use floret_core::image::Frame;
use floret_core::observation::Observation;
use floret_core::params::Params;
use floret_core::plan::Head;
use floret_eval::row::match_heads;
use floret_eval::sizing::{Errors, Pair};
use floret_pipeline::{Perceived, Perception};
use floret_sim::{Reading, Scenario, Simulation, TrueHead};

const METHODS: [&str; 3] = ["mask", "box alone", "box width x median depth"];
const RIGS: [&str; 6] = ["d435", "d435-low", "d435-high", "zed2", "zed2-low", "zed2-high"];

#[derive(Parser)]
struct Arguments {
    /// Rows for each rig at 3 km/h. 1 km/h, with three times the frames, gets half as many
    #[arg(long, default_value_t = 6)]
    rows: u64,
    /// Seeds under 1000 were tuned on, and those from 1,000,000 were trained on
    #[arg(long, default_value_t = 10_000)]
    first_seed: u64,
}

/// One method on one row.
struct Score {
    scenario: String,
    heads: Vec<(TrueHead, Option<Head>)>,
    doubles: usize,
    phantoms: Vec<Head>,
}

fn main() -> Result<()> {
    let Arguments { rows, first_seed } = Arguments::parse();
    let names = [(3, rows), (1, rows.div_ceil(2))].into_iter().flat_map(|(km_per_h, rows)| {
        RIGS.iter().flat_map(move |rig| (0..rows).map(move |_| format!("{rig}-{km_per_h}kmh")))
    });
    let runs = names.zip(first_seed..);
    let scores: Vec<_> = runs.map(|(name, seed)| drive(&name, seed)).collect::<Result<_>>()?;
    for (method, name) in METHODS.iter().enumerate() {
        println!("\n{name}\n");
        println!(
            "| rows | heads | found | twice | false (to cut) | error, mm | bias, mm | 40-60% hidden, mm (heads) | within 2 sd | crown, mm | unsure | right decisions | cut 10 mm small |"
        );
        println!("|{}", " --- |".repeat(13));
        let mut groups = BTreeMap::<&str, Vec<&Score>>::new();
        for score in scores.iter().map(|row| &row[method]) {
            let (rig, speed) = score.scenario.rsplit_once('-').unwrap_or_default();
            [rig, speed, "all"]
                .into_iter()
                .for_each(|group| groups.entry(group).or_default().push(score));
        }
        groups.into_iter().for_each(|(group, scores)| print_line(group, &scores));
    }
    Ok(())
}

fn drive(name: &str, seed: u64) -> Result<[Score; 3]> {
    let simulation = Simulation::new(name.parse::<Scenario>()?, seed)?;
    let mut params = Params::default();
    params.mount.height_m = Some(simulation.scenario().camera_height_m);
    params.detector.threads = 1;
    params.cutter.cycle_s = 0.0; // so that every decision is the grader's
    let mut perception = Perception::new(&params)?;
    let mut cores = METHODS.map(|_| Core::new(params.clone(), Default::default()));
    cores.iter_mut().for_each(|core| core.step(Default::default(), Input::Arm(1)));
    for reading in simulation.readings() {
        let (stamp, inputs) = match reading? {
            Reading::Odometry(sample) => (sample.stamp, METHODS.map(|_| Input::Odometry(sample))),
            Reading::Frame(rendered) => {
                let Perceived { frame, detections, observation, .. } =
                    perception.perceive(rendered.frame, cores[0].guidance())?;
                let boxes: Vec<_> =
                    detections.iter().map(|found| Detection::given(found.bounds)).collect();
                let from_boxes = Observation {
                    motion: observation.motion,
                    ..Observation::new(&frame, &boxes, &params)
                };
                let baseline = with_baseline_sizes(observation.clone(), &frame, &detections);
                (frame.stamp, [observation, from_boxes, baseline].map(Input::Observation))
            }
        };
        cores.iter_mut().zip(inputs).for_each(|(core, input)| core.step(stamp, input));
    }
    let truth = simulation.heads();
    let real_m: Vec<_> = truth.iter().map(|head| [head.x_m, head.y_m]).collect();
    Ok(cores.map(|core| {
        let heads = core.finish();
        let matching = match_heads(
            &real_m,
            &heads.iter().map(|head| [head.crown.x, head.crown.y]).collect::<Vec<_>>(),
        );
        Score {
            scenario: name.into(),
            heads: truth
                .iter()
                .cloned()
                .zip(matching.found.iter().map(|found| found.map(|i| heads[i].clone())))
                .collect(),
            doubles: matching.doubles.len(),
            phantoms: matching.phantoms.iter().map(|i| heads[*i].clone()).collect(),
        }
    }))
}

/// The baseline is given Floret's own tracking, choice of views and fusion; only the diameter is its own.
fn with_baseline_sizes(
    mut observation: Observation,
    frame: &Frame,
    found: &[Detection],
) -> Observation {
    for (sighting, Detection { bounds, .. }) in observation.sightings.iter_mut().zip(found) {
        let PixelBox { x0, y0, x1, y1 } = *bounds;
        let pixels = (y0 as i32..y1 as i32)
            .step_by(2)
            .flat_map(|y| (x0 as i32..x1 as i32).step_by(2).map(move |x| (x, y)));
        let mut depths_m: Vec<f32> =
            pixels.filter_map(|(x, y)| frame.depth_m(x as f32, y as f32)).collect();
        if let (Ok(measured), middle @ 1..) = (&mut sighting.size, depths_m.len() / 2) {
            let median_m = *depths_m.select_nth_unstable_by(middle, f32::total_cmp).1;
            let diameter_m =
                f64::from(bounds.width() * median_m) / frame.intrinsics().focal_px()[0];
            measured.size.diameter_sd_m *= diameter_m / measured.size.diameter_m;
            measured.size.diameter_m = diameter_m;
        }
    }
    observation
}

fn print_line(group: &str, scores: &[&Score]) {
    let all: Vec<_> = scores.iter().flat_map(|score| &score.heads).collect();
    let found: Vec<(&TrueHead, &Head)> =
        all.iter().filter_map(|(real, head)| Some((real, head.as_ref()?))).collect();
    let pairs: Vec<Pair> = (found.iter())
        .filter_map(|(real, head)| {
            head.size.map(|size| Pair {
                estimated_mm: size.diameter_m * 1e3,
                estimated_sd_mm: size.diameter_sd_m * 1e3,
                measured_mm: real.diameter_mm,
                hidden_fraction: real.hidden_fraction,
            })
        })
        .collect();
    let Some(errors) = Errors::of(&pairs) else {
        return println!("| {group} | {} | none sized |", all.len());
    };
    let hidden = Errors::of(pairs.iter().filter(|pair| pair.band() == 2));
    let hidden = hidden.map_or(String::new(), |errors| {
        format!("{:.1} ({})", errors.mean_absolute_mm, errors.heads)
    });
    let apart_m = |(real, head): &(&TrueHead, &Head)| {
        (head.crown.x - real.x_m).hypot(head.crown.y - real.y_m).hypot(head.crown.z - real.z_m)
    };
    let crown_mm = found.iter().map(apart_m).sum::<f64>() * 1e3 / found.len() as f64;
    let unsure = found
        .iter()
        .filter(|(_, head)| matches!(head.decision, Decision::Unsure | Decision::Unsized))
        .count();

    // A head that was missed counts as left standing.
    let is_cut =
        |head: &Option<Head>| head.as_ref().is_some_and(|head| head.decision == Decision::Cut);
    let band = Params::default().grade;
    let edges_mm = [band.min_diameter_mm, band.max_diameter_mm];
    let clear: Vec<_> = all
        .iter()
        .filter(|(real, _)| edges_mm.iter().all(|mm| (real.diameter_mm - mm).abs() > 5.0))
        .collect();
    let right = clear
        .iter()
        .filter(|(real, head)| {
            is_cut(head) == (edges_mm[0]..edges_mm[1]).contains(&real.diameter_mm)
        })
        .count();
    let cut_small = all
        .iter()
        .filter(|(real, head)| is_cut(head) && real.diameter_mm < edges_mm[0] - 10.0)
        .count();
    let phantoms = || scores.iter().flat_map(|score| &score.phantoms);
    let percent = |part: usize, whole: usize| format!("{:.1}%", 100.0 * part as f64 / whole as f64);
    println!(
        "| {group} | {} | {} | {} | {} ({}) | {:.2} | {:+.1} | {hidden} | {:.0}% | {crown_mm:.1} | {} | {} | {cut_small} |",
        all.len(),
        percent(found.len(), all.len()),
        scores.iter().map(|score| score.doubles).sum::<usize>(),
        phantoms().count(),
        phantoms().filter(|head| head.decision == Decision::Cut).count(),
        errors.mean_absolute_mm,
        errors.bias_mm,
        errors.covered * 100.0,
        percent(unsure, found.len()),
        percent(right, clear.len()),
    );
}
