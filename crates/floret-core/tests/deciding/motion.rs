//! Odometry, the pictures and the clocks, and what happens when they fail.

use floret_core::engine::Input;
use floret_core::grading::Decision;
use floret_core::health::FaultKind::*;
use floret_core::motion::OdometrySample;
use floret_core::params::Value;

use crate::drive::{Drive, plant};
use crate::{faults, row};

fn ripe_row(plants: usize, changes: &[(&str, Value)]) -> Drive {
    Drive::new(row(&vec![(140.0, 2.0); plants]), changes)
}

#[track_caller]
fn assert_each_cut_once(drive: Drive) {
    let (plants, targets) = (drive.plants.len(), drive.targets.len());
    let decisions: Vec<_> = drive.finish().iter().map(|head| head.decision).collect();
    assert_eq!((targets, decisions), (plants, vec![Decision::Cut; plants]));
}

#[track_caller]
fn assert_on_target(drive: &mut Drive, speed_m_per_s: f64, tolerance_m: f64) {
    let targets = drive.go(speed_m_per_s, 0.1).targets;
    let errors_m: Vec<f64> = targets.iter().map(|target| drive.misplacement_m(target)).collect();
    assert!(!errors_m.is_empty() && errors_m.iter().all(|m| *m < tolerance_m), "{errors_m:?}");
}

#[test]
fn with_no_odometry_the_pictures_place_the_heads_and_time_their_arrival() {
    let mut drive = ripe_row(6, &[]);
    (drive.has_odometry, drive.has_flow) = (false, true);
    let started = drive.now;
    let plan = drive.go(0.5, 3.0);
    assert_eq!((faults(&plan), plan.status.uses_odometry), (vec![], false));
    assert!((plan.targets[0].arrival.unwrap().seconds_since(started) - 3.8).abs() < 0.01);
    assert_on_target(&mut drive, 0.5, 0.002);
    drive.go(0.5, 3.0);
    assert_each_cut_once(drive);
}

#[test]
fn the_pictures_correct_slip_and_the_correction_outlasts_them() {
    let mut drive = ripe_row(30, &[]);
    (drive.odometry_gain, drive.has_flow) = (1.08, true);
    assert!((drive.go(0.8, 8.0).status.odometry_scale - 1.0 / 1.08).abs() < 0.003);
    assert_on_target(&mut drive, 0.8, 0.002);
    drive.has_flow = false;
    drive.go(0.8, 3.0);
    assert_on_target(&mut drive, 0.8, 0.006);
}

#[test]
fn the_pictures_carry_on_when_odometry_stops_and_with_neither_there_are_no_targets() {
    let mut drive = ripe_row(12, &[]);
    drive.has_flow = true;
    drive.go(0.5, 2.0);
    drive.has_odometry = false;
    assert_eq!(faults(&drive.go(0.5, 1.0)), [OdometryMissing]);
    assert_on_target(&mut drive, 0.5, 0.002);
    drive.has_flow = false;
    let plan = drive.go(0.5, 0.3);
    assert_eq!((faults(&plan), plan.targets), (vec![OdometryMissing, MotionLost], vec![]));
    drive.has_odometry = true;
    assert_eq!(faults(&drive.go(0.5, 0.5)), []);
    assert_on_target(&mut drive, 0.5, 0.01);
}

#[test]
fn a_camera_mounted_backwards_is_named_and_gives_no_targets() {
    let mut drive = ripe_row(8, &[("mount.yaw_deg", Value::Number(180.0))]);
    drive.has_flow = true;
    drive.go(0.5, 1.0);
    drive.targets.clear();
    assert_eq!(faults(&drive.go(0.5, 6.0)), [CameraBackwards]);
    assert!(drive.targets.is_empty());
    assert!(drive.finish().iter().all(|head| head.decision != Decision::Cut));
}

#[test]
fn stuck_odometry_is_disputed_and_makes_no_false_head() {
    let mut drive = ripe_row(6, &[]);
    (drive.odometry_gain, drive.has_flow) = (0.0, true);
    let plan = drive.go(0.5, 5.5);
    assert_eq!((faults(&plan), plan.targets), (vec![MotionDisputed], vec![]));
    assert_eq!(drive.finish().len(), 6);
}

