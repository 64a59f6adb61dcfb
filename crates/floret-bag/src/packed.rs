//! rosbag2's own zstd compression, of whole files and of single messages.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use bytes::Bytes;
use indicatif::{ProgressBar, ProgressFinish};
use tempfile::NamedTempFile;

use crate::{BagError, MAX_RECORD_BYTES};

/// CDR starts with a zero, so no plain message starts with this.
const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const ANNOUNCED_BYTES: u64 = 16 << 20;
/// Sensor data packs to a tenth at best, and zeros to a thirty-thousandth.
pub(crate) const MOST_GROWTH: u64 = 1000;

/// A message as it was published.
pub fn inflate(data: Bytes) -> io::Result<Bytes> {
    if !data.starts_with(&MAGIC) {
        return Ok(data);
    }
    let stated = zstd::zstd_safe::get_frame_content_size(&data).ok().flatten();
    read_bounded(zstd::Decoder::with_buffer(&data[..])?, stated.unwrap_or(0))
}

/// All of a record. `expected` only saves the buffer from growing.
pub(crate) fn read_bounded(source: impl Read, expected: u64) -> io::Result<Bytes> {
    let most = MAX_RECORD_BYTES as u64;
    if expected > most {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(expected as usize);
    if source.take(most + 1).read_to_end(&mut bytes)? > MAX_RECORD_BYTES {
        Err(too_large())
    } else {
        Ok(bytes.into())
    }
}

pub(crate) fn too_large() -> io::Error {
    let most = MAX_RECORD_BYTES >> 20;
    io::Error::other(format!(
        "a message or chunk is over {most} MiB; unless the file is damaged, record smaller ones"
    ))
}

/// Into a temporary file, as far as the stream goes. Says whether it was cut short.
pub(crate) fn unpack(path: &Path) -> Result<(NamedTempFile, bool), BagError> {
    let no_room = |cause| BagError::NoRoom { path: path.into(), cause };
    let file = File::open(path).map_err(BagError::io(path))?;
    let length = file.metadata().map_err(BagError::io(path))?.len();
    if length > ANNOUNCED_BYTES {
        tracing::info!("unpacking {}, {} MB", path.display(), length / 1_000_000);
    }
    let bar = ProgressBar::new(length).with_finish(ProgressFinish::AndClear);
    let mut stream = zstd::Decoder::new(bar.wrap_read(file)).map_err(BagError::io(path))?;
    let (mut unpacked, mut block) = (NamedTempFile::new().map_err(no_room)?, vec![0; 1 << 20]);
    let mut written = 0;
    loop {
        match stream.read(&mut block) {
            Ok(0) => return Ok((unpacked, false)),
            Ok(count) => {
                written += count as u64;
                if written > (MAX_RECORD_BYTES as u64).max(MOST_GROWTH * bar.position()) {
                    return Err(BagError::Swollen(path.into()));
                }
                unpacked.write_all(&block[..count]).map_err(no_room)?;
            }
            Err(error) if written > 0 || error.kind() == io::ErrorKind::UnexpectedEof => {
                return Ok((unpacked, true));
            }
            Err(error) => return Err(BagError::io(path)(error)),
        }
    }
}
