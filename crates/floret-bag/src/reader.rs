//! A recording: one file, or a folder of splits.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::split::{Split, numbered, storage_name};
use crate::{BagError, Contents, Message, Request};

pub struct Bag {
    splits: Vec<(PathBuf, Contents)>,
    contents: Contents,
    /// The last one that was opened, since that may have meant unpacking it.
    open: Option<Split>,
}

impl Bag {
    /// Whether that is a rosbag2, or a file of one, as far as the names show.
    pub fn is_at(path: &Path) -> bool {
        let is_part = |path: &Path| storage_name(path).is_some() || path.ends_with("metadata.yaml");
        path.read_dir().map_or(is_part(path), |entries| {
            entries.flatten().any(|entry| is_part(&entry.path()) || is_ros_1(&entry.path()))
        })
    }

    /// Each storage file names its own topics, so `metadata.yaml`, which a power cut loses, is not read.
    pub fn open(path: &Path) -> Result<Self, BagError> {
        let paths =
            storage_files(if path.ends_with("metadata.yaml") { folder_of(path) } else { path })?;
        let recording = |path: &PathBuf| {
            let name = storage_name(path).unwrap_or_default();
            name.rsplit_once('.')
                .unwrap_or_default()
                .0
                .trim_end_matches(char::is_numeric)
                .to_owned()
        };
        if let Some(other) = paths.iter().find(|path| recording(path) != recording(&paths[0])) {
            return Err(BagError::Several([paths[0].clone(), other.clone()]));
        }
        let mut bag = Self { splits: Vec::new(), contents: Contents::default(), open: None };
        for path in paths {
            let contents = bag.split(&path)?.contents()?;
            bag.contents.add(&contents);
            if contents.is_cut_short {
                let (count, end_s) = (contents.messages(), bag.contents.duration_s());
                tracing::warn!(
                    "{} was cut short, {end_s:.2} s into the recording; using its {count} complete messages",
                    path.display()
                );
            }
            bag.splits.push((path, contents));
        }
        Ok(bag)
    }

    pub fn contents(&self) -> &Contents {
        &self.contents
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.splits.iter().map(|(path, _)| path.as_path())
    }

    /// Whether it starts with a split that was not the recording's first.
    pub fn starts_late(&self) -> bool {
        // Beyond this, the number is a date or a time of day.
        self.files()
            .next()
            .and_then(numbered)
            .is_some_and(|(_, number)| (1..1000).contains(&number))
    }

    /// The recording's first split, if this starts late and that lies beside it.
    pub fn beginning(&self) -> Result<Option<Self>, BagError> {
        let Some(own) = self.files().next().filter(|_| self.starts_late()) else { return Ok(None) };
        let first = numbered(own).map(|(recording, _)| (recording, 0));
        storage_files(folder_of(own))?
            .iter()
            .find(|path| numbered(path) == first)
            .map(|path| Self::open(path))
            .transpose()
    }

    /// Visits the messages on `topics` within those log times, in the order that they were recorded.
    pub fn read<E: From<BagError>>(
        &mut self,
        topics: &[&str],
        times_ns: RangeInclusive<u64>,
        mut visit: impl FnMut(Message) -> Result<(), E>,
    ) -> Result<(), E> {
        for (path, contents) in self.splits.clone() {
            let has_topic = topics
                .iter()
                .any(|name| contents.topics.get(*name).is_some_and(|topic| topic.count > 0));
            let span_ns = contents
                .span_ns()
                .filter(|[first, last]| first <= times_ns.end() && last >= times_ns.start());
            let Some([mut latest_ns, _]) = span_ns.filter(|_| has_topic) else { continue };
            // Only its place in the file says when a message with no time came.
            let is_as_written = contents.lacks_times();
            let request = Request {
                topics,
                times_ns: if is_as_written { 0..=u64::MAX } else { times_ns.clone() },
                is_as_written,
            };
            self.split(&path)?.read(&request, &mut |mut message| {
                if is_as_written && message.log_time_ns == 0 {
                    message.log_time_ns = latest_ns;
                }
                latest_ns = message.log_time_ns;
                if times_ns.contains(&latest_ns) && topics.contains(&message.topic) {
                    visit(message)
                } else {
                    Ok(())
                }
            })?;
        }
        Ok(())
    }

    fn split(&mut self, path: &Path) -> Result<&Split, BagError> {
        let kept = self.open.take().filter(|split| split.path == path);
        Ok(self.open.insert(kept.map_or_else(|| Split::open(path), Ok)?))
    }
}

fn is_ros_1(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("bag"))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

/// With 9 before 10.
fn storage_files(path: &Path) -> Result<Vec<PathBuf>, BagError> {
    let mut paths: Vec<PathBuf> = if path.metadata().map_err(BagError::io(path))?.is_dir() {
        let entries = path.read_dir().map_err(BagError::io(path))?;
        entries
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<_, _>>()
            .map_err(BagError::io(path))?
    } else {
        vec![path.into()]
    };
    let ros_1 = paths.iter().find(|path| is_ros_1(path)).cloned();
    paths.retain(|path| storage_name(path).is_some());
    paths.sort_by(|a, b| natord::compare_ignore_case(&a.to_string_lossy(), &b.to_string_lossy()));
    // A recorder that was killed while it packed a split leaves both. The plain one is whole, and sorts first.
    paths.dedup_by_key(|path| storage_name(path));
    match ros_1 {
        _ if !paths.is_empty() => Ok(paths),
        Some(file) => Err(BagError::Ros1(file.display().to_string())),
        None => Err(BagError::NoStorage(path.into())),
    }
}
