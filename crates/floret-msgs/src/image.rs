//! `sensor_msgs/Image` and `sensor_msgs/CompressedImage`.

use bytes::Bytes;
use floret_core::image::{
    ColorEncoding, ColorImage, DepthEncoding, DepthImage, Encoding, Image, Yuv422,
};
use floret_core::time::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{MessageError, Stamped, wire};

const COLOR_NAMES: [(&str, ColorEncoding); 4] = [
    ("rgb8", ColorEncoding::Rgb8),
    ("bgr8", ColorEncoding::Bgr8),
    ("rgba8", ColorEncoding::Rgba8),
    ("bgra8", ColorEncoding::Bgra8),
];
const DEPTH_NAMES: [(&str, DepthEncoding); 3] = [
    ("16UC1", DepthEncoding::MillimetresU16),
    ("mono16", DepthEncoding::MillimetresU16),
    ("32FC1", DepthEncoding::MetresF32),
];

const YUV_NAMES: [(&str, Yuv422); 4] = [
    ("yuv422_yuy2", Yuv422::Yuyv),
    ("yuyv", Yuv422::Yuyv),
    ("yuv422", Yuv422::Uyvy),
    ("uyvy", Yuv422::Uyvy),
];

/// As it came. `Yuv` has yet to be converted.
pub enum Color {
    Plain(ColorImage),
    Yuv(Image<Yuv422>),
}

#[derive(Serialize, Deserialize)]
struct ImageBody<'a> {
    height: u32,
    width: u32,
    encoding: String,
    is_bigendian: u8,
    step: u32,
    #[serde(with = "serde_bytes")]
    data: &'a [u8],
}

/// A picture file, with the format line that says how to read it.
pub struct Compressed {
    pub format: String,
    pub data: Bytes,
}

pub fn decode_color(message: &Bytes) -> Result<Stamped<Color>, MessageError> {
    match decode(message, &COLOR_NAMES, MessageError::NotColor, false) {
        Err(MessageError::NotColor(_)) => {
            Ok(decode(message, &YUV_NAMES, MessageError::NotColor, false)?.map(Color::Yuv))
        }
        plain => Ok(plain?.map(Color::Plain)),
    }
}

pub fn decode_depth(message: &Bytes) -> Result<Stamped<DepthImage>, MessageError> {
    decode(message, &DEPTH_NAMES, MessageError::NotDepth, true)
}

pub fn decode_compressed(message: &Bytes) -> Result<Stamped<Compressed>, MessageError> {
    let decoded = wire::decode::<(String, &serde_bytes::Bytes)>(message)?;
    Ok(decoded.map(|(format, data)| Compressed { format, data: message.slice_ref(data) }))
}

pub fn encode_jpeg(stamp: Timestamp, frame_id: &str, jpeg: &[u8]) -> Result<Vec<u8>, MessageError> {
    wire::encode(stamp, frame_id, ("jpeg", serde_bytes::Bytes::new(jpeg)))
}

pub fn encode_color(
    stamp: Timestamp,
    frame_id: &str,
    image: &ColorImage,
) -> Result<Vec<u8>, MessageError> {
    // One eye of a pair side by side has the other between its rows, and its last row is short.
    let rows = (0..image.size_px()[1] as usize).map(|y| image.row(y));
    if image.step() > image.row(0).len() {
        let packed = ColorImage::packed(
            image.size_px(),
            image.encoding(),
            rows.collect::<Vec<_>>().concat(),
        )?;
        return encode_color(stamp, frame_id, &packed);
    }
    wire::encode(stamp, frame_id, body(image, &COLOR_NAMES))
}

pub fn encode_depth(
    stamp: Timestamp,
    frame_id: &str,
    image: &DepthImage,
) -> Result<Vec<u8>, MessageError> {
    wire::encode(stamp, frame_id, body(image, &DEPTH_NAMES))
}

fn decode<E: Encoding>(
    message: &Bytes,
    names: &[(&str, E)],
    unknown: fn(String) -> MessageError,
    pixel_is_one_number: bool,
) -> Result<Stamped<Image<E>>, MessageError> {
    let Stamped { stamp, frame_id, value: body } = wire::decode::<ImageBody>(message)?;
    let Some((_, encoding)) =
        names.iter().find(|(name, _)| name.eq_ignore_ascii_case(&body.encoding))
    else {
        return Err(unknown(body.encoding));
    };
    let step = body.step as usize;
    let mut data = message.slice_ref(body.data);
    if pixel_is_one_number && body.is_bigendian != 0 {
        let mut swapped = data.to_vec();
        let rows = swapped.chunks_mut(step.max(1));
        rows.flat_map(|row| row.chunks_mut(encoding.bytes_per_pixel())).for_each(<[u8]>::reverse);
        data = swapped.into();
    }
    Ok(Stamped {
        stamp,
        frame_id,
        value: Image::new([body.width, body.height], step, *encoding, data)?,
    })
}

fn body<'a, E: Encoding + PartialEq>(image: &'a Image<E>, names: &[(&str, E)]) -> ImageBody<'a> {
    let name = names.iter().find(|(_, encoding)| *encoding == image.encoding());
    let [width, height] = image.size_px();
    ImageBody {
        height,
        width,
        encoding: name.map_or("", |(name, _)| name).into(),
        is_bigendian: 0,
        step: image.step() as u32,
        data: image.data(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(encoding: &str, is_bigendian: u8, step: u32, data: &[u8]) -> Bytes {
        let body =
            ImageBody { height: 2, width: 1, encoding: encoding.into(), is_bigendian, step, data };
        wire::encode(Timestamp::from_nanos(1_500_000_001), "lens", body).unwrap().into()
    }

    #[test]
    fn padded_bgra_rows_give_true_colours() {
        let image = decode_color(&message("bgra8", 0, 5, &[1, 2, 3, 0, 0, 4, 5, 6, 0, 0])).unwrap();
        assert_eq!(image.stamp.nanos(), 1_500_000_001);
        assert!(matches!(image.value, Color::Plain(image) if image.rgb(0, 1) == Some([6, 5, 4])));
    }

    #[test]
    fn big_endian_depth_reads_the_same_as_little_endian() {
        for (is_bigendian, data) in [(0, [0xf4, 1, 0, 0]), (1, [1, 0xf4, 0, 0])] {
            let depth = decode_depth(&message("16UC1", is_bigendian, 2, &data)).unwrap().value;
            assert_eq!([depth.depth_m(0, 0), depth.depth_m(0, 1)], [Some(0.5), None]);
        }
    }

    #[test]
    fn colour_on_the_depth_topic_is_named_as_such() {
        let error = decode_depth(&message("rgb8", 0, 3, &[0; 6])).unwrap_err().to_string();
        assert!(error.contains("rgb8") && error.contains("topics.depth"), "{error}");
    }

    #[test]
    fn a_message_cut_short_anywhere_is_an_error() {
        let whole = message("rgb8", 0, 3, &[0; 6]);
        assert!((0..whole.len()).all(|length| decode_color(&whole.slice(..length)).is_err()));
        assert!(decode_color(&message("rgb8", 0, 3, &[0; 5])).is_err());
    }
}
