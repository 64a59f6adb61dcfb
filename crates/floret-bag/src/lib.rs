//! Reads rosbag2 recordings in MCAP and SQLite storage, and writes MCAP. Messages are opaque bytes here.

mod chunks;
mod contents;
mod mcap_file;
mod packed;
mod reader;
mod records;
mod split;
mod sqlite_file;
mod writer;

use std::path::{Path, PathBuf};

pub use contents::{Contents, Topic};
pub use packed::inflate;
pub use reader::Bag;
pub use writer::BagWriter;

/// The largest record that is read: several 4K frames. A damaged length can claim far more.
pub const MAX_RECORD_BYTES: usize = 256 << 20;

pub struct Message<'a> {
    pub topic: &'a str,
    /// When the recorder received it, which is not when it was captured.
    pub log_time_ns: u64,
    /// It may need `inflate`.
    pub data: bytes::Bytes,
}

/// Which messages a storage file is to give. It may give more.
struct Request<'a> {
    topics: &'a [&'a str],
    times_ns: std::ops::RangeInclusive<u64>,
    /// In the file's order, and not by log time.
    is_as_written: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum BagError {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("{}: {cause}; if this is a damaged MCAP file, `mcap recover` may rescue it", path.display())]
    Mcap { path: PathBuf, cause: String },
    #[error("{}: {cause}; if this is a damaged rosbag2 database, the `.recover` command of `sqlite3` may rescue it", path.display())]
    Sqlite { path: PathBuf, cause: rusqlite::Error },
    #[error("{} cannot be unpacked into {}: {cause}; set TMPDIR to a folder with room for it", path.display(), std::env::temp_dir().display())]
    NoRoom { path: PathBuf, cause: std::io::Error },
    #[error("{} unpacks to over {} times its size, as no camera's recording does; if it is sound, unpack it with `zstd -d`", .0.display(), packed::MOST_GROWTH)]
    Swollen(PathBuf),
    #[error(
        "{0} is a ROS 1 bag; convert it with `rosbags-convert --src {0} --dst DIR`. If it is a RealSense SDK recording, replay that file as it is"
    )]
    Ros1(String),
    #[error("{} and {} are not splits of one recording; give the files themselves", .0[0].display(), .0[1].display())]
    Several([PathBuf; 2]),
    #[error("{} holds no .mcap or .db3 file; give a rosbag2 folder, or one of its files", .0.display())]
    NoStorage(PathBuf),
}

impl BagError {
    fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        |cause| Self::Io { path: path.into(), cause }
    }

    fn mcap(path: &Path) -> impl Fn(mcap::McapError) -> Self {
        |cause| match cause {
            // Its own wording hides the cause.
            mcap::McapError::Io(cause) => {
                Self::Mcap { path: path.into(), cause: cause.to_string() }
            }
            other => Self::Mcap { path: path.into(), cause: other.to_string() },
        }
    }

    fn sqlite(path: &Path) -> impl Fn(rusqlite::Error) -> Self {
        |cause| Self::Sqlite { path: path.into(), cause }
    }
}
