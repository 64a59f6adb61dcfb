//! The closed-loop figures: a simulated driver follows the advice, and a simulated cutter the plan.

mod strikes;

use anyhow::Result;
use clap::Parser;
use floret_core::mass::MassModel;
use floret_core::observation::Guidance;
use floret_core::params::Params;
use floret_core::plan::HarvestPlan;
use floret_core::time::Timestamp;
use floret_pipeline::Perception;
use floret_sim::{
    Drive, Harvester, KnifeError, ObservedRow, Scenario, Simulation, Tally, frame_stamp,
};
use nalgebra::Vector2;
use rayon::prelude::*;

/// Each row has its own calibration errors.
const ROWS: u64 = 20;
const HEADS_PER_ROW: usize = 50;
const RENDERED_ROWS: u64 = 6;
const FRAMES_PER_SECOND: usize = 30;

#[derive(Parser)]
struct Arguments {
    /// The first row's
    #[arg(long, default_value_t = 40_000)]
    seed: u64,
    /// Render a few rows, and use the real detector, in place of the rest
    #[arg(long)]
    rendered: bool,
}

#[derive(Default)]
struct Figures {
    tally: Tally,
    speeds_m_per_s: Vec<f64>,
    /// Each stroke's error along the row and across it: its row's mean, and the rest.
    errors_mm: Vec<[Vector2<f64>; 2]>,
    /// How much the advice changed in each second.
    changes_m_per_s: Vec<f64>,
    faulty_plans: usize,
}

impl Figures {
    fn add(
        &mut self,
        harvester: &Harvester,
        drive: &Drive,
        params: &Params,
        plans: &[HarvestPlan],
    ) {
        let earlier = self.tally.off_mm.len();
        harvester.crop.add_to(&mut self.tally, drive, params);
        let off_mm =
            self.tally.off_mm[earlier..].iter().map(|[x_mm, y_mm, _]| Vector2::new(*x_mm, *y_mm));
        let mean_mm = off_mm.clone().sum::<Vector2<f64>>() / off_mm.len() as f64;
        self.errors_mm.extend(off_mm.map(|mm| [mean_mm, mm - mean_mm]));
        self.speeds_m_per_s.extend(plans.iter().map(|plan| plan.speed_m_per_s));
        let advice = plans.iter().skip(FRAMES_PER_SECOND).step_by(FRAMES_PER_SECOND);
        let advice: Vec<f64> = advice.map(|plan| plan.advised_speed_m_per_s).collect();
        self.changes_m_per_s.extend(advice.windows(2).map(|pair| (pair[1] - pair[0]).abs()));
        self.faulty_plans += plans.iter().filter(|plan| !plan.faults.is_empty()).count();
    }

    fn km_per_h(&self) -> f64 {
        3.6 * self.speeds_m_per_s.iter().sum::<f64>() / self.speeds_m_per_s.len() as f64
    }

    fn print(&self, name: &str, truth_fed: Option<&Self>) {
        let Self { tally, .. } = self;
        let ground_mm = percentile_95(tally.off_mm.iter().map(|[x_mm, y_mm, _]| x_mm.hypot(*y_mm)));
        let height_mm = percentile_95(tally.off_mm.iter().map(|[.., z_mm]| z_mm.abs()));
        let outside_mm = tally.wrongly_cut_mm.iter().map(|mm| (100.0 - mm).max(mm - 200.0));
        println!(
            "| {name} | {} | {:.1}% | {:.1}% | {ground_mm:.1}, {height_mm:.1} | {}, {} | {} ({:.1}) | {:.2} | {} | {:.2} |",
            tally.ripe_and_reachable,
            100.0 * tally.share_cut_within(15.0),
            100.0 * tally.share_cut_within(f64::MAX),
            tally.double_cuts,
            tally.strokes_on_bare_ground,
            tally.wrongly_cut_mm.len(),
            outside_mm.fold(0.0, f64::max),
            self.km_per_h(),
            truth_fed.map_or(String::new(), |ideal| format!(
                "{:.0}%",
                100.0 * self.km_per_h() / ideal.km_per_h()
            )),
            3.6 * percentile_95(self.changes_m_per_s.iter().copied()),
        );
        let [bias_mm, scatter_mm] = [0, 1].map(|part| {
            let squares = self.errors_mm.iter().map(|mm| mm[part].map(|mm| mm * mm));
            <[f64; 2]>::from(
                (squares.sum::<Vector2<f64>>() / self.errors_mm.len() as f64).map(f64::sqrt),
            )
        });
        let unbiased = self.errors_mm.iter().filter(|[_, mm]| mm.norm() <= 15.0).count();
        eprintln!(
            "along and across, mm: rows' bias {bias_mm:.1?}, scatter {scatter_mm:.1?}; with no bias, {:.1}% within 15",
            100.0 * unbiased as f64 / tally.ripe_and_reachable as f64
        );
        eprintln!(
            "ripe heads left, mm: {:.0?}; plans with a fault: {}",
            tally.ripe_left_mm, self.faulty_plans
        );
    }
}

