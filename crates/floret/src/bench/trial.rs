//! One timed pass over a clip.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use floret_core::params::Params;
use floret_detect::Detector;
use floret_pipeline::{Inlet, Message, Perception, Run, Times, settings};

use super::clip::Clip;

const BARE_RUNS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// Each frame to its plan before the next, as the node does it, but with no pause.
    InTurn,
    /// As a replay does it.
    Overlapped,
    /// In turn, and no frame before its time.
    Real,
}

pub struct Frame {
    pub times: Times,
    /// Decoding, pairing, odometry and the plan.
    pub rest: Duration,
    /// From when it was due, or taken up, to its plan.
    pub latency: Duration,
}

pub struct Pass {
    pub frames: Vec<Frame>,
    pub wall: Duration,
    pub cpu: Duration,
}

pub fn pass(clip: &Clip, params: &Params, pace: Pace) -> Result<Pass> {
    drive(clip, ready(params, pace)?, pace, Instant::now())
}

fn ready(params: &Params, pace: Pace) -> Result<(Inlet, Run)> {
    let perception = if pace == Pace::Overlapped {
        Perception::overlapped(params)
    } else {
        Perception::new(params)
    };
    Ok((Inlet::new(params)?, Run::new(params, settings::mass_model(params)?, perception?)))
}

fn drive(
    clip: &Clip,
    (mut inlet, mut run): (Inlet, Run),
    pace: Pace,
    began: Instant,
) -> Result<Pass> {
    let (first, ..) = clip.messages.first().context("there is no frame")?;
    let (cpu_before, mut frames) = (cpu_time(), Vec::new());
    let (mut due, mut busy_since, mut busy) = (began, began, Duration::ZERO);
    for (count, (now, source, bytes)) in (1..).zip(&clip.messages) {
        if pace == Pace::Real {
            due = began + Duration::from_secs_f64(now.seconds_since(*first).max(0.0));
            busy += busy_since.elapsed();
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            busy_since = Instant::now();
        }
        let mut events = Vec::new();
        inlet.accept(*now, Message::decode(source, bytes)?, &mut events)?;
        for event in events {
            run.enqueue(*now, event);
        }
        while let Some((now, event)) = run.dequeue(count == clip.messages.len()) {
            let Some(perceived) = run.feed(now, event)? else { continue };
            std::hint::black_box(floret_msgs::encode_plan(run.plan(), "odom", true)?);
            let (times, busy) = (perceived.times, std::mem::take(&mut busy) + busy_since.elapsed());
            let latency = if pace == Pace::Real { due.elapsed() } else { busy };
            frames.push(Frame { times, rest: busy.saturating_sub(times.total()), latency });
            busy_since = Instant::now();
        }
    }
    Ok(Pass { frames, wall: began.elapsed(), cpu: cpu_time() - cpu_before })
}

/// Each row has a thread and a model of its own, and all frames come at the same moments.
pub fn rows(clip: &Clip, params: &Params, count: usize) -> Result<Pass> {
    let mut params = params.clone();
    params.detector.threads = (params.detector.threads / count).max(1);
    let rows = (0..count).map(|_| ready(&params, Pace::Real)).collect::<Result<Vec<_>>>()?;
    let (began, cpu_before) = (Instant::now(), cpu_time());
    let passes = std::thread::scope(|scope| {
        let threads = Vec::from_iter(
            rows.into_iter().map(|row| scope.spawn(move || drive(clip, row, Pace::Real, began))),
        );
        threads
            .into_iter()
            .map(|thread| thread.join().map_err(|_| anyhow!("a row has stopped"))?)
            .collect::<Result<Vec<_>>>()
    })?;
    let frames = passes.into_iter().flat_map(|pass| pass.frames).collect();
    Ok(Pass { frames, wall: began.elapsed(), cpu: cpu_time() - cpu_before })
}

/// The network alone, again and again on one input.
pub fn bare(params: &Params) -> Result<Vec<Duration>> {
    let mut detector = Detector::new(params)?;
    let once = |_| {
        let began = Instant::now();
        detector.rerun_bare()?;
        Ok(began.elapsed())
    };
    (0..BARE_RUNS).map(once).collect()
}

/// Of all threads.
fn cpu_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime)
        .try_into()
        .unwrap_or_default()
}
