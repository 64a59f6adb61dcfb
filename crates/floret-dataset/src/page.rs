//! A page of tables, plots and pictures: one file that needs no network.

use anyhow::Result;
use base64::prelude::*;
use floret_core::detection::PixelBox;
use floret_core::image::ColorImage;
use floret_vision::Sketch;
use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Serialize;

use crate::Label;

pub const LABEL_COLOR: [u8; 3] = [0, 210, 255];
pub const MODEL_COLOR: [u8; 3] = [255, 60, 200];
pub const COLOR_KEY: &str = "Labels are blue, and what the model finds is pink.";

#[derive(Default, Serialize)]
pub struct Section {
    pub title: String,
    pub text: String,
    /// The first row is the heading.
    pub table: Vec<Vec<String>>,
    pub plots: Vec<Embedded>,
    pub figures: Vec<Figure>,
}

/// A file as a `data:` address. As an image, an SVG file can run nothing.
#[derive(Clone, Serialize)]
pub struct Embedded(String);

impl Embedded {
    pub fn svg(text: &str) -> Self {
        Self(format!("data:image/svg+xml;base64,{}", BASE64_STANDARD.encode(text)))
    }
}

#[derive(Clone, Serialize)]
pub struct Figure {
    picture: Embedded,
    caption: String,
}

impl Figure {
    /// Part of a picture, with its labels and the boxes that a model found.
    pub fn new(
        image: &ColorImage,
        region: PixelBox,
        labels: &[Label],
        found: &[PixelBox],
        caption: String,
    ) -> Result<Self> {
        let mut sketch = Sketch::of(image, region, 400)?;
        for outline in labels.iter().flat_map(Label::shapes) {
            let corners: Vec<_> = outline.iter().map(|at| at.map(|px| px as f32)).collect();
            sketch.outline(&corners, LABEL_COLOR, 1)?;
        }
        found.iter().try_for_each(|bounds| sketch.rectangle(*bounds, MODEL_COLOR))?;
        let jpeg = BASE64_STANDARD.encode(sketch.to_jpeg()?);
        Ok(Self { picture: Embedded(format!("data:image/jpeg;base64,{jpeg}")), caption })
    }
}

pub fn render(title: &str, sections: &[Section]) -> Result<String> {
    let values = context! { title, sections => Serde(sections) };
    // The name's ending turns on HTML escaping.
    Ok(Environment::new().render_named_str("page.html", include_str!("page.html"), values)?)
}
