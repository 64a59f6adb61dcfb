//! Writes what a run found: `heads.csv`, `summary.json`, `detections.jsonl`, `tracks.txt`,
//! `report.html`, and on request a picture of each head.

mod gallery;
mod page;
mod plot;
mod rows;
mod staging;
mod summary;
mod tracks;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use floret_core::mass::MassModel;
use floret_core::params::Params;
use floret_core::plan::Head;
use floret_core::time::Timestamp;
use floret_pipeline::{DetectionsLine, Event, Perception, Run};

pub use crate::gallery::{Gallery, annotate};
pub use crate::plot::{Series, plot};
pub use crate::rows::{HeadRow, SizeColumns, write_table};
pub use crate::staging::Staging;
pub use crate::summary::Summary;
pub use crate::tracks::TracksFile;

const MOST_PICTURES: u64 = 999;

/// A run whose results go to a folder. Nothing appears there until `finish`.
pub struct ReportedRun {
    run: Run,
    params: Params,
    mass: MassModel,
    staging: Staging,
    detections: BufWriter<File>,
    tracks: TracksFile,
    gallery: Gallery,
    first_stamp: Option<Timestamp>,
    rows: Vec<(HeadRow, Option<Vec<u8>>)>,
}

impl ReportedRun {
    pub fn new(
        out: &Path,
        params: &Params,
        perception: Perception,
        with_pictures: bool,
    ) -> Result<Self> {
        let mass = floret_pipeline::settings::mass_model(params)?;
        let staging = Staging::new(out)?;
        Ok(Self {
            run: Run::new(params, mass.clone(), perception),
            params: params.clone(),
            mass,
            detections: BufWriter::new(File::create(staging.path("detections.jsonl"))?),
            tracks: TracksFile::create(&staging.path("tracks.txt"))?,
            staging,
            gallery: Gallery::new(with_pictures),
            first_stamp: None,
            rows: Vec::new(),
        })
    }

    pub fn feed(&mut self, now: Timestamp, event: Event) -> Result<()> {
        if let Some(perceived) = self.run.feed(now, event)? {
            let stamp_ns = perceived.frame.stamp;
            self.first_stamp.get_or_insert(stamp_ns);
            let line = DetectionsLine { stamp_ns, detections: perceived.detections.clone() };
            serde_json::to_writer(&mut self.detections, &line)?;
            self.detections.write_all(b"\n")?;
            self.tracks
                .add_frame(stamp_ns, line.detections.iter().map(|found| found.bounds).collect());
            self.gallery.add(perceived);
        }
        self.run.identified().iter().try_for_each(|(view, id)| self.tracks.identify(*view, *id))?;
        for head in self.run.core().take_finished() {
            self.rows.push(row(&head, self.first_stamp, &self.gallery, &self.staging)?);
        }
        self.gallery.keep_only(self.run.core().frames_of_interest().collect())
    }

    /// `source` names the input, and `unusable_messages` counts those of it that were skipped.
    pub fn finish(
        mut self,
        source: String,
        unusable_messages: usize,
    ) -> Result<(Summary, Vec<HeadRow>)> {
        let outcome = self.run.finish()?;
        for head in &outcome.last_heads {
            self.rows.push(row(head, self.first_stamp, &self.gallery, &self.staging)?);
        }
        self.rows.sort_by_key(|(row, _)| row.id);
        let (rows, thumbnails): (Vec<_>, Vec<_>) = self.rows.into_iter().unzip();
        let summary =
            Summary::new(source, unusable_messages, outcome, &rows, &self.params, &self.mass);
        self.detections.flush()?;
        self.tracks.finish()?;
        write_table(&self.staging.path("heads.csv"), &rows::COLUMNS, &rows)?;
        fs::write(
            self.staging.path("summary.json"),
            serde_json::to_string_pretty(&summary)? + "\n",
        )?;
        fs::write(self.staging.path("report.html"), page::render(&summary, &rows, &thumbnails)?)?;
        if self.gallery.with_pictures {
            // An earlier, longer row would leave pictures of heads that this one does not have.
            (1..=MOST_PICTURES).try_for_each(|id| self.staging.withdraw(&picture_name(id)))?;
        }
        self.staging.publish()?;
        Ok((summary, rows))
    }
}

fn picture_name(id: u64) -> String {
    format!("head-{id:03}.jpg")
}

/// The head's row and thumbnail. Its picture, if there is one, is written at once.
fn row(
    head: &Head,
    first_stamp: Option<Timestamp>,
    gallery: &Gallery,
    staging: &Staging,
) -> Result<(HeadRow, Option<Vec<u8>>)> {
    let row = HeadRow::new(head, first_stamp.unwrap_or(head.first_seen));
    let Some(portrait) = gallery.portrait(head.best_view)? else { return Ok((row, None)) };
    if let Some(mut picture) = portrait.picture {
        picture.caption(&row.headline(), gallery::color_of(head.decision))?;
        fs::write(staging.path(&picture_name(head.id)), picture.to_jpeg()?)?;
    }
    Ok((row, Some(portrait.thumbnail)))
}
