//! CDR framing, and the header that every message starts with.

use byteorder::{BigEndian, LittleEndian};
use cdr_encoding::CdrDeserializer;
use floret_core::time::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{MessageError, Stamped};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Time {
    sec: i32,
    nanosec: u32,
}

impl From<Timestamp> for Time {
    fn from(stamp: Timestamp) -> Self {
        Self {
            sec: stamp.nanos().div_euclid(NANOS_PER_SECOND) as i32,
            nanosec: stamp.nanos().rem_euclid(NANOS_PER_SECOND) as u32,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Header {
    time: Time,
    frame_id: String,
}

impl Header {
    pub fn new(stamp: Timestamp, frame_id: &str) -> Self {
        Self { time: stamp.into(), frame_id: frame_id.into() }
    }

    pub fn stamp<T>(self, value: T) -> Stamped<T> {
        let nanos = i64::from(self.time.sec) * NANOS_PER_SECOND + i64::from(self.time.nanosec);
        Stamped { stamp: Timestamp::from_nanos(nanos), frame_id: self.frame_id, value }
    }
}

pub fn decode<'a, Body: Deserialize<'a>>(bytes: &'a [u8]) -> Result<Stamped<Body>, MessageError> {
    decode_bare(bytes).map(|(header, body): (Header, Body)| header.stamp(body))
}

/// A message that does not start with a header.
pub fn decode_bare<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, MessageError> {
    match bytes {
        [0, 1, _, _, rest @ ..] => {
            Ok(T::deserialize(&mut CdrDeserializer::<LittleEndian>::new(rest))?)
        }
        [0, 0, _, _, rest @ ..] => {
            Ok(T::deserialize(&mut CdrDeserializer::<BigEndian>::new(rest))?)
        }
        _ => Err(MessageError::NotCdr),
    }
}

pub fn encode(
    stamp: Timestamp,
    frame_id: &str,
    body: impl Serialize,
) -> Result<Vec<u8>, MessageError> {
    encode_bare((Header::new(stamp, frame_id), body))
}

pub fn encode_bare(message: impl Serialize) -> Result<Vec<u8>, MessageError> {
    let mut bytes = vec![0, 1, 0, 0];
    cdr_encoding::to_writer::<_, LittleEndian, _>(&mut bytes, &message)?;
    Ok(bytes)
}

/// A `std_msgs/UInt8MultiArray` with no layout.
pub fn encode_blob(data: &[u8]) -> Result<Vec<u8>, MessageError> {
    encode_bare(([0_u32; 2], serde_bytes::Bytes::new(data)))
}

pub fn decode_blob(message: &[u8]) -> Result<&[u8], MessageError> {
    decode_bare(message).map(|(_, data): ([u32; 2], &serde_bytes::Bytes)| &**data)
}
