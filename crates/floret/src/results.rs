//! Tables that are read back: a run's results, and the sheets that they are held against.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use floret_eval::table::Table;
use floret_pipeline::settings;
use floret_report::{MOST_RESULT_BYTES, StoredSummary};

/// The path itself, or that file in it if it is a folder.
pub fn file_in(path: PathBuf, name: &str) -> PathBuf {
    if path.is_dir() { path.join(name) } else { path }
}

/// Errors from `parse` name the file too.
pub fn read<T>(path: &Path, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
    StoredSummary::beside(path)?;
    let read = || parse(&settings::read_text_up_to(path, MOST_RESULT_BYTES)?);
    read().with_context(|| path.display().to_string())
}

pub fn read_table<T>(path: &Path, extract: impl Fn(&Table) -> Result<T>) -> Result<T> {
    read(path, |text| extract(&Table::parse(text)?))
}

/// One that a user typed, which is never large.
pub fn read_sheet<T>(path: &Path, extract: impl Fn(&Table) -> Result<T>) -> Result<T> {
    let read = || extract(&Table::parse(&settings::read_text(path)?)?);
    read().with_context(|| path.display().to_string())
}
