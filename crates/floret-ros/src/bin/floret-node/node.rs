//! Feeds the core with what arrives, and gives out its plan.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use floret_core::engine::{Core, Input};
use floret_core::image::Frame;
use floret_core::observation::Guidance;
use floret_core::params::{Frames, Params};
use floret_core::plan::HarvestPlan;
use floret_core::time::Timestamp;
use floret_log::{HarvestLog, Recorder};
use floret_msgs::Schema;
use floret_pipeline::{
    Event, Inlet, ModelInfo, Perceived, Retuning, cameras, log_changes, settings,
};
use floret_ros::{Arrival, Clock};
use r2r::{PublisherUntyped, QosProfile};
use tokio::sync::watch;

use crate::diagnostics::Diagnostics;
use crate::views::Views;

/// A broken input fails thirty times a second; the log says so this often.
const COMPLAINT_PERIOD: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Job {
    pub frame: Frame,
    pub guidance: Guidance,
    pub arrived: Instant,
}

pub struct Node {
    views: Views,
    publisher: PublisherUntyped,
    diagnostics: Diagnostics,
    log: HarvestLog,
    recorder: Recorder,
    clock: Clock,
    core: Core,
    inlet: Inlet,
    /// The clock or the camera is not the real one.
    is_simulated: bool,
    plan: HarvestPlan,
    /// When each origin was last in the log.
    complaints: HashMap<String, Instant>,
    warned_of_mass: bool,
}

