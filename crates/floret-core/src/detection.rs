//! What a detector reports, whichever detector it is.

use serde::{Deserialize, Serialize};

use crate::image::ColorImage;

/// A box in full-image pixels, counted from pixel corners: a whole image is `0, 0, width, height`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f32; 4]", into = "[f32; 4]")]
pub struct PixelBox {
    pub x0: f32,
    pub y0: f32,
    pub x1: f32,
    pub y1: f32,
}

impl PixelBox {
    pub fn whole_image(size_px: [u32; 2]) -> Self {
        Self::central_band(size_px, 1.0)
    }

    /// The middle `width_fraction` of an image, in whole pixels.
    pub fn central_band([width_px, height_px]: [u32; 2], width_fraction: f64) -> Self {
        let margin_px = (f64::from(width_px) * (1.0 - width_fraction) / 2.0).floor() as f32;
        [margin_px, 0.0, width_px as f32 - margin_px, height_px as f32].into()
    }

    /// As `central_band`, for a row of plants that may run across the image.
    pub fn along_row([width_px, height_px]: [u32; 2], fraction: f64, is_sideways: bool) -> Self {
        match is_sideways {
            true => Self::central_band([height_px, width_px], fraction).transposed(),
            false => Self::central_band([width_px, height_px], fraction),
        }
    }

    /// In the image with its rows and columns exchanged.
    pub fn transposed(&self) -> Self {
        [self.y0, self.x0, self.y1, self.x1].into()
    }

    pub fn width(&self) -> f32 {
        self.x1 - self.x0
    }

    pub fn height(&self) -> f32 {
        self.y1 - self.y0
    }

    /// In pixel coordinates that are whole at pixel centres, as the lens model has them.
    pub fn centre_px(&self) -> [f32; 2] {
        [(self.x0 + self.x1) / 2.0 - 0.5, (self.y0 + self.y1) / 2.0 - 0.5]
    }

    /// The longer side.
    pub fn span_px(&self) -> f32 {
        self.width().max(self.height())
    }

    pub fn grown(&self, margin_px: f32) -> Self {
        [self.x0 - margin_px, self.y0 - margin_px, self.x1 + margin_px, self.y1 + margin_px].into()
    }

    /// Takes pixel coordinates that are whole at pixel centres.
    pub fn contains(&self, [x_px, y_px]: [f32; 2]) -> bool {
        (self.x0..self.x1).contains(&(x_px + 0.5)) && (self.y0..self.y1).contains(&(y_px + 0.5))
    }

    pub fn area(&self) -> f32 {
        self.width().max(0.0) * self.height().max(0.0)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let (x0, y0) = (self.x0.max(other.x0), self.y0.max(other.y0));
        [x0, y0, self.x1.min(other.x1), self.y1.min(other.y1)].into()
    }

    /// Intersection over union.
    pub fn overlap(&self, other: &Self) -> f32 {
        let shared = self.intersection(other).area();
        shared / (self.area() + other.area() - shared).max(f32::MIN_POSITIVE)
    }
}

impl From<[f32; 4]> for PixelBox {
    fn from([x0, y0, x1, y1]: [f32; 4]) -> Self {
        Self { x0, y0, x1, y1 }
    }
}

