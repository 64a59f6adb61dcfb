//! `floret doctor`.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use floret_calibrate::doctor;
use floret_core::params::{CameraSource, Params};
use floret_pipeline::checks::{Check, Findings, Verdict};

use crate::options::{ParamOptions, number_in};

#[derive(clap::Args)]
pub struct Arguments {
    /// Also listen to the running system for five seconds
    #[arg(long)]
    live: bool,
    /// The speed to advise for [default: cutter.max_speed_m_per_s]
    #[arg(long, value_name = "KM/H", value_parser = number_in(0.1..=15.0))]
    speed_kmh: Option<f64>,
    /// Print a line of JSON for each check
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    params: ParamOptions,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let checks = match arguments.params.over(Params::default()) {
        Ok(params) => checks(params, &arguments)?,
        Err(error) => vec![Check::of("parameters", Err(error))],
    };
    for check in &checks {
        match arguments.json {
            true => writeln!(out, "{}", serde_json::to_string(check)?)?,
            false => writeln!(out, "{check}")?,
        }
    }
    let failed = checks.iter().filter(|check| check.verdict == Verdict::Fail).count();
    ensure!(failed == 0, "{failed} of {} checks failed", checks.len());
    Ok(())
}

fn checks(mut params: Params, arguments: &Arguments) -> Result<Vec<Check>> {
    let changed = params.changes_from(&Params::default()).len();
    let mut checks =
        vec![Verdict::Ok.on("parameters", format!("changes from the defaults: {changed}"))];
    checks.extend(doctor::checks(&params));
    // A running node has its webcam to itself.
    if !arguments.live || params.camera.source == CameraSource::RealSense {
        checks.push(doctor::camera(&params));
    }
    let mut lens = None;
    match arguments.live.then(|| listen(&params)) {
        Some(Ok(findings)) => {
            checks.extend(findings.checks);
            lens = findings.lens.and_then(|info| info.lens(false).ok());
            params.mount.height_m = params.mount.height_m.or(findings.height_by_tf_m);
        }
        Some(Err(error)) => checks.push(Check::of("ROS", Err(error))),
        None => {}
    }
    let speed_m_per_s =
        arguments.speed_kmh.map_or(params.cutter.max_speed_m_per_s, |kmh| kmh / 3.6);
    checks.extend(doctor::advice(&params, lens, speed_m_per_s)?);
    Ok(checks)
}

fn listen(params: &Params) -> Result<Findings> {
    let program = std::env::current_exe()?.with_file_name("floret-probe");
    let mut command = Command::new(&program);
    let started = command
        .env("RUST_LOG", "error")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut probe = started.with_context(|| {
        format!("{} is not built; use `pixi run doctor --live`", program.display())
    })?;
    let values: BTreeMap<_, _> = params.values().collect();
    let told =
        serde_json::to_writer(probe.stdin.take().context("the probe takes no input")?, &values);
    let output = probe.wait_with_output()?;
    ensure!(
        output.status.success(),
        "{}; check that ROS is sourced",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    told?;
    Ok(serde_json::from_slice(&output.stdout)?)
}
