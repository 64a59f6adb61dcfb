//! A shift on simulated observations, with things going wrong at random.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use floret_core::engine::Input;
use floret_core::motion::OdometrySample;
use floret_core::observation::Observation;
use floret_core::params::{Params, Value};
use floret_core::plan::HarvestPlan;
use floret_core::time::Timestamp;
use floret_sim::{Harvester, ObservedRow, Scenario, Tally, frame_stamp};
use nalgebra::Translation3;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use strum::VariantArray;

const LONGEST_MISHAP_FRAMES: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
enum Mishap {
    NoFrames,
    Dark,
    NoDepth,
    WildStamps,
    LateFrames,
    NoOdometry,
    OdometryJump,
    WildOdometryStamps,
    NothingAtAll,
    LostPlans,
    Crash,
    Retuning,
}

/// One begins about once in `every_frames`. `watch` sees the harvester after each frame.
/// It fails at the first plan or stroke that breaks a promise.
pub fn shift(
    seed: u64,
    heads: usize,
    every_frames: u32,
    mut watch: impl FnMut(usize, &mut Harvester),
) -> Result<Tally> {
    let mut params = Params::default();
    (params.mount.height_m, params.cutter.arms, params.cutter.cycle_s) = (Some(1.0), 2, 0.5);
    let (mut row, mut dice) =
        (ObservedRow::new(Scenario::SHIFT, seed, heads), rand_pcg::Pcg64::seed_from_u64(seed));
    let (mut harvester, mut observer) = (Harvester::new(&params, row.crop()), row.observer());
    let (mut index, mut mishap, mut history, mut slip_m, mut marks) = (0, None, Vec::new(), 0.0, 0);
    let mut false_stamps = BTreeMap::new();
    while !harvester.crop.is_passed(&row.drive, &params, frame_stamp(index)) {
        mishap = mishap.filter(|(_, until)| index < *until);
        if mishap.is_none() && dice.random_ratio(1, every_frames) {
            let frames = dice.random_range(1..LONGEST_MISHAP_FRAMES);
            mishap = Mishap::VARIANTS.choose(&mut dice).map(|kind| (*kind, index + frames));
            history.push((index, mishap));
            if matches!(mishap, Some((Mishap::OdometryJump, _))) {
                slip_m += dice.random_range(-2.0..2.0);
            }
        }
        let (kind, wild_s) =
            (mishap.map(|(kind, _)| kind), dice.random_range(-1.0_f64..1.0).powi(3) * 3.0);
        harvester.wheels = Box::new(move |sample| wheels(sample, kind, slip_m, wild_s));
        harvester.controller.lost_plans = if kind == Some(Mishap::LostPlans) { 0.7 } else { 0.02 };
        match (kind, &mut harvester.core) {
            (Some(Mishap::Crash), _) => harvester.core = None,
            (_, None) => harvester.restart(),
            (Some(Mishap::Retuning), Some(core)) => {
                let least_mm = Value::Number(dice.random_range(95.0..105.0));
                core.step(
                    frame_stamp(index),
                    Input::Retune(vec![("grade.min_diameter_mm".into(), least_mm)], None),
                );
            }
            _ => {}
        }
        let seen = row.observe(&mut observer, index);
        let seen = seen.and_then(|seen| camera(seen, kind, wild_s, &mut false_stamps));
        let plan = harvester.step(&row.drive, index, seen);
        let lately = || &history[history.len().saturating_sub(3)..];
        ensure!(
            plan.as_ref().is_none_or(is_sound),
            "seed {seed}, frame {index}, after {:?}: {plan:?}",
            lately()
        );
        let (earlier, fresh) = harvester.crop.marks.split_at(marks);
        for mark in fresh {
            let is_second = earlier.iter().rev().take(100).any(|first| first.head == mark.head);
            ensure!(!is_second, "seed {seed}, frame {index}, after {:?}: a second cut", lately());
            row.take(mark.head);
        }
        let is_bare = harvester.crop.strokes_on_bare_ground > 0;
        ensure!(!is_bare, "seed {seed}, frame {index}, after {:?}: bare ground", lately());
        marks += fresh.len();
        harvester.core.iter_mut().for_each(|core| drop(core.take_finished()));
        watch(index, &mut harvester);
        index += 1;
    }
    let mut tally = Tally::default();
    harvester.crop.add_to(&mut tally, &row.drive, &params);
    Ok(tally)
}

fn wheels(
    mut sample: OdometrySample,
    kind: Option<Mishap>,
    slip_m: f64,
    wild_s: f64,
) -> Option<OdometrySample> {
    sample.ground_from_machine =
        (Translation3::new(slip_m, 0.0, 0.0) * sample.ground_from_machine.isometry()).into();
    match kind {
        Some(Mishap::NoOdometry | Mishap::NothingAtAll) => return None,
        Some(Mishap::WildOdometryStamps) => sample.stamp = sample.stamp.plus_seconds(wild_s),
        _ => {}
    }
    Some(sample)
}

/// `false_stamps` has those that frames were given, by their true ones.
fn camera(
    mut seen: Observation,
    kind: Option<Mishap>,
    wild_s: f64,
    false_stamps: &mut BTreeMap<Timestamp, Timestamp>,
) -> Option<Observation> {
    match kind {
        Some(Mishap::NoFrames | Mishap::NothingAtAll) => return None,
        Some(Mishap::Dark) => (seen.picture.mean_level, seen.motion) = (3.0, None),
        Some(Mishap::NoDepth) => {
            (seen.depth_fill, seen.sightings, seen.motion) = (0.0, Vec::new(), None)
        }
        Some(Mishap::WildStamps | Mishap::LateFrames) => {
            let error_s = if kind == Some(Mishap::LateFrames) { -1.0 } else { wild_s };
            false_stamps.insert(seen.stamp, seen.stamp.plus_seconds(error_s));
        }
        _ => {}
    }
    for stamp in seen.motion.iter_mut().map(|motion| &mut motion.since).chain([&mut seen.stamp]) {
        *stamp = *false_stamps.get(stamp).unwrap_or(stamp);
    }
    Some(seen)
}

/// Every number is finite, and no target has had its moment.
fn is_sound(plan: &HarvestPlan) -> bool {
    let status = plan.status;
    let numbers = plan.targets.iter().flat_map(|target| {
        let own = [
            target.cut_height_m,
            target.to_go_m,
            target.mass_g,
            target.size.diameter_m,
            target.size.diameter_sd_m,
        ];
        own.into_iter()
            .chain([target.crown_ground.coords.norm(), target.crown_machine.coords.norm()])
    });
    let own = [
        plan.speed_m_per_s,
        plan.advised_speed_m_per_s,
        status.frame_age_s,
        status.clock_offset_s,
        status.odometry_scale,
    ];
    numbers.chain(own).all(f64::is_finite)
        && plan
            .targets
            .iter()
            .all(|target| target.to_go_m > 0.0 && target.arrival.is_none_or(|at| at >= plan.stamp))
}
