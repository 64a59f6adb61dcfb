//! Every parameter, declared once. Validation, `config/floret.yaml` and the reference page all
//! come from the table in `declarations`.

mod declarations;
mod value;

use std::ops::RangeInclusive;

pub use declarations::*;
use nalgebra::{Rotation2, Vector2};
pub use value::{CameraSource, Cues, Device, GradedDiameter, Kind, Name, Value};

use crate::frames::{self, Machine, Point, Transform};

/// The key and the value by which a parameter file that Floret wrote says what form it has.
pub const FORMAT_VERSION: (&str, u32) = ("format_version", 1);

/// The endings of names, the longer first, and the units that they stand for.
const UNITS: [(&str, &str); 9] = [
    ("_m_per_s", "m/s"),
    ("_mm", "mm"),
    ("_m", "m"),
    ("_ms", "ms"),
    ("_s", "s"),
    ("_deg", "degrees"),
    ("_px", "pixels"),
    ("_hz", "Hz"),
    ("_mb", "MB"),
];

pub type Change = (String, Value);

/// When a running node takes a new value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Tunable {
    #[strum(to_string = "at any time")]
    Live,
    /// It would move, or withdraw, heads that the cutter has been promised.
    #[strum(to_string = "while disarmed")]
    Disarmed,
    #[strum(to_string = "at start-up")]
    Restart,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ParamError {
    #[error("there is no parameter {name:?}; did you mean {nearest:?}?")]
    Unknown { name: String, nearest: &'static str },
    #[error("{name} is {value}; it must be {expected}")]
    WrongType { name: &'static str, value: Value, expected: String },
    #[error("{name} is {value}; it must be from {} to {}", .range.start(), .range.end())]
    OutOfRange { name: &'static str, value: Value, range: RangeInclusive<f64> },
    #[error(
        "grade.min_diameter_mm is {min_mm}; it must be below grade.max_diameter_mm, which is {max_mm}"
    )]
    EmptyBand { min_mm: f64, max_mm: f64 },
    #[error(
        "grade.bounds_mm is {bounds_mm:?}; it must rise, and have one entry fewer than \
         grade.names, which has {names}"
    )]
    Grades { bounds_mm: Vec<f64>, names: usize },
    #[error(
        "cutter.min_height_m is {min_m}; it must be below cutter.max_height_m, which is {max_m}"
    )]
    NoReach { min_m: f64, max_m: f64 },
    #[error("only one of reference.length_mm and reference.length_px is set; a scale needs both")]
    HalfReference,
    #[error("format_version is {0}, which this release does not know; use a newer Floret")]
    Version(Value),
    #[error("format_version is {0}; it must be a number, without quotes")]
    VersionIsNoNumber(Value),
}

pub struct Declaration {
    /// Ends in the unit, where there is one.
    pub name: &'static str,
    pub range: Option<RangeInclusive<f64>>,
    pub tunable: Tunable,
    pub kind: Kind,
    doc: &'static str,
    expected: fn() -> String,
    get: fn(&Params) -> Value,
    set: fn(&mut Params, &Value) -> Option<()>,
}

impl Declaration {
    pub fn of(name: &str) -> Option<&'static Self> {
        DECLARATIONS.iter().find(|declaration| declaration.name == name)
    }

    pub fn unit(&self) -> Option<&'static str> {
        UNITS.into_iter().find(|(ending, _)| self.name.ends_with(ending)).map(|(_, unit)| unit)
    }

    pub fn description(&self) -> &'static str {
        self.doc.trim()
    }

    pub fn value_in(&self, params: &Params) -> Value {
        (self.get)(params)
    }
}

/// How much of a run has to be done again when a parameter changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Deciding,
    Measuring,
    Detecting,
}

impl Stage {
    pub fn of(name: &str) -> Self {
        match name.split_once('.').unwrap_or_default() {
            ("detector" | "topics", _)
            | ("roi", "width_fraction" | "exclusion_mask")
            | ("camera", "rate_hz")
            | ("mount", "yaw_deg") => Self::Detecting,
            ("camera" | "reference" | "frames" | "motion" | "sizing", _)
            | ("grade", "discoloured_hue_deg") => Self::Measuring,
            _ => Self::Deciding,
        }
    }
}

