//! A head as users read it: millimetres, grams and rounded numbers.

use std::path::Path;

use anyhow::Result;
use floret_core::grading::Decision;
use floret_core::plan::Head;
use floret_core::sizing::Size;
use floret_core::statistics::rounded;
use floret_core::time::Timestamp;
use serde::Serialize;

/// All `None` when the head has no size.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct SizeColumns {
    pub diameter_mm: Option<f64>,
    pub diameter_sd_mm: Option<f64>,
    pub mass_g: Option<f64>,
    pub longest_mm: Option<f64>,
    pub shortest_mm: Option<f64>,
    pub visible_fraction: Option<f64>,
    pub discoloured_fraction: Option<f64>,
}

impl SizeColumns {
    pub fn new(size: Option<&Size>, mass_g: Option<f64>) -> Self {
        let mm = |of: fn(&Size) -> f64| size.map(|size| rounded(of(size) * 1e3, 1));
        Self {
            diameter_mm: mm(|size| size.diameter_m),
            diameter_sd_mm: mm(|size| size.diameter_sd_m),
            mass_g: mass_g.map(|grams| rounded(grams, 1)),
            longest_mm: mm(|size| size.longest_m),
            shortest_mm: mm(|size| size.shortest_m),
            visible_fraction: size.map(|size| rounded(size.visible_fraction, 2)),
            discoloured_fraction: size.map(|size| rounded(size.discoloured_fraction, 2)),
        }
    }

    /// As in "134.2 +/- 2.1 mm, 358 g".
    pub fn describe(&self) -> String {
        match (self.diameter_mm, self.diameter_sd_mm, self.mass_g) {
            (Some(mm), Some(sd_mm), Some(grams)) => {
                format!("{mm:.1} +/- {sd_mm:.1} mm, {grams:.0} g")
            }
            _ => "no size".into(),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct HeadRow {
    pub id: u64,
    pub x_m: f64,
    pub y_m: f64,
    pub z_m: f64,
    #[serde(flatten)]
    pub size: SizeColumns,
    pub decision: Decision,
    pub grade: Option<String>,
    pub cut_height_m: f64,
    pub class: String,
    pub views: usize,
    pub first_seen_s: f64,
    pub stamp_s: f64,
}

pub const COLUMNS: [&str; 18] = [
    "id",
    "x_m",
    "y_m",
    "z_m",
    "diameter_mm",
    "diameter_sd_mm",
    "mass_g",
    "decision",
    "grade",
    "longest_mm",
    "shortest_mm",
    "visible_fraction",
    "discoloured_fraction",
    "cut_height_m",
    "class",
    "views",
    "first_seen_s",
    "stamp_s",
];

impl HeadRow {
    pub fn new(head: &Head, first_stamp: Timestamp) -> Self {
        Self {
            id: head.id,
            x_m: rounded(head.crown.x, 4),
            y_m: rounded(head.crown.y, 4),
            z_m: rounded(head.crown.z, 4),
            size: SizeColumns::new(head.size.as_ref(), head.mass_g),
            decision: head.decision,
            grade: head.grade.clone(),
            cut_height_m: rounded(head.cut_height_m, 4),
            class: head.class.clone(),
            views: head.views,
            first_seen_s: rounded(head.first_seen.seconds_since(first_stamp), 3),
            stamp_s: rounded(head.first_seen.seconds_since(Timestamp::default()), 3),
        }
    }

    /// What was done with the head, and why, in words.
    pub fn verdict(&self) -> String {
        match &self.grade {
            Some(grade) => format!("cut, grade {grade}"),
            None => format!("left: {}", self.decision.to_string().replace('_', " ")),
        }
    }

    pub(crate) fn headline(&self) -> String {
        format!("head {}: {}; {}", self.id, self.size.describe(), self.verdict())
    }
}

/// Those fields of each row, as CSV.
pub fn write_table(path: &Path, columns: &[&str], rows: &[impl Serialize]) -> Result<()> {
    let mut file = csv::Writer::from_path(path)?;
    file.write_record(columns)?;
    for row in rows {
        let fields = serde_json::to_value(row)?;
        file.write_record(columns.iter().map(|column| match &fields[column] {
            serde_json::Value::Null => String::new(),
            serde_json::Value::String(text) => as_text(text),
            number => number.to_string(),
        }))?;
    }
    Ok(file.flush()?)
}

/// Text that a spreadsheet will not run as a formula.
pub fn as_text(cell: &str) -> String {
    let is_live =
        cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_live { format!("'{cell}") } else { cell.into() }
}