fn main() -> Result<()> {
    let Arguments { seed, rendered } = Arguments::parse();
    println!(
        "| cutter | ripe and reachable | cut within 15 mm | struck | 95% within, mm: ground, height | twice, bare ground \
         | unripe cut (most mm out) | km/h | of truth-fed | 95% of changes, km/h a second |\n|{}",
        " --- |".repeat(10)
    );
    let scenario: Scenario = "d435-1kmh".parse()?;
    if rendered {
        render(scenario, seed, &cutter(1, 1.0))?.print("1 arm, 1 s, rendered", None);
        return Ok(());
    }
    let cutters = [(1, 3.0), (3, 3.0), (1, 1.0), (3, 1.0)];
    let name =
        |(arms, cycle_s)| format!("{arms} arm{}, {cycle_s} s", if arms > 1 { "s" } else { "" });
    for (arms, cycle_s) in cutters {
        let advised = |row: fn(ObservedRow) -> ObservedRow| {
            observe(scenario, seed, &cutter(arms, cycle_s), true, row)
        };
        advised(|row| row).print(&name((arms, cycle_s)), Some(&advised(ObservedRow::flawless)));
    }

    let mut errors_deg = Vec::new();
    let calibrated = observe_rigs(
        scenario,
        seed,
        true,
        |row| row,
        |seed| {
            let rig = strikes::calibrated(&cutter(1, 3.0), seed)?;
            errors_deg.push(rig.heading_error_deg.abs());
            Ok((rig.params, rig.knife_error))
        },
    )?;
    calibrated.print("1 arm, 3 s, set crooked and then calibrated", None);
    eprintln!("the headings found are out by, in degrees: {errors_deg:.2?}");

    println!(
        "\n| share of all ripe heads cut | 1 km/h | 2 km/h | 3 km/h |\n|{}",
        " --- |".repeat(4)
    );
    for (arms, cycle_s) in cutters {
        let shares = at_steady_speeds(|scenario| {
            let Figures { tally, .. } =
                observe(scenario, seed, &cutter(arms, cycle_s), false, |row| row);
            let cut = tally.share_cut_within(40.0) * tally.ripe_and_reachable as f64;
            format!("{:.1}%", 100.0 * cut / tally.ripe as f64)
        })?;
        println!("| {} | {shares} |", name((arms, cycle_s)));
    }

    println!(
        "\n| mass over first come, first served | 1 km/h | 2 km/h | 3 km/h |\n|{}",
        " --- |".repeat(4)
    );
    for (arms, cycle_s) in cutters {
        let gains = at_steady_speeds(|scenario| {
            let (dense, params) =
                (Scenario { diameters_m: [0.1, 0.2], ..scenario }, cutter(arms, cycle_s));
            let ours_g = observe(dense, seed, &params, false, ObservedRow::flawless).tally.mass_g;
            format!("{:+.1}%", 100.0 * (ours_g / first_come_g(dense, seed, &params) - 1.0))
        })?;
        println!("| {} | {gains} |", name((arms, cycle_s)));
    }
    Ok(())
}

fn cutter(arms: usize, cycle_s: f64) -> Params {
    let mut params = Params::default();
    (params.mount.height_m, params.cutter.arms, params.cutter.cycle_s) = (Some(1.0), arms, cycle_s);
    params
}

