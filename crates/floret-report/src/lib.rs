//! Writes what a run found: `heads.csv`, `summary.json`, `detections.jsonl`, `tracks.txt` and
//! `report.html`, and on request pictures, a video, an MCAP and a GeoJSON.

mod film;
mod gallery;
mod history;
mod overlay;
mod page;
mod plot;
mod reasons;
mod rows;
mod run;
mod staging;
mod summary;
mod terminal;
mod timeline;
mod tracks;
mod trail;

pub use crate::gallery::{Gallery, annotate};
pub use crate::overlay::Overlay;
pub use crate::plot::{Series, plot};
pub use crate::rows::{HeadRow, SizeColumns, as_text, write_table};
pub use crate::run::{Extras, Repeats, ReportedRun};
pub use crate::staging::{Staging, is_same};
pub use crate::summary::{MOST_RESULT_BYTES, StoredSummary, Summary};
pub use crate::terminal::{counted, progress};
pub use crate::tracks::TracksFile;
