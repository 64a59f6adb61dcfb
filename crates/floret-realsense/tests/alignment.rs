//! A real recording, through the real SDK.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use floret_core::image::{DepthProbe, Unaligned};
use floret_realsense::{Capture, Playback};
use nalgebra::{Point2, Point3};
use realsense_rust::kind::Rs2StreamKind;
use realsense_rust::processing_blocks::align::Align;

#[test]
#[ignore = "needs FLORET_TEST_DATA"]
fn aligning_pixel_by_pixel_agrees_with_the_sdk() -> Result<()> {
    let data = PathBuf::from(std::env::var("FLORET_TEST_DATA")?);
    let mut playback =
        Playback::open(&data.join("bags/ros1-realsense-sdk/single_depth_color_640x480.bag"))?;
    let set = playback.next_set()?.context("no frames")?;
    let raw = Capture::of(&set, &mut None)?.context("no pair")?;
    let mut align = Align::new(Rs2StreamKind::Color, 1)?;
    align.queue(set)?;
    let aligned = Capture::of(&align.wait(Duration::from_secs(20))?, &mut None)?
        .context("no aligned pair")?;
    let theirs = aligned.depth.context("no aligned depth")?;
    let depth = raw.depth.context("no depth")?;
    let ours =
        Unaligned::new(depth, &raw.depth_lens, raw.color_from_depth.inverse(), raw.color_lens)?;

    assert_eq!(theirs.size_px(), [640, 480]);
    // The SDK leaves each reading as the depth camera has it, and lets near things grow by a pixel.
    let our_m = |x: i32, y: i32| {
        let point_m = raw.color_lens.ray(Point2::new(x, y).cast())
            * f64::from(ours.depth_m(x as f32, y as f32)?);
        Some((ours.depth_from_color * Point3::from(point_m)).z as f32)
    };
    let (mut both, mut one, mut close, mut same) = (0.0, 0.0, 0.0, 0.0);
    for (x, y) in (0..480).flat_map(|y| (0..640).map(move |x| (x, y))) {
        match (our_m(x, y), theirs.depth_m(x, y)) {
            (Some(here_m), Some(their_m)) => {
                let mut around_m = (0..9).filter_map(|i| our_m(x + i % 3 - 1, y + i / 3 - 1));
                both += 1.0;
                close += f64::from((here_m / their_m - 1.0).abs() < 0.01);
                same += f64::from(around_m.any(|m| (m - their_m).abs() < 1e-4));
            }
            (None, None) => {}
            _ => one += 1.0,
        }
    }
    println!(
        "{both} read by both, {one} by one; within 1%: {:.4}; the same reading within a pixel: {:.4}",
        close / both,
        same / both
    );
    assert!(both > 250_000.0 && one < 0.01 * both && same > 0.99 * both);
    Ok(())
}