#[test]
fn stuck_odometry_is_disputed_at_a_crawl_too_and_is_believed_again_once_it_moves() {
    for speed_m_per_s in [0.04, 0.1] {
        let mut drive = ripe_row(6, &[]);
        (drive.odometry_gain, drive.has_flow) = (0.0, true);
        assert_eq!(faults(&drive.go(speed_m_per_s, 0.2 / speed_m_per_s)), [MotionDisputed]);
        (drive.odometry_gain, drive.odometry_offset_m) = (1.0, -drive.x_m);
        assert_eq!(faults(&drive.go(speed_m_per_s, 0.3 / speed_m_per_s)), []);
    }
}

#[test]
fn a_camera_clock_that_lags_can_be_set_right_or_is_found_from_stops() {
    let mut told = ripe_row(9, &[("motion.clock_offset_s", Value::Number(0.06))]);
    told.camera_clock_offset_s = -0.06;
    assert!((told.go(0.8, 2.0).status.frame_age_s - 0.06).abs() < 1e-6);
    assert!((told.core.plan().targets[0].crown_ground.x - 0.4).abs() < 0.002);
    assert_on_target(&mut told, 0.8, 0.002);

    let mut untold = ripe_row(9, &[]);
    (untold.camera_clock_offset_s, untold.has_flow) = (-0.06, true);
    for tenths in [2, 4, 6, 8, 8, 8, 8, 6, 4, 2, 0, 0].repeat(5) {
        untold.go(f64::from(tenths) / 10.0, 0.2);
    }
    assert!((untold.core.plan().status.clock_offset_s - 0.06).abs() < 0.011);
}

#[test]
fn a_camera_clock_that_drifts_shows_in_the_frames_age_and_loses_no_frame() {
    for rate in [-1e-3, 1e-3] {
        let mut drive = ripe_row(2, &[]);
        for _ in 0..60 {
            drive.camera_clock_offset_s += rate;
            drive.go(0.0, 1.0);
        }
        let status = drive.core.plan().status;
        assert!((status.frame_age_s + 60.0 * rate).abs() < 1e-4 && status.frames_rejected == 0);
    }
}

#[test]
fn stamps_that_jump_about_for_a_second_cause_no_second_cut() {
    let mut drive = ripe_row(8, &[]);
    drive.go(0.3, 3.5);
    for offset_s in [-4295.0, -0.4, 30.0, -2.0, 4295.0, -0.1].repeat(5) {
        drive.camera_clock_offset_s = offset_s;
        drive.go(0.3, 1.0 / 30.0);
    }
    drive.camera_clock_offset_s = 0.0;
    assert_eq!(faults(&drive.go(0.3, 8.0)), []);
    // The third was only ever seen under a false stamp.
    drive.plants.remove(2);
    assert_each_cut_once(drive);
}

#[test]
fn stamps_that_are_only_tenths_of_a_second_out_move_no_target_and_teach_nothing() {
    for is_camera in [true, false] {
        let mut drive = ripe_row(12, &[]);
        drive.has_flow = true;
        drive.go(0.8, 2.0);
        for offset_s in [0.02, 0.3, -0.1, 0.12, -0.6, 0.0, 0.06, -0.25].repeat(3) {
            *match is_camera {
                true => &mut drive.camera_clock_offset_s,
                false => &mut drive.odometry_clock_offset_s,
            } = offset_s;
            drive.go(0.8, 1.0 / 30.0);
        }
        (drive.camera_clock_offset_s, drive.odometry_clock_offset_s) = (0.0, 0.0);
        // The first, 20 ms out, passes for sound.
        assert_on_target(&mut drive, 0.8, 0.8 * 0.02);
        let status = drive.go(0.8, 1.0).status;
        assert!(status.clock_offset_s == 0.0 && (status.odometry_scale - 1.0).abs() < 0.005);
    }
}

