//! Keeps the last half minute of the core's life, and writes it out when something goes wrong.
//!
//! It is kept in chapters, each a copy of the core and all that it was then given. Handing them to the
//! writing thread copies nothing, so the plan never waits.

mod shelf;

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use anyhow::{Result, ensure};
use floret_core::cutter::Outcome;
use floret_core::engine::{Core, Input};
use floret_core::image::Frame;
use floret_core::params::Params;
use floret_core::plan::HarvestPlan;
use floret_core::time::Timestamp;
use floret_core::tracking::View;
use floret_pipeline::ModelInfo;
use floret_pipeline::incident::Entry;

use self::shelf::Shelf;

const WINDOW_S: f64 = 30.0;
const CHAPTER_S: f64 = 5.0;
/// These bound the memory, should the clock stand still or the inputs flood.
const MOST_ENTRIES: usize = 20_000;
const MOST_CHAPTERS: usize = 32;
const MOST_FRAMES_PER_S: f64 = 60.0;
/// What follows a fault is part of its story.
const AFTERMATH_S: f64 = 2.0;
const REST_S: f64 = 20.0;
/// Incidents that may wait for a slow disk.
const MOST_UNWRITTEN: usize = 2;

struct Chapter {
    began: Timestamp,
    core: Core,
    entries: Vec<Entry>,
}

struct Incident {
    path: PathBuf,
    cause: String,
    /// These two are as they were at its end.
    params: Params,
    model: Option<ModelInfo>,
    chapters: Vec<Arc<Chapter>>,
    crops: Vec<(View, Arc<[u8]>)>,
    /// Each with when it came.
    frames: Vec<(Timestamp, Frame)>,
    /// Counts those that are not yet written.
    _ticket: Arc<()>,
}

pub struct Recorder {
    pub model: Option<ModelInfo>,
    shelf: Arc<Shelf>,
    closed: VecDeque<Arc<Chapter>>,
    open: Chapter,
    /// Each with when its head was last in the core.
    crops: BTreeMap<View, (Timestamp, Arc<[u8]>)>,
    frames: VecDeque<(Timestamp, Frame)>,
    frames_s: f64,
    /// A cause, and when it came.
    pending: Option<(String, Timestamp)>,
    /// When each cause last came to be recorded.
    recorded: BTreeMap<String, Timestamp>,
    tickets: Arc<()>,
    sender: Sender<Incident>,
    thread: JoinHandle<()>,
}

impl Recorder {
    pub fn start(core: &Core, model: Option<ModelInfo>) -> Self {
        let params: &Params = core.params();
        let (shelf, (sender, incidents)) = (Arc::new(Shelf::new(params)), channel::<Incident>());
        let own = Arc::clone(&shelf);
        let thread = std::thread::spawn(move || {
            for incident in incidents {
                match own.put(&incident) {
                    Ok(()) => tracing::info!("incident recorded: {}", incident.path.display()),
                    Err(error) => tracing::error!(
                        "{} is not recorded: {error:#}; check incidents.folder",
                        incident.path.display()
                    ),
                }
            }
        });
        Self {
            model,
            shelf,
            closed: VecDeque::new(),
            open: Chapter { began: Timestamp::default(), core: core.clone(), entries: Vec::new() },
            crops: BTreeMap::new(),
            frames: VecDeque::new(),
            frames_s: params.incidents.frames_s,
            pending: None,
            recorded: BTreeMap::new(),
            tickets: Arc::new(()),
            sender,
            thread,
        }
    }

    /// Every input must reach the core through this.
    pub fn step(&mut self, core: &mut Core, now: Timestamp, input: Input) {
        if now.seconds_since(self.open.began).abs() >= CHAPTER_S
            || self.open.entries.len() >= MOST_ENTRIES
        {
            self.turn_page(core, now);
        }
        self.open.entries.push(Entry::Input(now, input.clone()));
        core.step(now, input);
    }

    pub fn add_frame(&mut self, now: Timestamp, frame: &Frame) {
        self.frames.push_back((now, frame.clone()));
        while self
            .frames
            .front()
            .is_some_and(|(then, _)| now.seconds_since(*then).abs() >= self.frames_s)
            || self.frames.len() as f64 > MOST_FRAMES_PER_S * self.frames_s
        {
            self.frames.pop_front();
        }
    }