impl Params {
    /// These parameters with all of the changes applied in order, or the first reason to refuse them.
    pub fn with(&self, changes: impl IntoIterator<Item = Change>) -> Result<Self, ParamError> {
        let (mut params, changes) = (self.clone(), Vec::from_iter(changes));
        Self::check_version(&changes)?;
        for (name, value) in changes.into_iter().filter(|(name, _)| name != FORMAT_VERSION.0) {
            params.set(name, value)?;
        }
        let Grade { min_diameter_mm: min_mm, max_diameter_mm: max_mm, bounds_mm, names, .. } =
            &params.grade;
        if min_mm >= max_mm {
            return Err(ParamError::EmptyBand { min_mm: *min_mm, max_mm: *max_mm });
        }
        if bounds_mm.len() + 1 != names.len() || !bounds_mm.is_sorted_by(|a, b| a < b) {
            return Err(ParamError::Grades { bounds_mm: bounds_mm.clone(), names: names.len() });
        }
        let Cutter { min_height_m: min_m, max_height_m: max_m, .. } = params.cutter;
        if min_m >= max_m {
            return Err(ParamError::NoReach { min_m, max_m });
        }
        if params.reference.length_mm.is_some() != params.reference.length_px.is_some() {
            return Err(ParamError::HalfReference);
        }
        Ok(params)
    }

    /// It comes before all else, since a later release may have parameters that this one lacks.
    pub fn check_version(changes: &[Change]) -> Result<(), ParamError> {
        let (key, known) = (FORMAT_VERSION.0, Value::Number(FORMAT_VERSION.1.into()));
        match changes.iter().find(|(name, value)| name == key && *value != known) {
            None => Ok(()),
            Some((_, value @ Value::Number(_))) => Err(ParamError::Version(value.clone())),
            Some((_, value)) => Err(ParamError::VersionIsNoNumber(value.clone())),
        }
    }

    /// Where to send the cutter for its knife to land on this point of the machine.
    pub fn as_cutter_has_it(&self, point: Point<Machine>) -> Point<Machine> {
        let Self { mount, cutter, .. } = self;
        let camera_m = Vector2::new(mount.x_m, mount.y_m);
        let from_camera_m = point.xy().coords - camera_m - Vector2::y() * cutter.side_offset_m;
        let sent_m = camera_m + Rotation2::new(-cutter.heading_deg.to_radians()) * from_camera_m;
        Point::new(sent_m.x, sent_m.y, point.z - cutter.height_offset_m)
    }

    /// Where along the machine that arm's knife is.
    pub fn knife_x_m(&self, arm: usize) -> f64 {
        self.mount.x_m - self.cutter.distance_m - self.cutter.setback_m(arm)
    }

    /// Whether an arm can bring its knife to that place: sideways, and its height.
    pub fn reaches(&self, knife_m: Vector2<f64>) -> bool {
        let Self { mount, cutter, .. } = self;
        let is_level = (cutter.min_height_m..=cutter.max_height_m).contains(&knife_m.y);
        (knife_m.x - mount.y_m).abs() <= cutter.side_reach_m
            && (is_level || mount.height_m.is_none())
    }

    /// What makes `other` into these.
    pub fn changes_from(&self, other: &Self) -> Vec<Change> {
        let pairs = self.as_changes().zip(other.as_changes()).filter(|(own, other)| own != other);
        pairs.map(|(own, _)| own).collect()
    }

    /// What makes any others into these.
    pub fn as_changes(&self) -> impl Iterator<Item = Change> {
        self.values().map(|(name, value)| (name.into(), value))
    }

    pub fn values(&self) -> impl Iterator<Item = (&'static str, Value)> {
        DECLARATIONS.iter().map(|declaration| (declaration.name, declaration.value_in(self)))
    }

