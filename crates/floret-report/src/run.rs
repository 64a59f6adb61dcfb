//! A run whose results go to a folder.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use floret_core::engine::Input;
use floret_core::observation::Observation;
use floret_core::params::Params;
use floret_core::plan::{HarvestPlan, Head};
use floret_core::time::Timestamp;
use floret_core::tracking::View;
use floret_pipeline::incident::{Entry, Incident};
use floret_pipeline::{DetectionsLine, Event, Perceived, Perception, Run, settings};

use crate::film::Film;
use crate::history::Histories;
use crate::page::Page;
use crate::timeline::Timeline;
use crate::trail::Trail;
use crate::{
    Gallery, HeadRow, Staging, StoredSummary, Summary, TracksFile, gallery, is_same, rows, summary,
    write_table,
};

const MOST_PICTURES: u64 = 999;
const DETECTIONS: &str = "detections.jsonl";
const TRACKS: &str = "tracks.txt";
const VIDEO: &str = "annotated.mp4";
const MCAP: &str = "results.mcap";
const GEOJSON: &str = "standing.geojson";

/// What is written only on request.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    /// One of each head.
    pub pictures: bool,
    pub video: bool,
    pub mcap: bool,
    pub geojson: bool,
}

impl Extras {
    /// Fails if results in `out` would replace that recording, or pass for part of it.
    pub fn check(self, input: &Path, out: &Path) -> Result<()> {
        let is_input = |path: PathBuf| is_same(&path, input);
        ensure!(
            !(is_input(out.join(VIDEO))
                || is_input(out.join(MCAP))
                || (self.mcap && is_input(out.into()))),
            "results in {} would spoil the recording; choose another --out",
            out.display()
        );
        Ok(())
    }
}

/// How many plans the node published in an incident, and how many of them a replay gave too.
#[derive(Clone, Copy, Default)]
pub struct Repeats {
    pub published: usize,
    pub repeated: usize,
}

/// Nothing appears in the folder until `finish`.
pub struct ReportedRun {
    run: Run,
    /// Only a run on frames has these.
    per_frame: Option<(BufWriter<File>, TracksFile)>,
    /// A frame may come twice, but can have only one line of detections.
    stamps: HashSet<i64>,
    out: PathBuf,
    /// The folder's detections are this run's input.
    keeps_detections: bool,
    film: Option<Film>,
    timeline: Timeline,
    heads: Heads,
}

/// What is kept of each head as it is left behind.
struct Heads {
    gallery: Gallery,
    /// An incident's, in place of the gallery's.
    crops: BTreeMap<View, Vec<u8>>,
    histories: Histories,
    trail: Option<Trail>,
    page: Page,
    first_stamp: Option<Timestamp>,
    rows: Vec<HeadRow>,
    staging: Staging,
}

impl ReportedRun {
    pub fn new(
        out: &Path,
        params: &Params,
        perception: Perception,
        extras: Extras,
    ) -> Result<Self> {
        let mass = settings::mass_model(params)?;
        let keeps_detections =
            perception.saved_in().is_some_and(|file| is_same(file, &out.join(DETECTIONS)));
        let mut reported = Self::of(Run::new(params, mass, perception), out)?;
        let path = |name| reported.heads.staging.path(name);
        reported.per_frame = Some((
            BufWriter::new(File::create(path(DETECTIONS))?),
            TracksFile::create(&path(TRACKS))?,
        ));
        reported.film =
            Film::new(extras.video.then(|| path(VIDEO)), extras.mcap.then(|| path(MCAP)), params)?;
        reported.keeps_detections = keeps_detections;
        reported.heads.gallery.with_pictures = extras.pictures;
        reported.heads.trail = extras.geojson.then(|| Trail::new(params));
        Ok(reported)
    }