#[test]
fn a_camera_clock_that_steps_and_stays_is_followed() {
    for offset_s in [-0.1, 0.1] {
        let mut drive = ripe_row(2, &[]);
        drive.go(0.0, 2.0);
        drive.camera_clock_offset_s = offset_s;
        let before = drive.go(0.0, 1.0).status;
        let plan = drive.go(0.0, 1.0);
        assert_eq!(faults(&plan), []);
        assert_eq!((plan.status.frames_rejected, before.restarts), (before.frames_rejected, 0));
    }
}

#[test]
fn the_speed_after_a_blackout_is_not_the_mean_over_it() {
    let mut drive = ripe_row(2, &[]);
    drive.go(0.1, 1.0);
    (drive.has_camera, drive.has_odometry) = (false, false);
    drive.go(0.1, 2.0);
    drive.go(0.8, 0.2);
    (drive.has_camera, drive.has_odometry) = (true, true);
    assert!((drive.go(0.8, 0.1).speed_m_per_s - 0.8).abs() < 0.01);
}

#[test]
fn frames_from_the_future_are_counted_and_do_not_make_later_ones_look_old() {
    for (offset_s, frames) in [(1.0, 1), (1.0, 5), (3.2e7, 5)] {
        let mut drive = ripe_row(5, &[]);
        drive.go(0.5, 1.0);
        drive.camera_clock_offset_s = offset_s;
        drive.go(0.5, f64::from(frames) / 30.0);
        drive.camera_clock_offset_s = 0.0;
        assert_eq!(drive.go(0.5, 4.0).status.frames_rejected, frames as u64);
        assert_each_cut_once(drive);
    }
}

#[test]
fn stamps_of_zero_or_decades_from_odometrys_are_named_and_nothing_is_guessed() {
    for offset_s in [-6e8, 6e8] {
        let mut drive = Drive::new(vec![plant(0.3, 140.0, 2.0)], &[]);
        drive.odometry_clock_offset_s = offset_s;
        let plan = drive.go(0.5, 2.0);
        assert_eq!(faults(&plan), [ClocksDisagree, MotionLost]);
        assert!(
            (plan.status.clock_gap_s.unwrap() - offset_s).abs() < 0.1 && drive.targets.is_empty()
        );
    }
    let mut drive = ripe_row(2, &[]);
    drive.camera_clock_offset_s = -2e9;
    assert!(faults(&drive.go(0.5, 2.0)).contains(&StampsWrong) && drive.targets.is_empty());
}

#[test]
fn a_bag_that_loops_is_cleared_once_and_its_second_pass_works() {
    let mut drive = ripe_row(4, &[]);
    let started = drive.now;
    drive.go(0.5, 4.0);
    (drive.now, drive.x_m) = (started, 0.0);
    assert_eq!(drive.go(0.5, 4.0).status.restarts, 1);
    let places_m: Vec<f64> =
        drive.finish().iter().map(|head| (head.crown.x * 100.0).round() / 100.0).collect();
    assert_eq!(places_m, [0.4, 0.8, 1.2, 1.6].repeat(2));
}

#[test]
fn a_frame_waits_for_the_pose_that_follows_it_but_not_for_ever() {
    let mut drive = Drive::new(vec![plant(0.3, 140.0, 2.0)], &[]);
    // Were the pose before each frame used, the head would lie 19 mm short.
    assert!((drive.go(0.8, 1.0).targets[0].crown_ground.x - 0.3).abs() < 1e-4);
    drive.has_odometry = false;
    drive.go(0.8, 5.0);
    assert!(drive.core.frames_of_interest().count() <= 2);
}

