//! `floret replay`.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use floret_core::params::{Params, Stage};
use floret_core::plan::Status;
use floret_pipeline::incident::Incident;
use floret_pipeline::recording::{Recording, Window, name_of};
use floret_pipeline::settings::Change;
use floret_pipeline::{Event, Gaps, LEAST_RATE_HZ, Perception, Role};
use floret_report::{Extras, HeadRow, Repeats, ReportedRun, StoredSummary, Summary, counted};

use crate::options::{ParamOptions, WrongCall, for_each_input, progress};

/// The rest are in `summary.json`.
const MOST_PRINTED_FAULTS: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// A rosbag2 or one file of it, an incident, a RealSense SDK .bag, a video, or a folder of pictures
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The folder for the results. With several inputs, each gets a folder in it
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Also write annotated.mp4
    #[arg(long)]
    video: bool,
    /// Also write results.mcap, for Foxglove
    #[arg(long)]
    mcap: bool,
    /// Also write standing.geojson, of the heads that were left; it needs GNSS fixes
    #[arg(long)]
    geojson: bool,
    #[command(flatten)]
    replay: Replay,
}

/// How to run a recording.
#[derive(clap::Args)]
pub struct Replay {
    /// Use these detections in place of running the network
    #[arg(long, value_name = "FILE")]
    pub detections: Option<PathBuf>,
    /// Begin this far into the recording
    #[arg(long, value_name = "[M:]S", value_parser = parse_time_s)]
    start: Option<f64>,
    /// Stop this far into the recording
    #[arg(long, value_name = "[M:]S", value_parser = parse_time_s)]
    end: Option<f64>,
    /// For an incident with whole frames: detect and measure them again
    #[arg(long)]
    frames: bool,
    #[command(flatten)]
    pub params: ParamOptions,
}

fn parse_time_s(text: &str) -> Result<f64> {
    let parts = text
        .trim_end_matches('s')
        .split(':')
        .map(|part| part.trim().parse().ok().filter(|number| (0.0..1e7).contains(number)));
    let parts = parts.collect::<Option<Vec<f64>>>().filter(|parts| parts.len() <= 3);
    Ok(parts
        .context("expected a time from the recording's start, such as 90 or 1:30")?
        .iter()
        .fold(0.0, |sum, part| 60.0 * sum + part))
}

pub struct Replayed {
    pub summary: Summary,
    pub rows: Vec<HeadRow>,
    /// For an incident.
    plans: Option<Repeats>,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let Arguments { inputs, out: folder, video, mcap, geojson, replay } = &arguments;
    let extras = Extras { pictures: false, video: *video, mcap: *mcap, geojson: *geojson };
    let mut one = |input: &Path, folder: &Path| {
        let Replayed { summary, plans, .. } =
            replay.run(input, folder, None, replay.detections.as_deref(), extras)?;
        if let Some(Repeats { published, repeated }) = plans {
            writeln!(out, "{repeated} of the node's {published} plans were repeated exactly")?;
        }
        print_summary(&summary, folder, out)
    };
    if let [input] = &inputs[..] {
        return one(input, folder);
    }
    ensure!(
        replay.detections.is_none(),
        WrongCall("--detections belongs to one recording; give only that")
    );
    let mut names = BTreeSet::new();
    for_each_input(inputs, |input| {
        let name = name_of(input);
        let mut unique =
            [name.clone()].into_iter().chain((2..).map(|count| format!("{name}-{count}")));
        let name = unique.find(|name| names.insert(name.clone())).unwrap_or_default();
        tracing::info!("{}", input.display());
        one(input, &folder.join(name))
    })
}

