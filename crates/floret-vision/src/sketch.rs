//! A copy of a picture to draw on.

use floret_core::detection::PixelBox;
use floret_core::image::ColorImage;
use opencv::core::{Mat, Point, Rect, Scalar, Size, Vector};
use opencv::imgproc::{self, FILLED, FONT_HERSHEY_SIMPLEX, INTER_AREA, LINE_8, LINE_AA};
use opencv::prelude::*;

use crate::{VisionError, pixels};

type Rgb = [u8; 3];

/// Positions are in the source picture's pixels, whatever part of it was copied at whatever size.
#[derive(Clone)]
pub struct Sketch {
    pub(crate) bgr: Mat,
    origin_px: [f32; 2],
    scale: f32,
}

impl Sketch {
    /// The part of `image` inside `region`, shrunk if its longer side exceeds `most_px`.
    pub fn of(image: &ColorImage, region: PixelBox, most_px: u32) -> Result<Self, VisionError> {
        let source = pixels::to_bgr(image, region)?;
        let Rect { x: x0, y: y0, width: columns, height: rows } = pixels::within(image, region);
        let scale = (most_px as f32 / columns.max(rows) as f32).min(1.0);
        let [columns_out, rows_out] = [columns, rows].map(|px| ((px as f32 * scale) as i32).max(1));
        let mut bgr = Mat::default();
        let size = Size::new(columns_out, rows_out);
        imgproc::resize(&source, &mut bgr, size, 0.0, 0.0, INTER_AREA)?;
        Ok(Self { bgr, origin_px: [x0 as f32, y0 as f32], scale })
    }

    pub fn rectangle(&mut self, bounds: PixelBox, color: Rgb) -> Result<(), VisionError> {
        let PixelBox { x0, y0, x1, y1 } = bounds;
        self.outline(&[[x0, y0], [x1, y0], [x1, y1], [x0, y1]], color, 1)
    }

    pub fn outline(
        &mut self,
        corners_px: &[[f32; 2]],
        color: Rgb,
        thickness: i32,
    ) -> Result<(), VisionError> {
        let corners: Vector<Point> = corners_px.iter().map(|corner| self.place(*corner)).collect();
        Ok(imgproc::polylines(&mut self.bgr, &corners, true, scalar(color), thickness, LINE_AA, 0)?)
    }

    pub fn dot(&mut self, centre_px: [f32; 2], color: Rgb) -> Result<(), VisionError> {
        let centre = self.place(centre_px);
        Ok(imgproc::circle(&mut self.bgr, centre, 2, scalar(color), FILLED, LINE_AA, 0)?)
    }

    /// A line of text on a dark bar along the top.
    pub fn caption(&mut self, text: &str, color: Rgb) -> Result<(), VisionError> {
        let bar = Rect::new(0, 0, self.bgr.cols(), 34);
        imgproc::rectangle(&mut self.bgr, bar, Scalar::all(20.0), FILLED, LINE_8, 0)?;
        let (at, font) = (Point::new(10, 24), FONT_HERSHEY_SIMPLEX);
        Ok(imgproc::put_text(&mut self.bgr, text, at, font, 0.7, scalar(color), 2, LINE_AA, false)?)
    }

    /// Small text on a dark ground, with its lower left corner there, but kept inside the picture.
    pub fn label(&mut self, text: &str, at_px: [f32; 2], color: Rgb) -> Result<(), VisionError> {
        let (font, mut below) = (FONT_HERSHEY_SIMPLEX, 0);
        let (size, wanted) =
            (imgproc::get_text_size(text, font, 0.55, 1, &mut below)?, self.place(at_px));
        let at = Point::new(
            wanted.x.min(self.bgr.cols() - size.width).max(0),
            wanted.y.min(self.bgr.rows() - below).max(54),
        );
        let ground =
            Rect::new(at.x - 2, at.y - size.height - 3, size.width + 4, size.height + below + 4);
        imgproc::rectangle(&mut self.bgr, ground, Scalar::all(20.0), FILLED, LINE_8, 0)?;
        Ok(imgproc::put_text(
            &mut self.bgr,
            text,
            at,
            font,
            0.55,
            scalar(color),
            1,
            LINE_AA,
            false,
        )?)
    }

    pub fn to_image(&self) -> Result<ColorImage, VisionError> {
        pixels::from_bgr(&self.bgr)
    }

    pub fn to_jpeg(&self) -> Result<Vec<u8>, VisionError> {
        self.to_jpeg_of(90)
    }

    /// `quality` is from 1 to 100.
    pub fn to_jpeg_of(&self, quality: i32) -> Result<Vec<u8>, VisionError> {
        let mut file = Vector::new();
        let quality = Vector::from_slice(&[opencv::imgcodecs::IMWRITE_JPEG_QUALITY, quality]);
        opencv::imgcodecs::imencode(".jpg", &self.bgr, &mut file, &quality)?;
        Ok(file.into())
    }

    fn place(&self, [x_px, y_px]: [f32; 2]) -> Point {
        // OpenCV's drawing overflows on points that are very far outside the picture.
        let local =
            |px: f32, origin_px: f32| ((px - origin_px) * self.scale).clamp(-3e4, 3e4) as i32;
        Point::new(local(x_px, self.origin_px[0]), local(y_px, self.origin_px[1]))
    }
}

fn scalar([red, green, blue]: Rgb) -> Scalar {
    Scalar::new(blue.into(), green.into(), red.into(), 0.0)
}
