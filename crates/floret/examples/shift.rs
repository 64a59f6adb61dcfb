//! Renders minutes of healthy work, with gaps, shade, stops and headlands, and lists any fault.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use clap::Parser;
use floret_core::observation::Guidance;
use floret_core::params::Params;
use floret_pipeline::Perception;
use floret_sim::{Harvester, Scenario, Simulation};

const FRAMES_PER_SECOND: usize = 30;

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 43_000)]
    seed: u64,
    #[arg(long, default_value_t = 180)]
    seconds: usize,
}

fn main() -> Result<()> {
    let Arguments { seed, seconds } = Arguments::parse();
    let row = Simulation::new(Scenario::SHIFT.with_plants(seconds * 2 / 3)?, seed)?;
    let mut params = Params::default();
    params.mount.height_m = Some(1.0);
    let (mut harvester, mut perception) =
        (Harvester::new(&params, row.crop()), Perception::new(&params)?);
    let (mut rows, mut faulty_plans, mut softest) = (BTreeSet::new(), 0, f64::MAX);
    for first in (0..seconds).map(|second| second * FRAMES_PER_SECOND) {
        let frames = row.render_all(first..first + FRAMES_PER_SECOND).into_iter().flatten();
        for (index, rendered) in (first..).zip(frames) {
            let seen = perception
                .perceive(rendered?.frame, Guidance { has_odometry: true, is_sideways: false })?
                .observation;
            let Some(plan) = harvester.step(&row.drive, index, Some(seen)) else { continue };
            rows.extend(plan.run_id);
            softest = softest.min(plan.status.sharpness.unwrap_or(f64::MAX));
            if !plan.faults.is_empty() {
                faulty_plans += 1;
                println!(
                    "frame {index}: {:?}",
                    plan.faults.iter().map(|fault| fault.kind).collect::<Vec<_>>()
                );
            }
        }
    }
    println!(
        "{seconds} s over {} rows: {faulty_plans} plans with a fault; the softest frame had {softest:.2} of the norm",
        rows.len()
    );
    ensure!(faulty_plans == 0, "healthy driving raised a fault");
    Ok(())
}
