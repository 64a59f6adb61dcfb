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