impl Node {
    pub fn new(
        ros: &mut r2r::Node,
        params: Params,
        clock: Clock,
        model: Option<ModelInfo>,
    ) -> Result<Self> {
        let core = Core::new(params.clone(), settings::mass_model(&params)?).with_cutter();
        let is_simulated = clock.is_simulated() || cameras::is_recorded(&params);
        Ok(Self {
            views: Views::new(ros)?,
            publisher: ros.create_publisher_untyped(
                "~/plan",
                Schema::HarvestPlan.name(),
                QosProfile::default(),
            )?,
            diagnostics: Diagnostics::new(ros, model.clone())?,
            log: HarvestLog::start(&params, model.clone(), is_simulated),
            recorder: Recorder::start(&core, model),
            clock,
            plan: core.plan(),
            core,
            inlet: Inlet::new(&params)?,
            is_simulated,
            complaints: HashMap::new(),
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
        Arrival { origin, came: arrived, message, .. }: Arrival,
    ) -> Result<Option<Job>> {
        let now = self.clock.now();
        let mut events = Vec::new();
        let accepted = message.and_then(|message| {
            self.diagnostics.count(&message);
            self.inlet.accept(now, message, &mut events)
        });
        if let Err(error) = accepted {
            self.complain(&origin, &error);
        }
        self.diagnostics.image_px = self.inlet.size_px();
        self.diagnostics.unpaired_images = self.inlet.unpaired_images();
        let mut newest = None;
        for event in events {
            event.input().into_iter().for_each(|input| self.step(now, input));
            match event {
                Event::Frame(frame) => {
                    self.recorder.add_frame(now, &frame);
                    self.diagnostics.count_pair();
                    newest = Some(Job { frame, guidance: self.core.guidance(), arrived });
                }
                Event::Arm(armed) => drop(self.arm(armed)?),
                _ => {}
            }
        }
        Ok(newest)
    }

    pub fn observe(&mut self, perceived: Perceived, arrived: Instant) -> Result<()> {
        if let Err(error) = self.views.add(&perceived, &self.core, &self.inlet) {
            self.complain("the standard outputs", &error);
        }
        self.diagnostics.depth_fill = Some(perceived.observation.depth_fill);
        let (observation, inference) = (perceived.observation.clone(), perceived.times.inference);
        self.log.add_frame(perceived);
        let (stamp, sent) = (observation.stamp, self.publish(Input::Observation(observation))?);
        let (exposed_ms, came_ms) =
            (1e3 * self.clock.now().seconds_since(stamp), 1e3 * arrived.elapsed().as_secs_f64());
        tracing::debug!(target: "latency", "since exposure and arrival, ms: {exposed_ms:.3} {came_ms:.3}");
        self.diagnostics.time(arrived.elapsed(), inference);
        self.keep_records(sent);
        Ok(())
    }

    /// Takes its own part of the change, or says why none of it may be taken now.
    pub fn retune(&mut self, retuning: &Retuning) -> Result<()> {
        if self.plan.run_id.is_some() {
            retuning.check_while_armed()?;
        }
        let now = self.clock.now();
        self.step(now, retuning.for_core());
        self.inlet.retune(&retuning.params);
        self.log.retune(now, &self.core, retuning.model().cloned());
        if let Some(model) = retuning.model() {
            (self.recorder.model, self.diagnostics.model) =
                (Some(model.clone()), Some(model.clone()));
        }
        Ok(())
    }

    /// Whether it is now as asked, and a word on that.
    pub fn arm(&mut self, armed: bool) -> Result<(bool, String)> {
        // A repeated request must not throw away the heads on their way to the cutter.
        if armed == self.plan.run_id.is_some() {
            return Ok((true, if armed { "already armed" } else { "disarmed" }.into()));
        }
        if self.core.params().mount.height_m.is_none() {
            let Frames { machine, .. } = &self.core.params().frames;
            let camera = Some(self.inlet.camera_frame()).filter(|frame| !frame.is_empty());
            let refusal = anyhow!(
                "the camera's mount is unknown; set mount.height_m, or join {} to {machine} on TF",
                camera.unwrap_or("its optical frame")
            );
            self.complain("not armed", &refusal);
            return Ok((false, format!("not armed: {refusal}")));
        }
        let (input, word) =
            if armed { (Input::Arm(new_run_id()), "armed") } else { (Input::Disarm, "disarmed") };
        self.publish_after(input)?;
        tracing::info!("{word}");
        Ok((true, word.into()))
    }

    pub fn publish_after(&mut self, input: Input) -> Result<()> {
        self.publish(input).map(|sent| self.keep_records(sent))
    }

    /// Gives the plan before, and this one as it was sent.
    fn publish(&mut self, input: Input) -> Result<(HarvestPlan, Vec<u8>)> {
        self.step(self.clock.now(), input);
        let before = std::mem::replace(&mut self.plan, self.core.plan());
        let message =
            floret_msgs::encode_plan(&self.plan, self.inlet.ground_frame(), self.is_simulated)?;
        self.publisher.publish_raw(&message)?;
        Ok((before, message))
    }

    fn keep_records(&mut self, (before, message): (HarvestPlan, Vec<u8>)) {
        log_changes(&before, &self.plan);
        self.warn_of_mass();
        if let Err(error) = self.log.update(&self.plan, &mut self.core) {
            self.complain("the harvest log", &error);
        }
        if let Err(error) = self.diagnostics.update(&before, &self.plan) {
            self.complain("/diagnostics", &error);
        }
        self.recorder.add_plan(&self.core, &before, &self.plan, message, self.log.thumbnails());
        self.step(self.plan.stamp, Input::Logging(self.log.is_working()));
    }

    /// Gives the folder that the incident will be in.
    pub fn record(&mut self) -> Result<PathBuf> {
        self.recorder.record(&self.core, self.clock.now(), "asked")
    }

    fn step(&mut self, now: Timestamp, input: Input) {
        self.recorder.step(&mut self.core, now, input);
        self.views.follow(&self.core, &self.inlet);
    }

    /// Each `origin` has its own turn, so that a noisy one hides no other.
    pub fn complain(&mut self, origin: &str, error: &anyhow::Error) {
        let text = format!("{origin}: {error:#}");
        if self.complaints.get(origin).is_none_or(|then| then.elapsed() > COMPLAINT_PERIOD) {
            self.complaints.insert(origin.into(), Instant::now());
            tracing::error!("{text}");
        }
        self.diagnostics.errors.insert(origin.into(), text);
    }

    /// Gives the threads that are finishing their work.
    pub fn close(self) -> [JoinHandle<()>; 3] {
        let status = self.plan.status;
        tracing::info!(
            "stopping: {} frames received, {} processed",
            status.frames_received,
            status.frames_processed
        );
        [self.views.close(), self.log.close(), self.recorder.close(&self.core, self.clock.now())]
    }

    fn warn_of_mass(&mut self) {
        let mass = self.core.mass();
        let mut diameters_mm = self.plan.targets.iter().map(|target| target.size.diameter_m * 1e3);
        if !self.warned_of_mass && diameters_mm.any(|mm| !mass.range_mm().contains(&mm)) {
            self.warned_of_mass = true;
            tracing::warn!("some masses are extrapolated from this model: {mass}");
        }
    }
}

/// The wall's second, so that ids rise, and 31 random bits, so that no other row or machine has it.
fn new_run_id() -> u64 {
    let wall_s = Clock::wall().nanos() as u64 / 1_000_000_000;
    (wall_s.max(1) << 31) | (RandomState::new().hash_one(()) >> 33)
}