    /// Plays the whole incident, with `params` in place of those that the node had.
    pub fn of_incident(
        out: &Path,
        params: &Params,
        mut incident: Incident,
    ) -> Result<(Self, Repeats)> {
        let tried = params.changes_from(&incident.params()?);
        let is_tried = |name: &str| tried.iter().any(|(own, _)| own == name);
        let mass = if is_tried("mass.model") {
            settings::mass_model(params)?
        } else {
            incident.opening.mass_model.clone()
        };
        let run = Run::resume(incident.core(params, mass), incident.opening.model.clone());
        let mut reported = Self::of(run, out)?;
        reported.heads.crops = std::mem::take(&mut incident.crops);
        let mut repeats = Repeats::default();
        incident.play(|entry| match entry {
            // What is being tried holds throughout, whatever the node was told meanwhile.
            Entry::Input(now, Input::Retune(mut changes, mass)) => {
                changes.retain(|(name, _)| !is_tried(name));
                reported
                    .apply(now, Input::Retune(changes, mass.filter(|_| !is_tried("mass.model"))))
            }
            Entry::Input(now, input) => reported.apply(now, input),
            Entry::Plan(message) => {
                repeats.published += 1;
                repeats.repeated += usize::from(floret_msgs::is_plan(&message, reported.plan()));
                Ok(())
            }
        })?;
        Ok((reported, repeats))
    }

    fn of(run: Run, out: &Path) -> Result<Self> {
        let staging = Staging::new(out)?;
        let heads = Heads {
            gallery: Gallery::new(false),
            crops: BTreeMap::new(),
            histories: Histories::default(),
            trail: None,
            page: Page::new(&staging.path(""))?,
            first_stamp: None,
            rows: Vec::new(),
            staging,
        };
        Ok(Self {
            run,
            per_frame: None,
            stamps: HashSet::new(),
            out: out.into(),
            keeps_detections: false,
            film: None,
            timeline: Timeline::default(),
            heads,
        })
    }

    pub fn feed(&mut self, now: Timestamp, event: Event) -> Result<()> {
        self.run.enqueue(now, event);
        self.catch_up(false)
    }

    fn catch_up(&mut self, has_ended: bool) -> Result<()> {
        while let Some((now, event)) = self.run.dequeue(has_ended) {
            self.take(now, event)?;
        }
        Ok(())
    }

    fn take(&mut self, now: Timestamp, event: Event) -> Result<()> {
        if let (Event::Fix(stamp, position), Some(trail)) = (&event, &mut self.heads.trail) {
            trail.add(*stamp, *position, self.run.core());
        }
        // By the next frame, this one's pose has come, and its heads have their ids.
        if let (Event::Frame(_), Some(film)) = (&event, &mut self.film) {
            film.draw(self.run.core(), &self.heads.histories)?;
        }
        if let Some(perceived) = self.run.feed(now, event)? {
            self.heads.note(&perceived.observation);
            self.keep(perceived)?;
        }
        self.gather()
    }

    fn apply(&mut self, now: Timestamp, input: Input) -> Result<()> {
        match &input {
            Input::Observation(observation) => self.heads.note(observation),
            Input::Retune(..) => self.heads.page.keep_grounds(self.run.core()),
            _ => {}
        }
        self.run.apply(now, input);
        self.gather()
    }

    pub fn plan(&self) -> &HarvestPlan {
        self.run.plan()
    }

    fn keep(&mut self, perceived: Perceived) -> Result<()> {
        if let Some((detections, tracks)) = &mut self.per_frame {
            let line = DetectionsLine {
                stamp_ns: perceived.frame.stamp,
                detections: perceived.detections.clone(),
            };
            if self.stamps.insert(line.stamp_ns.nanos()) {
                serde_json::to_writer(&mut *detections, &line)?;
                detections.write_all(b"\n")?;
            }
            tracks.add_frame(
                line.stamp_ns,
                line.detections.iter().map(|found| found.bounds).collect(),
            );
        }
        if let Some(film) = &mut self.film {
            film.hold(perceived.clone());
        }
        self.heads.gallery.add(perceived);
        Ok(())
    }

