//! The fixed test conditions. Weather, plants and calibration errors come from the seed.

use std::str::FromStr;

/// A stereo depth camera.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sensor {
    pub size_px: [u32; 2],
    pub focal_px: f64,
    pub distortion: [f64; 5],
    pub baseline_m: f32,
    pub min_range_m: f32,
    /// Matching error, in pixels of a depth image half as wide as the colour image.
    pub disparity_sd_px: f32,
    /// Its driver halves each image's size, and sends every other frame.
    pub is_halved: bool,
}

/// What comes with each colour image.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Delivery {
    Aligned,
    /// As a D435's own depth camera sees it.
    Unaligned,
    /// The right eye's picture, unrectified, and no depth.
    Stereo,
}

impl Sensor {
    pub const D435: Self = Self {
        size_px: [1280, 720],
        focal_px: 920.0,
        distortion: [0.06, -0.04, 0.001, -0.001, 0.0],
        baseline_m: 0.05,
        min_range_m: 0.28,
        disparity_sd_px: 0.12,
        is_halved: false,
    };
    pub const ZED2: Self = Self {
        size_px: [1920, 1080],
        focal_px: 1060.0,
        distortion: [0.0; 5],
        baseline_m: 0.12,
        min_range_m: 0.3,
        disparity_sd_px: 0.3,
        is_halved: false,
    };
    /// As its ROS driver has it until told otherwise.
    pub const ZED2_DEFAULT: Self = Self {
        size_px: [1280, 720],
        focal_px: 530.0,
        disparity_sd_px: 0.15,
        is_halved: true,
        ..Self::ZED2
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scenario {
    pub sensor: Sensor,
    pub delivery: Delivery,
    pub camera_height_m: f64,
    /// The camera's roll, pitch and yaw on the machine, as `mount.*` counts them.
    pub mount_deg: [f64; 3],
    pub speed_m_per_s: f64,
    pub plants: usize,
    /// Stops, rocking and reversing at 1 to 3 km/h, in place of a steady speed.
    pub manoeuvres: bool,
    /// How much farther the wheels turn than the machine goes.
    pub slip: f64,
    pub dropped_frames: f32,
    /// The least and the greatest.
    pub diameters_m: [f32; 2],
    /// With empty stretches, shade, and headlands that are turned on with the implement lifted.
    pub is_shift: bool,
    /// Soil and weeds alone, for as far as the plants would go.
    pub is_bare: bool,
}

/// Crowns stand 0.55 m high, so these rigs see them from 0.45, 0.35 and 1 m.
const RIGS: [(&str, Sensor, f64); 6] = [
    ("d435", Sensor::D435, 1.0),
    ("d435-low", Sensor::D435, 0.9),
    ("d435-high", Sensor::D435, 1.55),
    ("zed2", Sensor::ZED2, 1.0),
    ("zed2-low", Sensor::ZED2, 0.9),
    ("zed2-high", Sensor::ZED2, 1.55),
];
const SPEEDS_KM_PER_H: [u8; 3] = [1, 2, 3];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ScenarioError {
    #[error("there is no scenario {0:?}; choose one of: {names}", names = Scenario::names().join(", "))]
    Unknown(String),
    #[error("a rendered row has 1 to {max} plants, not {0}", max = Scenario::MAX_PLANTS)]
    Plants(usize),
}

impl Scenario {
    pub const MAX_PLANTS: usize = 300;
    const PLAIN: Self = Self {
        sensor: Sensor::D435,
        delivery: Delivery::Aligned,
        camera_height_m: 1.0,
        mount_deg: [0.0; 3],
        speed_m_per_s: 3.0 / 3.6,
        plants: 12,
        manoeuvres: false,
        slip: 0.0,
        dropped_frames: 0.0,
        diameters_m: [0.05, 0.22],
        is_shift: false,
        is_bare: false,
    };
    /// A healthy working day. Whoever drives it must disarm on the headlands.
    pub const SHIFT: Self = Self { manoeuvres: true, slip: 0.02, is_shift: true, ..Self::PLAIN };

    fn all() -> impl Iterator<Item = (String, Self)> {
        let steady = RIGS.into_iter().flat_map(|(rig, sensor, camera_height_m)| {
            SPEEDS_KM_PER_H.map(|km_per_h| {
                let speed_m_per_s = f64::from(km_per_h) / 3.6;
                let scenario = Self { sensor, camera_height_m, speed_m_per_s, ..Self::PLAIN };
                (format!("{rig}-{km_per_h}kmh"), scenario)
            })
        });
        let slipping = Self { slip: 0.05, ..Self::PLAIN };
        let stop_and_go = Self { manoeuvres: true, dropped_frames: 0.1, ..slipping };
        steady.chain([
            ("d435-slip".into(), slipping),
            ("d435-stop-and-go".into(), stop_and_go),
            ("zed2-default".into(), Self { sensor: Sensor::ZED2_DEFAULT, ..Self::PLAIN }),
        ])
    }

    pub fn names() -> Vec<String> {
        Self::all().map(|(name, _)| name).collect()
    }

    /// The first place for a plant, from `x_m` on.
    pub(crate) fn planted_m(&self, mut x_m: f64) -> f64 {
        while self.is_shift && crate::shift::is_bare(x_m) {
            x_m += 0.4;
        }
        x_m
    }

    pub fn with_plants(self, plants: usize) -> Result<Self, ScenarioError> {
        if !(1..=Self::MAX_PLANTS).contains(&plants) {
            return Err(ScenarioError::Plants(plants));
        }
        Ok(Self { plants, ..self })
    }
}

impl FromStr for Scenario {
    type Err = ScenarioError;

    fn from_str(wanted: &str) -> Result<Self, ScenarioError> {
        let found = Self::all().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        found.map(|(_, scenario)| scenario).ok_or_else(|| ScenarioError::Unknown(wanted.into()))
    }
}
