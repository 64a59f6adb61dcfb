//! A recording's frames, each with where the camera was.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use floret_core::image::ColorImage;
use floret_core::motion::OdometrySample;
use floret_core::params::Params;
use floret_pipeline::recording::Recording;
use floret_pipeline::{Event, settings};
use floret_vision::{Flow, Stereo};
use nalgebra::{Isometry3, Vector3};

use crate::likeness::Look;
use crate::progress;

/// Odometry that has been silent for longer is taken to have stopped.
const ODOMETRY_LASTS_S: f64 = 0.5;
/// Shifts are taken from one frame until they reach this share of its height.
const STALE_SHIFT: f32 = 0.1;

/// What measured the distance.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Gauge {
    #[strum(to_string = "odometry")]
    Odometry,
    #[strum(to_string = "the pictures and their depth")]
    Depth,
    #[strum(to_string = "the pictures, scaled by --view-m")]
    Pictures,
}

pub fn play(
    path: &Path,
    params: &Params,
    view_m: f64,
    mut visit: impl FnMut(&ColorImage, Vector3<f64>) -> Result<()>,
) -> Result<Gauge> {
    let mut sliding = Sliding { view_m, reference: None, position_m: Vector3::zeros(), lost: 0 };
    let recording = Recording::open(path, params)?;
    if recording.is_whole_bag() {
        return play_with_depth(recording, params, visit);
    }
    let bar = progress(recording.frame_count());
    recording.colors(|image| {
        bar.inc(1);
        visit(&image, sliding.follow(&image)?)
    })?;
    warn_if_lost(sliding.lost);
    Ok(Gauge::Pictures)
}

fn play_with_depth(
    recording: Recording,
    params: &Params,
    mut visit: impl FnMut(&ColorImage, Vector3<f64>) -> Result<()>,
) -> Result<Gauge> {
    let (mut stereo, exclusion) = (Stereo::default(), settings::exclusion(params)?);
    let bar = progress(recording.frame_count());
    let (mut flow, mut poses) = (Flow::default(), BTreeMap::new());
    let (mut odometry, mut heard) = (None::<OdometrySample>, None);
    // Steps from either source are summed, so that a change of source is no jump.
    let (mut position_m, mut pose) = (Vector3::zeros(), Isometry3::identity());
    let (mut by_odometry, mut lost) = (0, 0);
    recording.play(|now, event| {
        let has_odometry = heard.is_some_and(|then| now.seconds_since(then) < ODOMETRY_LASTS_S);
        match event {
            Event::Odometry(sample) => {
                let place_m = |sample: &OdometrySample| {
                    sample.ground_from_machine.isometry().translation.vector
                };
                if let Some(last) = odometry.replace(sample).filter(|_| has_odometry) {
                    position_m += place_m(&sample) - place_m(&last);
                }
                heard = Some(now);
                return Ok(());
            }
            Event::Frame(_) if has_odometry => by_odometry += 1,
            Event::Frame(ref frame) => {
                let motion =
                    flow.follow(&stereo.complete(frame.clone(), &[])?, &[], &exclusion, false)?;
                let then = motion.and_then(|motion| Some((motion, *poses.get(&motion.since)?)));
                if let Some((motion, then)) = then {
                    let now: Isometry3<f64> = then * motion.then_from_now.isometry();
                    position_m += now.translation.vector - pose.translation.vector;
                    (pose, poses) = (now, poses.split_off(&motion.since));
                }
                lost += usize::from(then.is_none());
                poses.insert(frame.stamp, pose);
            }
            _ => return Ok(()),
        }
        bar.inc(1);
        if let Event::Frame(frame) = event { visit(frame.color(), position_m) } else { Ok(()) }
    })?;
    warn_if_lost(lost);
    Ok(if 2 * by_odometry > bar.position() { Gauge::Odometry } else { Gauge::Depth })
}

/// The camera's way, from how the scene slides across the picture.
struct Sliding {
    view_m: f64,
    reference: Option<(Look, Vector3<f64>)>,
    position_m: Vector3<f64>,
    lost: usize,
}

impl Sliding {
    fn follow(&mut self, image: &ColorImage) -> Result<Vector3<f64>> {
        let look = Look::of(image)?;
        let height_px = look.whole.height();
        if let Some((reference, then_m)) = &self.reference
            && let Some([x_px, y_px]) = reference.shift_px(&look)?
        {
            let shift = Vector3::new(x_px, y_px, 0.0) / height_px;
            self.position_m = then_m + shift.cast() * self.view_m;
            if shift.norm() < STALE_SHIFT {
                return Ok(self.position_m);
            }
        } else {
            self.lost += 1;
        }
        self.reference = Some((look, self.position_m));
        Ok(self.position_m)
    }
}

fn warn_if_lost(frames: usize) {
    if frames > 10 {
        tracing::warn!(
            "the motion could not be told in {frames} frames, which count as standing still"
        );
    }
}