    fn gather(&mut self) -> Result<()> {
        self.timeline.add(self.run.moment());
        for (view, id) in self.run.identified() {
            self.heads.histories.identify(*view, *id);
            self.per_frame.iter_mut().try_for_each(|(_, tracks)| tracks.identify(*view, *id))?;
        }
        let core = self.run.core();
        for head in core.take_finished() {
            self.heads.add(&head, core.params())?;
        }
        self.heads.gallery.keep_only(core.frames_of_interest().collect())
    }

    /// `source` names the input, and `unusable_messages` counts those of it that were skipped.
    pub fn finish(
        mut self,
        source: String,
        unusable_messages: usize,
    ) -> Result<(Summary, Vec<HeadRow>)> {
        self.catch_up(true)?;
        let mut heads = self.heads;
        if let Some(mut film) = self.film {
            film.draw(self.run.core(), &heads.histories)?;
            film.finish()?;
        }
        let (params, mass) = (self.run.core().params().clone(), self.run.core().mass().clone());
        let outcome = self.run.finish()?;
        outcome.last_heads.iter().try_for_each(|head| heads.add(head, &params))?;
        let Heads { mut rows, staging, page, trail, gallery, .. } = heads;
        rows.sort_by_key(|row| row.id);
        let mut summary = Summary::new(source, unusable_messages, outcome, &rows, &params, &mass);
        if let Some((mut detections, tracks)) = self.per_frame {
            detections.flush()?;
            tracks.finish()?;
        }
        trail.map(|trail| trail.write(&staging.path(GEOJSON))).transpose()?;
        write_table(&staging.path("heads.csv"), &rows::COLUMNS, &rows)?;
        let optional = [DETECTIONS, TRACKS, VIDEO, MCAP, GEOJSON].map(String::from);
        summary.files =
            optional.iter().filter(|name| staging.path(name).exists()).cloned().collect();
        if self.keeps_detections {
            fs::remove_file(staging.path(DETECTIONS))?;
        }
        fs::write(staging.path(summary::FILE), serde_json::to_string_pretty(&summary)? + "\n")?;
        page.write(&staging.path("report.html"), &summary, &rows, &self.timeline)?;
        // What an earlier run wrote, and this one does not, would pass for this one's.
        let pictures = (1..=MOST_PICTURES).filter(|_| gallery.with_pictures).map(picture_name);
        let earlier = StoredSummary::beside(&self.out.join(summary::FILE))
            .map(|it| it.files())
            .unwrap_or_default();
        let stale = optional
            .into_iter()
            .filter(|name| earlier.contains(name) && !summary.files.contains(name));
        staging.publish_in_place_of(stale.chain(pictures))?;
        Ok((summary, rows))
    }
}

impl Heads {
    fn note(&mut self, observation: &Observation) {
        self.first_stamp.get_or_insert(observation.stamp);
        self.histories.add_frame(observation);
    }

    fn add(&mut self, head: &Head, params: &Params) -> Result<()> {
        let row = HeadRow::new(head, self.first_stamp.unwrap_or(head.first_seen));
        let mut thumbnail = self.crops.remove(&head.best_view);
        if let Some(portrait) = self.gallery.portrait(head.best_view)? {
            if let Some(mut picture) = portrait.picture {
                picture.caption(&row.headline(), gallery::color_of(head.decision))?;
                fs::write(self.staging.path(&picture_name(head.id)), picture.to_jpeg()?)?;
            }
            thumbnail = Some(portrait.thumbnail);
        }
        self.page.add(&row, params, self.histories.take(head.id), thumbnail)?;
        self.trail.iter_mut().for_each(|trail| trail.add_head(head, &row));
        self.rows.push(row);
        Ok(())
    }
}

fn picture_name(id: u64) -> String {
    format!("head-{id:03}.jpg")
}
