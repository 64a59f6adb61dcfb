//! Drives both halves over events that are already in order, as replay and the demo do.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use floret_core::engine::{Core, Input};
use floret_core::health::{Arrival, Fault, FaultKind};
use floret_core::image::Frame;
use floret_core::mass::MassModel;
use floret_core::params::Params;
use floret_core::plan::{HarvestPlan, Head, Status};
use floret_core::time::Timestamp;
use floret_core::tracking::View;
use serde::Serialize;

use crate::formats::{Format, Formats};
use crate::{Event, ModelInfo, Perceived, Perception, log_changes};

/// A recorder's clock that is this far from the camera's is another clock, not a delay.
const OTHER_CLOCK_S: f64 = 10.0;
/// The faults that can leave a whole recording with no frame to use.
const USELESS: [FaultKind; 3] =
    [FaultKind::StampsWrong, FaultKind::FramesLate, FaultKind::MotionLost];

pub struct Run {
    perception: Perception,
    core: Core,
    /// The recording's clock at the first frame.
    started: Option<Timestamp>,
    /// Takes the recorder's clock to the sensors'. It is found at the first frame of each timeline.
    clock_shift_s: Option<f64>,
    rows: u64,
    /// Summed over the frames: the speed, and the advice.
    speeds_m_per_s: [f64; 2],
    plan: HarvestPlan,
    faults: Vec<(Fault, Timestamp)>,
    identified: Vec<(View, u64)>,
    frames: usize,
    formats: Formats,
    inference: Duration,
    processing: Duration,
    began: Instant,
}

pub struct Outcome {
    pub frames: usize,
    /// The heads that were still being tracked at the end.
    pub last_heads: Vec<Head>,
    pub faults: Vec<FaultSpan>,
    pub formats: Vec<Format>,
    pub status: Status,
    pub speed: Speed,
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

/// Means over the frames.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Speed {
    pub driven_m_per_s: f64,
    pub advised_m_per_s: f64,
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
            clock_shift_s: None,
            rows: 1,
            speeds_m_per_s: [0.0; 2],
            faults: Vec::new(),
            identified: Vec::new(),
            frames: 0,
            formats: Formats::default(),
            inference: Duration::ZERO,
            processing: Duration::ZERO,
            began: Instant::now(),
        }
    }

    /// `now` is when the event was recorded. A frame comes back with what was found in it.
    pub fn feed(&mut self, now: Timestamp, event: Event) -> Result<Option<Perceived>> {
        self.identified.clear();
        if let (Event::Frame(frame), None) = (&event, self.clock_shift_s) {
            let ahead_s = frame.stamp.seconds_since(now);
            self.clock_shift_s = Some(if ahead_s.abs() > OTHER_CLOCK_S { ahead_s } else { 0.0 });
        }
        let now = now.plus_seconds(self.clock_shift_s.unwrap_or(0.0));
        // A silence shows only at its end, just before the event that breaks it.
        self.advance(now, Input::Tick);
        let input = match event {
            Event::Frame(frame) => return self.perceive(now, frame).map(Some),
            Event::Color => Input::Arrived(Arrival::Color),
            Event::Odometry(sample) => Input::Odometry(sample),
            Event::Mount(mount) => Input::Mount(mount),
            Event::Report(report) => Input::Report(report),
            Event::Arm(false) => Input::Disarm,
            Event::Arm(true) if self.plan.run_id.is_some() => return Ok(None),
            Event::Arm(true) => {
                self.rows += 1;
                Input::Arm(self.rows)
            }
        };
        self.advance(now, input);
        Ok(None)
    }

    fn perceive(&mut self, now: Timestamp, frame: Frame) -> Result<Perceived> {
        let started = Instant::now();
        let since_s = now.seconds_since(*self.started.get_or_insert(now));
        self.formats.add(since_s, frame.color().size_px());
        self.advance(now, Input::Arrived(Arrival::Pair));
        let perceived = self.perception.perceive(frame, self.core.guidance())?;
        self.advance(now, Input::Observation(perceived.observation.clone()));
        self.frames += 1;
        self.speeds_m_per_s[0] += self.plan.speed_m_per_s;
        self.speeds_m_per_s[1] += self.plan.advised_speed_m_per_s;
        self.inference += perceived.inference;
        self.processing += started.elapsed();
        Ok(perceived)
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
        // With nothing to show, the fault that lasted longest is the reason.
        let lasted_s = |(fault, end): &&(Fault, Timestamp)| end.seconds_since(fault.since);
        let blinding = self.faults.iter().filter(|(fault, _)| USELESS.contains(&fault.kind));
        let worst = blinding.max_by(|a, b| lasted_s(a).total_cmp(&lasted_s(b)));
        let is_useless = status.frames_rejected > self.frames as u64 / 2
            || (status.frames_placed <= 1 && self.frames >= 20);
        ensure!(
            !is_useless,
            worst.map_or(FaultKind::StampsWrong, |(fault, _)| fault.kind).remedy()
        );
        let started = self.started.unwrap_or_default();
        let spans =
            self.faults.iter().filter(|(_, end)| *end > started).map(|(fault, end)| FaultSpan {
                kind: fault.kind,
                start_s: fault.since.seconds_since(started).max(0.0),
                end_s: end.seconds_since(started),
            });
        let mean_ms = |total: Duration| total.as_secs_f64() * 1e3 / self.frames.max(1) as f64;
        let [driven_m_per_s, advised_m_per_s] =
            self.speeds_m_per_s.map(|sum| sum / self.frames.max(1) as f64);
        Ok(Outcome {
            frames: self.frames,
            faults: spans.collect(),
            formats: self.formats.finish(),
            status,
            speed: Speed { driven_m_per_s, advised_m_per_s },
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
        if self.plan.status.restarts > before.status.restarts {
            self.clock_shift_s = None;
        }
        self.identified.extend(self.core.identified());
        for fault in &self.plan.faults {
            match self.faults.iter_mut().rfind(|(known, _)| known.kind == fault.kind) {
                Some((known, end)) if known.since == fault.since => *end = now,
                _ => self.faults.push((*fault, now)),
            }
        }
    }
}
