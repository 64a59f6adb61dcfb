//! Sizing when things go wrong in the field. Each case runs from a box alone, and from a mask.
#![allow(clippy::unwrap_used)]

mod scene;

use floret_core::detection::{Detection, Mask, PixelBox};
use floret_core::fusion::Views;
use floret_core::image::{DepthImage, Frame};
use floret_core::params::Params;
use floret_core::sizing::flat::{self, Reference};
use floret_core::sizing::{Measurement, Unsized, measure};
use floret_core::time::Timestamp;
use nalgebra::Vector3;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::scene::{SIZE_PX, Scene};

const DIAMETER_MM: f64 = 140.0;

fn mm(measured: &Result<Measurement, Unsized>) -> f64 {
    measured.as_ref().unwrap().size.diameter_m * 1e3
}

#[track_caller]
fn assert_within(tolerance_mm: f64, results: [Result<Measurement, Unsized>; 2]) {
    let sizes_mm = results.map(|result| result.map(|measured| measured.size.diameter_m * 1e3));
    let is_right =
        |size_mm: &Result<f64, _>| size_mm.is_ok_and(|mm| (mm - DIAMETER_MM).abs() < tolerance_mm);
    assert!(sizes_mm.iter().all(is_right), "from the box and from the mask: {sizes_mm:?}");
}

/// Unrelated for neighbouring pixels, in 0..1.
fn scatter(index: usize) -> f32 {
    let mixed = (index as u32).wrapping_mul(0x9e37_79b1);
    ((mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b) >> 8) as f32 / (1 << 24) as f32
}

#[test]
fn depth_that_lags_colour_by_up_to_30_ms_still_ranges_the_head() {
    let shot = Scene::default().shoot();
    for lag_m in [0.015, -0.02, 0.03] {
        let earlier = Scene { centre_m: Vector3::new(0.0, lag_m, 0.5), ..Scene::default() }.shoot();
        assert_within(4.0, shot.with_depth(|_, index, _| earlier.depth_m[index]).measure());
    }
}

#[test]
fn millimetres_and_metres_give_one_size_and_a_wrong_unit_gives_none() {
    let shot = Scene::default().shoot();
    let depth_mm: Vec<u16> = shot.depth_m.iter().map(|m| (m * 1e3).round() as u16).collect();
    let from_mm = shot
        .measure_in(&shot.frame_with(DepthImage::from_millimetres(SIZE_PX, &depth_mm).unwrap()));
    for (from_mm, from_m) in from_mm.iter().zip(&shot.measure()) {
        assert!((mm(from_mm) - mm(from_m)).abs() < 0.3);
    }
    for factor in [1e3, 1e-3] {
        assert_eq!(
            shot.with_depth(|_, _, m| m * factor).measure(),
            [Err(Unsized::NoDepth), Err(Unsized::NoDepth)]
        );
    }
    let tenfold = shot.with_depth(|_, _, m| m * 10.0).measure();
    assert_eq!(tenfold, [Err(Unsized::Implausible), Err(Unsized::Implausible)]);
}