#[test]
fn a_jump_in_odometry_withdraws_targets_and_neither_moves_nor_doubles_them() {
    for (jump_m, has_flow) in [(0.185, false), (-0.22, true), (40.0, false)] {
        let mut drive = ripe_row(6, &[]);
        drive.has_flow = has_flow;
        assert_eq!(drive.go(0.5, 2.4).targets.len(), 3);
        drive.odometry_offset_m = jump_m;
        assert_eq!(faults(&drive.go(0.5, 0.2)), [OdometryJumped]);
        assert_on_target(&mut drive, 0.5, 0.005);
        drive.go(0.5, 3.0);
        let decisions: Vec<_> = drive.finish().iter().map(|head| head.decision).collect();
        assert_eq!(
            decisions,
            [[Decision::PositionLost; 2].as_slice(), &[Decision::Cut; 4]].concat()
        );
    }
}

#[test]
fn two_sources_that_publish_in_turn_are_a_fault_and_double_nothing() {
    let mut drive = ripe_row(4, &[]);
    drive.has_flow = true;
    drive.go(0.5, 0.5);
    for offset_m in [0.15, 0.0].repeat(55) {
        drive.odometry_offset_m = offset_m;
        assert!(faults(&drive.go(0.5, 1.0 / 30.0)).contains(&OdometryJumped));
    }
    assert_eq!(drive.finish().len(), 4);
}

#[test]
fn gaps_in_the_frames_change_no_position() {
    let mut drive = ripe_row(10, &[]);
    for gap_s in [0.1, 0.5, 0.3].repeat(4) {
        drive.go(0.3, 0.9);
        drive.has_camera = false;
        drive.go(0.3, gap_s);
        drive.has_camera = true;
    }
    assert!(
        drive
            .targets
            .values()
            .zip(&drive.plants)
            .all(|(t, plant)| (t.crown_ground.x - plant.crown_m[0]).abs() < 1e-3)
    );
    assert_each_cut_once(drive);
}

#[test]
fn a_dispute_ends_when_the_bad_odometry_is_unplugged() {
    let mut drive = ripe_row(8, &[]);
    (drive.odometry_gain, drive.has_flow) = (0.0, true);
    assert_eq!(faults(&drive.go(0.5, 1.5)), [MotionDisputed]);
    drive.has_odometry = false;
    assert_eq!(faults(&drive.go(0.5, 2.0)), [OdometryMissing]);
    assert_on_target(&mut drive, 0.5, 0.002);
}

#[test]
fn one_pose_from_the_future_loses_no_head() {
    for offset_s in [2.0, 3.2e7] {
        let mut drive = ripe_row(5, &[]);
        drive.go(0.5, 2.3);
        let ground_from_machine = nalgebra::Isometry3::translation(drive.x_m, 0.0, 0.0).into();
        let sample =
            OdometrySample { stamp: drive.now.plus_seconds(offset_s), ground_from_machine };
        drive.core.step(drive.now, Input::Odometry(sample));
        assert_eq!(faults(&drive.go(0.5, 2.5)), []);
        assert_each_cut_once(drive);
    }
}

#[test]
fn frames_stamped_a_quarter_second_ahead_do_not_give_a_head_two_targets() {
    let mut drive = ripe_row(5, &[]);
    drive.has_flow = true;
    drive.go(0.8, 1.45);
    drive.camera_clock_offset_s = 0.25;
    drive.go(0.8, 0.2);
    drive.camera_clock_offset_s = 0.0;
    drive.go(0.8, 1.2);
    assert_on_target(&mut drive, 0.8, 0.02);
    let heads = drive.finish();
    let cuts_m: Vec<f64> = heads
        .iter()
        .filter(|head| head.decision == Decision::Cut)
        .map(|head| head.crown.x)
        .collect();
    assert!(
        cuts_m.len() >= 2 && cuts_m.windows(2).all(|pair| pair[1] - pair[0] > 0.3),
        "{cuts_m:?}"
    );
}

#[test]
fn a_clock_a_second_out_withholds_targets_even_with_the_pictures() {
    for offset_s in [-1.0, 1.0] {
        let mut drive = ripe_row(5, &[]);
        (drive.has_flow, drive.odometry_clock_offset_s) = (true, offset_s);
        let plan = drive.go(0.5, 3.0);
        assert_eq!((faults(&plan), plan.targets), (vec![ClocksDisagree], vec![]));
    }
}
