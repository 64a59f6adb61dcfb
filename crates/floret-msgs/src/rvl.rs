//! RVL, the run-length code of the `compressedDepth` transport.

use floret_core::camera::MAX_IMAGE_SIDE_PX;

use crate::MessageError;

/// The size and the values. The payload is a width, a height, and then runs: a count of zeros, a
/// count of readings, and each reading's difference from the one before.
pub fn decode_rvl(payload: &[u8]) -> Result<([u32; 2], Vec<u16>), MessageError> {
    decode(payload).ok_or(MessageError::Rvl)
}

fn decode(payload: &[u8]) -> Option<([u32; 2], Vec<u16>)> {
    let mut words = payload.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    let size_px = [words.next()?, words.next()?];
    let count = size_px
        .iter()
        .all(|px| *px <= MAX_IMAGE_SIDE_PX)
        .then(|| (size_px[0] * size_px[1]) as usize)?;
    let mut nibbles =
        words.flat_map(|word| (0..8).rev().map(move |place| word >> (4 * place) & 15));
    // Three bits a nibble, lowest first. The fourth says that more follow.
    let mut number = || {
        let mut value = 0;
        for shift in (0..30).step_by(3) {
            let nibble = nibbles.next()?;
            value |= (nibble as usize & 7) << shift;
            if nibble < 8 {
                return Some(value);
            }
        }
        None
    };
    let (mut values, mut filled, mut previous) = (vec![0_u16; count], 0, 0_u16);
    while filled < count {
        let first = filled + number()?;
        filled = first + number()?;
        for value in values.get_mut(first..filled)? {
            let zigzag = number()?;
            previous =
                previous.wrapping_add((zigzag >> 1) as u16 ^ (zigzag as u16 & 1).wrapping_neg());
            *value = previous;
        }
    }
    Some((size_px, values))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_holes_and_two_readings_decode_and_a_run_past_the_end_does_not() {
        let payload = |width| [width, 0, 0, 0, 1, 0, 0, 0, 0x00, 0x20, 0xa1, 0x22];
        assert_eq!(decode(&payload(4)), Some(([4, 1], vec![0, 0, 5, 6])));
        assert_eq!([decode(&payload(3)), decode(&payload(5))], [None, None]);
    }
}
