//! A real recording, through the real SDK.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use floret_core::image::{DepthProbe, Unaligned};
use floret_realsense::{Capture, Playback};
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
    let (mut both, mut one, mut close) = (0.0, 0.0, 0.0);
    for (x, y) in (0..480).flat_map(|y| (0..640).map(move |x| (x, y))) {
        match (ours.depth_m(x as f32, y as f32), theirs.depth_m(x, y)) {
            (Some(our_m), Some(their_m)) => {
                both += 1.0;
                close += f64::from((our_m / their_m - 1.0).abs() < 0.01);
            }
            (None, None) => {}
            _ => one += 1.0,
        }
    }
    println!("{both} read by both, {one} by one; within 1%: {:.4}", close / both);
    assert!(both > 100_000.0 && one < 0.03 * both && close > 0.97 * both);
    Ok(())
}
