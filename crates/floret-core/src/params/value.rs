//! Parameter values as users write them, and the Rust types that they become.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Unset,
    Flag(bool),
    Number(f64),
    Text(String),
    List(Vec<Value>),
}

impl Value {
    pub(super) fn numbers(&self) -> Vec<f64> {
        match self {
            Self::Number(number) => vec![*number],
            Self::List(items) => items.iter().flat_map(Self::numbers).collect(),
            _ => Vec::new(),
        }
    }
}

/// As YAML.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unset => write!(f, "null"),
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::Number(number) => write!(f, "{number:?}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::List(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// A parameter's type, as far as ROS tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Flag,
    Whole,
    Number,
    Text,
    Numbers,
    Texts,
}

/// A type that a parameter can have.
pub(super) trait Setting: Sized {
    const KIND: Kind;
    /// What to write, as in "expected a number".
    fn expected() -> String;
    fn read(value: &Value) -> Option<Self>;
    fn write(&self) -> Value;
}

macro_rules! plain_settings {
    ($($type:ty: $variant:ident, $expected:literal;)*) => {$(
        impl Setting for $type {
            const KIND: Kind = Kind::$variant;

            fn expected() -> String {
                $expected.into()
            }

            fn read(value: &Value) -> Option<Self> {
                if let Value::$variant(inner) = value { Some(inner.to_owned()) } else { None }
            }

            fn write(&self) -> Value {
                Value::$variant(self.to_owned())
            }
        }
    )*};
}

plain_settings! {
    bool: Flag, "true or false";
    f64: Number, "a number, without quotes";
    String: Text, "text";
}

impl Setting for usize {
    const KIND: Kind = Kind::Whole;

    fn expected() -> String {
        "a whole number".into()
    }

    fn read(value: &Value) -> Option<Self> {
        f64::read(value).filter(|number| number.fract() == 0.0).map(|number| number as Self)
    }

    fn write(&self) -> Value {
        Value::Number(*self as f64)
    }
}

/// Text that may be all digits, as a serial number is. YAML then hands it over as a number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Name(pub String);

impl Setting for Name {
    const KIND: Kind = Kind::Text;

    fn expected() -> String {
        String::expected()
    }

    fn read(value: &Value) -> Option<Self> {
        String::read(value).or_else(|| Some(usize::read(value)?.to_string())).map(Self)
    }

    fn write(&self) -> Value {
        self.0.write()
    }
}

impl<T: Setting> Setting for Option<T> {
    const KIND: Kind = T::KIND;

    fn expected() -> String {
        T::expected()
    }

    fn read(value: &Value) -> Option<Self> {
        if *value == Value::Unset { Some(None) } else { T::read(value).map(Some) }
    }

    fn write(&self) -> Value {
        self.as_ref().map_or(Value::Unset, T::write)
    }
}

impl<T: Setting> Setting for Vec<T> {
    const KIND: Kind = if matches!(T::KIND, Kind::Text) { Kind::Texts } else { Kind::Numbers };

    fn expected() -> String {
        format!("a list in square brackets, each item {}", T::expected())
    }

    fn read(value: &Value) -> Option<Self> {
        match value {
            Value::List(items) => items.iter().map(T::read).collect(),
            // ROS cannot give an empty list a type, and passes it on as unset.
            Value::Unset => Some(Vec::new()),
            _ => None,
        }
    }

    fn write(&self) -> Value {
        Value::List(self.iter().map(T::write).collect())
    }
}

/// Declares an enum whose variants users write in lower case.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($variant:ident),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantNames)]
        #[strum(serialize_all = "lowercase", ascii_case_insensitive)]
        pub enum $name { $($variant),* }

        impl Setting for $name {
            const KIND: Kind = Kind::Text;

            fn expected() -> String {
                format!("one of {}", <Self as strum::VariantNames>::VARIANTS.join(", "))
            }

            fn read(value: &Value) -> Option<Self> {
                String::read(value)?.parse().ok()
            }

            fn write(&self) -> Value {
                Value::Text(self.to_string())
            }
        }
    };
}

choice! {
    /// Where the node's images come from.
    CameraSource { Topics, RealSense, Webcam }
}

choice! {
    /// Where the network runs.
    Device { Auto, Cpu, Cuda, TensorRt }
}

choice! {
    /// What tells the tracker that two sightings are of one head.
    Cues { Position, Appearance, Both }
}

choice! {
    /// Which of a head's diameters the size band applies to.
    GradedDiameter { Mean, Longest }
}
