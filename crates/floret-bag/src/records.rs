//! An MCAP file's records in turn, and the few kinds that say what it holds.
//!
//! The `mcap` crate sets aside up to 4 GiB on the word of a damaged length, and panics on a short
//! attachment, so only the kinds that are needed are parsed, and their texts are read here.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use mcap::records::{ChunkIndex, Record, Statistics, op};
use mcap::sans_io::{LinearReadEvent, LinearReader, LinearReaderOptions};
use mcap::{MAGIC, McapError, McapResult};

use crate::MAX_RECORD_BYTES;

/// So that a damaged length costs only as much memory as the file has bytes.
const BLOCK_BYTES: usize = 1 << 20;
const LONGEST_TEXT_BYTES: usize = 4096;

/// Gives each record's opcode and body from `start` on, those in chunks too, until `visit` fails.
pub fn each<E>(
    file: &File,
    start: u64,
    mut visit: impl FnMut(u8, &[u8]) -> McapResult<Result<(), E>>,
) -> McapResult<Result<(), E>> {
    let mut file = BufReader::new(file);
    file.seek(SeekFrom::Start(start))?;
    let options = LinearReaderOptions::default().with_record_length_limit(MAX_RECORD_BYTES);
    let mut reader = LinearReader::new_with_options(options.with_skip_start_magic(start > 0));
    let (mut position, mut unchecked) = (start, start.max(MAGIC.len() as u64));
    while let Some(event) = reader.next_event() {
        match event? {
            LinearReadEvent::ReadRequest(wanted) => {
                while unchecked < position {
                    unchecked = check_unpacked_size(file.get_ref(), unchecked)?;
                }
                let read = file.read(reader.insert(wanted.min(BLOCK_BYTES)))?;
                reader.notify_read(read);
                position += read as u64;
            }
            // No record has this opcode. It is where a power cut left zeros.
            LinearReadEvent::Record { opcode: 0, .. } => return Err(McapError::UnexpectedEof),
            LinearReadEvent::Record { opcode, data } => {
                if let Err(error) = visit(opcode, data)? {
                    return Ok(Err(error));
                }
            }
        }
    }
    Ok(Ok(()))
}

/// The reader would unpack a chunk of any size. Returns where the next record starts.
fn check_unpacked_size(file: &File, start: u64) -> McapResult<u64> {
    let mut header = [0; 33];
    file.read_at(&mut header, start)?;
    let [length, _, _, unpacked] =
        std::array::from_fn(|i| u64::from_le_bytes(header[1..].as_chunks().0[i]));
    // A writer leaves all ones in a chunk that it has yet to finish.
    if header[0] == op::CHUNK && (MAX_RECORD_BYTES as u64 + 1..u64::MAX).contains(&unpacked) {
        return Err(McapError::ChunkTooLarge(unpacked));
    }
    Ok(start.saturating_add(9).saturating_add(length))
}

#[derive(Default)]
pub struct Summary {
    type_names: BTreeMap<u16, String>,
    /// Each one's topic and type, by its id.
    pub channels: BTreeMap<u16, [String; 2]>,
    pub chunk_indexes: Vec<ChunkIndex>,
    pub stats: Option<Statistics>,
}

impl Summary {
    /// `None` if the file has none, or a damaged one.
    pub fn read(mut file: &File) -> Option<Self> {
        let mut footer = [0; 37];
        file.seek(SeekFrom::End(-37)).and_then(|_| file.read_exact(&mut footer)).ok()?;
        let start = u64::from_le_bytes(*footer[9..].first_chunk()?);
        if footer[0] != op::FOOTER || !footer.ends_with(MAGIC) || start == 0 {
            return None;
        }
        let mut summary = Self::default();
        each::<()>(file, start, |opcode, body| summary.add(opcode, body).map(Ok)).ok()?.ok()?;
        Some(summary)
    }

    pub fn add(&mut self, opcode: u8, body: &[u8]) -> McapResult<()> {
        let mut fields = Fields(body);
        match opcode {
            op::SCHEMA => drop(self.type_names.insert(fields.id()?, fields.text()?)),
            op::CHANNEL => {
                let (id, schema, topic) = (fields.id()?, fields.id()?, fields.text()?);
                let type_name = match self.type_names.get(&schema) {
                    None if schema != 0 => return Err(McapError::UnknownSchema(topic, schema)),
                    known => known.cloned().unwrap_or_default(),
                };
                let channel = [topic, type_name];
                if *self.channels.entry(id).or_insert_with(|| channel.clone()) != channel {
                    return Err(McapError::ConflictingChannels(channel[0].clone()));
                }
            }
            op::CHUNK_INDEX => {
                // Past the times and places, and the ten-byte entries, to the compression's name.
                let entries = fields.take(32).and_then(|_| fields.length())?;
                fields.take(entries.next_multiple_of(10) + 8).and_then(|_| fields.text())?;
                if let Record::ChunkIndex(index) = mcap::parse_record(opcode, body)? {
                    self.chunk_indexes.push(index);
                }
            }
            op::STATISTICS => {
                if let Record::Statistics(stats) = mcap::parse_record(opcode, body)? {
                    self.stats = Some(stats);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, count: usize) -> McapResult<&'a [u8]> {
        let short = || std::io::Error::other("a field runs past the end of its record").into();
        self.0.split_off(..count).ok_or_else(short)
    }

    fn id(&mut self) -> McapResult<u16> {
        self.take(2).map(|bytes| u16::from_le_bytes([bytes[0], bytes[1]]))
    }

    fn length(&mut self) -> McapResult<usize> {
        Ok(usize::from(self.id()?) + (usize::from(self.id()?) << 16))
    }

    fn text(&mut self) -> McapResult<String> {
        match self.length()? {
            length @ ..=LONGEST_TEXT_BYTES => {
                Ok(String::from_utf8_lossy(self.take(length)?).into())
            }
            length => Err(std::io::Error::other(format!("a name is {length} bytes long")).into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_longer_than_its_record_is_damage_and_an_attachment_is_not_looked_into() {
        let mut summary = Summary::default();
        let error = summary.add(op::SCHEMA, &[1, 0, 0xff, 0xff, 0xff, 0xff]).unwrap_err();
        std::assert_matches!(error, McapError::Io(_));
        summary.add(op::ATTACHMENT, &[0; 32]).unwrap();
    }
}