    fn set(&mut self, name: String, value: Value) -> Result<(), ParamError> {
        let Some(declaration) = Declaration::of(&name) else {
            let likeness = |known: &&str| strsim::sorensen_dice(known, &name.to_lowercase());
            let known = DECLARATIONS.iter().map(|declaration| declaration.name);
            let nearest =
                known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
            return Err(ParamError::Unknown { name, nearest });
        };
        let name = declaration.name;
        if let Some(range) = declaration.range.clone()
            && !value.numbers().iter().all(|number| range.contains(number))
        {
            return Err(ParamError::OutOfRange { name, value, range });
        }
        (declaration.set)(self, &value).ok_or_else(|| ParamError::WrongType {
            name,
            value,
            expected: (declaration.expected)(),
        })
    }
}

impl Mount {
    /// The height that stands in until one is stated.
    const ASSUMED_HEIGHT_M: f64 = 1.0;

    /// Refuses a pose that the parameters could not state.
    pub fn at(pose: &Transform<Machine, frames::Camera>) -> Result<Self, ParamError> {
        let position_m: [f64; 3] = pose.isometry().translation.into();
        let turn_deg = crate::mount::turn_deg(&pose.isometry().rotation);
        let names = ["x_m", "y_m", "height_m", "roll_deg", "pitch_deg", "yaw_deg"];
        let values = position_m.into_iter().chain(turn_deg).map(Value::Number);
        Ok(Params::default()
            .with(names.iter().map(|name| format!("mount.{name}")).zip(values))?
            .mount)
    }

    /// Whether the row runs across the image, and not up it.
    pub fn is_sideways(&self) -> bool {
        (45.0..135.0).contains(&self.yaw_deg.abs())
    }

    pub fn machine_from_camera(&self) -> Transform<Machine, frames::Camera> {
        let position_m = [self.x_m, self.y_m, self.height_m.unwrap_or(Self::ASSUMED_HEIGHT_M)];
        crate::mount::machine_from_camera(position_m, [self.roll_deg, self.pitch_deg, self.yaw_deg])
    }
}

impl Cutter {
    /// Behind the first arm.
    pub fn setback_m(&self, arm: usize) -> f64 {
        arm as f64 * self.arm_spacing_m
    }

    /// A head must be out of the picture, and measured, before it can be committed.
    pub fn commit_m(&self) -> f64 {
        self.commit_distance_m.min(self.distance_m / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(name: &str, value: Value) -> String {
        Params::default().with([(name.into(), value)]).unwrap_err().to_string()
    }

    #[test]
    fn every_default_passes_its_own_validation() {
        let defaults = Params::default();
        assert_eq!(defaults.with(defaults.as_changes()), Ok(defaults.clone()));
    }

    #[test]
    fn a_later_releases_file_is_named_as_that_whatever_else_it_holds() {
        let changes =
            ["cutter.laser_w", FORMAT_VERSION.0].map(|key| (key.into(), Value::Number(2.0)));
        assert_eq!(Params::default().with(changes), Err(ParamError::Version(Value::Number(2.0))));
    }

    #[test]
    fn a_misspelt_name_is_answered_with_the_right_one() {
        for typed in ["grade.min_diamter_mm", "min_diameter_mm", "Grade.Min_Diameter"] {
            assert!(refusal(typed, Value::Number(90.0)).ends_with("\"grade.min_diameter_mm\"?"));
        }
    }

    #[test]
    fn a_bad_value_is_refused_with_what_would_do() {
        assert!(refusal("grade.min_diameter_mm", Value::Number(0.1)).contains("from 20 to 400"));
        assert!(refusal("grade.min_diameter_mm", Value::Number(f64::NAN)).contains("from 20"));
        assert!(refusal("grade.min_diameter_mm", Value::Number(250.0)).contains("below grade.max"));
        assert!(refusal("detector.device", Value::Text("gpu".into())).contains("cuda, tensorrt"));
    }

    #[test]
    fn a_band_may_move_past_its_old_end_in_one_change() {
        let changes = [("grade.min_diameter_mm", 210.0), ("grade.max_diameter_mm", 260.0)];
        let params =
            Params::default().with(changes.map(|(name, mm)| (name.into(), Value::Number(mm))));
        assert_eq!(params.unwrap().grade.min_diameter_mm, 210.0);
    }
}
