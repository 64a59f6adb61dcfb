//! Makes, converts, checks and scores sets of labelled pictures.
//!
//! Every format is read into a [`Set`], and each job is a function of sets.

pub mod audit;
pub mod evaluation;
pub mod extract;
pub mod finder;
pub mod formats;
mod label;
pub mod leaks;
mod likeness;
mod merge;
mod names;
pub mod output;
mod page;
pub mod prelabel;
pub mod rank;
mod selection;
mod set;
pub mod split;
pub mod synthesis;
mod tracks;

use floret_report::{counted, progress};
pub use label::Label;
pub use selection::Selection;
pub use set::{Picture, Set, Subset, read_picture};
