//! What perception makes of one frame: small, and free of pixels.

use nalgebra::{Point2, Vector3};
use serde::{Deserialize, Serialize};

use crate::detection::{Detection, PixelBox};
use crate::image::Frame;
use crate::motion::image::ImageMotion;
use crate::params::Params;
use crate::picture::Picture;
use crate::sizing::{self, Measurement, Unsized};
use crate::time::Timestamp;

/// What perception needs to know of the core.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Guidance {
    /// Odometry is giving poses for the frames, so the pictures need only check it.
    pub has_odometry: bool,
    /// The row runs across the image, and not up it.
    pub is_sideways: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// When the frame was exposed.
    pub stamp: Timestamp,
    /// One for each detection, in the same order.
    pub sightings: Vec<Sighting>,
    /// The share of the band that has a depth reading.
    pub depth_fill: f64,
    pub picture: Picture,
    pub motion: Option<ImageMotion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub score: f32,
    pub class: String,
    pub features: Vec<i8>,
    /// Towards the middle of the box, in the camera's frame.
    pub direction: Vector3<f64>,
    pub size: Result<Measurement, Unsized>,
}

impl Observation {
    /// With no motion.
    pub fn new(frame: &Frame, detections: &[Detection], params: &Params) -> Self {
        let band = PixelBox::central_band(frame.color().size_px(), params.roi.width_fraction);
        let sightings = detections.iter().map(|detection| Sighting {
            score: detection.score,
            class: detection.class.clone(),
            features: detection.features.clone(),
            direction: frame.intrinsics().ray(Point2::from(detection.bounds.centre_px()).cast()),
            size: sizing::measure(frame, detection, band, params),
        });
        Self {
            stamp: frame.stamp,
            sightings: sightings.collect(),
            depth_fill: depth_fill(frame, band),
            picture: Picture::of(frame.color(), band),
            motion: None,
        }
    }

    /// For the image with its rows and columns exchanged. The motion is left as it is.
    pub fn transposed(self) -> Self {
        let sightings = self.sightings.into_iter().map(|sighting| Sighting {
            direction: sighting.direction.yxz(),
            size: sighting.size.map(Measurement::transposed),
            ..sighting
        });
        Self { sightings: sightings.collect(), ..self }
    }
}

fn depth_fill(frame: &Frame, band: PixelBox) -> f64 {
    const SIDE: u16 = 12;
    let share = |index: u16| (f32::from(index) + 0.5) / f32::from(SIDE);
    let read = (0..SIDE * SIDE).filter_map(|i| {
        frame.depth_m(band.x0 + band.width() * share(i % SIDE), band.height() * share(i / SIDE))
    });
    read.count() as f64 / f64::from(SIDE * SIDE)
}
