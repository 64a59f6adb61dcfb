//! `floret eval`.

mod detection;
mod harvest;
mod sizing;
mod tracking;

use std::io::Write;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Score models on labelled pictures: AP, precision, recall, mask IoU and count error
    Detection(detection::Arguments),
    /// Compare a run's diameters with caliper measurements, and fit a scale correction
    Sizing(sizing::Arguments),
    /// Score tracks: HOTA, DetA, AssA, LocA, MOTA, IDF1 and identity switches
    Tracking(tracking::Arguments),
    /// Count heads found, missed and doubled, and right and wrong cuts
    Harvest(harvest::Arguments),
}

pub fn run(command: Command, out: &mut impl Write) -> Result<()> {
    match command {
        Command::Detection(arguments) => detection::run(arguments, out),
        Command::Sizing(arguments) => sizing::run(arguments, out),
        Command::Tracking(arguments) => tracking::run(arguments, out),
        Command::Harvest(arguments) => harvest::run(arguments, out),
    }
}
