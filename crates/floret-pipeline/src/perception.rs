//! The perceiving half of the pipeline: a frame in, an observation out.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use floret_core::detection::{Detection, Exclusion};
use floret_core::image::Frame;
use floret_core::observation::Observation;
use floret_core::params::Params;
use floret_detect::{Detector, ModelInfo};
use floret_vision::Flow;

use crate::saved::Saved;
use crate::settings;

pub struct Perceived {
    pub frame: Frame,
    pub detections: Vec<Detection>,
    pub observation: Observation,
    /// Zero if the detections were read from a file.
    pub inference: Duration,
}

enum Finder {
    Network(Box<Detector>),
    Saved(Saved),
}

pub struct Perception {
    finder: Finder,
    flow: Flow,
    exclusion: Exclusion,
    params: Params,
}

impl Perception {
    pub fn new(params: &Params) -> Result<Self> {
        Self::with(Finder::Network(Box::new(Detector::new(params)?)), params)
    }

    /// Takes detections from a `detections.jsonl` in place of running a network.
    pub fn from_saved(params: &Params, path: &Path) -> Result<Self> {
        Self::with(
            Finder::Saved(Saved::open(path).with_context(|| path.display().to_string())?),
            params,
        )
    }

    fn with(finder: Finder, params: &Params) -> Result<Self> {
        Ok(Self {
            finder,
            flow: Flow::default(),
            exclusion: settings::exclusion(params)?,
            params: params.clone(),
        })
    }

    pub fn model(&self) -> Option<&ModelInfo> {
        match &self.finder {
            Finder::Network(detector) => Some(detector.info()),
            Finder::Saved(_) => None,
        }
    }

    /// While the core `has_odometry`, motion is measured on only some of the frames.
    pub fn perceive(&mut self, frame: Frame, has_odometry: bool) -> Result<Perceived> {
        let (mut detections, inference) = match &mut self.finder {
            Finder::Network(detector) => {
                (detector.detect(frame.color())?, detector.last_inference())
            }
            Finder::Saved(saved) => (saved.at(frame.stamp)?, Duration::ZERO),
        };
        detections.retain(|found| found.score > self.params.detector.min_score as f32);
        self.exclusion.apply(&mut detections, frame.color().size_px());
        let mut observation = Observation::new(&frame, &detections, &self.params);
        if self.params.motion.use_pictures {
            observation.motion = self.flow.follow(&frame, &self.exclusion, has_odometry)?;
        }
        Ok(Perceived { frame, detections, observation, inference })
    }

    pub(crate) fn check_finished(&self) -> Result<()> {
        if let Finder::Saved(saved) = &self.finder { saved.check_finished() } else { Ok(()) }
    }
}
