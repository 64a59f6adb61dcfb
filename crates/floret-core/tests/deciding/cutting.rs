//! The contract with the cutter: scheduling, commitment, reports and the advised speed.

use floret_core::cutter::{CutReport, Outcome};
use floret_core::engine::Input;
use floret_core::grading::Decision::{self, *};
use floret_core::health::FaultKind::{CutterSilent, MotionLost};
use floret_core::params::Value;
use floret_core::picture::Picture;

use crate::drive::{CLEAR, Drive, Plant, plant};
use crate::{faults, row};

fn with(plants: Vec<Plant>, numbers: &[(&'static str, f64)]) -> Drive {
    let changes: Vec<_> = numbers.iter().map(|(name, n)| (*name, Value::Number(*n))).collect();
    Drive::new(plants, &changes)
}

fn sized(diameters_mm: &[f64]) -> Vec<Plant> {
    row(&diameters_mm.iter().map(|mm| (*mm, 2.0)).collect::<Vec<_>>())
}

fn decisions(drive: Drive) -> Vec<Decision> {
    drive.finish().iter().map(|head| head.decision).collect()
}

fn report(drive: &mut Drive, run_id: u64, head_id: u64, outcome: Outcome) -> CutReport {
    let report = CutReport { run_id, head_id, outcome };
    drive.core.step(drive.now, Input::Report(report));
    report
}

#[test]
fn one_arm_takes_two_middling_heads_over_the_large_one_between_but_not_two_small_ones() {
    // An arm has time for every other plant.
    let cutter = [("cutter.cycle_s", 1.2), ("cutter.distance_m", 3.0)];
    for (diameters_mm, expected) in [
        ([140.0, 190.0, 140.0], [Cut, NoTime, Cut]),
        ([105.0, 195.0, 105.0], [NoTime, Cut, NoTime]),
    ] {
        let mut drive = with(sized(&diameters_mm), &cutter);
        drive.go(0.5, 9.0);
        assert_eq!(decisions(drive), expected);
    }
}

#[test]
fn a_band_that_is_raised_in_mid_row_spares_every_head_that_is_not_yet_committed() {
    let mut drive = with(sized(&[140.0; 4]), &[]);
    while !drive.targets.values().any(|target| target.is_committed) {
        drive.go(0.5, 0.1);
    }
    assert!(drive.core.plan().targets.len() > 2);
    let raised = vec![("grade.min_diameter_mm".into(), Value::Number(160.0))];
    drive.core.step(drive.now, Input::Retune(raised, None));
    assert_eq!(drive.core.plan().targets.len(), 1);
    drive.go(0.5, 6.0);
    assert_eq!(decisions(drive), [Cut, TooSmall, TooSmall, TooSmall]);
}

#[test]
fn new_parameters_do_not_rewrite_why_a_head_that_has_gone_by_was_left() {
    let mut drive = with(sized(&[190.0, 140.0]), &[("cutter.cycle_s", 3.0)]);
    drive.go(0.5, 6.0);
    let raised = vec![("grade.min_diameter_mm".into(), Value::Number(195.0))];
    drive.core.step(drive.now, Input::Retune(raised, None));
    assert_eq!(decisions(drive), [Cut, NoTime]);
}

#[test]
fn a_second_arm_takes_what_the_first_has_no_time_for_and_strikes_farther_back() {
    let mut drive = with(sized(&[140.0; 4]), &[("cutter.cycle_s", 1.2), ("cutter.arms", 2.0)]);
    drive.go(0.5, 8.0);
    let arms: Vec<usize> = drive.targets.values().map(|target| target.arm).collect();
    assert!(arms.len() == 4 && arms.windows(2).all(|pair| pair[0] != pair[1]), "{arms:?}");
    for target in drive.targets.values() {
        assert!(target.is_committed && target.to_go_m < 0.02);
        assert!(
            (target.crown_machine.x - target.to_go_m + 1.5 + 0.5 * target.arm as f64).abs() < 1e-9
        );
    }
}

#[test]
fn a_head_out_of_reach_or_too_far_to_travel_to_is_left() {
    let mut plants = sized(&[150.0, 140.0, 140.0, 140.0, 140.0]);
    plants[1].crown_m[1] = 0.14;
    plants[3].crown_m[1] = -0.2;
    plants[4].crown_m[2] = 0.65;
    let cutter = [
        ("cutter.side_reach_m", 0.15),
        ("cutter.max_height_m", 0.45),
        ("cutter.travel_m_per_s", 0.1),
    ];
    let mut drive = with(plants, &cutter);
    drive.go(0.5, 8.0);
    assert_eq!(decisions(drive), [Cut, NoTime, Cut, OutOfReach, OutOfReach]);
}

#[test]
fn a_head_left_for_lack_of_time_is_offered_when_the_driver_backs_up_for_it() {
    let mut drive = with(sized(&[150.0, 140.0]), &[("cutter.cycle_s", 3.0)]);
    drive.go(0.5, 5.0);
    assert_eq!(std::mem::take(&mut drive.targets).values().filter(|t| t.is_committed).count(), 1);
    drive.go(-0.5, 2.5);
    drive.go(0.5, 3.0);
    assert_eq!(drive.targets.keys().collect::<Vec<_>>(), [&2]);
}

#[test]
fn a_committed_target_neither_moves_nor_gives_way_and_has_no_arrival_while_the_machine_is_lost() {
    let mut drive = with(sized(&[110.0, 190.0]), &[("cutter.cycle_s", 1.5)]);
    (drive.has_flow, drive.odometry_gain) = (true, 1.05);
    let committed = drive.go(0.2, 8.7).targets[0].clone();
    assert!(committed.is_committed && committed.head_id == 1);
    // At this speed the heavier head would have been taken in its place.
    let targets = drive.go(0.32, 0.3).targets;
    assert_eq!((targets.len(), targets[0].crown_ground), (1, committed.crown_ground));

    drive.go(0.0, 0.5);
    (drive.has_flow, drive.has_odometry) = (false, false);
    let plan = drive.go(0.03, 0.3);
    assert!(faults(&plan).contains(&MotionLost));
    let left: Vec<_> =
        plan.targets.iter().map(|t| (t.head_id, t.is_committed, t.is_located, t.arrival)).collect();
    assert_eq!(left, [(1, true, false, None)]);
}

#[test]
fn a_committed_target_that_was_lost_stays_lost_when_the_other_heads_are_found_again() {
    let mut plants = sized(&[140.0; 5]);
    for (index, plant) in plants.iter_mut().enumerate() {
        plant.features = (0..5).map(|i| if i == index { 90 } else { 10 }).collect();
    }
    plants[4].crown_m[0] = 1.8;
    let mut drive = with(plants, &[]);
    (drive.has_odometry, drive.has_flow) = (false, true);
    assert!(drive.go(0.1, 17.2).targets[0].is_committed);
    drive.has_flow = false;
    drive.go(0.0, 0.6);
    drive.has_flow = true;
    let plan = drive.go(0.1, 0.5);
    let (committed, others) = plan.targets.split_first().unwrap();
    assert!(committed.is_committed && !committed.is_located && committed.arrival.is_none());
    assert!(others.len() > 2 && others.iter().all(|target| drive.misplacement_m(target) < 0.01));
    drive.go(0.1, 4.0);
    assert_eq!(decisions(drive)[0], PositionLost);
}

#[test]
fn whatever_the_machine_does_an_arrival_is_ahead_and_agrees_with_the_distance() {
    let mut drive = with(sized(&[140.0; 8]), &[]);
    let (mut with_arrival, mut without) = (0, 0);
    for tenths in [2, 4, 6, 6, 6, 4, 2, 0, 0, 0, -2, -4, -2, 0, 0].repeat(8) {
        for _ in 0..6 {
            let plan = drive.go(f64::from(tenths) / 10.0, 1.0 / 30.0);
            for target in &plan.targets {
                assert!(drive.misplacement_m(target) < 1e-3);
                match target.arrival.map(|at| at.seconds_since(plan.stamp)) {
                    Some(in_s) => {
                        assert!(
                            in_s > 0.0 && (in_s * plan.speed_m_per_s - target.to_go_m).abs() < 1e-6
                        );
                        with_arrival += 1;
                    }
                    None => {
                        assert!(plan.speed_m_per_s <= 0.02 + 1e-9);
                        without += 1;
                    }
                }
            }
        }
    }
    assert!(with_arrival > 100 && without > 100);
}

#[test]
fn a_report_is_acknowledged_for_a_second_and_ends_only_its_own_runs_target() {
    let mut drive = with(sized(&[140.0]), &[]);
    drive.go(0.5, 1.5);
    let earlier_run = report(&mut drive, 6, 1, Outcome::Cut);
    let plan = drive.go(0.0, 0.5);
    assert_eq!((plan.acknowledged, plan.targets.len()), (vec![earlier_run], 1));
    let refusal = report(&mut drive, 7, 1, Outcome::Refused);
    let plan = drive.go(0.0, 0.7);
    assert_eq!((plan.acknowledged, plan.targets), (vec![refusal], vec![]));
}

#[test]
fn a_silent_cutter_is_a_fault_until_it_reports_something_new() {
    let mut drive = with(sized(&[140.0; 9]), &[]);
    drive.go(0.5, 3.9);
    report(&mut drive, 7, 1, Outcome::Cut);
    assert_eq!(faults(&drive.go(0.5, 0.5)), []);
    for _ in 0..3 {
        report(&mut drive, 7, 1, Outcome::Cut);
        drive.go(0.5, 0.5);
    }
    let plan = drive.core.plan();
    assert!(faults(&plan) == [CutterSilent] && !plan.targets.is_empty());
    report(&mut drive, 7, 2, Outcome::Missed);
    assert_eq!(faults(&drive.go(0.5, 0.1)), []);
}

#[test]
fn heads_that_the_end_of_the_row_keeps_from_the_knife_are_not_recorded_as_cut() {
    let mut drive = with(sized(&[140.0, 140.0, 80.0, 140.0]), &[]);
    assert!(drive.go(0.5, 4.4).targets[0].is_committed);
    drive.core.step(drive.now, Input::Disarm);
    let plan = drive.go(0.5, 4.0);
    assert_eq!((plan.targets, plan.advised_speed_m_per_s), (vec![], 0.0));
    assert_eq!(decisions(drive), [Cut, Disarmed, TooSmall, Disarmed]);
}

/// Drives as advised, and gives the advice at each frame.
fn follow_advice(drive: &mut Drive, distance_m: f64) -> Vec<f64> {
    let mut advice = vec![0.0];
    while drive.x_m < distance_m {
        advice.push(drive.go(advice[advice.len() - 1], 1.0 / 30.0).advised_speed_m_per_s);
    }
    advice.into_iter().skip_while(|m_per_s| *m_per_s == 0.0).collect()
}

#[test]
fn the_advice_suits_the_ripeness_of_the_row_and_changes_gently() {
    let diameters_mm =
        [[140.0; 12].as_slice(), &[70.0, 70.0, 70.0, 70.0, 70.0, 140.0].repeat(10)].concat();
    let mut drive = with(sized(&diameters_mm), &[("cutter.cycle_s", 3.0)]);
    let dense = follow_advice(&mut drive, 5.0);
    assert!((0.1..0.4 / 3.0).contains(&dense[dense.len() - 1]), "{dense:?}");
    let sparse = follow_advice(&mut drive, 31.0);
    assert!(sparse[sparse.len() - 1] > 0.4);
    assert!(sparse.windows(2).all(|pair| (-0.151..0.021).contains(&((pair[1] - pair[0]) * 30.0))));
    assert!(!decisions(drive).contains(&NoTime));
}

#[test]
fn the_advice_is_lower_when_many_heads_are_unsure_or_the_pictures_are_soft() {
    let advice = |plants: Vec<Plant>, fine_variance: f32| {
        let mut drive = with(plants, &[]);
        drive.go(0.5, 3.0);
        drive.picture = Picture { fine_variance, ..CLEAR };
        let plan = drive.go(0.5, 7.0);
        assert_eq!(faults(&plan), []);
        plan.advised_speed_m_per_s
    };
    let unsure = (1..=12).map(|i| plant(0.4 * f64::from(i), 101.0, 6.0)).collect();
    assert_eq!(advice(sized(&[140.0; 12]), CLEAR.fine_variance), 0.83);
    assert!(advice(unsure, CLEAR.fine_variance) < 0.6);
    assert!(advice(sized(&[140.0; 12]), 0.3 * CLEAR.fine_variance) < 0.75);
}
