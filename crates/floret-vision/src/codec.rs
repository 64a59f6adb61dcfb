//! Picture files to pixels, and back.

use floret_core::detection::PixelBox;
use floret_core::image::{ColorEncoding, ColorImage, Image, Yuv422};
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
    match imdecode(&file, flags) {
        Ok(pixels) if !pixels.empty() => Ok(([pixels.cols() as u32, pixels.rows() as u32], pixels)),
        _ => Err(VisionError::NotAPicture),
    }
}
