//! Keeps a picture of each head's best view, without keeping every frame.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::Result;
use floret_core::detection::{Detection, PixelBox};
use floret_core::grading::Decision;
use floret_core::image::ColorImage;
use floret_core::observation::Observation;
use floret_core::sizing::Measurement;
use floret_core::time::Timestamp;
use floret_pipeline::Perceived;
use floret_vision::Sketch;

/// A best view is usually bettered within this many more, so drawing it sooner would be wasted.
const UNDRAWN_FRAMES: usize = 2;
const THUMBNAIL_PX: u32 = 160;
const THUMBNAIL_QUALITY: i32 = 75;
const PICTURE_PX: u32 = 1280;
const WHITE: [u8; 3] = [255, 255, 255];

#[derive(Clone)]
pub struct Portrait {
    /// A JPEG.
    pub thumbnail: Vec<u8>,
    pub picture: Option<Sketch>,
}

/// A frame without its depth, which would be two fifths of its memory.
struct Undrawn {
    color: ColorImage,
    band: PixelBox,
    detections: Vec<Detection>,
    observation: Observation,
}

pub struct Gallery {
    pub with_pictures: bool,
    undrawn: VecDeque<Undrawn>,
    /// For each detection in the frame.
    drawn: BTreeMap<Timestamp, Vec<Portrait>>,
}

impl Gallery {
    pub fn new(with_pictures: bool) -> Self {
        Self { with_pictures, undrawn: VecDeque::new(), drawn: BTreeMap::new() }
    }

    pub fn add(&mut self, Perceived { frame, band, detections, observation, .. }: Perceived) {
        self.undrawn.push_back(Undrawn {
            color: frame.color().clone(),
            band,
            detections,
            observation,
        });
    }

    pub fn keep_only(&mut self, wanted: BTreeSet<Timestamp>) -> Result<()> {
        self.drawn.retain(|stamp, _| wanted.contains(stamp));
        self.undrawn.retain(|frame| wanted.contains(&frame.observation.stamp));
        while self.undrawn.len() > UNDRAWN_FRAMES
            && let Some(oldest) = self.undrawn.pop_front()
        {
            let portraits = (0..oldest.detections.len()).map(|index| self.draw(&oldest, index));
            self.drawn.insert(oldest.observation.stamp, portraits.collect::<Result<_>>()?);
        }
        Ok(())
    }

    pub fn portrait(&self, (stamp, index): (Timestamp, usize)) -> Result<Option<Portrait>> {
        let shows_it =
            |frame: &&Undrawn| frame.observation.stamp == stamp && index < frame.detections.len();
        match self.undrawn.iter().find(shows_it) {
            Some(frame) => self.draw(frame, index).map(Some),
            None => Ok(self.drawn.get(&stamp).and_then(|portraits| portraits.get(index)).cloned()),
        }
    }

    fn draw(&self, frame: &Undrawn, index: usize) -> Result<Portrait> {
        let (color, detection) = (&frame.color, &frame.detections[index]);
        let measurement = frame.observation.sightings[index].size.as_ref().ok();
        let bounds = detection.bounds;
        let mut thumbnail = Sketch::of(color, bounds.grown(0.35 * bounds.span_px()), THUMBNAIL_PX)?;
        if let Some(measurement) = measurement {
            thumbnail.outline(&measurement.outline_px, WHITE, 1)?;
        }
        let picture = self.with_pictures.then(|| {
            let mut picture =
                Sketch::of(color, PixelBox::whole_image(color.size_px()), PICTURE_PX)?;
            picture.rectangle(frame.band, [170; 3])?;
            annotate(&mut picture, detection, measurement)?;
            anyhow::Ok(picture)
        });
        Ok(Portrait {
            thumbnail: thumbnail.to_jpeg_of(THUMBNAIL_QUALITY)?,
            picture: picture.transpose()?,
        })
    }
}

/// The box in blue, the fitted outline in white, and the rim that was really seen in orange.
pub fn annotate(
    sketch: &mut Sketch,
    detection: &Detection,
    measurement: Option<&Measurement>,
) -> Result<()> {
    sketch.rectangle(detection.bounds, [90, 170, 255])?;
    if let Some(Measurement { outline_px, rim_px, .. }) = measurement {
        sketch.outline(outline_px, WHITE, 1)?;
        rim_px.iter().try_for_each(|px| sketch.dot(*px, [255, 150, 30]))?;
    }
    Ok(())
}

pub fn color_of(decision: Decision) -> [u8; 3] {
    if decision == Decision::Cut { [120, 235, 120] } else { [255, 200, 90] }
}
