//! `floret replay`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use floret_core::params::Params;
use floret_core::plan::Status;
use floret_pipeline::recording::Recording;
use floret_pipeline::{Event, LEAST_RATE_HZ, Perception};
use floret_report::{ReportedRun, Summary};

use crate::options::{ParamOptions, progress};

#[derive(clap::Args)]
pub struct Arguments {
    /// A rosbag2 folder or one .mcap file, a RealSense SDK .bag, a video, or a folder of pictures
    input: PathBuf,
    /// The folder for the results
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Use these detections in place of running the network
    #[arg(long, value_name = "FILE")]
    detections: Option<PathBuf>,
    #[command(flatten)]
    params: ParamOptions,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let params = arguments.params.over(Params::default())?;
    let recording = Recording::open(&arguments.input, &params)?;
    let perception = match &arguments.detections {
        Some(path) => Perception::from_saved(&params, path)?,
        None => Perception::new(&params)?,
    };
    let mut run = ReportedRun::new(&arguments.out, &params, perception, false)?;
    let bar = progress(recording.frame_count());
    let unusable = recording.play(|now, event| {
        bar.inc(u64::from(matches!(event, Event::Frame(_))));
        run.feed(now, event)
    })?;
    drop(bar);
    let (summary, _) = run.finish(arguments.input.display().to_string(), unusable)?;
    print_summary(&summary, &arguments.out, out)
}

pub fn print_summary(summary: &Summary, folder: &Path, out: &mut impl Write) -> Result<()> {
    let Summary { frames, heads, targets, cut_mass_g, extrapolated_masses, .. } = summary;
    writeln!(out, "{frames} frames, {heads} heads, {targets} to cut ({:.1} kg)", cut_mass_g / 1e3)?;
    let formats = &summary.image_formats;
    if formats.len() > 1
        || formats.iter().any(|format| format.frames > 1 && format.rate_hz < LEAST_RATE_HZ)
    {
        formats.iter().try_for_each(|format| writeln!(out, "images: {format}"))?;
    }
    if summary.left_for_time > 0 {
        writeln!(
            out,
            "{} more are ripe, but the cutter has no time for them at {:.1} km/h: the advice is {:.1} km/h \
             (see cutter.cycle_s and cutter.arms)",
            summary.left_for_time,
            summary.speed.driven_m_per_s * 3.6,
            summary.speed.advised_m_per_s * 3.6
        )?;
    }
    match summary.status {
        Status { uses_odometry: true, odometry_scale, .. } => {
            writeln!(
                out,
                "odometry reads {:+.1}% against the pictures",
                100.0 / odometry_scale - 100.0
            )?;
        }
        _ => writeln!(out, "no odometry was used: the motion is from the pictures")?,
    }
    for fault in &summary.faults {
        writeln!(out, "fault {} from {:.2} s to {:.2} s", fault.kind, fault.start_s, fault.end_s)?;
    }
    if *extrapolated_masses > 0 {
        tracing::warn!(
            "heads to cut whose mass is extrapolated beyond the model's range: {extrapolated_masses}"
        );
    }
    writeln!(out, "report: {}", folder.join("report.html").display())?;
    Ok(())
}