    /// Call it with every plan, as it was published, and the picture of each live head.
    pub fn add_plan<'a>(
        &mut self,
        core: &Core,
        before: &HarvestPlan,
        plan: &HarvestPlan,
        message: Vec<u8>,
        crops: impl Iterator<Item = (View, &'a [u8])>,
    ) {
        let now = plan.stamp;
        self.open.entries.push(Entry::Plan(message.into()));
        for (view, jpeg) in crops {
            self.crops.entry(view).or_insert_with(|| (now, jpeg.into())).0 = now;
        }
        // Disarmed, the camera may be off or looking at anything.
        let faults = plan.faults.iter().filter(|fault| {
            plan.run_id.is_some()
                && (before.run_id.is_none()
                    || before.faults.iter().all(|old| old.kind != fault.kind))
        });
        let has_missed = plan.acknowledged.iter().any(|report| {
            report.outcome == Outcome::Missed && !before.acknowledged.contains(report)
        });
        for cause in faults
            .map(|fault| fault.kind.to_string())
            .chain(has_missed.then(|| "missed_cut".into()))
        {
            // One that has not been recorded lately does not wait behind one that has.
            if self.pending.as_ref().is_none_or(|(waiting, _)| {
                !self.is_rested(waiting, now) && self.is_rested(&cause, now)
            }) {
                self.pending = Some((cause, now));
            }
        }
        let is_due = |(cause, came): &(String, Timestamp)| {
            now.seconds_since(*came).abs() >= AFTERMATH_S && self.is_rested(cause, now)
        };
        if self.pending.as_ref().is_some_and(is_due)
            && self.has_room()
            && let Some((cause, _)) = self.pending.take()
        {
            drop(self.record(core, now, &cause));
        }
    }

    /// Gives the folder that the bag will be in.
    pub fn record(&mut self, core: &Core, now: Timestamp, cause: &str) -> Result<PathBuf> {
        ensure!(self.shelf.is_open(), "incidents.quota_mb is 0, so nothing is recorded");
        ensure!(self.has_room(), "earlier incidents are still being written; ask again");
        self.turn_page(core, now);
        self.recorded.insert(cause.into(), now);
        let path = self.shelf.path_for(cause);
        let incident = Incident {
            path: path.clone(),
            cause: cause.into(),
            params: core.params().clone(),
            model: self.model.clone(),
            chapters: self.closed.iter().cloned().collect(),
            crops: self.crops.iter().map(|(view, (_, jpeg))| (*view, Arc::clone(jpeg))).collect(),
            frames: self.frames.iter().cloned().collect(),
            _ticket: Arc::clone(&self.tickets),
        };
        ensure!(self.sender.send(incident).is_ok(), "the recorder has stopped");
        Ok(path)
    }

    /// Gives the thread that writes the rest.
    pub fn close(mut self, core: &Core, now: Timestamp) -> JoinHandle<()> {
        if let Some((cause, _)) = self.pending.take() {
            drop(self.record(core, now, &cause));
        }
        self.thread
    }

    /// A cause that comes again sooner waits, and is still within the window when its turn comes.
    fn is_rested(&self, cause: &str, now: Timestamp) -> bool {
        self.recorded.get(cause).is_none_or(|last| now.seconds_since(*last).abs() >= REST_S)
    }

    fn has_room(&self) -> bool {
        Arc::strong_count(&self.tickets) <= MOST_UNWRITTEN
    }

    fn turn_page(&mut self, core: &Core, now: Timestamp) {
        let ended = std::mem::replace(
            &mut self.open,
            Chapter { began: now, core: core.clone(), entries: Vec::new() },
        );
        self.closed.push_back(ended.into());
        let is_old = |then: Timestamp| now.seconds_since(then).abs() >= WINDOW_S;
        while self.closed.len() > MOST_CHAPTERS
            || self.closed.get(1).is_some_and(|second| is_old(second.began))
        {
            self.closed.pop_front();
        }
        self.crops.retain(|_, (then, _)| !is_old(then.plus_seconds(CHAPTER_S)));
    }
}
