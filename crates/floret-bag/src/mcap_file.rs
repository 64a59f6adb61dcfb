//! One MCAP file, read in a fixed amount of memory.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use mcap::sans_io::linear_reader::LinearReaderOptions;
use mcap::sans_io::message_reader::{MessageReadEvent, MessageReader};
use mcap::sans_io::summary_reader::{SummaryReadEvent, SummaryReader, SummaryReaderOptions};
use mcap::{Channel, McapError, McapResult, Summary};

use crate::{BagError, Contents, MAX_RECORD_BYTES, Message, Request, chunks};

pub struct McapFile {
    file: File,
    /// For errors.
    path: PathBuf,
    /// `None` if the recorder was killed. Without it, or with no chunks, the file is read from the start.
    summary: Option<Summary>,
}

impl McapFile {
    pub fn open(file: File, path: &Path) -> Self {
        Self { summary: read_summary(&file).ok().flatten(), file, path: path.into() }
    }

    pub fn contents(&self) -> Result<Contents, BagError> {
        let mut contents = Contents::default();
        for channel in self.summary.iter().flat_map(|summary| summary.channels.values()) {
            contents.add_topic(&channel.topic, type_name(channel), 0);
        }
        let counted = self
            .index()
            .and_then(|index| Some((index, &index.stats.as_ref()?.channel_message_counts)));
        match counted.filter(|(_, counts)| !counts.is_empty()) {
            Some((index, counts)) => {
                for (channel, count) in
                    counts.iter().filter_map(|(id, count)| Some((index.channels.get(id)?, count)))
                {
                    contents.add_topic(&channel.topic, type_name(channel), *count);
                }
                let times_ns = index
                    .chunk_indexes
                    .iter()
                    .map(|chunk| [chunk.message_start_time, chunk.message_end_time]);
                // A chunk of nothing but schemas has no times.
                times_ns
                    .filter(|ends| *ends != [0, 0])
                    .flatten()
                    .for_each(|ns| contents.add_time(ns));
                index.stats.iter().for_each(|stats| contents.add_time(stats.message_start_time));
            }
            None => {
                contents.is_cut_short = self.scan(|message| {
                    contents.add_topic(&message.channel.topic, type_name(&message.channel), 1);
                    contents.add_time(message.log_time);
                    Ok::<_, BagError>(())
                })?;
            }
        }
        Ok(contents)
    }

    pub fn read<E: From<BagError>>(
        &self,
        request: &Request,
        visit: &mut impl FnMut(Message) -> Result<(), E>,
    ) -> Result<(), E> {
        if let Some(index) = self.index() {
            return chunks::read(&self.file, &self.path, index, request, visit);
        }
        let scanned = self.scan(|mcap::Message { channel, log_time, data, .. }| {
            visit(Message {
                topic: &channel.topic,
                log_time_ns: log_time,
                data: data.into_owned().into(),
            })
        });
        scanned.map(drop)
    }

    fn index(&self) -> Option<&Summary> {
        self.summary
            .as_ref()
            .filter(|summary| !summary.chunk_indexes.is_empty() && !summary.channels.is_empty())
    }

    /// Visits every complete message in file order, and says whether the file was cut short.
    fn scan<E: From<BagError>>(
        &self,
        mut visit: impl FnMut(mcap::Message<'static>) -> Result<(), E>,
    ) -> Result<bool, E> {
        let mut file = BufReader::new(&self.file);
        file.rewind().map_err(BagError::io(&self.path))?;
        let options = LinearReaderOptions::default().with_record_length_limit(MAX_RECORD_BYTES);
        let (mut reader, mut has_begun) = (MessageReader::new_with_options(options), false);
        while let Some(event) = reader.next_event() {
            match event {
                Ok(MessageReadEvent::ReadRequest(wanted)) => {
                    let read = file
                        .read(reader.insert(wanted.min(MAX_RECORD_BYTES)))
                        .map_err(BagError::io(&self.path))?;
                    reader.notify_read(read);
                }
                Ok(MessageReadEvent::Message(message)) => {
                    has_begun = true;
                    visit(message)?;
                }
                Err(McapError::UnexpectedEof) => return Ok(true),
                // A power cut can leave zeros, or old data, in place of the last writes.
                Err(_) if has_begun && self.summary.is_none() => return Ok(true),
                Err(error) => return Err(BagError::mcap(&self.path)(error).into()),
            }
        }
        Ok(false)
    }
}

fn type_name<'a>(channel: &'a Channel) -> &'a str {
    channel.schema.as_ref().map_or("", |schema| &schema.name)
}

fn read_summary(mut file: &File) -> McapResult<Option<Summary>> {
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
