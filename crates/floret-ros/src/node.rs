//! Wires topics and the arming service to the pipeline.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use floret_core::engine::{Core, Input};
use floret_core::mass::MassModel;
use floret_core::params::Params;
use floret_core::plan::HarvestPlan;
use floret_core::time::Timestamp;
use floret_pipeline::{Event, Inlet, Perception, Role, log_changes, settings};
use futures::StreamExt;
use r2r::floret_interfaces::msg;
use r2r::std_srvs::srv::SetBool;
use r2r::{Clock, ClockType, Publisher, QosProfile};
use tokio::signal::unix::{SignalKind, signal};

use crate::convert;
use crate::startup::{read_params, start_ros};
use crate::worker::Worker;

/// A broken input fails thirty times a second; the log says so this often.
const COMPLAINT_PERIOD_S: f64 = 5.0;

pub async fn run() -> Result<()> {
    let mut ros = r2r::Node::create(start_ros()?, settings::NODE_NAME, "")?;
    let params = read_params(&ros)?;
    let mass = settings::mass_model(&params)?;
    let mut worker = Worker::start(Perception::new(&params)?);

    let mut subscriptions = Vec::new();
    for role in Role::ALL {
        let topic = role.topic(&params.topics);
        tracing::info!("{role} from {topic}");
        let messages = (ros.subscribe_raw(topic, role.schemas()[0].name(), qos(role, &params)))
            .with_context(|| format!("cannot subscribe to {topic:?}; check topics.{role}"))?;
        subscriptions.push(messages.map(move |bytes| (role, bytes)));
    }
    let mut messages = futures::stream::select_all(subscriptions);
    let mut arming =
        ros.create_service::<SetBool::Service>("~/arm", QosProfile::services_default())?;
    let mut node = Node {
        publisher: ros.create_publisher("~/plan", QosProfile::default())?,
        clock: Clock::create(ClockType::SystemTime)?,
        core: Core::new(params.clone(), mass.clone()),
        inlet: Inlet::new(&params),
        params,
        mass,
        frames_received: 0,
        frames_processed: 0,
        last_plan: None,
        last_complaint: Timestamp::default(),
        warned_of_mass: false,
    };
    let running = Arc::new(AtomicBool::new(true));
    let spinner = std::thread::spawn({
        let running = Arc::clone(&running);
        move || {
            while running.load(Ordering::Relaxed) {
                ros.spin_once(Duration::from_millis(100));
            }
            ros
        }
    });
    tracing::info!("ready, and disarmed: call the arm service to get targets");

    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut heartbeat = tokio::time::interval(HarvestPlan::HEARTBEAT);
    heartbeat.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let outcome = loop {
        tokio::select! {
            Some((role, bytes)) = messages.next() => node.receive(role, bytes, &worker)?,
            observation = worker.observations.recv() => match observation {
                Some(Ok(observation)) => {
                    node.frames_processed += 1;
                    node.publish_after(Input::Observation(observation))?;
                    heartbeat.reset();
                }
                Some(Err(error)) => node.complain(&error)?,
                None => break Err(anyhow!("perception has stopped")),
            },
            Some(request) = arming.next() => {
                let response = node.arm(request.message.data)?;
                if let Err(error) = request.respond(response) {
                    node.complain(&error.into())?;
                }
            }
            _ = heartbeat.tick() => node.publish_after(Input::Tick)?,
            _ = interrupt.recv() => break Ok(()),
            _ = terminate.recv() => break Ok(()),
        }
    };
    node.publish_after(Input::Disarm)?;
    tracing::info!(
        "stopping: {} frames received, {} processed",
        node.frames_received,
        node.frames_processed
    );
    running.store(false, Ordering::Relaxed);
    worker.stop().await;
    drop(spinner.join());
    outcome
}

struct Node {
    publisher: Publisher<msg::HarvestPlan>,
    clock: Clock,
    core: Core,
    inlet: Inlet,
    params: Params,
    mass: MassModel,
    frames_received: u64,
    frames_processed: u64,
    last_plan: Option<HarvestPlan>,
    last_complaint: Timestamp,
    warned_of_mass: bool,
}

impl Node {
    fn now(&mut self) -> Result<Timestamp> {
        Ok(Timestamp::from_nanos(self.clock.get_now()?.as_nanos() as i64))
    }

    fn receive(&mut self, role: Role, bytes: Vec<u8>, worker: &Worker) -> Result<()> {
        self.frames_received += u64::from(role == Role::Color);
        let now = self.now()?;
        let events = match self.inlet.accept(now, role, role.schemas()[0], &bytes.into()) {
            Ok(events) => events,
            Err(error) => {
                return self.complain(&error.context(role.topic(&self.params.topics).to_owned()));
            }
        };
        for event in events {
            match event {
                Event::Frame(frame) => {
                    drop(worker.newest.send_replace(Some((frame, self.core.has_odometry()))))
                }
                Event::Odometry(sample) => {
                    self.core.step(now, Input::Odometry(sample));
                }
            }
        }
        Ok(())
    }

    fn arm(&mut self, armed: bool) -> Result<SetBool::Response> {
        let (success, message) = if !armed {
            self.publish_after(Input::Disarm)?;
            (true, "disarmed")
        } else if self.params.mount.height_m.is_none() {
            (false, "not armed: the camera's mount is unknown; restart with mount.height_m set")
        } else if self.core.plan().run_id.is_some() {
            // A repeated request must not throw away the heads on their way to the cutter.
            (true, "already armed")
        } else {
            let run_id = self.now()?.nanos() as u64;
            self.publish_after(Input::Arm(run_id))?;
            (true, "armed")
        };
        tracing::info!("{message}");
        Ok(SetBool::Response { success, message: message.into() })
    }

    fn publish_after(&mut self, input: Input) -> Result<()> {
        let now = self.now()?;
        self.core.step(now, input);
        let plan = self.core.plan();
        self.publisher.publish(&msg::HarvestPlan {
            frames_received: self.frames_received,
            frames_processed: self.frames_processed,
            ..convert::plan(&plan, self.inlet.ground_frame())
        })?;
        self.log_changes(&plan);
        Ok(())
    }

    fn log_changes(&mut self, plan: &HarvestPlan) {
        if let Some(before) = self.last_plan.replace(plan.clone()) {
            log_changes(&before, plan);
        }
        let mut diameters_mm = plan.targets.iter().map(|target| target.size.diameter_m * 1e3);
        if !self.warned_of_mass && diameters_mm.any(|mm| !self.mass.range_mm().contains(&mm)) {
            self.warned_of_mass = true;
            tracing::warn!("some masses are extrapolated from this model: {}", self.mass);
        }
        for head in self.core.take_finished() {
            tracing::debug!("head {}: {}", head.id, head.decision);
        }
    }

    fn complain(&mut self, error: &anyhow::Error) -> Result<()> {
        let now = self.now()?;
        if now.seconds_since(self.last_complaint).abs() > COMPLAINT_PERIOD_S {
            self.last_complaint = now;
            tracing::error!("{error:#}");
        }
        Ok(())
    }
}

/// Best effort suits every publisher, but loses large images unless the publisher's shared
/// memory has been enlarged.
fn qos(role: Role, params: &Params) -> QosProfile {
    match role {
        Role::Color | Role::Depth if params.topics.reliable_images => {
            QosProfile::default().keep_last(2)
        }
        Role::TfStatic => QosProfile::default().keep_last(100).transient_local(),
        Role::Tf => QosProfile::sensor_data().keep_last(100),
        _ => QosProfile::sensor_data(),
    }
}
