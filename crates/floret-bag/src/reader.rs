//! A recording: one file, or a folder of splits.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::mcap_file::McapFile;
use crate::{BagError, Message, Topic};

pub struct Bag {
    files: Vec<McapFile>,
}

impl Bag {
    /// Whether that is a rosbag2, or a file of one, as far as the names show.
    pub fn is_at(path: &Path) -> bool {
        let is_part = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            [".mcap", ".db3", ".zstd", "metadata.yaml"].iter().any(|end| name.ends_with(end))
        };
        path.read_dir()
            .map_or(is_part(path), |entries| entries.flatten().any(|entry| is_part(&entry.path())))
    }

    /// Each storage file names its own topics, so `metadata.yaml`, which a power cut loses, is not read.
    pub fn open(path: &Path) -> Result<Self, BagError> {
        let folder = if path.ends_with("metadata.yaml") { &path.with_file_name(".") } else { path };
        let mut paths: Vec<PathBuf> = if folder.metadata().map_err(BagError::io(path))?.is_dir() {
            let entries = folder.read_dir().map_err(BagError::io(path))?;
            entries
                .map(|entry| Ok(entry?.path()))
                .collect::<Result<_, _>>()
                .map_err(BagError::io(path))?
        } else {
            vec![path.into()]
        };
        paths.retain(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("mcap")));
        // macOS leaves a hidden twin beside each file that it copies.
        paths.retain(|path| {
            !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"))
        });
        if paths.is_empty() {
            return Err(BagError::NoMcap(path.into()));
        }
        // Splits are numbered without padding, so the shorter name comes first.
        paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
        Ok(Self { files: paths.into_iter().map(McapFile::open).collect::<Result<_, _>>()? })
    }

    /// In name order.
    pub fn topics(&self) -> Vec<Topic> {
        let mut merged: BTreeMap<&str, Topic> = BTreeMap::new();
        for topic in self.files.iter().flat_map(|file| &file.topics) {
            let add = |total: &mut Topic| {
                total.count = total.count.zip(topic.count).map(|(a, b)| a.saturating_add(b))
            };
            merged.entry(&topic.name).and_modify(add).or_insert_with(|| topic.clone());
        }
        merged.into_values().collect()
    }

    /// Visits the messages on `topics` in the order that they were recorded.
    pub fn read<E: From<BagError>>(
        &self,
        topics: &[&str],
        mut visit: impl FnMut(Message) -> Result<(), E>,
    ) -> Result<(), E> {
        self.files.iter().try_for_each(|file| file.read(topics, &mut visit))
    }
}
