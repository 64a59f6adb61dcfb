//! The matcher on real pairs with known disparities.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use floret_core::camera::{Intrinsics, StereoRig};
use floret_core::detection::PixelBox;
use floret_core::image::{ColorEncoding, Depth, Frame};
use floret_core::statistics::median;
use floret_vision::{Stereo, decode_color};
use nalgebra::Isometry3;

/// OpenCV's own matcher on whole colour images: disparities searched, the percentages matched and
/// then off by over 2 px, and the median error in pixels.
const REFERENCE: [(&str, f64, [f64; 3]); 3] = [
    ("Motorcycle", 80.0, [91.0, 4.2, 0.21]),
    ("Recycle", 80.0, [87.0, 5.1, 0.25]),
    ("Jadeplant", 160.0, [72.0, 12.8, 0.22]),
];

#[test]
#[ignore = "needs FLORET_TEST_DATA"]
fn real_pairs_are_matched_as_well_as_by_the_reference() -> Result<()> {
    let data = PathBuf::from(std::env::var("FLORET_TEST_DATA")?).join("stereo/middlebury");
    let mut is_level = true;
    for (scene, disparities, reference) in REFERENCE {
        let file = |name: &str| fs::read(data.join(scene).join(name));
        let [left, right, both_see] = ["im0.png", "im1.png", "mask0nocc.png"]
            .map(|name| anyhow::Ok(decode_color(&file(name)?, ColorEncoding::Bgr8)?));
        let (left, right, both_see) = (left?, right?, both_see?);
        let text = String::from_utf8(file("calib.txt")?)?;
        let numbers = |key: &str| {
            let line =
                text.lines().find_map(|line| line.trim().strip_prefix(key)).unwrap_or_default();
            line.split([' ', '=', '[', ';', ']'])
                .filter_map(|word| word.parse().ok())
                .collect::<Vec<f64>>()
        };
        let size_px @ [width, height] = left.size_px();
        let lens = |k: Vec<f64>| Intrinsics::new(size_px, [k[0], k[4]], [k[2], k[5]], &[]);
        let (baseline_m, offset_px) = (numbers("baseline")[0] / 1e3, numbers("doffs")[0]);
        let right_from_left = Isometry3::translation(-baseline_m, 0.0, 0.0);
        let rig = StereoRig {
            left: lens(numbers("cam0"))?,
            right: lens(numbers("cam1"))?,
            right_from_left,
        };
        let focal_baseline = rig.left.focal_px()[0] * baseline_m;

        let frame = Frame::with(
            Default::default(),
            left,
            Depth::Stereo { right, rig: rig.into() },
            &rig.left,
        )?;
        let mut stereo =
            Stereo::within(focal_baseline / (disparities + offset_px)..=focal_baseline / offset_px);
        let frame = stereo.complete(frame, &[PixelBox::whole_image(size_px)])?;

        // The file ends in its rows of floats, the bottom one first.
        let truth = file("disp0GT.pfm")?;
        let truth = truth
            .get(truth.len() - (4 * width * height) as usize..)
            .context("cut short")?
            .as_chunks()
            .0;
        let pixels = (0..height).flat_map(|y| (0..width).map(move |x| (x, y)));
        let errors_px = pixels
            .filter(|(x, y)| both_see.rgb(*x as i32, *y as i32) == Some([255; 3]))
            .map(|(x, y)| {
                let found_px =
                    focal_baseline / f64::from(frame.depth_m(x as f32, y as f32)?) - offset_px;
                Some(
                    (found_px
                        - f64::from(f32::from_le_bytes(
                            truth[((height - 1 - y) * width + x) as usize],
                        )))
                    .abs(),
                )
            });
        let errors_px: Vec<Option<f64>> = errors_px.collect();
        let found = || errors_px.iter().flatten().copied();
        let matched = 100.0 * found().count() as f64 / errors_px.len() as f64;
        let wrong = 100.0 * found().filter(|px| *px > 2.0).count() as f64 / found().count() as f64;
        println!(
            "{scene}: {matched:.1}% matched, {wrong:.1}% of those wrong, median {:.3} px",
            median(found())
        );
        is_level &= matched > reference[0] - 1.0
            && wrong < 1.1 * reference[1]
            && median(found()) < 1.1 * reference[2];
    }
    assert!(is_level);
    Ok(())
}
