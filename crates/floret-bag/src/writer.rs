//! Writes a rosbag2 folder: one MCAP file, and the metadata that `ros2 bag` looks for.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use mcap::records::MessageHeader;
use serde_json::json;

use crate::BagError;

const FILE_NAME: &str = "bag_0.mcap";

pub struct BagWriter {
    path: PathBuf,
    is_folder: bool,
    channels: BTreeMap<String, u16>,
    mcap: mcap::Writer<BufWriter<File>>,
}

impl BagWriter {
    /// The names of the files in a folder that it wrote.
    pub const FILES: [&str; 2] = [FILE_NAME, "metadata.yaml"];

    pub fn create(folder: &Path) -> Result<Self, BagError> {
        fs::create_dir_all(folder).map_err(BagError::io(folder))?;
        Ok(Self { is_folder: true, ..Self::bare(folder.join(FILE_NAME))? })
    }

    /// One MCAP file, with no metadata beside it.
    pub fn bare(path: PathBuf) -> Result<Self, BagError> {
        let file = File::create_new(&path).map_err(BagError::io(&path))?;
        // Sensor noise leaves a compressor little to gain.
        let options = mcap::WriteOptions::new().profile("ros2").compression(None);
        Ok(Self {
            mcap: options.create(BufWriter::new(file)).map_err(BagError::mcap(&path))?,
            path: path.clone(),
            is_folder: false,
            channels: BTreeMap::new(),
        })
    }

    /// `definition` gives the type's name and its `ros2msg` text, for a topic's first message.
    pub fn write(
        &mut self,
        name: &str,
        definition: impl FnOnce() -> (&'static str, String),
        log_time_ns: u64,
        data: &[u8],
    ) -> Result<(), BagError> {
        let topic = match self.channels.get(name) {
            Some(known) => *known,
            None => {
                let ((type_name, text), metadata) = (
                    definition(),
                    BTreeMap::from([("offered_qos_profiles".into(), String::new())]),
                );
                let added = (self.mcap.add_schema(type_name, "ros2msg", text.as_bytes()))
                    .and_then(|schema| self.mcap.add_channel(schema, name, "cdr", &metadata));
                *self
                    .channels
                    .entry(name.into())
                    .or_insert(added.map_err(BagError::mcap(&self.path))?)
            }
        };
        let header = MessageHeader {
            channel_id: topic,
            sequence: 0,
            log_time: log_time_ns,
            publish_time: log_time_ns,
        };
        self.mcap.write_to_known_channel(&header, data).map_err(BagError::mcap(&self.path))
    }

    pub fn finish(mut self) -> Result<(), BagError> {
        let summary = self.mcap.finish().map_err(BagError::mcap(&self.path))?;
        let written = self.mcap.into_inner().into_inner().map_err(io::IntoInnerError::into_error);
        written.map_err(BagError::io(&self.path))?;
        if !self.is_folder {
            return Ok(());
        }
        let stats = summary.stats.unwrap_or_default();
        let channels: BTreeMap<_, _> = summary.channels.into_iter().collect();
        let topics = channels.iter().map(|(id, channel)| {
            json!({
                "message_count": stats.channel_message_counts.get(id).unwrap_or(&0),
                "topic_metadata": {
                    "name": channel.topic,
                    "type": channel.schema.as_ref().map(|schema| &schema.name),
                    "serialization_format": "cdr",
                    "offered_qos_profiles": "",
                },
            })
        });
        let duration = json!({"nanoseconds": stats.message_end_time - stats.message_start_time});
        let start = json!({"nanoseconds_since_epoch": stats.message_start_time});
        let count = stats.message_count;
        // Version 5 is Humble's, which every later release also reads. JSON is valid YAML.
        let metadata = json!({"rosbag2_bagfile_information": {
            "version": 5,
            "storage_identifier": "mcap",
            "duration": duration,
            "starting_time": start,
            "message_count": count,
            "topics_with_message_count": topics.collect::<Vec<_>>(),
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [FILE_NAME],
            "files": [{"path": FILE_NAME, "starting_time": start, "duration": duration, "message_count": count}],
        }});
        let path = self.path.with_file_name(Self::FILES[1]);
        fs::write(&path, format!("{metadata:#}\n")).map_err(BagError::io(&path))
    }
}
