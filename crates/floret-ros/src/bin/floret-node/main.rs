//! Floret's ROS 2 node: RGB-D and odometry in, a harvest plan out.
//!
//! One thread spins ROS, one runs perception on the newest frame, and one writes the harvest log.
//! This one feeds the core and publishes, so the plan keeps coming if any of those hangs.

mod camera;
mod diagnostics;
mod node;
mod parameters;
mod services;
mod views;
mod worker;

use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Result, anyhow};
use floret_core::engine::Input;
use floret_core::params::{CameraSource, Params};
use floret_core::plan::HarvestPlan;
use floret_pipeline::{Perception, Retuning, settings};
use floret_ros::{Clock, Spinner, Stop, Subscriber};
use futures::StreamExt;
use r2r::std_srvs::srv::{SetBool, Trigger};

use crate::node::{Job, Node};
use crate::services::{path_or_why, requests, respond};
use crate::worker::Worker;

/// Two frames' worth. Behind that, ROS's own queues drop what there is no time for.
const MOST_WAITING_MESSAGES: usize = 16;
const PROGRESS_PERIOD: Duration = Duration::from_secs(2);
/// The longest that stopping waits for a thread that may have hung.
const STOP_PATIENCE: Duration = Duration::from_secs(3);

fn main() -> ExitCode {
    share_one_heap();
    floret_ros::run(run())
}

/// glibc would give each thread a heap of its own, which keeps what it once held. Frames and models
/// pass between threads, so memory would creep up through a shift.
#[expect(unsafe_code)]
fn share_one_heap() {
    // SAFETY: it takes no pointer, and no other thread has started.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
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
    let waiting = Arc::new(Mutex::new(None));
    let taken_up = Arc::clone(&waiting);
    let mut worker = Worker::start(move |Job { frame, guidance, arrived }| {
        let retuning = taken_up.try_lock().ok().and_then(|mut slot| slot.take());
        retuning.into_iter().for_each(|retuning| perception.retune(retuning));
        perception.perceive(frame, guidance).map(|perceived| (perceived, arrived))
    });
    let mut proposals = parameters::serve(&mut ros, &params, clock.clone())?;

    let (sender, mut arrivals) = tokio::sync::mpsc::channel(MOST_WAITING_MESSAGES);
    let has_own_camera = params.camera.source != CameraSource::Topics;
    let camera = has_own_camera
        .then(|| camera::start(&mut ros, &params, clock, sender.clone()))
        .transpose()?;
    let mut subscriber = Subscriber::start(&mut ros, &params, sender)?;
    node.watch(subscriber.problems());
    let mut arming = requests::<SetBool::Service>(&mut ros, "arm")?;
    let mut recording = requests::<Trigger::Service>(&mut ros, "record")?;
    let mut stop = Stop::listen()?;
    let spinner = Spinner::start_with(ros, move |ros| subscriber.review(ros));
    tracing::info!("ready, and disarmed: arm the node to get targets");

    let mut heartbeat = tokio::time::interval(HarvestPlan::HEARTBEAT);
    heartbeat.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    // In a block of its own, so that an error too leads to the orderly stop below.
    let serving = async {
        loop {
            tokio::select! {
                Some(arrival) = arrivals.recv() => {
                    node.receive(arrival)?.into_iter().for_each(|job| worker.offer(job));
                }
                perceived = worker.results.recv() => match perceived {
                    Some(Ok((perceived, arrived))) => {
                        node.observe(perceived, arrived)?;
                        heartbeat.reset();
                    }
                    Some(Err(error)) => node.complain("perception", &error),
                    None => break Err(anyhow!("perception has stopped")),
                },
                Some(request) = arming.next() => {
                    let (success, message) = node.arm(request.message.data)?;
                    respond(request, SetBool::Response { success, message });
                }
                Some(request) = recording.next() => respond(request, path_or_why(node.record())),
                Some((retuning, verdict)) = proposals.recv() => {
                    let taken = node.retune(&retuning);
                    let (waiting, is_taken) = (Arc::clone(&waiting), taken.is_ok());
                    // Freeing a model can take longer than a plan may.
                    tokio::task::spawn_blocking(move || {
                        if is_taken && let Ok(mut slot) = waiting.lock() {
                            *slot = Some(slot.take().into_iter().fold(retuning, Retuning::after));
                        }
                        drop(verdict.send(taken));
                    });
                }
                _ = heartbeat.tick() => node.publish_after(Input::Tick)?,
                () = stop.requested() => break Ok(()),
            }
        }
    };
    let outcome = serving.await.and(node.publish_after(Input::Disarm));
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