fn at_steady_speeds(cell: impl Fn(Scenario) -> String + Sync) -> Result<String> {
    let cells =
        [1, 2, 3].par_iter().map(|km_per_h| Ok(cell(format!("d435-{km_per_h}kmh").parse()?)));
    Ok(cells.collect::<Result<Vec<_>>>()?.join(" | "))
}

fn observe(
    scenario: Scenario,
    seed: u64,
    params: &Params,
    is_advised: bool,
    change: fn(ObservedRow) -> ObservedRow,
) -> Figures {
    let rig = |_| Ok((params.clone(), KnifeError::default()));
    observe_rigs(scenario, seed, is_advised, change, rig).unwrap_or_default()
}

/// `rig` gives each seed's parameters, and how its cutter really is.
fn observe_rigs(
    scenario: Scenario,
    seed: u64,
    is_advised: bool,
    change: fn(ObservedRow) -> ObservedRow,
    mut rig: impl FnMut(u64) -> Result<(Params, KnifeError)>,
) -> Result<Figures> {
    let mut figures = Figures::default();
    for seed in seed..seed + ROWS {
        let (params, knife_error) = &rig(seed)?;
        let mut row = change(ObservedRow::new(scenario, seed, HEADS_PER_ROW));
        if is_advised {
            row.drive.hand_over();
        }
        let (mut harvester, mut observer) = (Harvester::new(params, row.crop()), row.observer());
        harvester.knife_error = *knife_error;
        let mut plans = Vec::new();
        while !harvester.crop.is_passed(&row.drive, params, frame_stamp(plans.len())) {
            let seen = row.observe(&mut observer, plans.len());
            let Some(plan) = harvester.step(&row.drive, plans.len(), seen) else { break };
            row.drive.advise(plan.stamp, plan.advised_speed_m_per_s);
            plans.push(plan);
        }
        figures.add(&harvester, &row.drive, params, &plans);
    }
    Ok(figures)
}

fn render(scenario: Scenario, seed: u64, params: &Params) -> Result<Figures> {
    // The driver's reaction time has settled the drive this far ahead.
    const BATCH: usize = 8;
    let mut figures = Figures::default();
    for seed in seed..seed + RENDERED_ROWS {
        let mut row = Simulation::new(scenario.with_plants(25)?, seed)?;
        row.drive.hand_over();
        let (mut harvester, mut perception) =
            (Harvester::new(params, row.crop()), Perception::new(params)?);
        let mut plans = Vec::new();
        while !harvester.crop.is_passed(&row.drive, params, frame_stamp(plans.len())) {
            for rendered in row.render_all(plans.len()..plans.len() + BATCH).into_iter().flatten() {
                let seen = perception
                    .perceive(rendered?.frame, Guidance { has_odometry: true, is_sideways: false })?
                    .observation;
                let Some(plan) = harvester.step(&row.drive, plans.len(), Some(seen)) else { break };
                row.drive.advise(plan.stamp, plan.advised_speed_m_per_s);
                plans.push(plan);
            }
        }
        figures.add(&harvester, &row.drive, params, &plans);
    }
    Ok(figures)
}

/// Each head goes to the first arm that is free for it. It knows the true arrival times.
fn first_come_g(scenario: Scenario, seed: u64, params: &Params) -> f64 {
    let (cutter, mut mass_g) = (&params.cutter, 0.0);
    for seed in seed..seed + ROWS {
        let row = ObservedRow::new(scenario, seed, HEADS_PER_ROW);
        let mut struck = vec![(Timestamp::default(), Vector2::zeros()); cutter.arms];
        for (when, crown, diameter_mm) in row.crop().arrivals(&row.drive, params) {
            let is_free = |(then, at_m): &&mut (Timestamp, Vector2<f64>)| {
                let travel_s = (crown.yz().coords - at_m).norm() / cutter.travel_m_per_s;
                when.seconds_since(*then) > cutter.cycle_s + travel_s
            };
            if let Some(arm) = struck.iter_mut().find(is_free) {
                *arm = (when, crown.yz().coords);
                mass_g += MassModel::default().mass_g(diameter_mm);
            }
        }
    }
    mass_g
}

fn percentile_95(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() * 95 / 100).copied().unwrap_or(f64::NAN)
}
