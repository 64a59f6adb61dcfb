//! Feeds the core with what arrives, and gives out its plan.

use std::path::PathBuf;
use std::thread::JoinHandle;

use anyhow::Result;
use floret_core::engine::{Core, Input};
use floret_core::health;
use floret_core::image::Frame;
use floret_core::mass::MassModel;
use floret_core::observation::Guidance;
use floret_core::params::Params;
use floret_core::plan::HarvestPlan;
use floret_core::time::Timestamp;
use floret_log::{HarvestLog, Recorder, Setup};
use floret_msgs::Schema;
use floret_pipeline::{Event, Inlet, ModelInfo, Perceived, cameras, log_changes, settings};
use floret_ros::{Arrival, Clock};
use r2r::{PublisherUntyped, QosProfile};
use tokio::sync::watch;

use crate::diagnostics::Diagnostics;

/// A broken input fails thirty times a second; the log says so this often.
const COMPLAINT_PERIOD_S: f64 = 5.0;

pub struct Node {
    publisher: PublisherUntyped,
    diagnostics: Diagnostics,
    log: HarvestLog,
    recorder: Recorder,
    clock: Clock,
    core: Core,
    inlet: Inlet,
    /// The clock or the camera is not the real one.
    is_simulated: bool,
    mass: MassModel,
    plan: HarvestPlan,
    last_complaint: Timestamp,
    warned_of_mass: bool,
}

impl Node {
    pub fn new(
        ros: &mut r2r::Node,
        params: Params,
        clock: Clock,
        model: Option<ModelInfo>,
    ) -> Result<Self> {
        let mass = settings::mass_model(&params)?;
        let core = Core::new(params.clone(), mass.clone()).with_cutter();
        let (node, simulated) =
            (params.topics.node.clone(), clock.is_simulated() || cameras::is_recorded(&params));
        let setup = Setup { node, simulated, model, mass_model: mass.to_string() };
        Ok(Self {
            publisher: ros.create_publisher_untyped(
                "~/plan",
                Schema::HarvestPlan.name(),
                QosProfile::default(),
            )?,
            diagnostics: Diagnostics::new(ros, &setup)?,
            log: HarvestLog::start(&params, &setup)?,
            recorder: Recorder::start(&core, &mass, &setup),
            clock,
            plan: core.plan(),
            core,
            inlet: Inlet::new(&params)?,
            is_simulated: simulated,
            mass,
            last_complaint: Timestamp::default(),
            warned_of_mass: false,
        })
    }

    /// Shows in the diagnostics why any input is silent.
    pub fn watch(&mut self, problems: watch::Receiver<Vec<String>>) {
        self.diagnostics.silences = Some(problems);
    }

    /// Gives the frame that this message completes.
    pub fn receive(
        &mut self,
        Arrival { role, origin, message, .. }: Arrival,
    ) -> Result<Option<(Frame, Guidance)>> {
        let now = self.clock.now();
        let events = message.and_then(|message| {
            self.diagnostics.count(role);
            self.inlet.accept(now, message)
        });
        let events = events.unwrap_or_else(|error| {
            self.complain(&error.context(origin));
            Vec::new()
        });
        self.diagnostics.image_px = self.inlet.size_px();
        let mut newest = None;
        for event in events {
            match event {
                Event::Color => self.step(now, Input::Arrived(health::Arrival::Color)),
                Event::Frame(frame) => {
                    self.step(now, Input::Arrived(health::Arrival::Pair));
                    self.recorder.add_frame(now, &frame);
                    newest = Some((frame, self.core.guidance()));
                }
                Event::Odometry(sample) => self.step(now, Input::Odometry(sample)),
                Event::Mount(mount) => self.step(now, Input::Mount(mount)),
                Event::Report(report) => self.step(now, Input::Report(report)),
                Event::Fix(..) => {}
                Event::Arm(armed) => drop(self.arm(armed)?),
            }
        }
        Ok(newest)
    }

    pub fn observe(&mut self, perceived: Perceived) -> Result<()> {
        let observation = perceived.observation.clone();
        self.log.add_frame(perceived);
        self.publish_after(Input::Observation(observation))
    }

    /// Whether it is now as asked, and a word on that.
    pub fn arm(&mut self, armed: bool) -> Result<(bool, &'static str)> {
        // A repeated request must not throw away the heads on their way to the cutter.
        if armed == self.plan.run_id.is_some() {
            return Ok((true, if armed { "already armed" } else { "disarmed" }));
        }
        if self.core.params().mount.height_m.is_none() {
            let refusal = "not armed: the camera's mount is unknown; restart with mount.height_m set, or publish it on TF";
            self.complain(&anyhow::anyhow!(refusal));
            return Ok((false, refusal));
        }
        // By the wall, because a replay's clock comes round again.
        let run_id = Clock::wall().nanos() as u64;
        let (input, word) =
            if armed { (Input::Arm(run_id), "armed") } else { (Input::Disarm, "disarmed") };
        self.publish_after(input)?;
        tracing::info!("{word}");
        Ok((true, word))
    }

    pub fn publish_after(&mut self, input: Input) -> Result<()> {
        let now = self.clock.now();
        self.step(now, input);
        let before = std::mem::replace(&mut self.plan, self.core.plan());
        let message =
            floret_msgs::encode_plan(&self.plan, self.inlet.ground_frame(), self.is_simulated)?;
        self.publisher.publish_raw(&message)?;

        log_changes(&before, &self.plan);
        self.warn_of_mass();
        let kept = self.log.update(&self.plan, &mut self.core);
        if let Err(error) = kept.and(self.diagnostics.update(&before, &self.plan)) {
            self.complain(&error);
        }
        self.recorder.add_plan(&self.core, &before, &self.plan, message, self.log.thumbnails());
        self.step(now, Input::Logging(self.log.is_working()));
        Ok(())
    }

    /// Gives the folder that the incident will be in.
    pub fn record(&mut self) -> Result<PathBuf> {
        self.recorder.record(&self.core, self.clock.now(), "asked")
    }

    fn step(&mut self, now: Timestamp, input: Input) {
        self.recorder.step(&mut self.core, now, input);
    }

    pub fn complain(&mut self, error: &anyhow::Error) {
        let now = Clock::wall();
        self.diagnostics.error = Some(format!("{error:#}"));
        if now.seconds_since(self.last_complaint).abs() > COMPLAINT_PERIOD_S {
            self.last_complaint = now;
            tracing::error!("{error:#}");
        }
    }

    /// Gives the threads that are finishing the harvest log and any incident.
    pub fn close(self) -> [JoinHandle<()>; 2] {
        let status = self.plan.status;
        tracing::info!(
            "stopping: {} frames received, {} processed",
            status.frames_received,
            status.frames_processed
        );
        [self.log.close(), self.recorder.close(&self.core, self.clock.now())]
    }

    fn warn_of_mass(&mut self) {
        let mut diameters_mm = self.plan.targets.iter().map(|target| target.size.diameter_m * 1e3);
        if !self.warned_of_mass && diameters_mm.any(|mm| !self.mass.range_mm().contains(&mm)) {
            self.warned_of_mass = true;
            tracing::warn!("some masses are extrapolated from this model: {}", self.mass);
        }
    }
}