#[test]
fn zeros_nans_and_infinities_are_not_readings() {
    let junk = [0.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
    let shot = Scene::default()
        .shoot()
        .with_depth(|_, i, m| if scatter(i) < 0.6 { junk[i % 4] } else { m });
    assert_within(3.0, shot.measure());
}

#[test]
fn a_hole_in_the_middle_or_the_corners_leaves_the_rest_to_give_the_size() {
    let shot = Scene::default().shoot();
    let holes: [fn(f32) -> bool; 2] =
        [|from_middle| from_middle < 0.6, |from_middle| from_middle > 0.85];
    for is_hole in holes {
        let results =
            shot.with_depth(|[x, y], _, m| if is_hole(x.hypot(y)) { 0.0 } else { m }).measure();
        assert!(
            results.iter().flatten().all(|measured| (measured.rim_centre.z - 0.5).abs() < 0.01)
        );
        assert_within(3.5, results);
    }
}

#[test]
fn glare_that_takes_nearly_all_the_depth_on_a_head_leaves_it_unsized() {
    let shot = Scene::default().shoot();
    let dazzled =
        shot.with_depth(|_, i, m| if shot.is_head[i] && scatter(i) > 0.02 { 0.0 } else { m });
    assert_eq!(dazzled.measure(), [Err(Unsized::NoDepth), Err(Unsized::NoDepth)]);
}

#[test]
fn range_is_the_heads_own_with_soil_behind_and_a_leaf_in_front() {
    let mut shot = Scene { leaf_cover: 0.35, ..Scene::default() }.shoot();
    shot.bounds = Scene::default().shoot().bounds;
    let results = shot.measure();
    for measured in results.iter().flatten() {
        assert!((*measured.rim_centre - nalgebra::Point3::new(0.0, 0.0, 0.5)).norm() < 0.008);
        assert!((0.6..0.8).contains(&measured.size.visible_fraction), "{:?}", measured.size);
    }
    assert_within(4.0, results);
}

#[test]
fn the_diameter_holds_near_and_far_in_every_corner_tilted_and_through_a_bent_lens() {
    for range_m in [0.4, 0.7, 1.2] {
        // The head just clears the edges of the picture.
        let corner = [0.66, 0.37].map(|half_view: f64| half_view * range_m - 0.088);
        for (across, down) in [(0.0, 0.0), (1.0, 1.0), (-1.0, 1.0), (1.0, -1.0), (-1.0, -1.0)] {
            for (tilt_deg, distortion) in [(0.0, vec![]), (15.0, vec![-0.15, 0.05])] {
                let centre_m = Vector3::new(across * corner[0], down * corner[1], range_m);
                assert_within(
                    4.0,
                    Scene { centre_m, tilt_deg, distortion, ..Scene::default() }.shoot().measure(),
                );
            }
        }
    }
}

#[test]
fn the_clearer_views_decide_and_a_head_never_seen_well_is_uncertain() {
    let fused = |covers: &[f64], kind: usize| {
        let mut views = Views::default();
        for leaf_cover in covers.iter().copied() {
            let measured = Scene { leaf_cover, ..Scene::default() }.shoot().measure()[kind].clone();
            measured.into_iter().for_each(|measured| views.add(measured.size));
        }
        views.fused().unwrap()
    };
    for kind in 0..2 {
        let (mixed, buried) =
            (fused(&[0.8, 0.7, 0.2, 0.6, 0.75], kind), fused(&[0.8, 0.7, 0.65, 0.75], kind));
        assert!((mixed.diameter_m * 1e3 - DIAMETER_MM).abs() < 3.0, "{mixed:?}");
        assert!(buried.diameter_sd_m > 3.0 * mixed.diameter_sd_m, "{buried:?}");
        assert!(
            (buried.diameter_m - DIAMETER_MM / 1e3).abs() < 2.0 * buried.diameter_sd_m,
            "{buried:?}"
        );
    }
}

#[test]
fn thirty_alike_views_are_little_surer_than_one() {
    let [_, measured] = Scene::default().shoot().measure();
    let (size, mut views) = (measured.unwrap().size, Views::default());
    (0..30).for_each(|_| views.add(size));
    assert!((0.6..1.0).contains(&(views.fused().unwrap().diameter_sd_m / size.diameter_sd_m)));
}

#[test]
fn a_head_cut_by_the_edge_of_the_image_is_not_sized() {
    for y_m in [-0.2, 0.16, 0.23] {
        let shot = Scene { centre_m: Vector3::new(0.0, y_m, 0.5), ..Scene::default() }.shoot();
        assert_eq!(shot.measure(), [Err(Unsized::CutOff), Err(Unsized::CutOff)], "at {y_m}");
    }
    let sliver = Detection::given([640.0, 300.0, 641.0, 400.0].into());
    let whole = PixelBox::whole_image(SIZE_PX);
    assert_eq!(
        measure(&Scene::default().shoot().frame(), &sliver, whole, &Params::default()),
        Err(Unsized::BoxTooSmall)
    );
}

#[test]
fn a_head_that_overhangs_the_band_is_measured_on_the_full_image() {
    let mut shot = Scene { centre_m: Vector3::new(0.15, 0.0, 0.5), ..Scene::default() }.shoot();
    let band = PixelBox::central_band(SIZE_PX, 0.5);
    shot.bounds = shot.bounds.intersection(&band);
    (0..shot.is_head.len()).for_each(|index| shot.is_head[index] &= index % 1280 < 960);
    let results =
        shot.detections().map(|found| measure(&shot.frame(), &found, band, &Params::default()));
    assert!(
        results.iter().flatten().all(|measured| measured.rim_px.iter().any(|[x, _]| *x > 1020.0))
    );
    assert_within(3.0, results);
}

#[test]
fn depth_at_half_the_resolution_is_used_but_another_view_is_refused() {
    let shot = Scene::default().shoot();
    let half = (0..640 * 360).map(|i| shot.depth_m[i / 640 * 2 * 1280 + i % 640 * 2]);
    assert_within(
        3.0,
        shot.measure_in(&shot.frame_with(DepthImage::from_metres([640, 360], half).unwrap())),
    );

    let other = DepthImage::from_millimetres([640, 480], &vec![500; 640 * 480]).unwrap();
    let error =
        Frame::new(Timestamp::default(), shot.color, other, &shot.lens).unwrap_err().to_string();
    assert!(error.contains("640x480") && error.contains("1280x720"), "{error}");
}

#[test]
fn patches_of_false_depth_are_outvoted_and_depth_that_is_all_false_is_refused() {
    let shot = Scene::default().shoot();
    let patch =
        |[x, y]: [f32; 2]| scatter(((x + 9.0) * 5.0) as usize * 1000 + ((y + 9.0) * 5.0) as usize);
    let spotted = shot.with_depth(|at, _, m| match patch(at) {
        ..0.1 => m + 0.12,
        0.9.. => 3.0,
        _ => m,
    });
    assert_within(3.5, spotted.measure());
    let noise = shot.with_depth(|_, index, _| 0.3 + scatter(index)).measure();
    assert_eq!(noise, [Err(Unsized::ErraticDepth), Err(Unsized::ErraticDepth)]);
}

#[test]
fn depth_that_reads_five_percent_long_shows_on_an_object_of_known_size() {
    let shot = Scene::default().shoot();
    for (long, right) in shot.with_depth(|_, _, m| m * 1.05).measure().iter().zip(&shot.measure()) {
        assert!((mm(long) / mm(right) - 1.05).abs() < 0.005);
    }
}

#[test]
fn a_yellow_or_brown_crown_is_discoloured_and_a_green_or_grey_one_is_not() {
    for (crown_rgb, expected) in
        [([170, 155, 50], 1.0), ([90, 55, 25], 1.0), ([95, 115, 55], 0.0), ([120, 118, 112], 0.0)]
    {
        let [_, measured] = Scene { crown_rgb, ..Scene::default() }.shoot().measure();
        assert!(
            (measured.unwrap().size.discoloured_fraction - expected).abs() < 0.05,
            "{crown_rgb:?}"
        );
    }
}

#[test]
fn with_no_depth_a_reference_at_crown_height_gives_the_size_with_a_wider_deviation() {
    let shot = Scene::default().shoot();
    // A 50 mm card, level with the top of the crown.
    let card_px = 0.05 * 920.0 / (0.5 - 0.049);
    let reference = Reference { bounds: [10.0, 10.0, 10.0 + card_px, 40.0].into(), length_m: 0.05 };
    for (found, with_depth) in shot.detections().iter().zip(shot.measure()) {
        let size = flat::measure(
            &shot.color,
            found,
            PixelBox::whole_image(SIZE_PX),
            &reference,
            &Params::default(),
        )
        .unwrap();
        assert!((size.diameter_m * 1e3 - DIAMETER_MM).abs() < 3.0, "{size:?}");
        assert!(size.diameter_sd_m > 2.5 * with_depth.unwrap().size.diameter_sd_m);
    }
}

#[test]
fn no_box_or_mask_gives_a_panic_or_a_number_that_is_not_finite() {
    let frame = Scene { leaf_cover: 0.3, ..Scene::default() }.shoot().frame();
    let px = || prop_oneof![9 => -200.0_f32..1400.0, 1 => proptest::num::f32::ANY];
    let near_the_head = || [480.0_f32..640.0, 200.0..360.0, 640.0..800.0, 360.0..520.0];
    let bounds = || {
        prop_oneof![4 => [px(), px(), px(), px()], 1 => near_the_head()].prop_map(PixelBox::from)
    };
    let mask = (
        proptest::option::of(bounds()),
        0_usize..12,
        proptest::collection::vec(any::<i8>(), 0..150),
    );
    let config = ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let sized = std::cell::Cell::new(0);
    proptest!(config, |(bounds in bounds(), mask in proptest::option::of(mask))| {
        let mask = mask.map(|(own, columns, cells)| Mask { bounds: own.unwrap_or(bounds), columns, cells });
        let found = Detection { mask, ..Detection::given(bounds) };
        if let Ok(measured) = measure(&frame, &found, PixelBox::central_band(SIZE_PX, 0.5), &Params::default()) {
            let Measurement { size, rim_centre, dome_height_m, .. } = measured;
            let numbers = [size.diameter_m, size.diameter_sd_m, size.visible_fraction, rim_centre.coords.norm(), dome_height_m];
            prop_assert!(numbers.iter().all(|number| number.is_finite()) && size.diameter_sd_m > 0.0);
            sized.set(sized.get() + 1);
        }
    });
    assert!(sized.get() > 30, "only {} had a size to check", sized.get());
}
