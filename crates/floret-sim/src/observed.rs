//! Rows too long to render: perception's output is drawn directly, with errors like those that it
//! shows on rendered rows.

use floret_core::engine::Input;
use floret_core::frames::{Camera, Transform};
use floret_core::motion::image::ImageMotion;
use floret_core::observation::{Observation, Sighting};
use floret_core::sizing::{Measurement, Size, Unsized};
use floret_core::time::Timestamp;
use nalgebra::{Isometry3, Point3, Vector3};

use crate::drive::{Drive, frame_stamp, frame_time_s};
use crate::noise::Dice;
use crate::scenario::Scenario;
use crate::simulation::TrueHead;

/// Deviations that all views of a head share, and those of each view.
const SIZE_SD: [f32; 2] = [0.018, 0.015];
const CROWN_SD_M: [f32; 2] = [0.002, 0.003];
const MISSED_VIEWS: f64 = 0.1;
const UNSIZED_VIEWS: f64 = 0.03;
/// A box on something that is not a head, for one frame.
const FALSE_BOXES: f64 = 0.01;
/// The spread of features that all heads share, that are a head's own, and that each view adds.
const FEATURE_SD: [f32; 3] = [20.0, 25.0, 16.0];
const FEATURES: usize = 48;
const FLOW_SD_M: f32 = 0.0008;
const FLOW_SD_RAD: f32 = 0.001;
const FLOW_FAILURES: f64 = 0.01;

struct Plant {
    truth: TrueHead,
    /// In the field, as perception will take them to be.
    seen_crown_m: Point3<f64>,
    seen_diameter_m: f64,
    features: [f32; FEATURES],
}

pub struct ObservedRow {
    scenario: Scenario,
    seed: u64,
    drive: Drive,
    plants: Vec<Plant>,
    frames: usize,
}

impl ObservedRow {
    pub fn new(scenario: Scenario, seed: u64, heads: usize) -> Self {
        let dice = &mut Dice::new(seed, 6);
        let drive = Drive::new(seed, &scenario, 2.0 + 0.5 * heads as f64);
        let variety: [f32; FEATURES] = std::array::from_fn(|_| dice.normal(FEATURE_SD[0]));
        let mut x_m = 0.3;
        let plants = (0..heads).map(|id| {
            x_m += f64::from(dice.between(0.3, 0.5));
            let crown_m =
                Point3::new(x_m, dice.normal(0.03).into(), (0.55 + dice.within(0.045)).into());
            let diameter_mm = f64::from(dice.between(50.0, 220.0));
            let [x_m, y_m, z_m] = drive.in_odom(crown_m).into();
            Plant {
                truth: TrueHead {
                    id,
                    x_m,
                    y_m,
                    z_m,
                    diameter_mm,
                    longest_mm: diameter_mm,
                    shortest_mm: diameter_mm,
                    hidden_fraction: 0.0,
                },
                seen_crown_m: crown_m + scatter(dice, CROWN_SD_M[0]),
                seen_diameter_m: diameter_mm / 1e3 * f64::from(1.0 + dice.normal(SIZE_SD[0])),
                features: variety.map(|shared| shared + dice.normal(FEATURE_SD[1])),
            }
        });
        let plants: Vec<Plant> = plants.collect();
        let frames = drive.frames_to(plants.last().map_or(0.0, |plant| plant.seen_crown_m.x) + 0.8);
        Self { scenario, seed, drive, plants, frames }
    }

    pub fn heads(&self) -> Vec<TrueHead> {
        self.plants.iter().map(|plant| plant.truth.clone()).collect()
    }

