//! The folder of incident bags, and its quota.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use floret_bag::BagWriter;
use floret_core::engine::Input;
use floret_core::image::Frame;
use floret_core::params::Params;
use floret_core::time::Timestamp;
use floret_msgs::Schema;
use floret_pipeline::incident::{self, Entry, Opening};
use floret_pipeline::{Message, Role, settings};

use super::Incident;

const PARAMETERS: &str = "params.yaml";
/// It holds the node's name and the folder's. Only a folder with this in it is ever deleted from.
const MARK: &str = ".floret-incident";
/// Upper bounds on what MCAP adds to one message, and on schemas, indexes and the small files.
const RECORD_BYTES: u64 = 64;
const OVERHEAD_BYTES: u64 = 64_000;

/// A topic, its type, a log time in nanoseconds, and a message.
type Record = (&'static str, Schema, u64, Vec<u8>);

pub struct Shelf {
    folder: PathBuf,
    quota_bytes: u64,
    node: String,
}

impl Shelf {
    pub fn new(params: &Params) -> Self {
        let folder = match params.incidents.folder.as_str() {
            "" => crate::home().join("incidents"),
            folder => folder.into(),
        };
        let quota_bytes = (params.incidents.quota_mb * 1e6) as u64;
        Self { folder, quota_bytes, node: params.topics.node.clone() }
    }

    pub fn is_open(&self) -> bool {
        self.quota_bytes > 0
    }

    /// By the wall's time, in UTC.
    pub fn path_for(&self, cause: &str) -> PathBuf {
        let time = jiff::Timestamp::now().strftime("%Y-%m-%d_%H-%M-%S%.3f");
        self.folder.join(format!("{time}{}_{cause}", self.node.replace('/', "_")))
    }

    pub fn put(&self, incident: &Incident) -> Result<()> {
        let messages = self.messages(incident)?;
        let frame_bytes = |(_, frame): &(Timestamp, Frame)| {
            Message::of_frame(frame, "").iter().map(Message::pixel_bytes).sum::<usize>() as u64
                + OVERHEAD_BYTES
        };
        let mut bytes: u64 =
            messages.iter().map(|(.., message)| message.len() as u64 + RECORD_BYTES).sum::<u64>()
                + OVERHEAD_BYTES;
        ensure!(
            bytes <= self.quota_bytes,
            "it needs {:.1} MB, which is more than incidents.quota_mb",
            bytes as f64 / 1e6
        );
        // Frames take no more than half, so that one incident does not sweep away all the others.
        let frames = incident.frames.iter().rev().take_while(|frame| {
            let fits = bytes + frame_bytes(frame) <= self.quota_bytes / 2;
            bytes += if fits { frame_bytes(frame) } else { 0 };
            fits
        });
        let frames = &incident.frames[incident.frames.len() - frames.count()..];
        fs::create_dir_all(&self.folder)?;
        self.make_room(bytes)?;

        fs::create_dir(&incident.path)?;
        fs::write(incident.path.join(MARK), self.mark(&incident.path))?;
        let params = &incident.params;
        fs::write(
            incident.path.join(PARAMETERS),
            settings::file_setting(&Vec::from_iter(params.as_changes())),
        )?;
        let mut bag = BagWriter::create(&incident.path)?;
        for (topic, schema, log_time_ns, message) in &messages {
            bag.write(topic, || schema.definition(), *log_time_ns, message)?;
        }
        write_frames(&mut bag, incident, frames, params)?;
        Ok(bag.finish()?)
    }

    /// Log times never go back, so that a reader gives the inputs in the order that the core had them.
    fn messages(
        &self,
        Incident { cause, chapters, crops, model, .. }: &Incident,
    ) -> Result<Vec<Record>> {
        let core = &chapters.first().context("nothing has happened yet")?.core;
        let entries = || chapters.iter().flat_map(|chapter| &chapter.entries);
        let mut times = entries().filter_map(|entry| {
            if let Entry::Input(now, _) = entry { Some(now.nanos()) } else { None }
        });
        let mut latest_ns = times.find(|ns| *ns > 0).unwrap_or(1) as u64;
        let opening = Opening {
            format_version: incident::FORMAT_VERSION,
            node: self.node.clone(),
            cause: cause.clone(),
            parameters: core.params().as_changes().collect(),
            mass_model: core.mass().clone(),
            model: model.clone(),
            core: incident::to_cbor(core)?,
        };
        let mut messages =
            vec![(incident::OPENING, Schema::Blob, latest_ns, incident::to_message(&opening)?)];
        for ((stamp, index), jpeg) in crops {
            messages.push((
                incident::CROPS,
                Schema::CompressedImage,
                latest_ns,
                floret_msgs::encode_jpeg(*stamp, &index.to_string(), jpeg)?,
            ));
        }
        for entry in entries() {
            messages.push(match entry {
                Entry::Input(now, input) => {
                    latest_ns = latest_ns.max(now.nanos().max(0) as u64);
                    (
                        incident::INPUTS,
                        Schema::Blob,
                        latest_ns,
                        incident::to_message(&(now, input))?,
                    )
                }
                Entry::Plan(message) => {
                    (incident::PLANS, Schema::HarvestPlan, latest_ns, message.to_vec())
                }
            });
        }
        Ok(messages)
    }

    /// Deletes the oldest of this node's incidents until so many bytes more fit in the quota.
    fn make_room(&self, bytes: u64) -> Result<()> {
        let own_files = |folder: &Path| {
            BagWriter::FILES
                .into_iter()
                .chain([PARAMETERS, MARK])
                .map(|name| folder.join(name))
                .collect::<Vec<_>>()
        };
        let folders = self
            .folder
            .read_dir()?
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        // One that has been renamed is one that somebody means to keep.
        let is_own = |folder: &PathBuf| {
            fs::read_to_string(folder.join(MARK)).is_ok_and(|mark| mark == self.mark(folder))
        };
        let mut folders: Vec<PathBuf> = folders.map(|entry| entry.path()).filter(is_own).collect();
        folders.sort();
        let mut total = bytes;
        for folder in folders.iter().rev() {
            total +=
                own_files(folder).iter().flat_map(fs::metadata).map(|file| file.len()).sum::<u64>();
            if total > self.quota_bytes {
                own_files(folder)
                    .iter()
                    .filter(|file| file.exists())
                    .try_for_each(fs::remove_file)?;
                // It stays if it holds anything else.
                drop(fs::remove_dir(folder));
            }
        }
        Ok(())
    }

    fn mark(&self, folder: &Path) -> String {
        format!("{}\n{}\n", self.node, folder.file_name().unwrap_or_default().display())
    }
}

/// As a driver would send them, with the odometry of their time, so that any replay takes them.
fn write_frames(
    bag: &mut BagWriter,
    incident: &Incident,
    frames: &[(Timestamp, Frame)],
    params: &Params,
) -> Result<()> {
    let Some((first, _)) = frames.first() else { return Ok(()) };
    let mut write = |role: Role, now: Timestamp, message: Vec<u8>| {
        bag.write(
            role.recorded_topic(),
            || role.schemas()[0].definition(),
            now.nanos().max(1) as u64,
            &message,
        )
    };
    for entry in incident.chapters.iter().flat_map(|chapter| &chapter.entries) {
        if let Entry::Input(now, Input::Odometry(sample)) = entry
            && now.seconds_since(*first) > -0.5
        {
            write(Role::Odometry, *now, floret_msgs::encode_odometry(sample)?)?;
        }
    }
    for (now, frame) in frames {
        for message in Message::of_frame(frame, &params.frames.camera) {
            write(message.role(), *now, message.encode()?)?;
        }
    }
    Ok(())
}
