//! The perceiving half of the pipeline: a frame in, an observation out.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use floret_core::detection::{Detection, Exclusion, PixelBox};
use floret_core::image::{Depth, Frame};
use floret_core::observation::{Guidance, Observation};
use floret_core::params::Params;
use floret_detect::{Detector, ModelInfo};
use floret_vision::{Flow, Stereo};

use crate::saved::Saved;
use crate::{Retuning, settings};

#[derive(Clone)]
pub struct Perceived {
    pub frame: Frame,
    /// The part of it that was searched.
    pub band: PixelBox,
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
    stereo: Stereo,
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
            stereo: Stereo::default(),
            flow: Flow::default(),
            exclusion: settings::exclusion(params)?,
            params: params.clone(),
        })
    }

    pub fn retune(&mut self, Retuning { params, detector, exclusion, .. }: Retuning) {
        if let Some(loaded) = detector {
            let old = std::mem::replace(&mut self.finder, Finder::Network(loaded));
            // Freeing a model can take longer than a frame may.
            rayon::spawn(move || drop(old));
        }
        if let Finder::Network(detector) = &mut self.finder {
            detector.retune(&params);
        }
        exclusion.into_iter().for_each(|exclusion| self.exclusion = exclusion);
        self.params = params;
    }

    pub fn saved_in(&self) -> Option<&Path> {
        if let Finder::Saved(saved) = &self.finder { Some(&saved.path) } else { None }
    }

    pub fn model(&self) -> Option<&ModelInfo> {
        match &self.finder {
            Finder::Network(detector) => Some(detector.info()),
            Finder::Saved(_) => None,
        }
    }

    /// All that comes back is in the frame's own pixels, whichever way the row runs in it.
    pub fn perceive(&mut self, frame: Frame, guidance: Guidance) -> Result<Perceived> {
        // Detection and sizing take the row to run up the image.
        let upright = guidance.is_sideways.then(|| frame.color().transposed());
        let (mut detections, inference) = match (&mut self.finder, &upright) {
            (Finder::Network(detector), None) => {
                (detector.detect(frame.color())?, detector.last_inference())
            }
            (Finder::Network(detector), Some(upright)) => {
                (detector.detect_transposed(upright)?, detector.last_inference())
            }
            (Finder::Saved(saved), _) => (saved.at(frame.stamp)?, Duration::ZERO),
        };
        detections.retain(|found| found.score > self.params.detector.min_score as f32);
        self.exclusion.apply(&mut detections, frame.color().size_px());
        let heads: Vec<PixelBox> = detections.iter().map(|found| found.bounds).collect();
        let frame = self.stereo.complete(frame, &heads)?;

        let band = PixelBox::along_row(
            frame.color().size_px(),
            self.params.roi.width_fraction,
            guidance.is_sideways,
        );
        let mut observation = match upright {
            None => Observation::new(&frame, &detections, &self.params),
            Some(upright) => {
                let turned: Vec<_> = detections.iter().map(Detection::transposed).collect();
                Observation::new(&frame.transposed(upright), &turned, &self.params).transposed()
            }
        };
        // With no depth, the pictures know distance far less well than any wheel does.
        let is_outdone = guidance.has_odometry && matches!(frame.depth(), Depth::Level { .. });
        if self.params.motion.use_pictures && !is_outdone {
            observation.motion =
                self.flow.follow(&frame, &heads, &self.exclusion, guidance.has_odometry)?;
        }
        Ok(Perceived { frame, band, detections, observation, inference })
    }

    pub(crate) fn check_finished(&self) -> Result<()> {
        if let Finder::Saved(saved) = &self.finder { saved.check_finished() } else { Ok(()) }
    }
}
