//! Rows too long to render: perception's output is drawn directly, with errors like those that it
//! shows on rendered rows.

use floret_core::engine::Input;
use floret_core::motion::image::ImageMotion;
use floret_core::observation::{Observation, Sighting};
use floret_core::picture::Picture;
use floret_core::sizing::{Measurement, Size, Unsized};
use floret_core::time::Timestamp;
use nalgebra::{Isometry3, Point3, UnitQuaternion, Vector3};

use crate::crop::Crop;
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
/// A tilt is mistaken for the shift that leaves the crowns in place, so it turns about them.
const CROWN_RANGE_M: f64 = 0.45;
const FLOW_SD_M: f32 = 0.00035;
const FLOW_SD_RAD: f32 = 0.001;
const FLOW_FAILURES: f64 = 0.01;
/// Points are followed from one reference frame until the camera has moved this far.
const FLOW_REACH_M: f64 = 0.05;
const MEAN_LEVEL: f32 = 90.0;
const COARSE_VARIANCE: f32 = 10_000.0;
const SHARPNESS: f32 = 0.055;
const LOG_SHARPNESS_SD: f32 = 0.25;

struct Plant {
    truth: TrueHead,
    crown_m: Point3<f64>,
    /// In the field, as perception will take them to be.
    seen_crown_m: Point3<f64>,
    seen_diameter_m: f64,
    features: [f32; FEATURES],
    is_standing: bool,
}

/// What perception carries from one frame to the next.
pub struct Observer {
    dice: Dice,
    flow_scale: f64,
    reference: usize,
    last_look: usize,
}

pub struct ObservedRow {
    scenario: Scenario,
    seed: u64,
    pub drive: Drive,
    plants: Vec<Plant>,
    frames: usize,
    /// Multiplies each view's errors.
    flaws: f32,
}

impl ObservedRow {
    pub fn new(scenario: Scenario, seed: u64, heads: usize) -> Self {
        Self::planted(scenario, seed, heads, &mut Dice::new(seed, 6))
    }

    /// Ripe heads that are in no other row, under that seed's rig.
    pub fn of_markers(scenario: Scenario, seed: u64, heads: usize) -> Self {
        let dice = &mut Dice::new(seed ^ scenario.speed_m_per_s.to_bits(), 9);
        Self::planted(Scenario { diameters_m: [0.13, 0.17], ..scenario }, seed, heads, dice)
    }

