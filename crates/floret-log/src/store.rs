//! The log's tables.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use floret_core::cutter::CutReport;
use floret_core::time::Timestamp;
use floret_report::HeadRow;
use rusqlite::{Connection, OpenFlags, TransactionBehavior, params};

/// "FLRT".
const APPLICATION_ID: i32 = 0x464c_5254;
const FORMAT_VERSION: i32 = 1;

/// Times are milliseconds since 1970. A report may come for a head that another start of the node logged.
const TABLES: &str = "
    CREATE TABLE rows (
        row INTEGER PRIMARY KEY, run_id INTEGER NOT NULL UNIQUE, started_ms INTEGER NOT NULL, setup TEXT NOT NULL);
    CREATE TABLE heads (
        run_id INTEGER NOT NULL, head_id INTEGER NOT NULL, seen_ms INTEGER NOT NULL,
        x_m REAL, y_m REAL, diameter_mm REAL, diameter_sd_mm REAL, mass_g REAL,
        decision TEXT NOT NULL, grade TEXT, thumbnail BLOB, PRIMARY KEY (run_id, head_id));
    CREATE INDEX heads_by_time ON heads (seen_ms);
    CREATE TABLE reports (
        run_id INTEGER NOT NULL, head_id INTEGER NOT NULL, reported_ms INTEGER NOT NULL, outcome TEXT NOT NULL,
        PRIMARY KEY (run_id, head_id));";

/// A run id and a head id.
pub type Name = (u64, u64);

pub struct Entry {
    pub seen: Timestamp,
    pub row: HeadRow,
    pub thumbnail: Option<Vec<u8>>,
}

/// What is waiting to be written.
#[derive(Default)]
pub struct Batch {
    /// By run id: when the row began, and the model and parameters as JSON.
    pub rows: BTreeMap<u64, (Timestamp, String)>,
    /// `None` for one that has turned out to be part of another head.
    pub heads: BTreeMap<Name, Option<Entry>>,
    pub reports: BTreeMap<Name, (Timestamp, CutReport)>,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.heads.is_empty() && self.reports.is_empty()
    }

    /// Past `most` heads or reports, the oldest are dropped.
    pub fn extend(&mut self, newer: Self, most: usize) {
        self.rows.extend(newer.rows);
        self.heads.extend(newer.heads);
        self.reports.extend(newer.reports);
        while self.heads.len() > most && self.heads.pop_first().is_some() {}
        while self.reports.len() > most && self.reports.pop_first().is_some() {}
    }
}

pub fn create_or_open(path: &Path) -> Result<Connection> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let mut file = Connection::open(path)?;
    let change = file.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if change.query_one("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))? {
        change.execute_batch(TABLES)?;
        change.pragma_update(None, "application_id", APPLICATION_ID)?;
        change.pragma_update(None, "user_version", FORMAT_VERSION)?;
    }
    change.commit()?;
    check(&file)?;
    // Each commit is on the disk before the next begins, and a reader never blocks the node.
    file.pragma_update(None, "journal_mode", "wal")?;
    file.pragma_update(None, "synchronous", "full")?;
    Ok(file)
}

pub fn open_to_read(path: &Path) -> Result<Connection> {
    let file = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    check(&file)?;
    Ok(file)
}

fn check(file: &Connection) -> Result<()> {
    let pragma = |name| file.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let not_a_log = "it is not a harvest log, or it is damaged; name another file";
    ensure!(pragma("application_id").context(not_a_log)? == APPLICATION_ID, not_a_log);
    let version = pragma("user_version")?;
    ensure!(
        version <= FORMAT_VERSION,
        "it is in format {version}, from a later Floret; upgrade this one"
    );
    Ok(())
}

/// All of it or none.
pub fn write(file: &mut Connection, batch: &Batch) -> Result<()> {
    let ms = |time: &Timestamp| time.nanos() / 1_000_000;
    let change = file.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for (run_id, (started, setup)) in &batch.rows {
        change.execute(
            "INSERT INTO rows (run_id, started_ms, setup) VALUES (?1, ?2, ?3)
             ON CONFLICT (run_id) DO UPDATE SET setup = ?3 WHERE setup != ?3",
            params![*run_id as i64, ms(started), setup],
        )?;
    }
    for (&(run_id, head_id), entry) in &batch.heads {
        let [run_id, head_id] = [run_id, head_id].map(|id| id as i64);
        match entry {
            None => change
                .execute("DELETE FROM heads WHERE run_id = ? AND head_id = ?", [run_id, head_id]),
            Some(Entry { seen, row, thumbnail }) => change.execute(
                "INSERT OR REPLACE INTO heads VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    run_id,
                    head_id,
                    ms(seen),
                    row.x_m,
                    row.y_m,
                    row.size.diameter_mm,
                    row.size.diameter_sd_mm,
                    row.size.mass_g,
                    row.decision.to_string(),
                    row.grade,
                    thumbnail
                ],
            ),
        }?;
    }
    for (when, CutReport { run_id, head_id, outcome }) in batch.reports.values() {
        change.execute(
            "INSERT OR REPLACE INTO reports VALUES (?, ?, ?, ?)",
            params![*run_id as i64, *head_id as i64, ms(when), outcome.to_string()],
        )?;
    }
    Ok(change.commit()?)
}
