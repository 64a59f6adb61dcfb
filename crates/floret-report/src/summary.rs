//! `summary.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use floret_core::grading::Decision;
use floret_core::mass::MassModel;
use floret_core::params::{Params, Value};
use floret_core::plan::Status;
use floret_core::statistics::rounded;
use floret_pipeline::{FaultSpan, Format, Gaps, ModelInfo, Outcome, Speed, Timing, settings};
use serde::{Deserialize, Serialize};

use crate::rows::HeadRow;

/// Of all the files in a results folder.
const FORMAT_VERSION: u32 = 1;
pub(crate) const FILE: &str = "summary.json";
/// Two million heads, or four ten-hour shifts of tracks.
pub const MOST_RESULT_BYTES: u64 = 256 << 20;

#[derive(Serialize)]
pub struct Summary {
    format_version: u32,
    pub source: String,
    /// The files beside it that not every run writes.
    pub files: Vec<String>,
    pub frames: usize,
    pub heads: usize,
    /// The heads whose decision is to cut.
    pub targets: usize,
    pub cut_mass_g: f64,
    /// Ripe heads that the cutter had no time for.
    pub left_for_time: usize,
    by_decision: BTreeMap<Decision, Total>,
    by_grade: BTreeMap<String, Total>,
    pub faults: Vec<FaultSpan>,
    pub image_formats: Vec<Format>,
    pub gaps: Gaps,
    unusable_messages: usize,
    pub status: Status,
    pub speed: Speed,
    pub timing: Timing,
    pub(crate) parameters: BTreeMap<&'static str, Value>,
    /// `None` if saved detections were used.
    model: Option<ModelInfo>,
    mass_model: String,
    /// Heads to cut whose diameter lies outside the range that the mass model was fitted to.
    pub extrapolated_masses: usize,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Total {
    heads: usize,
    mass_g: f64,
}

/// The summary of an earlier run, read back.
pub struct StoredSummary {
    path: PathBuf,
    tree: Result<serde_json::Value>,
}

impl StoredSummary {
    /// The one that belongs to that file of results. It fails only if a later release wrote them,
    /// since another program's results have none.
    pub fn beside(file: &Path) -> Result<Self> {
        let path = file.with_file_name(FILE);
        let tree: Result<serde_json::Value> = settings::read_text_up_to(&path, MOST_RESULT_BYTES)
            .and_then(|text| Ok(serde_json::from_str(&text)?));
        let version = tree.iter().find_map(|tree| tree["format_version"].as_u64()).unwrap_or(0);
        ensure!(
            version <= FORMAT_VERSION.into(),
            "{} has format_version {version}, which this release does not know; use a newer Floret",
            path.display()
        );
        Ok(Self { path, tree })
    }

    /// Those that the run used.
    pub fn params(self) -> Result<Params> {
        let read = || {
            let values = BTreeMap::<String, Value>::deserialize(&self.tree?["parameters"])?;
            anyhow::Ok(Params::default().with(values)?)
        };
        read().with_context(|| {
            format!("the run's parameters are needed from {}", self.path.display())
        })
    }

    pub(crate) fn files(&self) -> Vec<String> {
        self.tree.iter().find_map(|tree| Vec::deserialize(&tree["files"]).ok()).unwrap_or_default()
    }
}

impl Summary {
    /// Whether neither a parameter nor TF said where the camera is.
    pub fn assumes_mount(&self) -> bool {
        self.parameters.get("mount.height_m") == Some(&Value::Unset)
    }

    pub(crate) fn new(
        source: String,
        unusable_messages: usize,
        outcome: Outcome,
        rows: &[HeadRow],
        params: &Params,
        mass: &MassModel,
    ) -> Self {
        let by_decision = totals(rows, |row| Some(row.decision));
        let cut = by_decision.get(&Decision::Cut).copied().unwrap_or_default();
        let cut_mm = rows
            .iter()
            .filter(|row| row.decision == Decision::Cut)
            .filter_map(|row| row.size.diameter_mm);
        Self {
            format_version: FORMAT_VERSION,
            source,
            files: Vec::new(),
            frames: outcome.frames,
            heads: rows.len(),
            targets: cut.heads,
            cut_mass_g: cut.mass_g,
            left_for_time: by_decision.get(&Decision::NoTime).map_or(0, |total| total.heads),
            by_decision,
            by_grade: totals(rows, |row| row.grade.clone()),
            faults: outcome.faults,
            image_formats: outcome.formats,
            gaps: outcome.gaps,
            unusable_messages,
            status: outcome.status,
            speed: outcome.speed,
            timing: outcome.timing,
            parameters: params.values().collect(),
            model: outcome.model,
            mass_model: mass.to_string(),
            extrapolated_masses: cut_mm.filter(|mm| !mass.range_mm().contains(mm)).count(),
        }
    }
}

fn totals<K: Ord>(rows: &[HeadRow], key: impl Fn(&HeadRow) -> Option<K>) -> BTreeMap<K, Total> {
    let mut totals = BTreeMap::<K, Total>::new();
    for (key, row) in rows.iter().filter_map(|row| Some((key(row)?, row))) {
        let total = totals.entry(key).or_default();
        total.heads += 1;
        total.mass_g = rounded(total.mass_g + row.size.mass_g.unwrap_or(0.0), 1);
    }
    totals
}