    fn planted(scenario: Scenario, seed: u64, heads: usize, dice: &mut Dice) -> Self {
        let most_m_per_head = if scenario.is_shift { 0.9 } else { 0.5 };
        let drive = Drive::new(seed, &scenario, 2.0 + most_m_per_head * heads as f64);
        let variety: [f32; FEATURES] = std::array::from_fn(|_| dice.normal(FEATURE_SD[0]));
        let mut x_m = 0.3;
        let plants = (0..heads).map(|id| {
            x_m = scenario.planted_m(x_m + f64::from(dice.between(0.3, 0.5)));
            let crown_m =
                Point3::new(x_m, dice.normal(0.03).into(), (0.55 + dice.within(0.045)).into());
            let diameter_mm =
                1e3 * f64::from(dice.between(scenario.diameters_m[0], scenario.diameters_m[1]));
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
                is_standing: true,
                crown_m,
                seen_crown_m: crown_m + scatter(dice, CROWN_SD_M[0]),
                seen_diameter_m: diameter_mm / 1e3 * f64::from(1.0 + dice.normal(SIZE_SD[0])),
                features: variety.map(|shared| shared + dice.normal(FEATURE_SD[1])),
            }
        });
        let plants: Vec<Plant> = plants.collect();
        let frames = drive.frames_to(plants.last().map_or(0.0, |plant| plant.seen_crown_m.x) + 0.8);
        Self { scenario, seed, drive, plants, frames, flaws: 1.0 }
    }

    pub fn heads(&self) -> Vec<TrueHead> {
        self.plants.iter().map(|plant| plant.truth.clone()).collect()
    }

    pub fn crop(&self) -> Crop {
        Crop::new(self.plants.iter().map(|plant| (plant.crown_m, plant.truth.diameter_mm)))
    }

    /// That head is no longer there to be seen.
    pub fn take(&mut self, head: usize) {
        self.plants[head].is_standing = false;
    }

    /// Perception that makes no error, to show what the rest could do with the truth.
    pub fn flawless(mut self) -> Self {
        for plant in &mut self.plants {
            (plant.seen_crown_m, plant.seen_diameter_m) =
                (plant.crown_m, plant.truth.diameter_mm / 1e3);
        }
        Self { flaws: 0.0, ..self }
    }

    /// Odometry and observations in order, each with its time.
    pub fn inputs(&self) -> impl Iterator<Item = (Timestamp, Input)> {
        let mut observer = self.observer();
        (0..self.frames).flat_map(move |index| {
            let sample = self.drive.odometry(index);
            let seen = self.observe(&mut observer, index);
            [(sample.stamp, Input::Odometry(sample))]
                .into_iter()
                .chain(seen.map(|observation| (observation.stamp, Input::Observation(observation))))
        })
    }

    pub fn observer(&self) -> Observer {
        let mut dice = Dice::new(self.seed, 7);
        let flow_scale = 1.0 + f64::from(dice.within(0.006 * self.flaws));
        Observer { dice, flow_scale, reference: 0, last_look: 0 }
    }

    /// `None` for a frame that is dropped. Frames must be asked for in order.
    pub fn observe(&self, observer: &mut Observer, index: usize) -> Option<Observation> {
        if self.drive.drops_frame(index) {
            return None;
        }
        let motion =
            if index >= observer.last_look + 3 { self.motion(observer, index) } else { None };
        let light = self.drive.light(frame_time_s(index));
        let coarse_variance = COARSE_VARIANCE * light * light;
        let picture = Picture {
            mean_level: MEAN_LEVEL * light,
            white_fraction: 0.0,
            fine_variance: coarse_variance
                * SHARPNESS
                * observer.dice.normal(LOG_SHARPNESS_SD).exp(),
            coarse_variance,
        };
        let sightings = self.sightings(&mut observer.dice, index);
        Some(Observation {
            stamp: frame_stamp(index),
            sightings,
            depth_fill: 0.85,
            picture,
            motion,
        })
    }

    fn motion(&self, observer: &mut Observer, index: usize) -> Option<ImageMotion> {
        let Observer { dice, flow_scale, reference, last_look } = observer;
        let since = frame_stamp(*reference);
        let [from, to] = [*reference, index].map(|i| self.drive.field_from_camera(frame_time_s(i)));
        let mut step = *(from.inverse() * to).isometry();
        let has_failed = self.fails(dice, FLOW_FAILURES);
        *last_look = index;
        if has_failed || step.translation.vector.norm() + step.rotation.angle() / 2.0 > FLOW_REACH_M
        {
            *reference = index;
        }
        step.translation.vector *= *flow_scale;
        let tilt = UnitQuaternion::new(scatter(dice, FLOW_SD_RAD * self.flaws));
        let error = Isometry3::from(scatter(dice, FLOW_SD_M * self.flaws))
            * Isometry3::rotation_wrt_point(tilt, Point3::new(0.0, 0.0, CROWN_RANGE_M));
        (!has_failed).then_some(ImageMotion { since, then_from_now: (error * step).into() })
    }

    fn fails(&self, dice: &mut Dice, probability: f64) -> bool {
        dice.chance(probability * f64::from(self.flaws))
    }

    fn sightings(&self, dice: &mut Dice, index: usize) -> Vec<Sighting> {
        let camera_from_field = self.drive.field_from_camera(frame_time_s(index)).inverse();
        let half_view =
            f64::from(self.scenario.sensor.size_px[1]) / 2.0 / self.scenario.sensor.focal_px;
        let (here_m, _) = self.drive.place_m(frame_time_s(index));
        let first = self.plants.partition_point(|plant| plant.seen_crown_m.x < here_m - 1.0);
        let mut sightings = Vec::new();
        for plant in self.plants[first..].iter().take(7).filter(|plant| plant.is_standing) {
            let (radius_m, dome_height_m) =
                (plant.seen_diameter_m / 2.0, plant.seen_diameter_m * 0.38);
            let rim_m = plant.seen_crown_m - Vector3::z() * dome_height_m
                + scatter(dice, CROWN_SD_M[1] * self.flaws);
            let rim_centre = camera_from_field.apply(rim_m.into());
            let outside_m = rim_centre.y.abs() + radius_m - half_view * rim_centre.z;
            if outside_m > 1.8 * radius_m
                || rim_centre.x.abs() > half_view * rim_centre.z + radius_m
                || self.fails(dice, MISSED_VIEWS)
            {
                continue;
            }
            let diameter_m =
                plant.seen_diameter_m * f64::from(1.0 + dice.normal(SIZE_SD[1] * self.flaws));
            let size = Size {
                diameter_m,
                diameter_sd_m: 0.025 * diameter_m * f64::from(self.flaws.max(0.01)),
                longest_m: diameter_m,
                shortest_m: diameter_m,
                visible_fraction: 0.85,
                discoloured_fraction: 0.0,
            };
            let size = match (outside_m > 0.3 * radius_m, self.fails(dice, UNSIZED_VIEWS)) {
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
        if self.fails(dice, FALSE_BOXES) {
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
