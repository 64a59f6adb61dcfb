//! Listens to a running system for `floret doctor --live`, which does not link ROS itself.
//!
//! It reads the parameters as JSON on standard input, and writes what it found as JSON.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use floret_core::health::FaultKind;
use floret_core::params::{CameraSource, Params, Value};
use floret_pipeline::checks::{Check, Hearing, Verdict};
use floret_pipeline::{Role, settings};
use floret_ros::{Arrival, Clock, Spinner, Subscriber};
use futures::StreamExt;
use r2r::QosProfile;
use r2r::floret_interfaces::msg::HarvestPlan;

/// Long enough to find the topics, and then for a silent one to be reported.
const LISTENING: Duration = Duration::from_secs(5);

fn main() -> ExitCode {
    floret_ros::run(run())
}

async fn run() -> Result<()> {
    let given: BTreeMap<String, Value> = serde_json::from_reader(std::io::stdin())?;
    let mut params = Params::default().with(given)?;
    if params.camera.source != CameraSource::Topics {
        // The node publishes its own camera's images for whoever listens.
        (params.camera.source, params.topics.color) =
            (CameraSource::Topics, format!("{}/color/image_raw", params.topics.node));
    }
    let (mut ros, _) = floret_ros::start(&format!("{}_probe", settings::NODE_NAME), &[])?;
    let (sender, mut arrivals) = tokio::sync::mpsc::channel(64);
    let mut subscriber = Subscriber::start(&mut ros, &params, sender)?;
    let silences = subscriber.problems();
    let mut plans =
        ros.subscribe::<HarvestPlan>(&Role::Plan.topic(&params.topics), QosProfile::sensor_data())?;
    let _spinner = Spinner::start_with(ros, move |ros| subscriber.review(ros));

    let (mut hearing, mut plan) = (Hearing::new(&params)?, None);
    let end = tokio::time::Instant::now() + LISTENING;
    loop {
        tokio::select! {
            Some(Arrival { role, origin, is_reliable, message, .. }) = arrivals.recv() => {
                hearing.add(Clock::wall(), (role, &origin, is_reliable), message);
            }
            Some(newest) = plans.next() => plan = Some(newest),
            () = tokio::time::sleep_until(end) => break,
        }
    }
    let mut findings =
        hearing.finish(&silences.borrow(), plan.as_ref().is_some_and(|plan| plan.simulated));
    findings.checks.extend(node_checks(plan, &params));
    Ok(serde_json::to_writer(std::io::stdout(), &findings)?)
}

fn node_checks(plan: Option<HarvestPlan>, params: &Params) -> Vec<Check> {
    let Some(plan) = plan else {
        return vec![Verdict::Warn.on(
            "node",
            format!(
                "no plan comes from {}; start the node, or set topics.node",
                params.topics.node
            ),
        )];
    };
    let faults = plan.faults.iter().map(|fault| {
        let remedy = fault.kind.parse().map_or("see its log", FaultKind::remedy);
        Verdict::Fail.on("node", format!("{}: {remedy}", fault.kind))
    });
    let state = format!(
        "it is {}, and has processed {} frames",
        if plan.armed { "armed" } else { "disarmed" },
        plan.frames_processed
    );
    [Verdict::Ok.on("node", state)].into_iter().chain(faults).collect()
}
