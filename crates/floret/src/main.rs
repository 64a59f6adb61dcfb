//! Floret's command line: it parses, wires and prints.
//!
//! Results go to standard output, and progress and logs to standard error.

mod bench;
mod calibrate;
mod compare;
mod dataset;
mod demo;
mod detect;
mod doctor;
mod eval;
mod info;
mod log;
mod mass;
mod measure;
mod options;
mod params;
mod replay;
mod results;
mod simulate;
mod sweep;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

/// Finds broccoli heads in RGB-D video, measures them, and decides which to cut.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Drive past a simulated row with the real detector, and write a report
    Demo(demo::Arguments),
    /// Write a simulated drive as a rosbag2, with its truth
    Simulate(simulate::Arguments),
    /// Run a bag, a video or a folder of pictures through the pipeline
    Replay(replay::Arguments),
    /// List a bag's topics, and which of them a replay would use
    Info(info::Arguments),
    /// Replay a recording with each of several values of one parameter
    Sweep(sweep::Arguments),
    /// Compare two runs, head by head
    Compare(compare::Arguments),
    /// Look heads up in the node's harvest log
    Log(log::Arguments),
    /// Find heads in pictures
    Detect(detect::Arguments),
    /// Size the heads in one picture
    Measure(measure::Arguments),
    /// Calibrate the lens, the mount, the clock, the cutter or the depth
    #[command(subcommand)]
    Calibrate(calibrate::Command),
    /// Print, check and compare parameter files
    #[command(subcommand)]
    Params(params::Command),
    /// Check an installation, and say what to do about each fault
    Doctor(doctor::Arguments),
    /// Time each stage of the pipeline on this computer
    Bench(bench::Arguments),
    /// Make, convert and check sets of labelled pictures
    #[command(subcommand)]
    Dataset(dataset::Command),
    /// Score results against reference measurements
    #[command(subcommand)]
    Eval(eval::Command),
    /// Fit a model of mass from diameter
    #[command(subcommand)]
    Mass(mass::Command),
}

fn main() -> ExitCode {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info,ort=error".into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    log.with_ansi(io::stderr().is_terminal()).without_time().with_target(false).init();

    let out = &mut io::stdout().lock();
    let result = match Command::parse() {
        Command::Demo(arguments) => demo::run(arguments, out),
        Command::Simulate(arguments) => simulate::run(arguments, out),
        Command::Replay(arguments) => replay::run(arguments, out),
        Command::Info(arguments) => info::run(arguments, out),
        Command::Sweep(arguments) => sweep::run(arguments, out),
        Command::Compare(arguments) => compare::run(arguments, out),
        Command::Log(arguments) => log::run(arguments, out),
        Command::Detect(arguments) => detect::run(arguments, out),
        Command::Measure(arguments) => measure::run(arguments, out),
        Command::Calibrate(command) => calibrate::run(command, out),
        Command::Params(command) => params::run(command, out),
        Command::Doctor(arguments) => doctor::run(arguments, out),
        Command::Bench(arguments) => bench::run(arguments, out),
        Command::Dataset(command) => dataset::run(command, out),
        Command::Eval(command) => eval::run(command, out),
        Command::Mass(command) => mass::run(command, out),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    if options::is_broken_pipe(&error) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error:#}");
    ExitCode::from(if error.is::<options::WrongCall>() { 2 } else { 1 })
}
