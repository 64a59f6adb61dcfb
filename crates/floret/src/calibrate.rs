//! `floret calibrate`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use floret_calibrate::cutter::Strike;
use floret_calibrate::survey::Survey;
use floret_calibrate::{Finding, clock, cutter, depth, intrinsics, mount};
use floret_core::params::Params;
use floret_eval::table::{self, Table};
use floret_pipeline::calibration::Calibration;
use floret_pipeline::recording::Recording;
use floret_pipeline::{Event, settings};
use floret_report::{Staging, is_same};
use floret_vision::chessboard::Board;

use crate::options::{Settings, for_each_input, number_in, progress};

/// Finding a board is slow, and neighbouring frames show nothing new. So about this many are looked at.
const MOST_FRAMES: u64 = 120;

#[derive(clap::Subcommand)]
pub enum Command {
    /// The lens, from a folder, video or bag of a chessboard
    Intrinsics(WithBoard),
    /// Height and tilt from a recording of bare ground, and the heading if it was driven over
    Mount(Job),
    /// Odometry's clock offset and scale, from a recording of a drive with stops and starts
    Clock(Job),
    /// The cutter's offset, heading and delay, from a CSV of strikes with speed_km_per_h, side_mm, ahead_mm and left_mm
    Cutter(Job),
    /// The depth's scale, from a recording of a chessboard as high as the crowns
    Depth(WithBoard),
    /// Print what Floret reads from ROS, OpenCV, Open3D or ZED calibration files
    Show {
        /// Calibration files
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
}

#[derive(clap::Args)]
pub struct Job {
    /// The recording, or for the cutter, the sheet of strikes
    input: PathBuf,
    /// The folder for the result and its picture
    #[arg(long, value_name = "DIR", default_value = "out/calibration")]
    out: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Args)]
pub struct WithBoard {
    #[command(flatten)]
    job: Job,
    /// The board's inner corners, such as 9x6
    #[arg(long, value_name = "ACROSSxDOWN", value_parser = parse_corners)]
    corners: [u16; 2],
    /// The side of one square, as printed
    #[arg(long, value_name = "MM", value_parser = number_in(2.0..=500.0))]
    square_mm: f64,
}

fn parse_corners(text: &str) -> Result<[u16; 2]> {
    let count = |text: &str| text.trim().parse().ok().filter(|count| (3..=60).contains(count));
    let pair = text
        .split_once(['x', 'X', '×', ','])
        .and_then(|(across, down)| Some([count(across)?, count(down)?]));
    pair.context("expected two counts from 3 to 60, such as 9x6")
}

impl WithBoard {
    fn board(&self) -> Board {
        Board { corners: self.corners, square_m: self.square_mm / 1e3 }
    }
}

pub fn run(command: Command, out: &mut impl Write) -> Result<()> {
    match &command {
        Command::Intrinsics(with) => with.job.run("intrinsics", out, |input, params| {
            let (recording, mut views) =
                (Recording::open(input, params)?, intrinsics::Views::new(with.board()));
            let mut is_due = sampler(recording.frame_count());
            recording.colors(|image| if is_due() { views.add(image) } else { Ok(()) })?;
            views.fit()
        }),
        Command::Depth(with) => with.job.run("depth", out, |input, params| {
            let (recording, mut ranges) =
                (Recording::open(input, params)?, depth::Ranges::new(with.board()));
            let mut is_due = sampler(recording.frame_count());
            recording.play(|_, event| match event {
                Event::Frame(frame) if is_due() => ranges.add(frame),
                _ => Ok(()),
            })?;
            ranges.fit()
        }),
        Command::Mount(job) => {
            job.run("mount", out, |input, params| mount::fit(&survey(input, params)?))
        }
        Command::Clock(job) => {
            job.run("clock", out, |input, params| clock::fit(&survey(input, params)?))
        }
        Command::Cutter(job) => job.run("cutter", out, |input, params| {
            cutter::fit(&read_strikes(input).with_context(|| input.display().to_string())?, params)
        }),
        Command::Show { files } => show(files, out),
    }
}

impl Job {
    fn run(
        &self,
        name: &str,
        out: &mut impl Write,
        find: impl FnOnce(&Path, &Params) -> Result<Finding>,
    ) -> Result<()> {
        let params = self.settings.over(Params::default(), None)?;
        let file_name = format!("{name}.yaml");
        let path = self.out.join(&file_name);
        ensure!(
            !self.settings.params.iter().any(|input| is_same(input, &path)),
            "{} is an input, and would be replaced; choose another --out",
            path.display()
        );

        let Finding { lines, picture: (ending, picture), changes, file } =
            find(&self.input, &params)?;
        lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        // A refusal leaves an earlier result, and its picture, as they were.
        let picture_name = format!("{name}{}.{ending}", if file.is_ok() { "" } else { "-refused" });
        let staging = Staging::new(&self.out)?;
        fs::write(staging.path(&picture_name), picture)?;
        file.iter().try_for_each(|text| fs::write(staging.path(&file_name), text))?;
        staging.publish_in_place_of([format!("{name}-refused.{ending}")])?;
        writeln!(out, "picture: {}", self.out.join(picture_name).display())?;
        match file {
            Err(reason) => bail!("not saved: {reason}"),
            Ok(_) if changes.is_empty() => {
                Ok(writeln!(out, "saved; to use it, set camera.calibration to {}", path.display())?)
            }
            Ok(_) => {
                Ok(writeln!(out, "saved; to use it, add the parameter file {}", path.display())?)
            }
        }
    }
}

/// Says of each frame in turn whether to look at it, and shows the progress.
fn sampler(frames: Option<u64>) -> impl FnMut() -> bool {
    let (bar, every) =
        (progress(frames), frames.map_or(10, |frames| frames.div_ceil(MOST_FRAMES).max(1)));
    move || {
        bar.inc(1);
        (bar.position() - 1) % every == 0
    }
}

fn survey(input: &Path, params: &Params) -> Result<Survey> {
    let recording = Recording::open(input, params)?;
    let bar = progress(recording.frame_count());
    Survey::of(recording, params, || bar.inc(1))
}

fn read_strikes(path: &Path) -> Result<Vec<Strike>> {
    let sheet = Table::of_strikes(&settings::read_text(path)?)?;
    let [speeds, sides, aheads, lefts] =
        [table::SPEED_M_PER_S, table::SIDE_MM, table::AHEAD_MM, table::LEFT_MM]
            .map(|quantity| sheet.column(&quantity));
    let (speeds, sides, aheads, lefts) = (speeds?, sides?, aheads?, lefts?);
    let (aboves, arms) = (sheet.optional(&table::ABOVE_MM)?, sheet.optional(&table::ARM)?);
    let strike = |row: usize| {
        Some(Strike {
            speed_m_per_s: speeds[row]?,
            side_m: sides[row]? / 1e3,
            arm: arms[row].unwrap_or(0.0) as usize,
            ahead_m: aheads[row]? / 1e3,
            left_m: lefts[row]? / 1e3,
            above_m: aboves[row].map(|mm| mm / 1e3),
        })
    };
    let strikes: Vec<Strike> = (0..speeds.len()).filter_map(strike).collect();
    if strikes.len() < speeds.len() {
        tracing::warn!("rows left out for an empty cell: {}", speeds.len() - strikes.len());
    }
    Ok(strikes)
}

fn show(files: &[PathBuf], out: &mut impl Write) -> Result<()> {
    for_each_input(files, |path| {
        let views = Calibration::read(path)?.views;
        Ok(views
            .iter()
            .try_for_each(|view| writeln!(out, "{}: {}", path.display(), view.describe()))?)
    })
}
