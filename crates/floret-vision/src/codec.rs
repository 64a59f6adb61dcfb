//! Picture files to pixels, and back.

use floret_core::camera::MAX_IMAGE_SIDE_PX;
use floret_core::detection::PixelBox;
use floret_core::image::{ColorEncoding, ColorImage, Image, ImageError, Yuv422};
use opencv::core::{CV_16UC1, Mat, Vector};
use opencv::imgcodecs::{IMREAD_COLOR, IMREAD_UNCHANGED, imdecode, imencode_def};
use opencv::imgproc::{COLOR_YUV2BGR_UYVY, COLOR_YUV2BGR_YUYV, cvt_color_def};
use opencv::prelude::*;

use crate::{VisionError, pixels};

/// `encoding` says what the file's channels really are: `Bgr8` for any ordinary picture.
pub fn decode_color(file: &[u8], encoding: ColorEncoding) -> Result<ColorImage, VisionError> {
    let (size_px, pixels) = decode(file, IMREAD_COLOR)?;
    Ok(ColorImage::packed(size_px, encoding, pixels.data_bytes()?.to_vec())?)
}

pub fn decode_yuv(image: &Image<Yuv422>) -> Result<ColorImage, VisionError> {
    let height = image.size_px()[1] as usize;
    let packed = (0..height).map(|y| image.row(y)).collect::<Vec<_>>().concat();
    let code =
        if image.encoding() == Yuv422::Yuyv { COLOR_YUV2BGR_YUYV } else { COLOR_YUV2BGR_UYVY };
    let mut bgr = Mat::default();
    cvt_color_def(&Mat::from_slice(&packed)?.reshape(2, height as i32)?, &mut bgr, code)?;
    pixels::from_bgr(&bgr)
}

/// The size and the values of a 16-bit picture. The caller knows their unit.
pub fn decode_depth_counts(file: &[u8]) -> Result<([u32; 2], Vec<u16>), VisionError> {
    let (size_px, pixels) = decode(file, IMREAD_UNCHANGED)?;
    if pixels.typ() != CV_16UC1 {
        return Err(VisionError::NotDepth);
    }
    Ok((size_px, pixels.data_typed::<u16>()?.to_vec()))
}

/// `ending` chooses the format, as in `jpg` or `png`. A JPEG is of quality 95.
pub fn encode_color(image: &ColorImage, ending: &str) -> Result<Vec<u8>, VisionError> {
    let mut file = Vector::new();
    let whole = PixelBox::whole_image(image.size_px());
    imencode_def(&format!(".{ending}"), &pixels::to_bgr(image, whole)?, &mut file)?;
    Ok(file.into())
}

pub fn encode_grey_png([width, height]: [u32; 2], levels: &[u8]) -> Result<Vec<u8>, VisionError> {
    let mut file = Vector::new();
    let pixels = Mat::new_rows_cols_with_data(height as i32, width as i32, levels)?;
    imencode_def(".png", &pixels, &mut file)?;
    Ok(file.into())
}

fn decode(file: &[u8], flags: i32) -> Result<([u32; 2], Mat), VisionError> {
    // OpenCV would set aside gigabytes on the header's word.
    let stated_px = stated_size_px(file).ok_or(VisionError::NotAPicture)?;
    if stated_px.iter().any(|px| *px > MAX_IMAGE_SIDE_PX) {
        return Err(ImageError::Size(stated_px).into());
    }
    match imdecode(&file, flags) {
        Ok(pixels) if !pixels.empty() => Ok(([pixels.cols() as u32, pixels.rows() as u32], pixels)),
        _ => Err(VisionError::NotAPicture),
    }
}

fn stated_size_px(file: &[u8]) -> Option<[u32; 2]> {
    if let Some(segments) = file.strip_prefix(b"\xff\xd8") {
        return jpeg_size_px(segments);
    }
    if file.strip_prefix(b"\x89PNG\r\n\x1a\n").is_some_and(overstates_a_chunk) {
        return None;
    }
    let size = imagesize::blob_size(file).ok()?;
    // A BMP that is stored from the top down has a negative height.
    Some([size.width, size.height].map(|px| (px as i32).unsigned_abs()))
}

/// OpenCV fills a buffer of each PNG chunk's stated length, so one flipped bit could cost gigabytes.
fn overstates_a_chunk(mut rest: &[u8]) -> bool {
    while let Some((length, after)) = rest.split_first_chunk() {
        // Its kind and checksum are not in its length.
        match after.get(8 + u32::from_be_bytes(*length) as usize..) {
            None => return true,
            Some(_) if after.starts_with(b"IEND") => break,
            Some(next) => rest = next,
        }
    }
    false
}

/// Webcams leave stray bytes between segments, which the decoder allows and `imagesize` does not.
fn jpeg_size_px(mut rest: &[u8]) -> Option<[u32; 2]> {
    loop {
        let word = |at: usize| Some(u16::from_be_bytes(*rest.get(at..)?.first_chunk()?));
        let skipped = match word(0)? {
            0xffc0..=0xffc3 | 0xffc5..=0xffc7 | 0xffc9..=0xffcb | 0xffcd..=0xffcf => {
                return Some([word(7)?, word(5)?].map(u32::from));
            }
            // Not a marker, or one with no length.
            ..=0xff01 | 0xffd0..=0xffd9 | 0xffff => 1,
            _ => 2 + usize::from(word(2)?),
        };
        rest = rest.get(skipped..)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(size_px: [u32; 2], ending: &str) -> Vec<u8> {
        let pixels = vec![0; (size_px[0] * size_px[1] * 3) as usize];
        encode_color(&ColorImage::packed(size_px, ColorEncoding::Bgr8, pixels).unwrap(), ending)
            .unwrap()
    }

    #[test]
    fn the_size_is_known_before_any_pixel_is_decoded() {
        for ending in ["jpg", "png", "bmp", "tif", "webp", "ppm"] {
            assert_eq!(stated_size_px(&file([300, 20], ending)), Some([300, 20]), "{ending}");
        }
    }

    #[test]
    fn a_jpeg_with_stray_bytes_between_its_segments_still_opens() {
        let mut jpeg = file([300, 20], "jpg");
        jpeg.splice(20..20, [0, 0, 0xff]);
        assert_eq!(decode_color(&jpeg, ColorEncoding::Bgr8).unwrap().size_px(), [300, 20]);
    }
}
