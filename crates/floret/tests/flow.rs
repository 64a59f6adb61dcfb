//! Motion from the pictures, on a rendered row and on a real hand-held sequence.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use floret_core::camera::Intrinsics;
use floret_core::detection::Exclusion;
use floret_core::image::{ColorEncoding, ColorImage, Depth, DepthImage, Frame};
use floret_core::time::Timestamp;
use floret_sim::{Scenario, Simulation};
use floret_vision::{Flow, decode_color, decode_depth_counts};
use nalgebra::{Isometry3, Matrix3x4, Vector3};

/// The last camera's pose in the first one's frame. A frame that gives no motion counts as none.
fn travel(frames: &[Frame], exclusion: &Exclusion) -> Result<Isometry3<f64>> {
    let (mut flow, mut poses) = (Flow::default(), Vec::<(Timestamp, Isometry3<f64>)>::new());
    for frame in frames {
        let followed = flow.follow(frame, &[], exclusion, false)?.and_then(|motion| {
            poses
                .iter()
                .find(|(stamp, _)| *stamp == motion.since)
                .map(|(_, then)| then * motion.then_from_now.isometry())
        });
        poses.push((
            frame.stamp,
            followed.or(poses.last().map(|(_, pose)| *pose)).unwrap_or_default(),
        ));
    }
    Ok(poses.last().context("no frames")?.1)
}

/// The first frame's left `share` is frozen into all of them, as a hood in the picture would be.
fn with_hood(frames: &[Frame], share: f32) -> Result<Vec<Frame>> {
    let columns = (1280.0 * share) as usize;
    let paste = |first: &[u8], own: &[u8], pixel: usize| {
        let rows = first.chunks(1280 * pixel).zip(own.chunks(1280 * pixel));
        rows.flat_map(|(first, own)| [&first[..columns * pixel], &own[columns * pixel..]].concat())
            .collect()
    };
    let hooded = frames.iter().map(|frame| {
        let color = ColorImage::packed(
            [1280, 720],
            ColorEncoding::Rgb8,
            paste(frames[0].color().data(), frame.color().data(), 3),
        )?;
        let [Depth::Aligned(first), Depth::Aligned(own)] = [&frames[0], frame].map(Frame::depth)
        else {
            anyhow::bail!("the depth is not aligned");
        };
        let depth =
            DepthImage::packed([1280, 720], own.encoding(), paste(first.data(), own.data(), 2))?;
        Ok(Frame::new(frame.stamp, color, depth, frame.intrinsics())?)
    });
    hooded.collect()
}

#[test]
fn the_distance_holds_in_the_wind_with_machine_in_the_picture_and_with_no_head_in_view()
-> Result<()> {
    let simulation = Simulation::new("d435-3kmh".parse::<Scenario>()?.with_plants(3)?, 2003)?;
    // The row ends within these frames, and leaves bare soil and weeds.
    let frames: Vec<Frame> =
        (30..80).map(|index| Ok(simulation.render(index)?.frame)).collect::<Result<_>>()?;
    let [from, to] =
        [0, frames.len() - 1].map(|index| simulation.crown_on_machine(0, frames[index].stamp));
    let real_m = from.x - to.x;
    let left_white =
        ColorImage::packed([5, 1], ColorEncoding::Rgb8, [[255; 12].as_slice(), &[0; 3]].concat())?;
    for (hood, exclusion) in [(0.0, None), (0.4, None), (0.8, Some(left_white))] {
        let seen_m = -travel(&with_hood(&frames, hood)?, &Exclusion(exclusion))?.translation.y;
        assert!(
            (seen_m / real_m - 1.0).abs() < 0.02,
            "{seen_m} m for {real_m} m, with {hood} of the picture frozen"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs the real data that FLORET_TEST_DATA names"]
fn a_real_hand_held_sequence_drifts_by_under_a_tenth_of_its_path() -> Result<()> {
    let folder =
        PathBuf::from(std::env::var("FLORET_TEST_DATA")?).join("stereo/moving-rgbd-7scenes");
    let camera: serde_json::Value = serde_json::from_slice(&fs::read(folder.join("camera.json"))?)?;
    let [fx, fy, cx, cy] =
        ["fx", "fy", "cx", "cy"].map(|key| camera[key].as_f64().unwrap_or_default());
    let lens = Intrinsics::new([640, 480], [fx, fy], [cx, cy], &[])?;
    let files = |name: &str| {
        let mut paths = folder
            .join(name)
            .read_dir()?
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>>>()?;
        paths.sort();
        paths.iter().map(|path| Ok(fs::read(path)?)).collect::<Result<Vec<_>>>()
    };
    let frames = files("color")?.into_iter().zip(files("depth")?).zip(1..).map(
        |((color, depth), tenths)| {
            let (size_px, depth_mm) = decode_depth_counts(&depth)?;
            let (color, depth) = (
                decode_color(&color, ColorEncoding::Bgr8)?,
                DepthImage::from_millimetres(size_px, &depth_mm)?,
            );
            Ok(Frame::new(Timestamp::from_nanos(tenths * 100_000_000), color, depth, &lens)?)
        },
    );
    let seen = travel(&frames.collect::<Result<Vec<_>>>()?, &Exclusion::default())?;

    let poses: Vec<Matrix3x4<f64>> = (fs::read_to_string(folder.join("poses.csv"))?
        .lines()
        .skip(1))
    .map(|line| line.split(',').filter_map(|cell| cell.trim().parse().ok()).collect::<Vec<f64>>())
    .map(|cells| Matrix3x4::from_row_slice(&cells[cells.len() - 12..]))
    .collect();
    let path_m: f64 =
        poses.windows(2).map(|pair| (pair[1].column(3) - pair[0].column(3)).norm()).sum();
    let (first, last) = (poses[0], poses[poses.len() - 1]);
    let real_m: Vector3<f64> =
        first.fixed_columns::<3>(0).transpose() * (last.column(3) - first.column(3));
    let drift = (seen.translation.vector - real_m).norm() / path_m;
    println!("drift {:.1}% of {path_m:.2} m", 100.0 * drift);
    assert!(drift < 0.1);
    Ok(())
}
