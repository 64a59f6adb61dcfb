//! One MCAP file, read in a fixed amount of memory.

use std::fs::File;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use mcap::McapError;
use mcap::records::{Record, op};

use crate::packed::too_large;
use crate::records::{self, Summary};
use crate::{BagError, Contents, Message, Request, chunks};

pub struct McapFile {
    file: File,
    /// For errors.
    path: PathBuf,
    /// `None` if the recorder was killed. Without it, or with no chunks, the file is read from the start.
    summary: Option<Summary>,
}

impl McapFile {
    pub fn open(file: File, path: &Path) -> Self {
        Self { summary: Summary::read(&file), file, path: path.into() }
    }

    pub fn contents(&self) -> Result<Contents, BagError> {
        let mut contents = Contents::default();
        for [topic, type_name] in self.summary.iter().flat_map(|summary| summary.channels.values())
        {
            contents.add_topic(topic, type_name, 0);
        }
        let counted = self
            .index()
            .and_then(|index| Some((index, &index.stats.as_ref()?.channel_message_counts)));
        match counted.filter(|(_, counts)| !counts.is_empty()) {
            Some((index, counts)) => {
                for ([topic, type_name], count) in
                    counts.iter().filter_map(|(id, count)| Some((index.channels.get(id)?, count)))
                {
                    contents.add_topic(topic, type_name, *count);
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
                contents.is_cut_short = self.scan(|[topic, type_name], log_time_ns, _| {
                    contents.add_topic(topic, type_name, 1);
                    contents.add_time(log_time_ns);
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
        let scanned = self.scan(|[topic, _], log_time_ns, data| {
            visit(Message { topic, log_time_ns, data: Bytes::copy_from_slice(data) })
        });
        scanned.map(drop)
    }

    fn index(&self) -> Option<&Summary> {
        self.summary
            .as_ref()
            .filter(|summary| !summary.chunk_indexes.is_empty() && !summary.channels.is_empty())
    }

    /// Visits every complete message's channel, log time and data in file order, and says whether
    /// the file was cut short.
    fn scan<E: From<BagError>>(
        &self,
        mut visit: impl FnMut(&[String; 2], u64, &[u8]) -> Result<(), E>,
    ) -> Result<bool, E> {
        let (mut known, mut has_begun) = (Summary::default(), false);
        let scanned = records::each(&self.file, 0, |opcode, body| {
            if opcode == op::MESSAGE
                && let Record::Message { header, data } = mcap::parse_record(opcode, body)?
            {
                let channel = (known.channels.get(&header.channel_id))
                    .ok_or(McapError::UnknownChannel(header.sequence, header.channel_id))?;
                has_begun = true;
                return Ok(visit(channel, header.log_time, &data));
            }
            known.add(opcode, body).map(Ok)
        });
        match scanned {
            Ok(visited) => visited.map(|()| false),
            Err(McapError::UnexpectedEof) => Ok(true),
            // A power cut can leave zeros, or old data, in place of the last writes.
            Err(_) if has_begun && self.summary.is_none() => Ok(true),
            Err(McapError::RecordTooLarge { .. } | McapError::ChunkTooLarge(_)) => {
                Err(BagError::io(&self.path)(too_large()).into())
            }
            Err(error) => Err(BagError::mcap(&self.path)(error).into()),
        }
    }
}
