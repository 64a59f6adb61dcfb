//! Parameters as `rcl_interfaces` has them.

use anyhow::{Result, bail};
use floret_core::params::{Change, Declaration, Kind, Tunable, Value};
use r2r::rcl_interfaces::msg::{
    FloatingPointRange, IntegerRange, Parameter, ParameterDescriptor, ParameterValue,
};

const NOT_SET: u8 = 0;
const BOOL: u8 = 1;
const INTEGER: u8 = 2;
const DOUBLE: u8 = 3;
const STRING: u8 = 4;
const INTEGER_ARRAY: u8 = 7;
const DOUBLE_ARRAY: u8 = 8;
const STRING_ARRAY: u8 = 9;

pub const USE_SIM_TIME: &str = "use_sim_time";

pub fn read(Parameter { name, value }: &Parameter) -> Result<Change> {
    let numbers =
        |numbers: &mut dyn Iterator<Item = f64>| Value::List(numbers.map(Value::Number).collect());
    let value = match value.type_ {
        NOT_SET => Value::Unset,
        BOOL => Value::Flag(value.bool_value),
        INTEGER => Value::Number(value.integer_value as f64),
        DOUBLE => Value::Number(value.double_value),
        // `ros2 param load` sends this for what `ros2 param dump` found unset.
        STRING if value.string_value == "None" && type_of(name) == DOUBLE => Value::Unset,
        STRING => Value::Text(value.string_value.clone()),
        INTEGER_ARRAY => numbers(&mut value.integer_array_value.iter().map(|whole| *whole as f64)),
        DOUBLE_ARRAY => numbers(&mut value.double_array_value.iter().copied()),
        STRING_ARRAY => {
            Value::List(value.string_array_value.iter().cloned().map(Value::Text).collect())
        }
        // An empty list has no type of its own, and the standard tools give it this one.
        _ if value.bool_array_value.is_empty() && value.byte_array_value.is_empty() => {
            Value::List(Vec::new())
        }
        _ => bail!("{name} is a list of flags or bytes, which no parameter takes"),
    };
    Ok((name.clone(), value))
}

pub fn write((name, value): Change) -> Parameter {
    let mut message = ParameterValue { type_: type_of(&name), ..Default::default() };
    match value {
        Value::Unset => message.type_ = NOT_SET,
        Value::Flag(flag) => message.bool_value = flag,
        Value::Number(whole) if message.type_ == INTEGER => message.integer_value = whole as i64,
        Value::Number(number) => message.double_value = number,
        Value::Text(text) => message.string_value = text,
        Value::List(items) => items.into_iter().for_each(|item| match item {
            Value::Number(number) => message.double_array_value.push(number),
            Value::Text(text) => message.string_array_value.push(text),
            _ => {}
        }),
    }
    Parameter { name, value: message }
}

pub fn describe(name: &str) -> ParameterDescriptor {
    let mut descriptor =
        ParameterDescriptor { name: name.into(), type_: type_of(name), ..Default::default() };
    if name == USE_SIM_TIME {
        (descriptor.description, descriptor.read_only) =
            ("Go by /clock, and mark the plan as simulated.".into(), true);
    }
    let Some(declaration @ Declaration { tunable, kind, range, .. }) = Declaration::of(name) else {
        return descriptor;
    };
    let unit = declaration.unit().map(|unit| format!("In {unit}. ")).unwrap_or_default();
    descriptor.description = declaration.description().into();
    descriptor.additional_constraints = format!("{unit}May be set {tunable}.");
    descriptor.read_only = *tunable == Tunable::Restart;
    match range.clone().map(|range| range.into_inner()) {
        Some((least, most)) if *kind == Kind::Whole => {
            descriptor.integer_range.push(IntegerRange {
                from_value: least as i64,
                to_value: most as i64,
                step: 1,
            });
        }
        Some((from_value, to_value)) => {
            descriptor.floating_point_range.push(FloatingPointRange {
                from_value,
                to_value,
                step: 0.0,
            });
        }
        None => {}
    }
    descriptor
}

pub fn type_of(name: &str) -> u8 {
    match Declaration::of(name).map(|declaration| declaration.kind) {
        Some(Kind::Flag) => BOOL,
        Some(Kind::Whole) => INTEGER,
        Some(Kind::Number) => DOUBLE,
        Some(Kind::Text) => STRING,
        Some(Kind::Numbers) => DOUBLE_ARRAY,
        Some(Kind::Texts) => STRING_ARRAY,
        None if name == USE_SIM_TIME => BOOL,
        None => NOT_SET,
    }
}
