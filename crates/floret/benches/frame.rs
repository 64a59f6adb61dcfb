//! Times a 720p frame from its ROS messages to the plan, beside the bare network.
//!
//! Give it the file from `training/yardstick.py` to have sizing's cost in yardsticks too.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use bytes::Bytes;
use floret_core::detection::{Detection, PixelBox};
use floret_core::image::Frame;
use floret_core::params::Params;
use floret_core::sizing;
use floret_detect::Detector;
use floret_msgs::{encode_camera_info, encode_color, encode_depth, encode_odometry};
use floret_pipeline::{Inlet, Perception, Role, Run};
use floret_sim::{Scenario, Simulation};

/// Each thing is timed once a round, in turn, so that all of them meet the same machine.
const ROUNDS: usize = 9;

fn main() -> Result<()> {
    let params = Params::default();
    let simulation = Simulation::new("d435-3kmh".parse::<Scenario>()?, 3001)?;
    let frames: Vec<Frame> =
        simulation.frames().map(|rendered| Ok(rendered?.frame)).collect::<Result<_>>()?;
    let mut messages = Vec::new();
    for (index, frame) in frames.iter().enumerate() {
        let stamp = frame.stamp;
        messages.extend([
            (
                stamp,
                Role::Odometry,
                Bytes::from(encode_odometry(&simulation.odometry(index), 0.0)?),
            ),
            (stamp, Role::CameraInfo, encode_camera_info(stamp, "", frame.intrinsics())?.into()),
            (stamp, Role::Color, encode_color(stamp, "", frame.color())?.into()),
            (stamp, Role::Depth, encode_depth(stamp, "", frame.depth())?.into()),
        ]);
    }
    let mut detector = Detector::new(&params)?;
    let mut yardstick = match std::env::args().skip(1).find(|argument| !argument.starts_with("--"))
    {
        Some(model) => Some(Detector::new(&Params {
            detector: floret_core::params::Detector { model, ..params.detector.clone() },
            ..params.clone()
        })?),
        None => None,
    };
    let band = PixelBox::central_band(frames[0].color().size_px(), params.roi.width_fraction);
    let mut with_masks = Vec::new();
    for frame in &frames {
        let found = detector.detect(frame.color())?.into_iter();
        // Heads that get no size are quick, and would flatter the figure.
        with_masks.extend(
            found
                .filter(|found| sizing::measure(frame, found, band, &params).is_ok())
                .map(|found| (frame, found)),
        );
    }
    let with_boxes: Vec<_> =
        with_masks.iter().map(|(frame, found)| (*frame, Detection::given(found.bounds))).collect();

    let mut rounds_ms = Vec::new();
    for _ in 0..ROUNDS {
        let (mut inlet, mut run) =
            (Inlet::default(), Run::new(&params, Default::default(), Perception::new(&params)?));
        let whole = mean_ms(frames.len(), || {
            for (now, role, bytes) in &messages {
                for event in inlet.accept(*role, role.schemas()[0], bytes)? {
                    black_box((run.feed(*now, event)?, run.plan()));
                }
            }
            Ok(())
        });
        let bare = |detector: &mut Detector| {
            mean_ms(200, || (0..200).try_for_each(|_| Ok(detector.rerun_bare()?)))
        };
        let size = |heads: &[(&Frame, Detection)]| {
            mean_ms(heads.len(), || {
                heads.iter().for_each(|(frame, found)| {
                    drop(black_box(sizing::measure(frame, found, band, &params)))
                });
                Ok(())
            })
        };
        let unit = yardstick.as_mut().map_or(Ok(f64::NAN), bare);
        rounds_ms.push([
            whole?,
            bare(&mut detector)?,
            unit?,
            size(&with_masks)?,
            size(&with_boxes)?,
        ]);
    }
    let [whole, bare, unit, mask, boxed] = std::array::from_fn(|column| {
        rounds_ms.sort_by(|a, b| a[column].total_cmp(&b[column]));
        rounds_ms[ROUNDS / 2][column]
    });
    println!("bare inference        {bare:.3} ms");
    println!("messages to plan      {whole:.3} ms, {:.2} times bare inference", whole / bare);
    for (name, ms) in
        [("sizing from a mask", mask), ("sizing from a box", boxed), ("the yardstick", unit)]
    {
        match (ms / unit).is_finite() {
            true => println!("{name:<21} {ms:.3} ms, {:.3} yardsticks", ms / unit),
            false if ms.is_finite() => println!("{name:<21} {ms:.3} ms"),
            false => {}
        }
    }
    Ok(())
}

fn mean_ms(count: usize, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed().as_secs_f64() * 1e3 / count as f64)
}
