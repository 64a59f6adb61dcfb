//! Drives both halves over events that are already in order, as replay and the demo do.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use floret_core::engine::{Core, Input};
use floret_core::health::{Fault, FaultKind};
use floret_core::mass::MassModel;
use floret_core::params::Params;
use floret_core::plan::{HarvestPlan, Head, Status};
use floret_core::time::Timestamp;
use floret_core::tracking::View;
use serde::Serialize;

use crate::{Event, ModelInfo, Perceived, Perception, log_changes};

pub struct Run {
    perception: Perception,
    core: Core,
    /// The recording's clock at the first frame.
    started: Option<Timestamp>,
    plan: HarvestPlan,
    faults: Vec<(Fault, Timestamp)>,
    identified: Vec<(View, u64)>,
    frames: usize,
    inference: Duration,
    processing: Duration,
    began: Instant,
}

pub struct Outcome {
    pub frames: usize,
    /// The heads that were still being tracked at the end.
    pub last_heads: Vec<Head>,
    pub faults: Vec<FaultSpan>,
    pub status: Status,
    pub timing: Timing,
    pub model: Option<ModelInfo>,
}

/// In seconds from the first frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct FaultSpan {
    pub kind: FaultKind,
    pub start_s: f64,
    pub end_s: f64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Timing {
    /// The mean time in the network.
    pub inference_ms: f64,
    /// The mean time from a paired frame to its plan, the network included.
    pub frame_ms: f64,
    /// The whole run, with reading and writing.
    pub wall_s: f64,
}

impl Run {
    /// Arms itself: nothing is cut from a recording.
    pub fn new(params: &Params, mass: MassModel, perception: Perception) -> Self {
        let mut core = Core::new(params.clone(), mass);
        core.step(Timestamp::default(), Input::Arm(1));
        Self {
            perception,
            plan: core.plan(),
            core,
            started: None,
            faults: Vec::new(),
            identified: Vec::new(),
            frames: 0,
            inference: Duration::ZERO,
            processing: Duration::ZERO,
            began: Instant::now(),
        }
    }

    /// `now` is when the event was recorded. A frame comes back with what was found in it.
    pub fn feed(&mut self, now: Timestamp, event: Event) -> Result<Option<Perceived>> {
        self.identified.clear();
        // A silence shows only at its end, just before the event that breaks it.
        self.advance(now, Input::Tick);
        match event {
            Event::Odometry(sample) => {
                self.advance(now, Input::Odometry(sample));
                Ok(None)
            }
            Event::Frame(frame) => {
                let started = Instant::now();
                self.started.get_or_insert(now);
                let perceived = self.perception.perceive(frame, self.core.has_odometry())?;
                self.advance(now, Input::Observation(perceived.observation.clone()));
                self.frames += 1;
                self.inference += perceived.inference;
                self.processing += started.elapsed();
                Ok(Some(perceived))
            }
        }
    }

    pub fn plan(&self) -> &HarvestPlan {
        &self.plan
    }

    /// The detections that the last event gave a head's id to.
    pub fn identified(&self) -> &[(View, u64)] {
        &self.identified
    }

    pub fn core(&mut self) -> &mut Core {
        &mut self.core
    }

    pub fn finish(self) -> Result<Outcome> {
        self.perception.check_finished()?;
        let status = self.plan.status;
        ensure!(
            status.frames_rejected < self.frames as u64 / 2 + 1,
            FaultKind::StampsWrong.remedy()
        );
        ensure!(status.frames_placed > 1 || self.frames < 20, FaultKind::MotionLost.remedy());
        let started = self.started.unwrap_or_default();
        let spans =
            self.faults.iter().filter(|(_, end)| *end > started).map(|(fault, end)| FaultSpan {
                kind: fault.kind,
                start_s: fault.since.seconds_since(started).max(0.0),
                end_s: end.seconds_since(started),
            });
        let mean_ms = |total: Duration| total.as_secs_f64() * 1e3 / self.frames.max(1) as f64;
        Ok(Outcome {
            frames: self.frames,
            faults: spans.collect(),
            status,
            timing: Timing {
                inference_ms: mean_ms(self.inference),
                frame_ms: mean_ms(self.processing),
                wall_s: self.began.elapsed().as_secs_f64(),
            },
            model: self.perception.model().cloned(),
            last_heads: self.core.finish(),
        })
    }

    fn advance(&mut self, now: Timestamp, input: Input) {
        self.core.step(now, input);
        let before = std::mem::replace(&mut self.plan, self.core.plan());
        log_changes(&before, &self.plan);
        self.identified.extend(self.core.identified());
        for fault in &self.plan.faults {
            match self.faults.iter_mut().rfind(|(known, _)| known.kind == fault.kind) {
                Some((known, end)) if known.since == fault.since => *end = now,
                _ => self.faults.push((*fault, now)),
            }
        }
    }
}
