//! What the node keeps: the harvest log, one SQLite file of what was decided of each head, and incidents.
//!
//! Each is written from a thread of its own, so a slow or full disk
//! never holds up the plan.

mod export;
mod incidents;
mod keeper;
mod setup;
mod store;
mod writer;

use std::path::PathBuf;

pub use export::{MOST_PICTURED_HEADS, Selection, export, parse_time};
pub use incidents::Recorder;
pub use jiff::Timestamp;
pub use keeper::HarvestLog;

/// Where the log is unless `log.file` says otherwise.
pub fn default_file() -> PathBuf {
    home().join("harvest.sqlite")
}

/// The folder for what nodes keep.
pub fn home() -> PathBuf {
    let ros_home = std::env::var_os("ROS_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let ros_home =
        ros_home.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".ros"));
    ros_home.join("floret")
}
