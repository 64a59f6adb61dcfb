//! One MCAP file, read in a fixed amount of memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use mcap::sans_io::indexed_reader::{IndexedReadEvent, IndexedReader, IndexedReaderOptions};
use mcap::sans_io::linear_reader::LinearReaderOptions;
use mcap::sans_io::message_reader::{MessageReadEvent, MessageReader};
use mcap::sans_io::summary_reader::{SummaryReadEvent, SummaryReader, SummaryReaderOptions};
use mcap::{Channel, McapError, McapResult, Summary};

use crate::{BagError, MAX_RECORD_BYTES, Message, Topic};

pub struct McapFile {
    path: PathBuf,
    /// `None` if the recorder was killed, or wrote no chunks. The file is then read from the start.
    index: Option<Summary>,
    pub topics: Vec<Topic>,
}

impl McapFile {
    pub fn open(path: PathBuf) -> Result<Self, BagError> {
        let mut file = File::open(&path).map_err(BagError::io(&path))?;
        let index = read_summary(&mut file)
            .ok()
            .flatten()
            .filter(|summary| !summary.chunk_indexes.is_empty());
        let mut topics = BTreeMap::new();
        if let Some(Summary { channels, stats, .. }) = &index {
            for (id, channel) in channels {
                let count = stats
                    .as_ref()
                    .map(|stats| stats.channel_message_counts.get(id).map_or(0, |n| *n));
                topics.insert(*id, topic(channel, count));
            }
        } else {
            let cut_short = scan(&path, |message| {
                let known = topics
                    .entry(message.channel.id)
                    .or_insert_with(|| topic(&message.channel, Some(0)));
                known.count = known.count.map(|count| count + 1);
                Ok::<_, BagError>(())
            })?;
            if cut_short {
                let count: u64 = topics.values().filter_map(|topic| topic.count).sum();
                tracing::warn!(
                    "{} was cut short; using its {count} complete messages",
                    path.display()
                );
            }
        }
        Ok(Self { path, index, topics: topics.into_values().collect() })
    }

    pub fn read<E: From<BagError>>(
        &self,
        topics: &[&str],
        visit: &mut impl FnMut(Message) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(summary) = &self.index else {
            let visit_wanted = |mcap::Message { channel, log_time, data, .. }| {
                if !topics.contains(&channel.topic.as_str()) {
                    return Ok(());
                }
                visit(Message {
                    topic: &channel.topic,
                    log_time_ns: log_time,
                    data: data.into_owned().into(),
                })
            };
            return scan(&self.path, visit_wanted).map(drop);
        };
        let (io_error, mcap_error) = (BagError::io(&self.path), BagError::mcap(&self.path));
        let options = IndexedReaderOptions::new()
            .include_topics(topics.iter().copied())
            .with_record_length_limit(MAX_RECORD_BYTES);
        let mut reader = IndexedReader::new_with_options(summary, options).map_err(&mcap_error)?;
        let mut file = File::open(&self.path).map_err(&io_error)?;
        let mut chunk = Vec::new();
        while let Some(event) = reader.next_event() {
            match event.map_err(&mcap_error)? {
                IndexedReadEvent::ReadChunkRequest { offset, length } => {
                    chunk.resize(chunk.len().max(length), 0);
                    file.seek(SeekFrom::Start(offset)).map_err(&io_error)?;
                    file.read_exact(&mut chunk[..length]).map_err(&io_error)?;
                    reader
                        .insert_chunk_record_data(offset, &chunk[..length])
                        .map_err(&mcap_error)?;
                }
                IndexedReadEvent::Message { header, data } => {
                    let channel = summary.channels.get(&header.channel_id);
                    if let Some(channel) =
                        channel.filter(|channel| topics.contains(&channel.topic.as_str()))
                    {
                        let data = Bytes::copy_from_slice(data);
                        visit(Message {
                            topic: &channel.topic,
                            log_time_ns: header.log_time,
                            data,
                        })?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn topic(channel: &Channel, count: Option<u64>) -> Topic {
    let type_name = channel.schema.as_ref().map(|schema| schema.name.clone()).unwrap_or_default();
    Topic { name: channel.topic.clone(), type_name, count }
}

fn read_summary(file: &mut File) -> McapResult<Option<Summary>> {
    let options = SummaryReaderOptions::default().with_file_size(file.metadata()?.len());
    let mut reader =
        SummaryReader::new_with_options(options.with_record_length_limit(MAX_RECORD_BYTES));
    while let Some(event) = reader.next_event() {
        match event? {
            SummaryReadEvent::ReadRequest(wanted) => {
                let read = file.read(reader.insert(wanted))?;
                reader.notify_read(read);
            }
            SummaryReadEvent::SeekRequest(to) => reader.notify_seeked(file.seek(to)?),
        }
    }
    Ok(reader.finish())
}

fn starts_with_zeros(path: &Path) -> bool {
    let mut magic = [1; 8];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == [0; 8]
}

/// Visits every complete message in file order, and says whether the file was cut short.
fn scan<E: From<BagError>>(
    path: &Path,
    mut visit: impl FnMut(mcap::Message<'static>) -> Result<(), E>,
) -> Result<bool, E> {
    let mut file = BufReader::new(File::open(path).map_err(BagError::io(path))?);
    let options = LinearReaderOptions::default().with_record_length_limit(MAX_RECORD_BYTES);
    let mut reader = MessageReader::new_with_options(options);
    while let Some(event) = reader.next_event() {
        match event {
            Ok(MessageReadEvent::ReadRequest(wanted)) => {
                let read = file
                    .read(reader.insert(wanted.min(MAX_RECORD_BYTES)))
                    .map_err(BagError::io(path))?;
                reader.notify_read(read);
            }
            Ok(MessageReadEvent::Message(message)) => visit(message)?,
            Err(McapError::UnexpectedEof) => return Ok(true),
            // A power cut can leave the newest split full of zeros.
            Err(McapError::BadMagic) if starts_with_zeros(path) => return Ok(true),
            Err(error) => return Err(BagError::mcap(path)(error).into()),
        }
    }
    Ok(false)
}
