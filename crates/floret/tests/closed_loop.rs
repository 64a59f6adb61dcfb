//! The core with a simulated driver and cutter, on simulated observations.

#[path = "../examples/closed_loop/strikes.rs"]
mod strikes;

use floret_core::params::Params;
use floret_core::plan::HarvestPlan;
use floret_sim::{Harvester, ObservedRow, Scenario, Tally, frame_stamp};

fn cutter(arms: usize, cycle_s: f64) -> Params {
    let mut params = Params::default();
    (params.mount.height_m, params.cutter.arms, params.cutter.cycle_s) = (Some(1.0), arms, cycle_s);
    params
}

/// `meddle` is called before each frame, with the last plan.
fn harvest(
    row: &mut ObservedRow,
    params: &Params,
    mut meddle: impl FnMut(&mut Harvester, usize, Option<&HarvestPlan>),
) -> Tally {
    let (mut harvester, mut observer) = (Harvester::new(params, row.crop()), row.observer());
    let (mut index, mut plan, mut advice_m_per_s) = (0, None, 0.0);
    while !harvester.crop.is_passed(&row.drive, params, frame_stamp(index)) {
        assert!(index < 200_000, "the machine has stopped: {plan:?}");
        meddle(&mut harvester, index, plan.as_ref());
        plan = harvester.step(&row.drive, index, row.observe(&mut observer, index));
        // While the node is down, the driver has not noticed, and holds the speed.
        advice_m_per_s = plan.as_ref().map_or(advice_m_per_s, |plan| plan.advised_speed_m_per_s);
        row.drive.advise(frame_stamp(index), advice_m_per_s);
        index += 1;
    }
    let mut tally = Tally::default();
    harvester.crop.add_to(&mut tally, &row.drive, params);
    assert_eq!((tally.double_cuts, tally.strokes_on_bare_ground), (0, 0));
    tally
}

#[test]
fn at_the_advised_speed_hardly_a_head_is_left_for_lack_of_time() -> anyhow::Result<()> {
    // A quicker cutter allows speeds from which a driver cannot always slow down for a clump.
    for (seed, params, most_left) in [(41_000, cutter(1, 3.0), 0), (41_001, cutter(2, 1.5), 3)] {
        let mut row = ObservedRow::new("d435-1kmh".parse()?, seed, 300);
        row.drive.hand_over();
        let tally = harvest(&mut row, &params, |_, _, plan| {
            assert!(plan.is_none_or(|plan| plan.faults.is_empty()))
        });
        let plainly_ripe = tally.ripe_left_mm.iter().filter(|mm| (108.0..192.0).contains(*mm));
        assert!(plainly_ripe.count() <= most_left, "{:?}", tally.ripe_left_mm);
        assert!(tally.share_cut_within(params.cutter.tolerance_m * 1e3) > 0.95);
        assert!(
            tally.wrongly_cut_mm.iter().all(|mm| (90.0..220.0).contains(mm)),
            "{:?}",
            tally.wrongly_cut_mm
        );
    }
    Ok(())
}

#[test]
fn restarts_and_the_loss_of_half_the_plans_cause_no_second_cut() -> anyhow::Result<()> {
    // So near the camera, a head can be committed by one run and still be seen by the next.
    let mut close = cutter(2, 0.1);
    (close.cutter.distance_m, close.cutter.arm_spacing_m) = (0.25, 0.2);
    for (seed, scenario, params) in
        [(41_002, "d435-2kmh", cutter(2, 0.5)), (41_003, "d435-1kmh", close)]
    {
        let mut row = ObservedRow::new(scenario.parse()?, seed, 400);
        let (mut restarts, mut due) = (0, 200);
        let tally = harvest(&mut row, &params, |harvester, index, plan| {
            harvester.controller.lost_plans = 0.5;
            let is_striking =
                plan.is_some_and(|plan| plan.targets.iter().any(|target| target.is_committed));
            if index >= due && harvester.core.is_none() {
                harvester.restart();
                (restarts, due) = (restarts + 1, index + 200 + restarts);
            } else if index >= due && is_striking {
                (harvester.core, due) = (None, index + 1 + restarts % 4 * 10);
            }
        });
        assert!(restarts > 20 && tally.off_mm.len() > 100, "{restarts}, {}", tally.off_mm.len());
    }
    Ok(())
}

#[test]
fn ten_strikes_put_a_crooked_late_cutter_back_on_its_heads() -> anyhow::Result<()> {
    let (mut squares_deg2, mut shares) = (0.0, [0.0; 2]);
    for seed in 41_010..41_018 {
        let drawn = cutter(1, 0.5);
        let rig = strikes::calibrated(&drawn, seed)?;
        squares_deg2 += rig.heading_error_deg.powi(2) / 8.0;
        for (params, share) in [&drawn, &rig.params].into_iter().zip(&mut shares) {
            let mut row = ObservedRow::new("d435-2kmh".parse()?, seed, 40);
            let tally = harvest(&mut row, params, |harvester, _, _| {
                harvester.knife_error = rig.knife_error
            });
            let near = tally
                .off_mm
                .iter()
                .filter(|[x_mm, y_mm, z_mm]| x_mm.hypot(*y_mm).max(z_mm.abs()) < 15.0);
            *share += near.count() as f64 / tally.off_mm.len() as f64 / 8.0;
        }
    }
    assert!(
        squares_deg2.sqrt() < 0.15 && shares[0] < 0.3 && shares[1] > 0.97,
        "{}, {shares:?}",
        squares_deg2.sqrt()
    );
    Ok(())
}

#[test]
fn half_an_hour_with_gaps_shade_stops_and_headlands_raises_no_fault() {
    let mut row = ObservedRow::new(Scenario::SHIFT, 41_004, 800);
    let (mut frames, mut rows) = (0, 0);
    harvest(&mut row, &cutter(1, 3.0), |_, index, plan| {
        assert!(plan.is_none_or(|plan| plan.faults.is_empty()), "frame {index}: {plan:?}");
        (frames, rows) = (index, rows.max(plan.and_then(|plan| plan.run_id).unwrap_or(0)));
    });
    assert!(frames > 30 * 60 * 30 && rows > 10, "{frames} frames, {rows} rows");
}
