//! Cropping, warping, blurring and sharpness. Every picture that comes back is packed `Bgr8`.

use floret_core::detection::PixelBox;
use floret_core::image::{ColorEncoding, ColorImage, Encoding};
use nalgebra::{Affine2, Matrix3, Point2, Vector2};
use opencv::core::{BORDER_REPLICATE, CV_8UC3, CV_16S, CV_32F, Mat, Rect, Scalar, Size};
use opencv::imgproc::{self, INTER_AREA, INTER_LINEAR};
use opencv::prelude::*;

use crate::VisionError;

pub fn crop(image: &ColorImage, region: PixelBox) -> Result<ColorImage, VisionError> {
    from_bgr(&to_bgr(image, region)?)
}

/// A square view of `image`. The transform counts from pixel corners, as labels do.
pub fn warp(
    image: &ColorImage,
    view_from_image: &Affine2<f64>,
    side_px: u32,
) -> Result<ColorImage, VisionError> {
    let image_from_view = view_from_image.inverse();
    let side = f64::from(side_px);
    let corners = [[0.0, 0.0], [side, 0.0], [0.0, side], [side, side]]
        .map(|corner| (image_from_view * Point2::from(corner)).cast::<f32>());
    let low = corners.iter().fold(corners[0], |low, corner| low.inf(corner));
    let high = corners.iter().fold(corners[0], |high, corner| high.sup(corner));
    let seen = PixelBox::from([low.x, low.y, high.x, high.y]).grown(2.0);
    let (mut source, part) = (to_bgr(image, seen)?, within(image, seen));
    // Interpolation alone would alias when it shrinks.
    let scale = view_from_image.matrix().determinant().abs().sqrt();
    if scale < 0.7 {
        source = resized(&source, scale)?;
    }
    let stretch = Vector2::new(
        f64::from(part.width) / f64::from(source.cols()),
        f64::from(part.height) / f64::from(source.rows()),
    );
    let image_from_source = Matrix3::new_nonuniform_scaling(&stretch)
        .append_translation(&Vector2::new(part.x.into(), part.y.into()));
    // OpenCV counts from pixel centres.
    let matrix = (view_from_image.matrix() * image_from_source)
        .prepend_translation(&Vector2::repeat(0.5))
        .append_translation(&Vector2::repeat(-0.5));
    let rows = [0, 1].map(|row| [0, 1, 2].map(|column| matrix[(row, column)]));
    let (mut view, size) = (Mat::default(), Size::new(side_px as i32, side_px as i32));
    let matrix = Mat::from_slice_2d(&rows)?;
    let unused = Scalar::default();
    imgproc::warp_affine(
        &source,
        &mut view,
        &matrix,
        size,
        INTER_LINEAR,
        BORDER_REPLICATE,
        unused,
    )?;
    from_bgr(&view)
}

/// A Gaussian blur of interleaved values, in place, with a deviation across and one down.
pub fn blur(values: &mut [f32], size_px: [u32; 2], sd_px: [f64; 2]) -> Result<(), VisionError> {
    let channels = values.len() / (size_px[0] * size_px[1]) as usize;
    let [across, down] =
        sd_px.map(|sd| imgproc::get_gaussian_kernel(2 * (2.5 * sd).ceil() as i32 + 1, sd, CV_32F));
    let mut blurred = Mat::default();
    let flat = Mat::from_slice(values)?;
    let source = flat.reshape(channels as i32, size_px[1] as i32)?;
    imgproc::sep_filter_2d_def(&source, &mut blurred, -1, &across?, &down?)?;
    values.copy_from_slice(blurred.reshape_def(1)?.data_typed()?);
    Ok(())
}

/// The variance of the Laplacian of the grey levels. It compares only pictures of one camera.
/// Unlike the health check's sampled ratio, it is the figure that papers quote for their cameras.
pub fn sharpness(image: &ColorImage) -> Result<f32, VisionError> {
    let mut laplacian = Mat::default();
    imgproc::laplacian_def(&to_grey(image)?, &mut laplacian, CV_16S)?;
    let (mut mean, mut deviation) = (Scalar::default(), Scalar::default());
    opencv::core::mean_std_dev_def(&laplacian, &mut mean, &mut deviation)?;
    Ok(deviation[0].powi(2) as f32)
}

/// The mean grey level in each cell of a square grid, row by row.
pub fn grey_grid(image: &ColorImage, cells: i32) -> Result<Vec<f32>, VisionError> {
    let (mut levels, mut grid) = (Mat::default(), Mat::default());
    to_grey(image)?.convert_to_def(&mut levels, CV_32F)?;
    imgproc::resize(&levels, &mut grid, Size::new(cells, cells), 0.0, 0.0, INTER_AREA)?;
    Ok(grid.data_typed()?.to_vec())
}

pub(crate) fn to_grey(image: &ColorImage) -> Result<Mat, VisionError> {
    let (mut grey, whole) = (Mat::default(), PixelBox::whole_image(image.size_px()));
    imgproc::cvt_color_def(&to_bgr(image, whole)?, &mut grey, imgproc::COLOR_BGR2GRAY)?;
    Ok(grey)
}

pub(crate) fn resized(source: &Mat, scale: f64) -> Result<Mat, VisionError> {
    let [columns, rows] =
        [source.cols(), source.rows()].map(|px| ((f64::from(px) * scale).round() as i32).max(1));
    let mut out = Mat::default();
    imgproc::resize(source, &mut out, Size::new(columns, rows), 0.0, 0.0, INTER_AREA)?;
    Ok(out)
}

/// The whole pixels of `region` that are in the image; at least one.
pub(crate) fn within(image: &ColorImage, region: PixelBox) -> Rect {
    let [width, height] = image.size_px().map(|side| side as i32);
    let (x0, y0) =
        ((region.x0 as i32).clamp(0, width - 1), (region.y0 as i32).clamp(0, height - 1));
    let x1 = (region.x1 as i32).clamp(x0 + 1, width);
    let y1 = (region.y1 as i32).clamp(y0 + 1, height);
    Rect::new(x0, y0, x1 - x0, y1 - y0)
}

pub(crate) fn to_bgr(image: &ColorImage, region: PixelBox) -> Result<Mat, VisionError> {
    let part = within(image, region);
    let mut bgr = Mat::new_size_with_default(part.size(), CV_8UC3, Scalar::all(0.0))?;
    let stride = image.encoding().bytes_per_pixel();
    let [red, green, blue] = image.encoding().rgb_offsets();
    let rows = bgr.data_bytes_mut()?.chunks_exact_mut(part.width as usize * 3);
    for (out, y) in rows.zip(part.y as usize..) {
        let row = &image.row(y)[part.x as usize * stride..][..part.width as usize * stride];
        if image.encoding() == ColorEncoding::Bgr8 {
            out.copy_from_slice(row);
            continue;
        }
        for (out, pixel) in out.as_chunks_mut::<3>().0.iter_mut().zip(row.chunks_exact(stride)) {
            out.copy_from_slice(&[pixel[blue], pixel[green], pixel[red]]);
        }
    }
    Ok(bgr)
}

pub(crate) fn from_bgr(bgr: &Mat) -> Result<ColorImage, VisionError> {
    let size_px = [bgr.cols() as u32, bgr.rows() as u32];
    Ok(ColorImage::packed(size_px, ColorEncoding::Bgr8, bgr.data_bytes()?.to_vec())?)
}
