//! What a recording shows of the ground, and of how the camera and the odometry moved.

use anyhow::{Result, ensure};
use floret_core::image::{Depth, Frame};
use floret_core::motion::OdometrySample;
use floret_core::params::{Mount, Params};
use floret_core::statistics::median;
use floret_core::time::Timestamp;
use floret_pipeline::recording::Recording;
use floret_pipeline::{Event, settings};
use floret_vision::{Flow, Stereo};
use nalgebra::{Point3, Vector3};

use crate::ground::{Plane, samples_m};

/// The camera's way from one frame to the next, in its own frame.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub from: Timestamp,
    pub to: Timestamp,
    pub way_m: Vector3<f64>,
}

#[derive(Default)]
pub struct Survey {
    pub(crate) frames: usize,
    pub(crate) planes: Vec<(Timestamp, Plane)>,
    pub(crate) mount_by_tf: Option<Mount>,
    pub(crate) steps: Vec<Step>,
    /// How far forward odometry had come by each of its stamps.
    pub(crate) odometer_m: Vec<(Timestamp, f64)>,
}

impl Survey {
    /// `tick` is called for each frame.
    pub fn of(recording: Recording, params: &Params, tick: impl Fn()) -> Result<Self> {
        let (mut survey, exclusion) = (Self::default(), settings::exclusion(params)?);
        let (mut stereo, mut flow) = (Stereo::default(), Flow::default());
        let (mut last_step, mut last_pose) = (None::<Step>, None::<OdometrySample>);
        let mut look = |survey: &mut Self, frame: Frame| {
            ensure!(
                !matches!(frame.depth(), Depth::Level { .. }),
                "this needs depth; with none, measure the rig with a tape"
            );
            let frame = stereo.complete(frame, &[])?;
            let points_m = samples_m(&frame, &exclusion);
            survey.frames += 1;
            survey.planes.extend(Plane::fit(&points_m).map(|plane| (frame.stamp, plane)));
            let Some(motion) = flow.follow(&frame, &[], &exclusion, false)? else { return Ok(()) };
            // The pictures can hardly tell a small tilt from a small shift, but know what both do to this point.
            let middle_m = Point3::new(0.0, 0.0, median(points_m.iter().map(|point| point.z)));
            let whole = Step {
                from: motion.since,
                to: frame.stamp,
                way_m: motion.then_from_now.isometry() * middle_m - middle_m,
            };
            let step = match last_step.replace(whole).filter(|last| last.from == whole.from) {
                Some(last) => Step { from: last.to, way_m: whole.way_m - last.way_m, ..whole },
                None => whole,
            };
            survey.steps.extend(
                Some(step).filter(|step| step.to > step.from && step.way_m.norm().is_finite()),
            );
            Ok(())
        };
        recording.play(|_, event| match event {
            Event::Frame(frame) => {
                tick();
                look(&mut survey, frame)
            }
            Event::Odometry(sample) if last_pose.is_none_or(|last| last.stamp < sample.stamp) => {
                let before = last_pose.replace(sample).unwrap_or(sample).ground_from_machine;
                let forward_m =
                    (before.inverse() * sample.ground_from_machine).isometry().translation.x;
                let so_far_m = survey.odometer_m.last().map_or(0.0, |(_, m)| *m);
                survey.odometer_m.push((sample.stamp, so_far_m + forward_m));
                Ok(())
            }
            Event::Mount(mount) => {
                survey.mount_by_tf = Some(mount);
                Ok(())
            }
            _ => Ok(()),
        })?;
        Ok(survey)
    }

    /// `None` outside the time that odometry covers.
    pub(crate) fn odometer_at_m(&self, stamp: Timestamp) -> Option<f64> {
        let after = self.odometer_m.partition_point(|(then, _)| *then < stamp);
        let [(start, from_m), (end, to_m)] =
            *self.odometer_m.get(after.checked_sub(1)?..)?.first_chunk()?;
        Some(from_m + (to_m - from_m) * stamp.seconds_since(start) / end.seconds_since(start))
    }

    /// The sum of the steps.
    pub(crate) fn way_m(&self) -> Vector3<f64> {
        self.steps.iter().map(|step| step.way_m).sum()
    }

    /// Whether odometry has that way as backwards.
    pub(crate) fn is_reversed(&self) -> bool {
        let way_m = self.way_m();
        let driven =
            |step: &Step| Some(self.odometer_at_m(step.to)? - self.odometer_at_m(step.from)?);
        self.steps
            .iter()
            .filter_map(|step| Some(driven(step)? * step.way_m.dot(&way_m)))
            .sum::<f64>()
            < 0.0
    }
}