impl Replay {
    /// `change` wins over all other settings.
    pub fn run(
        &self,
        input: &Path,
        out: &Path,
        change: Option<Change>,
        detections: Option<&Path>,
        extras: Extras,
    ) -> Result<Replayed> {
        let settled = |base: Params| {
            self.params.over(base)?.with(change.clone()).context(WrongCall("--vary"))
        };
        extras.check(input, out)?;
        let mut params = settled(Params::default())?;
        let mut recording = Recording::open(input, &params)?;
        if recording.is_incident() {
            let incident = Incident::open(input).with_context(|| input.display().to_string())?;
            if !self.frames {
                let is_plain = detections.is_none()
                    && self.start.or(self.end).is_none()
                    && !(extras.video || extras.mcap || extras.geojson);
                ensure!(
                    is_plain,
                    WrongCall(
                        "an incident plays whole, from what the node measured; those options need --frames"
                    )
                );
                return replay_incident(input, out, &settled(incident.params()?)?, incident);
            }
            params = settled(incident.params_for_frames()?)?;
            recording = Recording::open(input, &params)?;
            ensure!(
                recording.has(Role::Color),
                "{} has no whole frames; the node keeps them if incidents.frames_s is set",
                input.display()
            );
        }
        recording.window = self.window()?;
        recording.check()?;
        ensure!(
            !extras.geojson || recording.has(Role::Gnss),
            "--geojson needs a NavSatFix topic, and {} has none, or several; `floret info` lists them, and topics.gnss chooses",
            input.display()
        );
        if self.detections.is_some() {
            tracing::info!(
                "with saved detections, detector.model and roi.width_fraction find nothing new, nor does a lower detector.min_score"
            );
        }
        let perception = match detections {
            Some(path) => {
                StoredSummary::beside(path)?;
                Perception::from_saved(&params, path)?
            }
            None => Perception::overlapped(&params)?,
        };
        let (mut run, bar) = (
            ReportedRun::new(out, &params, perception, extras)?,
            progress(recording.frame_count()),
        );
        let unusable = recording.play(|now, event| {
            bar.inc(u64::from(matches!(event, Event::Frame(_))));
            run.feed(now, event)
        })?;
        drop(bar);
        let (summary, rows) = run.finish(input.display().to_string(), unusable)?;
        Ok(Replayed { summary, rows, plans: None })
    }

    fn window(&self) -> Result<Window> {
        let window = self.start.unwrap_or(0.0)..=self.end.unwrap_or(f64::MAX);
        ensure!(window.start() < window.end(), WrongCall("--end must be after --start"));
        Ok(window)
    }
}

fn replay_incident(
    input: &Path,
    out: &Path,
    params: &Params,
    incident: Incident,
) -> Result<Replayed> {
    let tried = params.changes_from(&incident.params()?);
    let names = tried.iter().map(|(name, _)| name.as_str());
    let idle: Vec<&str> = names.filter(|name| Stage::of(name) != Stage::Deciding).collect();
    if !idle.is_empty() {
        tracing::warn!(
            "the node has measured this already, so these change nothing without --frames: {}",
            idle.join(", ")
        );
    }
    let (run, plans) = ReportedRun::of_incident(out, params, incident)?;
    let (summary, rows) = run.finish(input.display().to_string(), 0)?;
    Ok(Replayed { summary, rows, plans: Some(plans) })
}

pub fn print_summary(summary: &Summary, folder: &Path, out: &mut impl Write) -> Result<()> {
    let Summary { frames, heads, targets, cut_mass_g, extrapolated_masses, .. } = summary;
    let (frames, heads) = (counted(*frames, "frame"), counted(*heads, "head"));
    writeln!(out, "{frames}, {heads}, {targets} to cut ({:.1} kg)", cut_mass_g / 1e3)?;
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
    if summary.assumes_mount() {
        writeln!(
            out,
            "no mount was given, so the camera was taken to look down from 1 m; see mount.height_m"
        )?;
    }
    for fault in summary.faults.iter().take(MOST_PRINTED_FAULTS) {
        writeln!(out, "fault {} from {:.2} s to {:.2} s", fault.kind, fault.start_s, fault.end_s)?;
    }
    if summary.faults.len() > MOST_PRINTED_FAULTS {
        writeln!(
            out,
            "and {} more faults, in summary.json",
            summary.faults.len() - MOST_PRINTED_FAULTS
        )?;
    }
    if let Gaps { count: count @ 1.., lost_s, longest_s } = summary.gaps {
        writeln!(
            out,
            "gaps in the frames: {count}, of {lost_s:.2} s in all; the longest is {longest_s:.2} s"
        )?;
    }
    if *extrapolated_masses > 0 {
        tracing::warn!(
            "heads to cut whose mass is extrapolated beyond the model's range: {extrapolated_masses}"
        );
    }
    writeln!(out, "report: {}", folder.join("report.html").display())?;
    Ok(())
}
