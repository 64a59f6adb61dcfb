//! Floret's ROS 2 node: RGB-D and odometry in, a harvest plan out.
//!
//! One thread spins ROS, one runs perception on the newest frame, and one writes the harvest log.
//! This one feeds the core and publishes, so the plan keeps coming if any of those hangs.

mod camera;
mod diagnostics;
mod node;
mod worker;

use std::process::ExitCode;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Result, anyhow};
use floret_core::engine::Input;
use floret_core::params::{CameraSource, Params};
use floret_core::plan::HarvestPlan;
use floret_pipeline::{Perception, settings};
use floret_ros::{Clock, Spinner, Stop, Subscriber};
use futures::StreamExt;
use r2r::QosProfile;
use r2r::std_srvs::srv::{SetBool, Trigger};

use crate::node::Node;
use crate::worker::Worker;

/// Two frames' worth. Behind that, ROS's own queues drop what there is no time for.
const MOST_WAITING_MESSAGES: usize = 16;
const PROGRESS_PERIOD: Duration = Duration::from_secs(2);
/// The longest that stopping waits for a thread that may have hung.
const STOP_PATIENCE: Duration = Duration::from_secs(3);

fn main() -> ExitCode {
    floret_ros::run(run())
}

async fn run() -> Result<()> {
    let (mut ros, settings) = floret_ros::start(settings::NODE_NAME, &[])?;
    let mut params = settings.params;
    params.topics.node = ros.fully_qualified_name()?;
    if params.reference.length_mm.is_some() {
        tracing::info!("with no depth, the pictures cannot place a cut, so odometry is needed");
        params.motion.use_pictures = false;
    }
    // Nothing is subscribed to until this is over, so no frames pile up behind it.
    let mut perception = warm_up(&params).await?;
    let clock = Clock::new(&mut ros, settings.use_sim_time)?;
    let mut node = Node::new(&mut ros, params.clone(), clock.clone(), perception.model().cloned())?;
    let mut worker = Worker::start(move |(frame, guidance)| perception.perceive(frame, guidance));

    let (sender, mut arrivals) = tokio::sync::mpsc::channel(MOST_WAITING_MESSAGES);
    let has_own_camera = params.camera.source != CameraSource::Topics;
    let camera = has_own_camera
        .then(|| camera::start(&mut ros, &params, clock, sender.clone()))
        .transpose()?;
    let mut subscriber = Subscriber::start(&mut ros, &params, sender)?;
    node.watch(subscriber.problems());
    let mut arming =
        ros.create_service::<SetBool::Service>("~/arm", QosProfile::services_default())?;
    let mut recording =
        ros.create_service::<Trigger::Service>("~/record", QosProfile::services_default())?;
    let mut stop = Stop::listen()?;
    let spinner = Spinner::start_with(ros, move |ros| subscriber.review(ros));
    tracing::info!("ready, and disarmed: arm the node to get targets");

    let mut heartbeat = tokio::time::interval(HarvestPlan::HEARTBEAT);
    heartbeat.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let outcome = loop {
        tokio::select! {
            Some(arrival) = arrivals.recv() => {
                node.receive(arrival)?.into_iter().for_each(|job| worker.offer(job));
            }
            perceived = worker.results.recv() => match perceived {
                Some(Ok(perceived)) => {
                    node.observe(perceived)?;
                    heartbeat.reset();
                }
                Some(Err(error)) => node.complain(&error),
                None => break Err(anyhow!("perception has stopped")),
            },
            Some(request) = arming.next() => {
                let (success, message) = node.arm(request.message.data)?;
                if let Err(error) = request.respond(SetBool::Response { success, message: message.into() }) {
                    node.complain(&error.into());
                }
            }
            Some(request) = recording.next() => {
                let answer = node.record();
                let (success, message) = (answer.is_ok(), answer.map_or_else(|error| error.to_string(), |path| path.display().to_string()));
                if let Err(error) = request.respond(Trigger::Response { success, message }) {
                    node.complain(&error.into());
                }
            }
            _ = heartbeat.tick() => node.publish_after(Input::Tick)?,
            () = stop.requested() => break Ok(()),
        }
    };
    node.publish_after(Input::Disarm)?;
    drop(arrivals);
    // ONNX Runtime and librealsense crash if the process exits under them.
    wait_for(node.close().into_iter().chain([worker.close()]).chain(camera).collect()).await;
    drop(spinner);
    outcome
}

/// Building a TensorRT engine takes minutes.
async fn warm_up(params: &Params) -> Result<Perception> {
    let params = params.clone();
    let mut loading = tokio::task::spawn_blocking(move || Perception::new(&params));
    let began = std::time::Instant::now();
    loop {
        match tokio::time::timeout(PROGRESS_PERIOD, &mut loading).await {
            Ok(loaded) => return loaded?,
            Err(_) => {
                tracing::info!("warming up the detector: {} s so far", began.elapsed().as_secs())
            }
        }
    }
}

async fn wait_for(threads: Vec<JoinHandle<()>>) {
    let began = std::time::Instant::now();
    while !threads.iter().all(JoinHandle::is_finished) && began.elapsed() < STOP_PATIENCE {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
