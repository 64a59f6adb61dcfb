//! `floret dataset extract`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use floret_core::params::Params;
use floret_dataset::extract::{Extracted, Plan, extract};
use floret_dataset::output;
use floret_report::counted;

use super::options::share;
use crate::options::{Settings, number_in};

#[derive(clap::Args)]
pub struct Arguments {
    /// A rosbag2 folder, an .mcap file or a video
    #[arg(value_name = "BAG_OR_VIDEO")]
    recording: PathBuf,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Keep one frame for each stretch of this length
    #[arg(long, value_name = "M", default_value_t = 0.25, value_parser = number_in(0.001..=1000.0))]
    spacing_m: f64,
    /// With no depth: the length of row that the picture's height takes in, at the leaves
    #[arg(long, value_name = "M", default_value_t = 0.35, value_parser = number_in(0.001..=1000.0))]
    view_m: f64,
    /// Keep this central share of the width [default: roi.width_fraction, which the detector sees]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    band: Option<f64>,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let params = arguments.settings.over(Params::default(), None)?;
    let band = arguments.band.unwrap_or(params.roi.width_fraction);
    let plan = Plan { spacing_m: arguments.spacing_m, view_m: arguments.view_m, band };
    let staging = output::for_set(&arguments.out, [])?;
    let Extracted { frames, kept, blurred, distance_m, gauge } =
        extract(&arguments.recording, &params, &plan, &staging.path(""))?;
    staging.publish()?;
    writeln!(
        out,
        "{kept} of {} in {}; left out as blurred: {blurred}",
        counted(frames, "frame"),
        arguments.out.display()
    )?;
    Ok(writeln!(out, "{distance_m:.2} m travelled, by {gauge}")?)
}
