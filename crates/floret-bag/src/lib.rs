//! Reads and writes rosbag2 recordings in MCAP storage. Messages are opaque bytes here.

mod mcap_file;
mod reader;
mod writer;

use std::path::PathBuf;

pub use reader::Bag;
pub use writer::BagWriter;

/// The largest record that is read: several 4K frames. A damaged length can claim far more.
pub const MAX_RECORD_BYTES: usize = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    pub name: String,
    pub type_name: String,
    /// Zero for a topic that is only declared; `None` if the file does not say.
    pub count: Option<u64>,
}

pub struct Message<'a> {
    pub topic: &'a str,
    /// When the recorder received it, which is not when it was captured.
    pub log_time_ns: u64,
    pub data: bytes::Bytes,
}

#[derive(Debug, thiserror::Error)]
pub enum BagError {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("{}: {cause}; if this is a damaged MCAP file, `mcap recover` may rescue it", path.display())]
    Mcap { path: PathBuf, cause: mcap::McapError },
    #[error(
        "{} holds no .mcap file. Give a rosbag2 folder or one .mcap file; convert SQLite or \
         file-compressed bags with `ros2 bag convert`, and ROS 1 bags with `rosbags-convert`",
        .0.display()
    )]
    NoMcap(PathBuf),
}

impl BagError {
    fn io(path: &std::path::Path) -> impl Fn(std::io::Error) -> Self {
        |cause| Self::Io { path: path.into(), cause }
    }

    fn mcap(path: &std::path::Path) -> impl Fn(mcap::McapError) -> Self {
        |cause| Self::Mcap { path: path.into(), cause }
    }
}
