//! Follows the core, and hands the writer whatever has changed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::thread::JoinHandle;

use anyhow::Result;
use floret_core::cutter::CutReport;
use floret_core::engine::Core;
use floret_core::params::Params;
use floret_core::plan::{HarvestPlan, Head};
use floret_core::time::Timestamp;
use floret_core::tracking::View;
use floret_pipeline::{ModelInfo, Perceived};
use floret_report::{Gallery, HeadRow};
use serde_json::json;

use crate::setup::Setup;
use crate::store::{Batch, Entry};
use crate::writer::Writer;

/// With the time that a commit takes, a power cut loses under a second.
const PERIOD_S: f64 = 0.25;

pub struct HarvestLog {
    writer: Writer,
    model: Option<ModelInfo>,
    is_simulated: bool,
    /// Of the present row.
    setup: Option<Setup>,
    gallery: Gallery,
    /// The run id, and when it began.
    row: Option<(u64, Timestamp)>,
    /// The live heads, as they were last handed over, with their thumbnails.
    handed: BTreeMap<u64, (Head, Option<Vec<u8>>)>,
    acknowledged: Vec<CutReport>,
    last: Timestamp,
}

impl HarvestLog {
    /// A file that cannot be written shows in `is_working`, and is tried again each second.
    pub fn start(params: &Params, model: Option<ModelInfo>, is_simulated: bool) -> Self {
        let path = match params.log.file.as_str() {
            "" => crate::default_file(),
            file => PathBuf::from(file),
        };
        tracing::info!("harvest log: {}", path.display());
        Self {
            writer: Writer::start(path),
            model,
            is_simulated,
            setup: None,
            gallery: Gallery::new(false),
            row: None,
            handed: BTreeMap::new(),
            acknowledged: Vec::new(),
            last: Timestamp::default(),
        }
    }

    /// Call it once the core has new parameters, with the model if that is new too.
    pub fn retune(&mut self, now: Timestamp, core: &Core, model: Option<ModelInfo>) {
        self.model = model.or(self.model.take());
        if let Some(setup) = &mut self.setup {
            setup.change(now, core, self.model.as_ref());
            // A row is on record only once it has a head.
            let row = self.row.filter(|_| !self.handed.is_empty());
            let rows = row.map(|(run_id, started)| (run_id, (started, json!(setup).to_string())));
            self.writer.send(Batch { rows: rows.into_iter().collect(), ..Batch::default() });
        }
    }

    pub fn is_working(&self) -> bool {
        self.writer.is_working()
    }

    pub fn add_frame(&mut self, perceived: Perceived) {
        self.gallery.add(perceived);
    }

    /// Call it with every plan. It takes the core's finished heads.
    pub fn update(&mut self, plan: &HarvestPlan, core: &mut Core) -> Result<()> {
        let mut batch = Batch::default();
        let news = plan.acknowledged.iter().filter(|report| !self.acknowledged.contains(report));
        batch
            .reports
            .extend(news.map(|report| ((report.run_id, report.head_id), (plan.stamp, *report))));
        self.acknowledged.clone_from(&plan.acknowledged);

        let is_new_row = plan.run_id != self.row.map(|(run_id, _)| run_id);
        let finished = core.take_finished();
        let is_due = plan.stamp.seconds_since(self.last).abs() >= PERIOD_S;
        if is_due || is_new_row || !finished.is_empty() {
            self.last = plan.stamp;
            self.add_heads(&mut batch, finished.into_iter().chain(core.heads()));
            self.handed.retain(|id, _| core.heads().any(|head| head.id == *id));
        }
        if is_new_row {
            self.row = plan.run_id.map(|run_id| (run_id, plan.stamp));
            self.handed.clear();
            self.setup = self.row.map(|_| Setup::new(core, self.model.as_ref(), self.is_simulated));
        }
        self.writer.send(batch);
        self.gallery.keep_only(core.frames_of_interest().collect())
    }

    /// The picture of each live head of the row, with the view that it is from.
    pub fn thumbnails(&self) -> impl Iterator<Item = (View, &[u8])> {
        self.handed
            .values()
            .filter_map(|(head, thumbnail)| Some((head.best_view, thumbnail.as_deref()?)))
    }

    /// Gives the thread that writes the rest.
    pub fn close(self) -> JoinHandle<()> {
        self.writer.close()
    }

    /// Heads that are seen while disarmed are in no row, and are not logged.
    fn add_heads(&mut self, batch: &mut Batch, heads: impl Iterator<Item = Head>) {
        let (Some((run_id, started)), Some(setup)) = (self.row, &self.setup) else { return };
        let mut earlier = std::mem::take(&mut self.handed);
        for head in heads {
            let before = earlier.remove(&head.id);
            let has_changed = before.as_ref().is_none_or(|(before, _)| *before != head);
            let thumbnail = match before.filter(|(before, _)| before.best_view == head.best_view) {
                Some((_, thumbnail)) => thumbnail,
                // A record with no picture is better than none.
                None => self
                    .gallery
                    .portrait(head.best_view)
                    .ok()
                    .flatten()
                    .map(|drawn| drawn.thumbnail),
            };
            if has_changed {
                let row = HeadRow::new(&head, started);
                let entry = Entry { seen: head.first_seen, row, thumbnail: thumbnail.clone() };
                batch.heads.insert((run_id, head.id), Some(entry));
                // Each time, in case the file has been moved away since the row began.
                batch.rows.entry(run_id).or_insert_with(|| (started, json!(setup).to_string()));
            }
            self.handed.insert(head.id, (head, thumbnail));
        }
        batch.heads.extend(earlier.into_keys().map(|head_id| ((run_id, head_id), None)));
    }
}
