//! One id for each head, whatever the views are like.

use floret_core::params::Value;

use crate::drive::{Drive, Plant, plant};
use crate::row;

/// Alike in size and evenly spaced, but each with a look of its own.
fn even_row(plants: usize) -> Vec<Plant> {
    let look = |index: usize| (0..plants).map(|i| if i == index { 90 } else { 10 }).collect();
    let plants = row(&vec![(140.0, 2.0); plants]).into_iter().enumerate();
    plants.map(|(index, plant)| Plant { features: look(index), ..plant }).collect()
}

#[test]
fn ids_hold_when_a_head_moves_most_of_the_picture_between_frames() {
    let mut drive = Drive::new(row(&[(110.0, 2.0); 10]), &[]);
    drive.frame_every = 5;
    drive.go(0.8, 6.0);
    let places_m: Vec<f64> =
        drive.finish().iter().map(|head| (head.crown.x * 1e3).round() / 1e3).collect();
    assert_eq!(places_m, [0.4, 0.8, 1.2, 1.6, 2.0, 2.4, 2.8, 3.2, 3.6, 4.0]);
}

#[test]
fn a_head_that_goes_unseen_for_thirty_frames_keeps_its_id() {
    let mut drive = Drive::new(vec![plant(0.2, 140.0, 2.0)], &[]);
    drive.go(0.15, 0.7);
    let hidden = std::mem::take(&mut drive.plants);
    drive.go(0.15, 1.0);
    drive.plants = hidden;
    drive.go(0.15, 2.0);
    assert_eq!(drive.targets.len(), 1);
    assert!(drive.finish()[0].views > 20);
}

#[test]
fn one_box_around_two_touching_heads_makes_no_oversize_head_whenever_it_comes() {
    let (pair, merged) =
        (vec![plant(0.3, 120.0, 2.0), plant(0.42, 120.0, 2.0)], vec![plant(0.36, 190.0, 14.0)]);
    for before_s in [0.0, 0.6] {
        let mut drive = Drive::new(vec![], &[]);
        drive.go(0.2, 1.2);
        for (plants, seconds) in [(&pair, before_s), (&merged, 0.15), (&pair, 2.0)] {
            drive.plants.clone_from(plants);
            drive.go(0.2, seconds);
        }
        let mut heads: Vec<_> = drive
            .finish()
            .iter()
            .map(|head| (head.crown.x, head.size.unwrap().diameter_m))
            .collect();
        heads.sort_by(|a, b| a.0.total_cmp(&b.0));
        let fits = |(x_m, diameter_m): &(f64, f64), at_m: f64| {
            (x_m - at_m).abs() < 0.01 && (diameter_m - 0.12).abs() < 0.003
        };
        assert!(heads.len() == 2 && fits(&heads[0], 0.3) && fits(&heads[1], 0.42), "{heads:?}");
    }
}

#[test]
fn bumps_make_no_second_track_and_one_bad_frame_barely_moves_a_size() {
    let mut drive = Drive::new(vec![plant(0.3, 140.0, 2.0)], &[]);
    for frame in 0..45 {
        drive.shake_deg = 2.0 * (f64::from(frame) * 1.9).sin();
        drive.plants = vec![plant(0.3, if frame == 20 { 175.0 } else { 140.0 }, 2.0)];
        drive.go(0.4, 1.0 / 30.0);
    }
    let heads = drive.finish();
    assert_eq!(heads.len(), 1);
    assert!((heads[0].size.unwrap().diameter_m - 0.14).abs() < 0.001);
}

/// The machine backs up by one plant while nothing measures it, so position alone is fooled.
#[test]
fn appearance_finds_heads_again_where_even_spacing_fools_position() {
    let heads_after_blind_reverse = |cues: &str| {
        let mut drive = Drive::new(even_row(6), &[("tracking.cues", Value::Text(cues.into()))]);
        drive.go(0.4, 4.0);
        drive.go(0.0, 1.0);
        (drive.has_camera, drive.has_odometry) = (false, false);
        drive.go(-0.3, 4.0 / 3.0);
        (drive.has_camera, drive.has_odometry, drive.odometry_offset_m) = (true, true, 30.0);
        drive.go(0.0, 1.0);
        let plan = drive.go(0.4, 3.5);
        assert!(
            plan.targets.iter().all(|target| drive.misplacement_m(target) < 0.02),
            "{cues}: {plan:?}"
        );
        drive.finish().len()
    };
    assert_eq!(heads_after_blind_reverse("both"), 6);
    // Without it, the two heads that are seen again are counted again, but never mistaken.
    assert_eq!(heads_after_blind_reverse("position"), 8);
}

#[test]
fn a_head_whose_surest_view_is_ruled_out_by_all_the_others_is_left_as_unsure() {
    let mut drive = Drive::new(vec![plant(0.0, 213.0, 21.0)], &[]);
    for (mm, sd_mm) in [(213.0, 21.0), (238.0, 32.0), (232.0, 40.0), (218.0, 17.0), (139.0, 5.6)] {
        drive.plants = vec![plant(0.0, mm, sd_mm)];
        drive.go(0.0, 1.0 / 30.0);
    }
    let decisions: Vec<_> = drive.finish().iter().map(|head| head.decision).collect();
    assert_eq!(decisions, [floret_core::grading::Decision::Unsure]);
}
