//! Part of the log as a table and a page, to answer a complaint with.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use floret_report::{Staging, write_table};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Serialize;

use crate::store;

/// Over ten shifts at top speed.
const MOST_HEADS: usize = 1_000_000;
/// The page for so many is already 400 MB.
pub const MOST_PICTURED_HEADS: usize = 50_000;
const COLUMNS: [&str; 15] = [
    "time",
    "row",
    "run_id",
    "head_id",
    "x_m",
    "y_m",
    "diameter_mm",
    "diameter_sd_mm",
    "mass_g",
    "decision",
    "grade",
    "outcome",
    "model_sha256",
    "simulated",
    "node",
];
const CHOSEN: &str = "FROM heads JOIN rows USING (run_id) LEFT JOIN reports USING (run_id, head_id)
    WHERE seen_ms >= ?1 AND seen_ms < ?2 AND (?3 IS NULL OR row = ?3)";

#[derive(Clone, Copy, Debug, Default)]
pub struct Selection {
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub row: Option<u32>,
}

#[derive(Serialize)]
struct Line {
    time: String,
    row: u32,
    /// As text, because a spreadsheet would round it.
    run_id: String,
    head_id: i64,
    x_m: Option<f64>,
    y_m: Option<f64>,
    diameter_mm: Option<f64>,
    diameter_sd_mm: Option<f64>,
    mass_g: Option<f64>,
    decision: String,
    grade: Option<String>,
    outcome: Option<String>,
    model_sha256: Option<String>,
    simulated: bool,
    node: Option<String>,
    /// A JPEG, in base 64.
    thumbnail: Option<String>,
}

/// A date, or a date and time. It is local unless it has an offset.
pub fn parse_time(text: &str) -> Result<Timestamp> {
    let local = || text.trim().parse::<civil::DateTime>()?.to_zoned_datetime(TimeZone::system());
    let time = text.trim().parse().or_else(|_| local().map(|zoned| zoned.timestamp()));
    time.ok().context("write it as 2027-06-30 or \"2027-06-30 14:05\"")
}

/// Writes `harvest.csv` and, unless there are too many heads, `harvest.html`. Gives their number.
pub fn export(log: &Path, selection: Selection, out: &Path) -> Result<usize> {
    let (lines, setups) = read(log, selection).with_context(|| log.display().to_string())?;
    let staging = Staging::new(out)?;
    write_table(&staging.path("harvest.csv"), &COLUMNS, &lines)?;
    if lines.len() <= MOST_PICTURED_HEADS {
        std::fs::write(staging.path("harvest.html"), page(&lines, &setups)?)?;
    }
    staging.publish_in_place_of(["harvest.html".into()])?;
    Ok(lines.len())
}

fn page(lines: &[Line], setups: &BTreeMap<u32, serde_json::Value>) -> Result<String> {
    let mut templates = Environment::new();
    templates.add_filter("local", local);
    let rows = setups.iter().map(|(row, setup)| {
        let heads: Vec<_> = lines.iter().filter(|line| line.row == *row).collect();
        context! { row, setup => Serde(setup), heads => Serde(heads) }
    });
    let values = context! { rows => rows.collect::<Vec<_>>() };
    // The name's ending turns on HTML escaping.
    Ok(templates.render_named_str("harvest.html", include_str!("harvest.html"), values)?)
}

fn read(log: &Path, selection: Selection) -> Result<(Vec<Line>, BTreeMap<u32, serde_json::Value>)> {
    ensure!(log.is_file(), "there is no such file; give the one that the node names as it starts");
    let mut file = store::open_to_read(log)?;
    let file = file.transaction()?; // one view of it, while the node writes on
    let chosen = (
        selection.from.map_or(i64::MIN, Timestamp::as_millisecond),
        selection.until.map_or(i64::MAX, Timestamp::as_millisecond),
        selection.row,
    );
    let count: u32 =
        file.query_one(&format!("SELECT count(*) {CHOSEN}"), chosen, |row| row.get(0))?;
    ensure!(
        count as usize <= MOST_HEADS,
        "{count} heads match, and the limit is {MOST_HEADS}; choose fewer with --from, --until or --row"
    );
    if count == 0 {
        let span: (Option<i64>, Option<i64>) =
            file.query_one("SELECT min(seen_ms), max(seen_ms) FROM heads", [], |row| {
                row.try_into()
            })?;
        let (first_ms, last_ms) =
            span.0.zip(span.1).context("it holds no head; the node logs only while armed")?;
        anyhow::bail!(
            "no head matches; the log runs from {} to {}",
            local(first_ms),
            local(last_ms)
        );
    }

    let mut setups = BTreeMap::new();
    let mut query =
        file.prepare(&format!("SELECT row, setup FROM rows WHERE row IN (SELECT row {CHOSEN})"))?;
    for found in query.query_map(chosen, |row| <(u32, String)>::try_from(row))? {
        let (row, json) = found?;
        setups.insert(row, serde_json::from_str::<serde_json::Value>(&json)?);
    }
    let mut query =
        file.prepare(&format!("SELECT heads.*, row, outcome {CHOSEN} ORDER BY seen_ms, head_id"))?;
    let lines = query.query_map(chosen, |found| {
        let row = found.get("row")?;
        let setup = setups.get(&row).unwrap_or_default();
        let seen_ms = found.get("seen_ms")?;
        let mut changes = setup["changes"].as_array().into_iter().flatten();
        let in_force = changes
            .rfind(|change| change[0].as_i64() <= Some(seen_ms))
            .map_or(setup, |change| &change[1]);
        Ok(Line {
            time: local(seen_ms),
            row,
            run_id: format!("#{}", found.get::<_, i64>("run_id")? as u64),
            head_id: found.get("head_id")?,
            x_m: found.get("x_m")?,
            y_m: found.get("y_m")?,
            diameter_mm: found.get("diameter_mm")?,
            diameter_sd_mm: found.get("diameter_sd_mm")?,
            mass_g: found.get("mass_g")?,
            decision: found.get("decision")?,
            grade: found.get("grade")?,
            outcome: found.get("outcome")?,
            model_sha256: in_force["model"]["sha256"].as_str().map(String::from),
            simulated: setup["simulated"] == true,
            node: setup["node"].as_str().map(String::from),
            thumbnail: found
                .get::<_, Option<Vec<u8>>>("thumbnail")?
                .filter(|_| count as usize <= MOST_PICTURED_HEADS)
                .map(|jpeg| BASE64_STANDARD.encode(jpeg)),
        })
    })?;
    Ok((lines.collect::<Result<_, _>>()?, setups))
}

fn local(ms: i64) -> String {
    let time =
        Timestamp::from_millisecond(ms).unwrap_or_default().to_zoned_datetime(TimeZone::system());
    time.strftime("%Y-%m-%d %H:%M:%S%.3f%:z").to_string()
}