impl From<PixelBox> for [f32; 4] {
    fn from(PixelBox { x0, y0, x1, y1 }: PixelBox) -> Self {
        [x0, y0, x1, y1]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detection {
    /// Around the visible part of the head.
    #[serde(rename = "box")]
    pub bounds: PixelBox,
    pub score: f32,
    /// The model's name for the class. Other tools may give its number.
    #[serde(deserialize_with = "name_or_number")]
    pub class: String,
    /// The visible part itself, from a model that segments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mask: Option<Mask>,
    /// What it looks like, from a model that says. Only the vector's direction matters.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "base64_cells")]
    pub features: Vec<i8>,
}

impl Detection {
    /// A box that a person drew.
    pub fn given(bounds: PixelBox) -> Self {
        Self { bounds, score: 1.0, class: String::new(), mask: None, features: Vec::new() }
    }

    /// In the image with its rows and columns exchanged.
    pub fn transposed(&self) -> Self {
        Self {
            bounds: self.bounds.transposed(),
            mask: self.mask.as_ref().map(Mask::transposed),
            ..self.clone()
        }
    }
}

/// The parts of the picture that show the machine, for detection and motion to pass over.
#[derive(Clone, Debug, Default)]
pub struct Exclusion(pub Option<ColorImage>);

impl Exclusion {
    /// Drops the detections whose middles are excluded.
    pub fn apply(&self, detections: &mut Vec<Detection>, image_px: [u32; 2]) {
        detections.retain(|found| !self.covers(found.bounds.centre_px(), image_px));
    }

    /// White is excluded. The mask is stretched over an image of any size.
    pub fn covers(&self, [x_px, y_px]: [f32; 2], image_px: [u32; 2]) -> bool {
        self.0.as_ref().is_some_and(|mask| {
            let scaled = |px: f32, axis: usize| {
                ((px + 0.5) * mask.size_px()[axis] as f32 / image_px[axis] as f32) as i32
            };
            mask.rgb(scaled(x_px, 0), scaled(y_px, 1)).is_some_and(|[_, green, _]| green > 127)
        })
    }
}

/// Whether a class is a head, given all that its detector knows. Every class is, except in a COCO
/// model, which would otherwise send the knife after people and apples.
pub fn is_head_class(class: &str, known: &[String]) -> bool {
    class.eq_ignore_ascii_case("broccoli")
        || !known.iter().any(|name| name.eq_ignore_ascii_case("person"))
}

fn name_or_number<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a class name or number")]
    enum Class {
        Name(String),
        Number(f64),
    }
    Ok(match Class::deserialize(deserializer)? {
        Class::Name(name) => name,
        Class::Number(number) => number.to_string(),
    })
}

/// Which pixels show the head, on a coarse grid that is interpolated for the edge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mask {
    /// The part of the image that the grid covers.
    #[serde(rename = "box")]
    pub bounds: PixelBox,
    pub columns: usize,
    /// Row by row, each cell's log-odds of being head, in steps of [`Mask::STEP`].
    #[serde(with = "base64_cells")]
    pub cells: Vec<i8>,
}

/// A third the size of a list of numbers.
mod base64_cells {
    use base64::prelude::*;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(cells: &[i8], serializer: S) -> Result<S::Ok, S::Error> {
        let bytes: Vec<u8> = cells.iter().map(|cell| cell.cast_unsigned()).collect();
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<i8>, D::Error> {
        let bytes =
            BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        Ok(bytes.into_iter().map(u8::cast_signed).collect())
    }
}

impl Mask {
    pub const STEP: f32 = 0.125;

    pub fn new(bounds: PixelBox, columns: usize, log_odds: impl Iterator<Item = f32>) -> Self {
        let cells =
            log_odds.map(|odds| (odds / Self::STEP + 0.5_f32.copysign(odds)) as i8).collect();
        Self { bounds, columns, cells }
    }

    fn transposed(&self) -> Self {
        let rows = self.cells.len().checked_div(self.columns).unwrap_or(0);
        let cells =
            (0..rows * self.columns).map(|i| self.cells[i % rows * self.columns + i / rows]);
        Self { bounds: self.bounds.transposed(), columns: rows, cells: cells.collect() }
    }

    pub fn cell_px(&self) -> f32 {
        self.bounds.width() / self.columns as f32
    }

    /// The log-odds at any pixel. Outside the grid they are those of its nearest edge.
    pub fn sampler(&self) -> impl Fn([f32; 2]) -> f32 + Copy {
        let (columns, rows) =
            (self.columns, self.cells.len().checked_div(self.columns).unwrap_or(0));
        let per_px = [columns as f32 / self.bounds.width(), rows as f32 / self.bounds.height()];
        let locate = |cells: f32, count: usize| {
            let position = (cells - 0.5).max(0.0).min(count as f32 - 1.0);
            let index = (position as u32 as usize).min(count - 2);
            (index, position - index as f32)
        };
        move |[x_px, y_px]| {
            if columns < 2 || rows < 2 {
                return -1.0;
            }
            let (column, across) = locate((x_px + 0.5 - self.bounds.x0) * per_px[0], columns);
            let (row, down) = locate((y_px + 0.5 - self.bounds.y0) * per_px[1], rows);
            let line = |row: usize| {
                let pair = &self.cells[row * columns + column..][..2];
                f32::from(pair[0]) * (1.0 - across) + f32::from(pair[1]) * across
            };
            (line(row) * (1.0 - down) + line(row + 1) * down) * Self::STEP
        }
    }
}
