//! CDR framing, and the header that every message starts with.

use byteorder::{BigEndian, LittleEndian};
use cdr_encoding::CdrDeserializer;
use floret_core::time::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{MessageError, Stamped};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

#[derive(Serialize, Deserialize)]
struct Header {
    sec: i32,
    nanosec: u32,
    frame_id: String,
}

pub fn decode<'a, Body: Deserialize<'a>>(bytes: &'a [u8]) -> Result<Stamped<Body>, MessageError> {
    let (header, value): (Header, Body) = match bytes {
        [0, 1, _, _, rest @ ..] => {
            Deserialize::deserialize(&mut CdrDeserializer::<LittleEndian>::new(rest))?
        }
        [0, 0, _, _, rest @ ..] => {
            Deserialize::deserialize(&mut CdrDeserializer::<BigEndian>::new(rest))?
        }
        _ => return Err(MessageError::NotCdr),
    };
    let nanos = i64::from(header.sec) * NANOS_PER_SECOND + i64::from(header.nanosec);
    Ok(Stamped { stamp: Timestamp::from_nanos(nanos), frame_id: header.frame_id, value })
}

pub fn encode(
    stamp: Timestamp,
    frame_id: &str,
    body: impl Serialize,
) -> Result<Vec<u8>, MessageError> {
    let header = Header {
        sec: stamp.nanos().div_euclid(NANOS_PER_SECOND) as i32,
        nanosec: stamp.nanos().rem_euclid(NANOS_PER_SECOND) as u32,
        frame_id: frame_id.into(),
    };
    let mut bytes = vec![0, 1, 0, 0];
    cdr_encoding::to_writer::<_, LittleEndian, _>(&mut bytes, &(header, body))?;
    Ok(bytes)
}
