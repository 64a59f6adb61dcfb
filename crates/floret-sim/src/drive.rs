//! How the machine and its camera really move, and what the odometry makes of it.

use std::f64::consts::TAU;

use floret_core::frames::{Camera, Ground, Machine, Point, Transform};
use floret_core::motion::OdometrySample;
use floret_core::mount::machine_from_camera;
use floret_core::time::Timestamp;
use nalgebra::{Isometry3, Point3, Translation3, UnitQuaternion, Vector3};

use crate::manoeuvres::Manoeuvres;
use crate::noise::{Dice, white};
use crate::scenario::Scenario;
use crate::shift;

const RATE_HZ: f64 = 30.0;
const START: Timestamp = Timestamp::from_nanos(1_780_000_000_000_000_000);
/// Odometry has its own phase, so no frame finds a pose with its own stamp.
const ODOMETRY_LEAD_S: f64 = 0.011;
/// A driver acts this long after the advice changes, and the ground moves the speed by this share.
const REACTION_S: f64 = 0.5;
const UNSTEADINESS: f64 = 0.1;
const KNOCK_S: f64 = 0.1;

pub fn frame_time_s(index: usize) -> f64 {
    index as f64 / RATE_HZ
}

pub fn frame_stamp(index: usize) -> Timestamp {
    START.plus_seconds(frame_time_s(index))
}

/// Two sines whose sum never repeats within a run.
struct Wobble([(f64, f64, f64); 2]);

impl Wobble {
    fn new(dice: &mut Dice, peak: f64, low_frequency: f32, high_frequency: f32) -> Self {
        Self([0.6, 0.4].map(|share| {
            let frequency = dice.between(low_frequency, high_frequency);
            (peak * share, f64::from(frequency) * TAU, f64::from(dice.angle()))
        }))
    }

    fn peak(&self) -> f64 {
        self.0.iter().map(|(size, ..)| size).sum()
    }

    fn at(&self, t: f64) -> f64 {
        self.0.iter().map(|(size, rate, phase)| size * (rate * t + phase).sin()).sum()
    }
}

/// What a calibration should find.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct TrueRig {
    pub position_m: [f64; 3],
    pub turn_deg: [f64; 3],
    pub clock_offset_s: f64,
    pub odometry_scale: f64,
}

pub struct Drive {
    scenario: Scenario,
    manoeuvres: Option<Manoeuvres>,
    has_driver: bool,
    // These follow time.
    surge_m: Wobble,
    shake_deg: [Wobble; 3],
    bounce_m: Wobble,
    // These follow distance.
    weave_m: Wobble,
    roll_deg: Wobble,
    pitch_deg: Wobble,
    slip_m: [Wobble; 2],
    /// The mount as it is, a little off what its calibration says.
    mount_m: [f64; 3],
    mount_deg: [f64; 3],
    odometry_scale: f64,
    odometry_drift_rad_per_m: f64,
    odometry_clock_error_s: f64,
    /// The part of the scenario's slip that comes and goes with the soil.
    patchy_slip_m: Wobble,
    salt: u32,
    /// Each with when it begins, and its turn about the machine's axes.
    knocks_deg: Vec<(f64, [f64; 3])>,
}

impl Drive {
    pub(crate) fn new(seed: u64, scenario: &Scenario, length_m: f64) -> Self {
        let path_m = if scenario.is_shift { shift::path_m(length_m) } else { length_m };
        let dice = &mut Dice::new(seed, 2);
        let speed_m_per_s = scenario.speed_m_per_s;
        let roughness = 0.5 + 0.6 * speed_m_per_s;
        Self {
            scenario: *scenario,
            surge_m: Wobble::new(dice, 0.02 * speed_m_per_s, 0.3, 0.9),
            shake_deg: [0.3, 0.3, 0.1].map(|deg| Wobble::new(dice, deg * roughness, 6.0, 24.0)),
            bounce_m: Wobble::new(dice, 0.003 * roughness, 2.0, 9.0),
            weave_m: Wobble::new(dice, 0.025, 0.08, 0.2),
            roll_deg: Wobble::new(dice, 0.9, 0.2, 0.6),
            pitch_deg: Wobble::new(dice, 0.4, 0.2, 0.6),
            slip_m: [0.004, 0.003].map(|m| Wobble::new(dice, m, 0.2, 0.8)),
            mount_m: [0.0, 0.0, scenario.camera_height_m]
                .map(|m| m + f64::from(dice.normal(0.0015))),
            mount_deg: scenario.mount_deg.map(|deg| deg + f64::from(dice.normal(0.15))),
            odometry_scale: 1.0 + f64::from(dice.within(0.01)),
            odometry_drift_rad_per_m: f64::from(dice.within(0.001)),
            odometry_clock_error_s: f64::from(dice.normal(0.002)),
            patchy_slip_m: Wobble::new(dice, 0.6 * scenario.slip, 0.08, 0.2),
            salt: dice.salt(),
            manoeuvres: scenario.manoeuvres.then(|| Manoeuvres::new(dice, path_m)),
            has_driver: false,
            knocks_deg: Vec::new(),
        }
    }

