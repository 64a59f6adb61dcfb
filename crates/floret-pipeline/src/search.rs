//! Runs the network on a frame: at once, or ahead of need on threads of its own.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use floret_core::detection::Detection;
use floret_core::image::ColorImage;
use floret_core::params::{Device, Params};
use floret_detect::{Detector, ModelInfo};

/// Each holds a copy of the model, and more would only wait for the sizing.
const MOST_SEARCHERS: usize = 4;

pub struct Found {
    pub detections: Vec<Detection>,
    /// The image transposed, if the row ran across it.
    pub upright: Option<ColorImage>,
    pub inference: Duration,
    /// With preparing the image and decoding the outputs.
    pub elapsed: Duration,
}

pub fn search(detector: &mut Detector, image: &ColorImage, is_sideways: bool) -> Result<Found> {
    let (began, upright) = (Instant::now(), is_sideways.then(|| image.transposed()));
    let detections = match &upright {
        None => detector.detect(image)?,
        Some(upright) => detector.detect_transposed(upright)?,
    };
    Ok(Found {
        detections,
        upright,
        inference: detector.last_inference(),
        elapsed: began.elapsed(),
    })
}

type Job = (ColorImage, bool, SyncSender<Result<Found>>);

/// A small network shares one image badly among cores, so each core takes an image of its own.
pub struct Searchers {
    pub model: ModelInfo,
    /// `None` only while it is dropped.
    jobs: Option<Sender<Job>>,
    /// Oldest first, each with whether it was taken to be sideways.
    begun: VecDeque<(bool, Receiver<Result<Found>>)>,
    threads: Vec<JoinHandle<()>>,
}

impl Searchers {
    pub fn start(params: &Params) -> Result<Self> {
        let (count, mut share) = (params.detector.threads.min(MOST_SEARCHERS), params.clone());
        share.detector.threads /= count;
        let mut detectors = vec![Detector::new(&share)?];
        let model = detectors[0].info().clone();
        if model.device == Device::Cpu.to_string() {
            for _ in 1..count {
                detectors.push(Detector::on_cpu(&share)?);
            }
        }
        let (jobs, waiting) = channel::<Job>();
        let waiting = Arc::new(Mutex::new(waiting));
        let threads = detectors.into_iter().map(|mut detector| {
            let waiting = Arc::clone(&waiting);
            std::thread::spawn(move || {
                let next = || waiting.lock().ok()?.recv().ok();
                while let Some((image, is_sideways, done)) = next() {
                    drop(done.send(search(&mut detector, &image, is_sideways)));
                }
            })
        });
        Ok(Self { model, jobs: Some(jobs), begun: VecDeque::new(), threads: threads.collect() })
    }

    /// Whether enough have been begun to keep every thread busy.
    pub fn is_full(&self) -> bool {
        self.begun.len() > 2 * self.threads.len()
    }

    /// Images must be taken in the order that they were begun.
    pub fn begin(&mut self, image: &ColorImage, is_sideways: bool) {
        self.begun.push_back((is_sideways, self.send(image, is_sideways)));
    }

    pub fn take(&mut self, image: &ColorImage, is_sideways: bool) -> Result<Found> {
        // The mount may have come from TF meanwhile.
        let begun = self.begun.pop_front().filter(|(was_sideways, _)| *was_sideways == is_sideways);
        let result = begun.map_or_else(|| self.send(image, is_sideways), |(_, result)| result);
        result.recv().context("the detector has stopped")?
    }

    fn send(&self, image: &ColorImage, is_sideways: bool) -> Receiver<Result<Found>> {
        let (done, result) = sync_channel(1);
        drop(self.jobs.as_ref().map(|jobs| jobs.send((image.clone(), is_sideways, done))));
        result
    }
}

/// ONNX Runtime crashes if the process exits under it.
impl Drop for Searchers {
    fn drop(&mut self) {
        self.jobs = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
