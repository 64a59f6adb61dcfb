//! The perceiving half of the pipeline: a frame in, an observation out.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use floret_core::detection::{Detection, Exclusion, PixelBox};
use floret_core::image::{Depth, Frame};
use floret_core::observation::{Guidance, Observation};
use floret_core::params::Params;
use floret_detect::{Detector, ModelInfo};
use floret_vision::{Flow, Stereo};

use crate::saved::Saved;
use crate::search::{Found, Searchers, search};
use crate::{Retuning, settings};

#[derive(Clone)]
pub struct Perceived {
    pub frame: Frame,
    /// The part of it that was searched.
    pub band: PixelBox,
    pub detections: Vec<Detection>,
    pub observation: Observation,
    pub times: Times,
}

/// What each stage took. The first two are zero if the detections were read from a file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    pub inference: Duration,
    /// Preparing the network's input, and decoding its outputs.
    pub around_inference: Duration,
    pub sizing: Duration,
    pub motion: Duration,
    /// The core's, where whoever drives it has filled that in.
    pub deciding: Duration,
}

impl Times {
    pub fn total(&self) -> Duration {
        self.inference + self.around_inference + self.sizing + self.motion + self.deciding
    }
}

enum Finder {
    Network(Box<Detector>),
    Overlapped(Searchers),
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

    /// For a recording, whose later frames can be searched while an earlier one is measured.
    pub fn overlapped(params: &Params) -> Result<Self> {
        Self::with(Finder::Overlapped(Searchers::start(params)?), params)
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
            Finder::Overlapped(searchers) => Some(&searchers.model),
            Finder::Saved(_) => None,
        }
    }

    pub(crate) fn searchers(&mut self) -> Option<&mut Searchers> {
        if let Finder::Overlapped(searchers) = &mut self.finder { Some(searchers) } else { None }
    }

    /// All that comes back is in the frame's own pixels, whichever way the row runs in it.
    pub fn perceive(&mut self, frame: Frame, guidance: Guidance) -> Result<Perceived> {
        let (image, is_sideways) = (frame.color(), guidance.is_sideways);
        // Detection and sizing take the row to run up the image.
        let Found { mut detections, upright, inference, elapsed } = match &mut self.finder {
            Finder::Network(detector) => search(detector, image, is_sideways)?,
            Finder::Overlapped(searchers) => searchers.take(image, is_sideways)?,
            Finder::Saved(saved) => Found {
                detections: saved.at(frame.stamp)?,
                upright: is_sideways.then(|| image.transposed()),
                inference: Duration::ZERO,
                elapsed: Duration::ZERO,
            },
        };
        let began = Instant::now();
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
        let sizing = began.elapsed();
        // With no depth, the pictures know distance far less well than any wheel does.
        let is_outdone = guidance.has_odometry && matches!(frame.depth(), Depth::Level { .. });
        if self.params.motion.use_pictures && !is_outdone {
            observation.motion =
                self.flow.follow(&frame, &heads, &self.exclusion, guidance.has_odometry)?;
        }
        let (around_inference, motion) = (elapsed - inference, began.elapsed() - sizing);
        let times = Times { inference, around_inference, sizing, motion, deciding: Duration::ZERO };
        Ok(Perceived { frame, band, detections, observation, times })
    }

    pub(crate) fn check_finished(&self) -> Result<()> {
        if let Finder::Saved(saved) = &self.finder { saved.check_finished() } else { Ok(()) }
    }
}