    pub fn rig(&self) -> TrueRig {
        TrueRig {
            position_m: self.mount_m,
            turn_deg: self.mount_deg,
            clock_offset_s: -self.odometry_clock_error_s,
            odometry_scale: 1.0 / (self.odometry_scale + self.scenario.slip),
        }
    }

    /// Hands the speed to a driver, from a standstill at the start of the row.
    pub fn hand_over(&mut self) {
        (self.manoeuvres, self.has_driver) = (Some(Manoeuvres::standing()), true);
    }

    /// Shows the driver, if there is one, the advice. This settles the drive for half a second from `now`.
    pub fn advise(&mut self, now: Timestamp, speed_m_per_s: f64) {
        let unsteady = |time_s| UNSTEADINESS * self.surge_m.at(time_s) / self.surge_m.peak();
        if let Some(manoeuvres) = self.manoeuvres.as_mut().filter(|_| self.has_driver) {
            let until_s = now.seconds_since(START) + REACTION_S;
            manoeuvres.follow(until_s, |time_s| speed_m_per_s * (1.0 + unsteady(time_s)));
        }
    }

    /// Turns the camera on its mount, over a tenth of a second, by roll, pitch and yaw.
    pub fn knock(&mut self, when: Timestamp, turn_deg: [f64; 3]) {
        self.knocks_deg.push((when.seconds_since(START), turn_deg));
    }

    /// False on a headland, where the implement is lifted.
    pub fn is_in_row(&self, now: Timestamp) -> bool {
        // The driver disarms just before lifting, and arms once it is down again.
        [-0.3, 0.0, 0.3].iter().all(|s| self.place_m(now.seconds_since(START) + s).1 == 0.0)
    }

    /// When the machine's origin is first `x_m` along the row.
    pub fn passing(&self, x_m: f64) -> Timestamp {
        START.plus_seconds(self.time_s(x_m))
    }

    pub(crate) fn along_m(&self, when: Timestamp) -> f64 {
        self.place_m(when.seconds_since(START)).0
    }

    pub(crate) fn machine_from_field(&self, when: Timestamp) -> Transform<Machine, Ground> {
        self.field_from_machine(when.seconds_since(START)).inverse()
    }

    pub(crate) fn on_machine(&self, field_m: Point3<f64>, when: Timestamp) -> Point<Machine> {
        self.machine_from_field(when).apply(field_m.into())
    }

    /// How far along the row the machine is, and how far round a headland turn.
    pub(crate) fn place_m(&self, time_s: f64) -> (f64, f64) {
        let path_m = self.distance_m(time_s);
        if self.scenario.is_shift { shift::place_m(path_m) } else { (path_m, 0.0) }
    }

    /// The share of the daylight that reaches the crop.
    pub(crate) fn light(&self, time_s: f64) -> f32 {
        if self.scenario.is_shift { shift::light(self.place_m(time_s).0) } else { 1.0 }
    }

    fn distance_m(&self, time_s: f64) -> f64 {
        match &self.manoeuvres {
            Some(manoeuvres) => manoeuvres.distance_m(time_s),
            None => {
                self.scenario.speed_m_per_s * time_s + self.surge_m.at(time_s)
                    - self.surge_m.at(0.0)
            }
        }
    }

    fn time_s(&self, x_m: f64) -> f64 {
        let distance_m = if self.scenario.is_shift { shift::path_m(x_m) } else { x_m };
        match &self.manoeuvres {
            Some(manoeuvres) => manoeuvres.time_s(distance_m),
            None => (0..8).fold(0.0, |t, _| {
                t + (distance_m - self.distance_m(t)) / self.scenario.speed_m_per_s
            }),
        }
    }

