//! Times the sizing of one head, and motion with and without odometry. `floret bench` times whole frames.
//!
//! Give it the file from `training/yardstick.py` to have each part's cost in yardsticks too.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use floret_core::detection::{Detection, Exclusion, PixelBox};
use floret_core::engine::{Core, Input};
use floret_core::image::Frame;
use floret_core::observation::Observation;
use floret_core::params::Params;
use floret_core::sizing;
use floret_detect::Detector;
use floret_pipeline::Perception;
use floret_sim::{Reading, Scenario, Simulation};
use floret_vision::Flow;

/// Each thing is timed once a round, in turn, so that all of them meet the same machine.
const ROUNDS: usize = 9;

fn main() -> Result<()> {
    let params = Params::default();
    let simulation = Simulation::new("d435-3kmh".parse::<Scenario>()?, 3001)?;
    let (mut frames, mut poses) = (Vec::new(), Vec::new());
    for reading in simulation.readings() {
        match reading? {
            Reading::Odometry(sample) => poses.push(sample),
            Reading::Frame(rendered) => frames.push(rendered.frame),
        }
    }
    let observations: Vec<Observation> = {
        let mut perception = Perception::new(&params)?;
        frames
            .iter()
            .map(|frame| Ok(perception.perceive(frame.clone(), Default::default())?.observation))
            .collect::<Result<_>>()?
    };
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
        let follow = |has_odometry: bool| {
            let (mut flow, mut core) =
                (Flow::default(), Core::new(params.clone(), Default::default()));
            let mut poses = poses.iter().filter(|_| has_odometry);
            mean_ms(frames.len(), || {
                for (frame, observation) in frames.iter().zip(&observations) {
                    if let Some(sample) = poses.next() {
                        core.step(sample.stamp, Input::Odometry(*sample));
                    }
                    let motion = flow.follow(frame, &[], &Exclusion::default(), has_odometry)?;
                    core.step(
                        frame.stamp,
                        Input::Observation(Observation { motion, ..observation.clone() }),
                    );
                    black_box(core.plan());
                }
                Ok(())
            })
        };
        let unit = yardstick.as_mut().map_or(Ok(f64::NAN), bare);
        rounds_ms.push([
            size(&with_masks)?,
            size(&with_boxes)?,
            follow(true)?,
            follow(false)?,
            unit?,
        ]);
    }
    let parts: [f64; 5] = std::array::from_fn(|column| {
        rounds_ms.sort_by(|a, b| a[column].total_cmp(&b[column]));
        rounds_ms[ROUNDS / 2][column]
    });
    let names = [
        "sizing from a mask",
        "sizing from a box",
        "motion and tracking, with odometry",
        "motion and tracking, without",
        "the yardstick",
    ];
    for (name, ms) in names.into_iter().zip(parts).filter(|(_, ms)| ms.is_finite()) {
        let yardsticks = yardstick.as_ref().map(|_| format!(", {:.3} yardsticks", ms / parts[4]));
        println!("{name}: {ms:.3} ms{}", yardsticks.unwrap_or_default());
    }
    Ok(())
}

fn mean_ms(count: usize, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed().as_secs_f64() * 1e3 / count as f64)
}
