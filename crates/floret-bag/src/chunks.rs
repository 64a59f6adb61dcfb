//! An indexed MCAP file's messages in order of time, left in the chunks that they were read in.
//!
//! The `mcap` crate's own indexed reader copies each image twice more, and cannot hand one over.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use bytes::Bytes;
use mcap::records::{ChunkIndex, Record, op};
use mcap::{McapError, McapResult};

use crate::packed::read_bounded;
use crate::records::Summary;
use crate::{BagError, Message, Request};

/// If chunks overlap in time by more than this, their messages come out of order.
const MOST_HELD_BYTES: usize = 128 << 20;

pub fn read<E: From<BagError>>(
    file: &File,
    path: &Path,
    index: &Summary,
    request: &Request,
    visit: &mut impl FnMut(Message) -> Result<(), E>,
) -> Result<(), E> {
    let topic_of = |id: &u16| {
        Some(index.channels.get(id)?[0].as_str()).filter(|topic| request.topics.contains(topic))
    };
    let is_wanted = |chunk: &&ChunkIndex| {
        let channels = &chunk.message_index_offsets;
        (channels.is_empty() || channels.keys().any(|id| topic_of(id).is_some()))
            && chunk.message_start_time <= *request.times_ns.end()
            && chunk.message_end_time >= *request.times_ns.start()
    };
    let sorted_ns = |ns: u64| if request.is_as_written { 0 } else { ns };
    let mut chunks: Vec<&ChunkIndex> = index.chunk_indexes.iter().filter(is_wanted).collect();
    chunks.sort_by_key(|chunk| (sorted_ns(chunk.message_start_time), chunk.chunk_start_offset));

    // By time, then by place in the file.
    let (mut held, mut held_bytes) = (BTreeMap::new(), 0);
    for (at, chunk) in chunks.iter().enumerate() {
        let messages = load(file, chunk)
            .and_then(|records| messages(&records))
            .map_err(BagError::mcap(path))?;
        for (place, (channel, log_time_ns, data)) in messages.into_iter().enumerate() {
            let Some(topic) = topic_of(&channel) else { continue };
            // A small message that waits its turn must not keep its whole chunk in memory.
            let is_small = data.len() < chunk.uncompressed_size as usize / 8;
            let data = if is_small { Bytes::copy_from_slice(&data) } else { data };
            held_bytes += size_of::<Message>() + data.len();
            held.insert(
                (sorted_ns(log_time_ns), chunk.chunk_start_offset, place),
                Message { topic, log_time_ns, data },
            );
        }
        let next = chunks
            .get(at + 1)
            .map(|next| (sorted_ns(next.message_start_time), next.chunk_start_offset, 0));
        while let Some(first) = held.first_entry()
            && (next.is_none_or(|next| *first.key() < next) || held_bytes > MOST_HELD_BYTES)
        {
            held_bytes -= size_of::<Message>() + first.get().data.len();
            visit(first.remove())?;
        }
    }
    Ok(())
}

fn load(mut file: &File, chunk: &ChunkIndex) -> McapResult<Bytes> {
    file.seek(SeekFrom::Start(chunk.compressed_data_offset()?))?;
    let (stored, length) = (file.take(chunk.compressed_size), chunk.uncompressed_size);
    let records = match chunk.compression.as_str() {
        "" => read_bounded(stored, length)?,
        "zstd" => read_bounded(zstd::Decoder::new(stored)?, length)?,
        "lz4" => read_bounded(lz4::Decoder::new(stored)?, length)?,
        other => return Err(McapError::UnsupportedCompression(other.into())),
    };
    if records.len() as u64 == length { Ok(records) } else { Err(McapError::UnexpectedEoc) }
}

/// Each one's channel, log time and data.
fn messages(records: &Bytes) -> McapResult<Vec<(u16, u64, Bytes)>> {
    let (mut rest, mut messages) = (&records[..], Vec::new());
    while let Some(([opcode, length @ ..], after)) = rest.split_first_chunk::<9>() {
        let body;
        (body, rest) = after
            .split_at_checked(u64::from_le_bytes(*length) as usize)
            .ok_or(McapError::UnexpectedEoc)?;
        if *opcode == op::MESSAGE
            && let Record::Message { header, data } = mcap::parse_record(*opcode, body)?
        {
            messages.push((
                header.channel_id,
                header.log_time,
                records.slice_ref(&body[body.len() - data.len()..]),
            ));
        }
    }
    Ok(messages)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_message_does_not_keep_its_chunk_alive() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = crate::BagWriter::create(folder.path()).unwrap();
        for (topic, length) in [("/small", 8), ("/small", 8), ("/large", 100_000)] {
            writer.write(topic, || ("Blob", String::new()), 1, &vec![0; length]).unwrap();
        }
        writer.finish().unwrap();
        let (mut bag, mut kept) = (crate::Bag::open(folder.path()).unwrap(), Vec::new());
        let keep = |message: Message| {
            kept.push(message.data);
            Ok::<_, BagError>(())
        };
        bag.read(&["/small"], 0..=1, keep).unwrap();
        assert_eq!(Vec::from_iter(kept.iter().map(Bytes::is_unique)), [true; 2]);
    }
}
