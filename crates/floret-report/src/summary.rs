//! `summary.json`.

use std::collections::BTreeMap;

use floret_core::grading::Decision;
use floret_core::mass::MassModel;
use floret_core::params::{Params, Value};
use floret_core::plan::Status;
use floret_pipeline::{FaultSpan, Format, Gaps, ModelInfo, Outcome, Speed, Timing};
use serde::Serialize;

use crate::rows::{HeadRow, rounded};

/// Of all the files in a results folder.
const FORMAT_VERSION: u32 = 1;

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
