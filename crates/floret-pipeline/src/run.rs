//! Drives both halves over events that are already in order, as replay and the demo do.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use floret_core::engine::{Core, Input};
use floret_core::health::{Fault, FaultKind};
use floret_core::image::Frame;
use floret_core::mass::MassModel;
use floret_core::params::Params;
use floret_core::plan::{HarvestPlan, Head, Status};
use floret_core::time::Timestamp;
use floret_core::tracking::View;
use serde::Serialize;

use crate::formats::{Format, Formats, Gaps};
use crate::{Event, ModelInfo, Perceived, Perception, log_changes};

/// A recorder's clock that is this far from the camera's is another clock, not a delay.
const OTHER_CLOCK_S: f64 = 10.0;
/// However few frames are among them.
const MOST_QUEUED: usize = 1000;
/// The faults that can leave a whole recording with no frame to use.
const USELESS: [FaultKind; 3] =
    [FaultKind::StampsWrong, FaultKind::FramesLate, FaultKind::MotionLost];

pub struct Run {
    /// `None` for an incident, whose frames the node measured.
    perception: Option<Perception>,
    model: Option<ModelInfo>,
    /// Events that wait while their frames are searched.
    queue: VecDeque<(Timestamp, Event)>,
    core: Core,
    /// The recording's clock at the first frame.
    started: Option<Timestamp>,
    /// Takes the recorder's clock to the sensors'. It is found at the first frame of each timeline.
    clock_shift_s: Option<f64>,
    rows: u64,
    /// Summed over the frames.
    speeds: Speed,
    plan: HarvestPlan,
    faults: Vec<(Fault, Timestamp)>,
    identified: Vec<(View, u64)>,
    moment: Option<Moment>,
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
    pub gaps: Gaps,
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
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Speed {
    pub driven_m_per_s: f64,
    pub advised_m_per_s: f64,
}

/// How the run stood after one frame.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// From the first frame.
    pub time_s: f64,
    pub speed_m_per_s: f64,
    pub advised_m_per_s: f64,
    pub sharpness: Option<f64>,
    /// How old the frame was when it reached the core, by the recording's clock.
    pub age_ms: f64,
    /// What it took here. `None` for an incident.
    pub frame_ms: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Timing {
    /// The mean time in the network.
    pub inference_ms: f64,
    /// The mean of the time that a frame took in each stage, the network included. Frames overlap.
    pub frame_ms: f64,
    /// The whole run, with reading and writing.
    pub wall_s: f64,
}

impl Run {
    /// Arms itself: nothing is cut from a recording.
    pub fn new(params: &Params, mass: MassModel, perception: Perception) -> Self {
        let mut core = Core::new(params.clone(), mass);
        core.step(Timestamp::default(), Input::Arm(1));
        let model = perception.model().cloned();
        Self { perception: Some(perception), ..Self::resume(core, model) }
    }

    /// Goes on from where a node's core stood, with `apply`.
    pub fn resume(core: Core, model: Option<ModelInfo>) -> Self {
        Self {
            perception: None,
            model,
            moment: None,
            queue: VecDeque::new(),
            plan: core.plan(),
            core,
            started: None,
            clock_shift_s: None,
            rows: 1,
            speeds: Speed::default(),
            faults: Vec::new(),
            identified: Vec::new(),
            frames: 0,
            formats: Formats::default(),
            inference: Duration::ZERO,
            processing: Duration::ZERO,
            began: Instant::now(),
        }
    }

    /// Begins the search of a frame. Each event must then come out of `dequeue`, and be fed.
    pub fn enqueue(&mut self, now: Timestamp, event: Event) {
        if let (Event::Frame(frame), Some(searchers)) =
            (&event, self.perception.as_mut().and_then(Perception::searchers))
        {
            searchers.begin(frame.color(), self.core.guidance().is_sideways);
        }
        self.queue.push_back((now, event));
    }

    /// The oldest, unless the network has room for more frames and more may come.
    pub fn dequeue(&mut self, has_ended: bool) -> Option<(Timestamp, Event)> {
        let is_full = self
            .perception
            .as_mut()
            .and_then(Perception::searchers)
            .is_none_or(|searchers| searchers.is_full());
        (has_ended || is_full || self.queue.len() > MOST_QUEUED).then(|| self.queue.pop_front())?
    }

