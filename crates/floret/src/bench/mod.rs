//! `floret bench`.

mod clip;
mod trial;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use floret_core::params::Params;
use serde::Serialize;

use self::clip::Clip;
use self::trial::{Frame, Pace, Pass};
use crate::options::ParamOptions;
use crate::simulate::{RowOptions, nominal_mount};

type Stage = (&'static str, fn(&Frame) -> Duration);

const STAGES: [Stage; 8] = [
    ("messages", |frame| frame.rest),
    ("input and boxes", |frame| frame.times.around_inference),
    ("inference", |frame| frame.times.inference),
    ("sizing", |frame| frame.times.sizing),
    ("motion", |frame| frame.times.motion),
    ("deciding", |frame| frame.times.deciding),
    ("all but inference", |frame| frame.latency.saturating_sub(frame.times.inference)),
    ("whole frame", |frame| frame.latency),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// A recording, whose first 20 s are used, as raw images in memory [default: a simulated row]
    input: Option<PathBuf>,
    /// How often to take each measurement, in turn
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Also run this many rows at once, in real time
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=32))]
    rows: Option<u8>,
    /// Also time this model's bare inference, as a unit
    #[arg(long, value_name = "FILE")]
    yardstick: Option<String>,
    /// Print the figures as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    row: RowOptions,
    #[command(flatten)]
    params: ParamOptions,
}

#[derive(Serialize)]
struct Spread {
    mean_ms: f64,
    p50_ms: f64,
    p99_ms: f64,
    longest_ms: f64,
}

impl Spread {
    fn of(times: impl Iterator<Item = Duration>) -> Self {
        let mut times_ms: Vec<f64> = times.map(|time| time.as_secs_f64() * 1e3).collect();
        times_ms.sort_by(f64::total_cmp);
        let at = |percent: usize| {
            times_ms
                .get(times_ms.len().saturating_sub(1) * percent / 100)
                .copied()
                .unwrap_or(f64::NAN)
        };
        let mean_ms = times_ms.iter().sum::<f64>() / times_ms.len() as f64;
        Self { mean_ms, p50_ms: at(50), p99_ms: at(99), longest_ms: at(100) }
    }
}

#[derive(Serialize)]
struct Rate {
    frames_per_s: f64,
    cpu_ms_per_frame: f64,
}

impl Rate {
    fn of(passes: &[Pass]) -> Self {
        let frames = passes.iter().map(|pass| pass.frames.len()).sum::<usize>() as f64;
        let total_s =
            |of: fn(&Pass) -> Duration| passes.iter().map(of).sum::<Duration>().as_secs_f64();
        Self {
            frames_per_s: frames / total_s(|pass| pass.wall),
            cpu_ms_per_frame: 1e3 * total_s(|pass| pass.cpu) / frames,
        }
    }
}

#[derive(Serialize)]
struct Figures {
    frames: usize,
    size_px: [u32; 2],
    #[serde(serialize_with = "as_map")]
    times: Vec<(&'static str, Spread)>,
    rates: BTreeMap<&'static str, Rate>,
    /// Of all the passes, beside the clip itself.
    peak_memory_mb: f64,
}

fn as_map<S: serde::Serializer>(
    times: &[(&str, Spread)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(times.iter().map(|(name, spread)| (name, spread)))
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let mut params = arguments.params.over(Params::default())?;
    let clip = match &arguments.input {
        Some(path) => Clip::recorded(path, &mut params)?,
        None => {
            let simulation = arguments.row.simulation()?;
            params = arguments
                .params
                .over(Params::default().with(nominal_mount(simulation.scenario()))?)?;
            Clip::simulated(&simulation)?
        }
    };
    // The clip has been through the calibration once already.
    (params.camera.calibration, params.camera.right_calibration) = Default::default();
    let figures = measure(&clip, &params, &arguments)?;
    if arguments.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&figures)?)?);
    }
    let Figures { frames, size_px: [width, height], times, rates, peak_memory_mb } = figures;
    writeln!(
        out,
        "{frames} frames of {width}x{height}, {} rounds\n\n{:<20} {:>7} {:>7} {:>7}",
        arguments.rounds, "ms", "mean", "p50", "p99"
    )?;
    for (name, Spread { mean_ms, p50_ms, p99_ms, .. }) in times {
        writeln!(out, "{name:<20} {mean_ms:>7.2} {p50_ms:>7.2} {p99_ms:>7.2}")?;
    }
    writeln!(out)?;
    for (name, Rate { frames_per_s, cpu_ms_per_frame }) in rates {
        writeln!(
            out,
            "{name:<20} {frames_per_s:>5.0} frames a second, {cpu_ms_per_frame:.1} ms of CPU each"
        )?;
    }
    Ok(writeln!(out, "peak memory, beside the frames: {peak_memory_mb:.0} MB")?)
}

fn measure(clip: &Clip, params: &Params, arguments: &Arguments) -> Result<Figures> {
    // This starts the kernel's record of the peak afresh.
    std::fs::write("/proc/self/clear_refs", "5").context("/proc/self/clear_refs")?;
    let (mut in_turn, mut overlapped, mut bare, mut unit) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for _ in 0..arguments.rounds {
        in_turn.push(trial::pass(clip, params, Pace::InTurn)?);
        overlapped.push(trial::pass(clip, params, Pace::Overlapped)?);
        bare.extend(trial::bare(params)?);
        if let Some(model) = &arguments.yardstick {
            let mut params = params.clone();
            params.detector.model.clone_from(model);
            unit.extend(trial::bare(&params)?);
        }
    }
    let frames = || in_turn.iter().flat_map(|pass| &pass.frames);
    let mut times = Vec::from(STAGES.map(|(name, of)| (name, Spread::of(frames().map(of)))));
    times.push(("bare inference", Spread::of(bare.into_iter())));
    times.extend((!unit.is_empty()).then(|| ("yardstick", Spread::of(unit.into_iter()))));
    let mut rates =
        BTreeMap::from([("in turn", Rate::of(&in_turn)), ("overlapped", Rate::of(&overlapped))]);
    if let Some(count) = arguments.rows {
        let pass = trial::rows(clip, params, count.into())?;
        times.push(("all rows at once", Spread::of(pass.frames.iter().map(|frame| frame.latency))));
        rates.insert("rows, in real time", Rate::of(&[pass]));
    }
    let peak_memory_mb = (peak_bytes()? - clip.bytes as f64) / 1e6;
    Ok(Figures { frames: clip.frames, size_px: clip.size_px, times, rates, peak_memory_mb })
}

fn peak_bytes() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let kilobytes =
        status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(kilobytes.context("the kernel gives no peak memory")?.parse::<f64>()? * 1024.0)
}