    /// Odometry and observations in order, each with its time.
    pub fn inputs(&self) -> impl Iterator<Item = (Timestamp, Input)> {
        let mut dice = Dice::new(self.seed, 7);
        let flow_scale = 1.0 + f64::from(dice.within(0.006));
        let mut reference = 0;
        (0..self.frames).flat_map(move |index| {
            let sample = self.drive.odometry(index);
            let observation = (!self.drive.drops_frame(index)).then(|| {
                let stamp = frame_stamp(index);
                let motion = (index >= reference + 3).then(|| {
                    self.motion(
                        &mut dice,
                        std::mem::replace(&mut reference, index),
                        index,
                        flow_scale,
                    )
                });
                let observation = Observation {
                    stamp,
                    sightings: self.sightings(&mut dice, index),
                    depth_fill: 0.85,
                    motion: motion.flatten(),
                };
                (stamp, Input::Observation(observation))
            });
            [(sample.stamp, Input::Odometry(sample))].into_iter().chain(observation)
        })
    }

    fn motion(&self, dice: &mut Dice, then: usize, now: usize, scale: f64) -> Option<ImageMotion> {
        let [from, to] = [then, now].map(|index| self.drive.field_from_camera(frame_time_s(index)));
        let mut step = *(from.inverse() * to).isometry();
        step.translation.vector *= scale;
        let then_from_now: Transform<Camera, Camera> =
            (Isometry3::new(scatter(dice, FLOW_SD_M), scatter(dice, FLOW_SD_RAD)) * step).into();
        (!dice.chance(FLOW_FAILURES))
            .then_some(ImageMotion { since: frame_stamp(then), then_from_now })
    }

    fn sightings(&self, dice: &mut Dice, index: usize) -> Vec<Sighting> {
        let camera_from_field = self.drive.field_from_camera(frame_time_s(index)).inverse();
        let half_view =
            f64::from(self.scenario.sensor.size_px[1]) / 2.0 / self.scenario.sensor.focal_px;
        let here_m = self.drive.distance_m(frame_time_s(index));
        let first = self.plants.partition_point(|plant| plant.seen_crown_m.x < here_m - 1.0);
        let mut sightings = Vec::new();
        for plant in self.plants[first..].iter().take(7) {
            let (radius_m, dome_height_m) =
                (plant.seen_diameter_m / 2.0, plant.seen_diameter_m * 0.38);
            let rim_m =
                plant.seen_crown_m - Vector3::z() * dome_height_m + scatter(dice, CROWN_SD_M[1]);
            let rim_centre = camera_from_field.apply(rim_m.into());
            let outside_m = rim_centre.y.abs() + radius_m - half_view * rim_centre.z;
            if outside_m > 1.8 * radius_m || dice.chance(MISSED_VIEWS) {
                continue;
            }
            let diameter_m = plant.seen_diameter_m * f64::from(1.0 + dice.normal(SIZE_SD[1]));
            let size = Size {
                diameter_m,
                diameter_sd_m: 0.025 * diameter_m,
                longest_m: diameter_m,
                shortest_m: diameter_m,
                visible_fraction: 0.85,
                discoloured_fraction: 0.0,
            };
            let size = match (outside_m > 0.3 * radius_m, dice.chance(UNSIZED_VIEWS)) {
                (true, _) => Err(Unsized::CutOff),
                (_, true) => Err(Unsized::NoDepth),
                _ => Ok(Measurement {
                    size,
                    rim_centre,
                    dome_height_m,
                    outline_px: Vec::new(),
                    rim_px: Vec::new(),
                }),
            };
            let middle_m =
                rim_centre.coords - Vector3::y() * rim_centre.y.signum() * outside_m.max(0.0) / 2.0;
            let features = plant
                .features
                .iter()
                .map(|value| (value + dice.normal(FEATURE_SD[2])) as i8)
                .collect();
            sightings.push(Sighting {
                score: 0.85,
                class: "broccoli".into(),
                features,
                direction: middle_m / middle_m.z,
                size,
            });
        }
        if dice.chance(FALSE_BOXES) {
            let direction = Vector3::new(dice.within(0.3), dice.within(0.35), 1.0).cast();
            sightings.push(Sighting {
                score: 0.5,
                class: "broccoli".into(),
                features: Vec::new(),
                direction,
                size: Err(Unsized::RimHidden),
            });
        }
        sightings
    }
}

fn scatter(dice: &mut Dice, sd: f32) -> Vector3<f64> {
    Vector3::from_fn(|_, _| dice.normal(sd).into())
}