    /// `now` is when the event was recorded. A frame comes back with what was found in it.
    pub fn feed(&mut self, now: Timestamp, event: Event) -> Result<Option<Perceived>> {
        self.forget_last();
        if let (Event::Frame(frame), None) = (&event, self.clock_shift_s) {
            let ahead_s = frame.stamp.seconds_since(now);
            self.clock_shift_s = Some(if ahead_s.abs() > OTHER_CLOCK_S { ahead_s } else { 0.0 });
        }
        let now = now.plus_seconds(self.clock_shift_s.unwrap_or(0.0));
        // A silence shows only at its end, just before the event that breaks it.
        self.advance(now, Input::Tick);
        event.input().into_iter().for_each(|input| self.advance(now, input));
        match event {
            Event::Frame(frame) => return self.perceive(now, frame).map(Some),
            Event::Arm(false) => self.advance(now, Input::Disarm),
            Event::Arm(true) if self.plan.run_id.is_none() => {
                self.rows += 1;
                self.advance(now, Input::Arm(self.rows));
            }
            _ => {}
        }
        Ok(None)
    }

    fn perceive(&mut self, now: Timestamp, frame: Frame) -> Result<Perceived> {
        let since_s = now.seconds_since(*self.started.get_or_insert(now));
        self.formats.add(since_s, frame.color().size_px());
        let mut perceived = self
            .perception
            .as_mut()
            .context("an incident takes no frames")?
            .perceive(frame, self.core.guidance())?;
        let began = Instant::now();
        self.advance(now, Input::Observation(perceived.observation.clone()));
        perceived.times.deciding = began.elapsed();
        self.inference += perceived.times.inference;
        self.processing += perceived.times.total();
        self.count_frame(now, Some(perceived.times.total().as_secs_f64() * 1e3));
        Ok(perceived)
    }

    /// Gives the core exactly this, and nothing else.
    pub fn apply(&mut self, now: Timestamp, input: Input) {
        self.forget_last();
        // A node on simulated time starts at zero.
        self.started = self.started.or(Some(now).filter(|now| *now != Timestamp::default()));
        let is_frame = matches!(input, Input::Observation(_));
        self.advance(now, input);
        if is_frame {
            self.count_frame(now, None);
        }
    }

    fn forget_last(&mut self) {
        self.identified.clear();
        self.moment = None;
    }

    fn count_frame(&mut self, now: Timestamp, frame_ms: Option<f64>) {
        let HarvestPlan { speed_m_per_s, advised_speed_m_per_s: advised_m_per_s, status, .. } =
            self.plan;
        if self.frames == 0 {
            log_changes(&HarvestPlan { faults: Vec::new(), ..self.plan.clone() }, &self.plan);
        }
        self.frames += 1;
        self.speeds.driven_m_per_s += speed_m_per_s;
        self.speeds.advised_m_per_s += advised_m_per_s;
        let (time_s, age_ms) =
            (now.seconds_since(self.started.unwrap_or(now)), status.frame_age_s * 1e3);
        self.moment = Some(Moment {
            time_s,
            speed_m_per_s,
            advised_m_per_s,
            sharpness: status.sharpness,
            age_ms,
            frame_ms,
        });
    }

    /// If the last event was a frame.
    pub fn moment(&self) -> Option<Moment> {
        self.moment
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
        self.perception.iter().try_for_each(Perception::check_finished)?;
        let status = self.plan.status;
        // With nothing to show, the fault that lasted longest is the reason.
        let lasted_s = |(fault, end): &&(Fault, Timestamp)| end.seconds_since(fault.since);
        let blinding = self.faults.iter().filter(|(fault, _)| USELESS.contains(&fault.kind));
        let worst = blinding.max_by(|a, b| lasted_s(a).total_cmp(&lasted_s(b)));
        let is_useless = status.frames_rejected > self.frames as u64 / 2
            || (status.frames_placed <= 1 && self.frames >= 20);
        ensure!(
            !is_useless || self.perception.is_none(),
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
            [self.speeds.driven_m_per_s, self.speeds.advised_m_per_s]
                .map(|sum| sum / self.frames.max(1) as f64);
        let (formats, gaps) = self.formats.finish();
        Ok(Outcome {
            frames: self.frames,
            faults: spans.collect(),
            formats,
            gaps,
            status,
            speed: Speed { driven_m_per_s, advised_m_per_s },
            timing: Timing {
                inference_ms: mean_ms(self.inference),
                frame_ms: mean_ms(self.processing),
                wall_s: self.began.elapsed().as_secs_f64(),
            },
            model: self.model,
            last_heads: self.core.finish(),
        })
    }

    fn advance(&mut self, now: Timestamp, input: Input) {
        self.core.step(now, input);
        let before = std::mem::replace(&mut self.plan, self.core.plan());
        // Other topics often begin before the frames do, which is no fault.
        if self.frames > 0 {
            log_changes(&before, &self.plan);
        }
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