    pub(crate) fn frames_to(&self, distance_m: f64) -> usize {
        (self.time_s(distance_m) * RATE_HZ) as usize + 1
    }

    pub(crate) fn drops_frame(&self, index: usize) -> bool {
        white(index as u32, 0, self.salt).abs() < self.scenario.dropped_frames
            || (self.scenario.sensor.is_halved && index % 2 == 1)
    }

    /// A point's true place on the machine as it first passes, carried to the ground by the
    /// odometry of that instant.
    pub(crate) fn in_odom(&self, field_m: Point3<f64>) -> Point3<f64> {
        let time_s = self.time_s(field_m.x);
        *(self.odom_from_machine(time_s) * self.field_from_machine(time_s).inverse())
            .apply(field_m.into())
    }

    fn heading_rad(&self, distance_m: f64) -> f64 {
        (self.weave_m.at(distance_m + 0.005) - self.weave_m.at(distance_m - 0.005)) / 0.01
    }

    /// `Ground` is the true field here, which odometry only approximates.
    pub(crate) fn field_from_machine(&self, time_s: f64) -> Transform<Ground, Machine> {
        let (x_m, turned_m) = self.place_m(time_s);
        let [roll, pitch] = [&self.roll_deg, &self.pitch_deg].map(|deg| deg.at(x_m).to_radians());
        let turn = UnitQuaternion::from_euler_angles(roll, pitch, self.heading_rad(x_m));
        let in_row = Isometry3::from_parts(Translation3::new(x_m, self.weave_m.at(x_m), 0.0), turn);
        (in_row * shift::turn(turned_m) * shift::lift(turned_m)).into()
    }

    pub(crate) fn field_from_camera(&self, time_s: f64) -> Transform<Ground, Camera> {
        let [x_m, y_m, z_m] = self.mount_m;
        let knocked_deg = |axis: usize| -> f64 {
            let share = |began_s: f64| ((time_s - began_s) / KNOCK_S).clamp(0.0, 1.0);
            self.knocks_deg.iter().map(|(began_s, deg)| share(*began_s) * deg[axis]).sum()
        };
        let turn_deg =
            [0, 1, 2].map(|i| self.mount_deg[i] + self.shake_deg[i].at(time_s) + knocked_deg(i));
        self.field_from_machine(time_s)
            * machine_from_camera([x_m, y_m, z_m + self.bounce_m.at(time_s)], turn_deg)
    }

    /// Wheel odometry: flat, so blind to roll and pitch, with a wrong scale, slip and drift.
    fn odom_from_machine(&self, time_s: f64) -> Transform<Ground, Machine> {
        let (true_m, turned_m) = self.place_m(time_s);
        let slipped_m = true_m * self.scenario.slip + self.patchy_slip_m.at(true_m)
            - self.patchy_slip_m.at(0.0);
        let along_m = true_m * self.odometry_scale + self.slip_m[0].at(true_m) + slipped_m;
        let across_m = self.weave_m.at(true_m) + self.slip_m[1].at(true_m);
        let drift = self.odometry_drift_rad_per_m * along_m;
        let chord = Isometry3::rotation(Vector3::z() * drift / 2.0);
        let turn =
            UnitQuaternion::from_euler_angles(0.0, 0.0, drift / 2.0 + self.heading_rad(true_m));
        // A steady drift makes the row an arc, whose chord is shorter than it is.
        let chord_m = along_m * nalgebra::ComplexField::sinc(drift / 2.0);
        let across = nalgebra::Rotation3::new(Vector3::z() * drift / 2.0) * Vector3::y();
        let in_row = chord
            * Isometry3::from_parts((Vector3::x() * chord_m + across * across_m).into(), turn);
        let mut headland = shift::turn(turned_m);
        headland.translation.vector *= self.odometry_scale + self.scenario.slip;
        (in_row * headland).into()
    }

    /// Sample `index` comes just before frame `index`.
    pub fn odometry(&self, index: usize) -> OdometrySample {
        let stamp_s = frame_time_s(index) - ODOMETRY_LEAD_S;
        let ground_from_machine = self.odom_from_machine(stamp_s + self.odometry_clock_error_s);
        OdometrySample { stamp: START.plus_seconds(stamp_s), ground_from_machine }
    }
}
