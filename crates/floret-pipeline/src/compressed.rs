//! The `compressed` and `compressedDepth` image transports.

use anyhow::{Context, Result, ensure};
use floret_core::image::{ColorEncoding, ColorImage, DepthImage};
use floret_msgs::{Compressed, decode_rvl};
use floret_vision::{decode_color, decode_depth_counts};

pub fn color(Compressed { format, data }: &Compressed) -> Result<ColorImage> {
    // Only these files were written with red and blue exchanged.
    let swapped = format.contains("compressed rgb");
    Ok(decode_color(data, if swapped { ColorEncoding::Rgb8 } else { ColorEncoding::Bgr8 })?)
}

pub(crate) fn depth(Compressed { format, data }: &Compressed) -> Result<DepthImage> {
    let is_color = ["rgb", "bgr", "yuv", "jpeg"].iter().any(|word| format.contains(word));
    ensure!(
        !is_color && !data.is_empty(),
        "it carries {} {format:?} images, as a colour topic's transports do, but depth must be 16UC1, mono16 or \
         32FC1; check topics.depth",
        if data.is_empty() { "empty" } else { "compressed" }
    );
    if !format.contains("compressedDepth") {
        let (size_px, depth_mm) = decode_depth_counts(data)?;
        return Ok(DepthImage::from_millimetres(size_px, &depth_mm)?);
    }
    let ([_, _, _, _, a @ .., b0, b1, b2, b3], payload) =
        data.split_first_chunk::<12>().context("the message is too short to be compressedDepth")?;
    let (size_px, counts) =
        if format.contains("rvl") { decode_rvl(payload)? } else { decode_depth_counts(payload)? };
    if !format.starts_with("32FC1") {
        return Ok(DepthImage::from_millimetres(size_px, &counts)?);
    }
    // Float depth is stored as trunc(a / z + b), with zero for no reading.
    let (a, b) = (f32::from_le_bytes(*a), f32::from_le_bytes([*b0, *b1, *b2, *b3]));
    let depth_m = counts
        .into_iter()
        .map(|count| if count == 0 { f32::NAN } else { a / (f32::from(count) - b) });
    Ok(DepthImage::from_metres(size_px, depth_m)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bytes of the length-prefixed field that follows `marker`, and `skipped` more, in a ROS 1 bag.
    fn field(bag: &str, marker: &str, skipped: usize) -> Vec<u8> {
        let bag =
            std::fs::read(format!("{}/bags/{bag}", std::env::var("FLORET_TEST_DATA").unwrap()))
                .unwrap();
        let start = bag.windows(marker.len()).position(|bytes| bytes == marker.as_bytes()).unwrap();
        let (length, rest) = bag[start + marker.len() + skipped..].split_first_chunk().unwrap();
        rest[..u32::from_le_bytes(*length) as usize].to_vec()
    }

    #[test]
    #[ignore = "needs FLORET_TEST_DATA"]
    fn a_real_robots_compressed_depth_decodes_to_its_raw_image() {
        let format = "16UC1; compressedDepth";
        let data = field("ros1-spot-compressed-depth/compressedDepth.bag", format, 0).into();
        let image = depth(&Compressed { format: format.into(), data }).unwrap();
        assert_eq!(image.size_px(), [424, 240]);
        assert!(image.data() == field("ros1-spot-raw/raw.bag", "16UC1", 5));
    }
}
