//! A machine that passes heads which perception sees perfectly, in simulated time.

use std::collections::BTreeMap;

use floret_core::engine::{Core, Input};
use floret_core::frames::Point;
use floret_core::mass::MassModel;
use floret_core::observation::{Observation, Sighting};
use floret_core::odometry::OdometrySample;
use floret_core::params::{Params, Value};
use floret_core::plan::{HarvestPlan, Head, Target};
use floret_core::sizing::{Measurement, Size, Unsized};
use floret_core::time::Timestamp;
use nalgebra::Isometry3;

const FRAME_S: f64 = 1.0 / 30.0;
const HALF_VIEW_M: f64 = 0.14;

#[derive(Clone)]
pub struct Plant {
    pub crown_m: [f64; 3],
    pub size: Result<Size, Unsized>,
    pub class: &'static str,
}

pub fn plant(x_m: f64, diameter_mm: f64, sd_mm: f64) -> Plant {
    let diameter_m = diameter_mm / 1e3;
    let size = Size {
        diameter_m,
        diameter_sd_m: sd_mm / 1e3,
        longest_m: diameter_m * 1.05,
        shortest_m: diameter_m * 0.95,
        visible_fraction: 1.0,
        discoloured_fraction: 0.0,
    };
    Plant { crown_m: [x_m, 0.0, 0.55], size: Ok(size), class: "broccoli" }
}

pub struct Drive {
    pub core: Core,
    pub plants: Vec<Plant>,
    pub now: Timestamp,
    pub x_m: f64,
    pub has_camera: bool,
    pub has_odometry: bool,
    pub depth_fill: f64,
    pub odometry_offset_m: f64,
    pub odometry_clock_offset_s: f64,
    /// The last state of everything that was ever a target.
    pub targets: BTreeMap<u64, Target>,
    params: Params,
}

impl Drive {
    /// Armed, with the camera 1 m up.
    pub fn new(plants: Vec<Plant>, changes: &[(&str, Value)]) -> Self {
        let changes = changes.iter().cloned().chain([("mount.height_m", Value::Number(1.0))]);
        let params =
            Params::default().with(changes.map(|(name, value)| (name.into(), value))).unwrap();
        let (mut core, now) =
            (Core::new(params.clone(), MassModel::default()), Timestamp::from_nanos(1 << 60));
        core.step(now, Input::Arm(7));
        Self {
            core,
            plants,
            now,
            x_m: 0.0,
            has_camera: true,
            has_odometry: true,
            depth_fill: 0.9,
            odometry_offset_m: 0.0,
            odometry_clock_offset_s: 0.0,
            targets: BTreeMap::new(),
            params,
        }
    }

    /// Odometry for each frame comes just after it.
    pub fn go(&mut self, speed_m_per_s: f64, seconds: f64) -> HarvestPlan {
        for _ in 0..(seconds / FRAME_S).round() as usize {
            let input =
                if self.has_camera { Input::Observation(self.observe()) } else { Input::Tick };
            self.core.step(self.now, input);
            self.pass(speed_m_per_s, 0.3 * FRAME_S);
            if self.has_odometry {
                let ground_from_machine =
                    Isometry3::translation(self.x_m + self.odometry_offset_m, 0.0, 0.0).into();
                let stamp = self.now.plus_seconds(self.odometry_clock_offset_s);
                self.core
                    .step(self.now, Input::Odometry(OdometrySample { stamp, ground_from_machine }));
            }
            self.targets.extend(
                self.core.plan().targets.into_iter().map(|target| (target.head_id, target)),
            );
            self.pass(speed_m_per_s, 0.7 * FRAME_S);
        }
        self.core.plan()
    }

    pub fn finish(self) -> Vec<Head> {
        self.core.finish()
    }

    fn pass(&mut self, speed_m_per_s: f64, seconds: f64) {
        self.now = self.now.plus_seconds(seconds);
        self.x_m += speed_m_per_s * seconds;
    }

    fn observe(&self) -> Observation {
        let camera_from_machine = self.params.mount.machine_from_camera().inverse();
        let in_view =
            self.plants.iter().filter(|plant| (plant.crown_m[0] - self.x_m).abs() < HALF_VIEW_M);
        let sightings = in_view.map(|Plant { crown_m: [x_m, y_m, z_m], size, class }| {
            let rim_centre =
                camera_from_machine.apply(Point::new(x_m - self.x_m, *y_m, z_m - 0.05));
            let size = size.map(|size| Measurement {
                size,
                rim_centre,
                dome_height_m: 0.05,
                outline_px: vec![],
                rim_px: vec![],
            });
            Sighting {
                score: 0.9,
                class: class.to_string(),
                direction: rim_centre.coords / rim_centre.z,
                size,
            }
        });
        Observation { stamp: self.now, sightings: sightings.collect(), depth_fill: self.depth_fill }
    }
}
