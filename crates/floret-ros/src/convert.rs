//! Between Floret's types and r2r's.

use anyhow::{Result, bail};
use floret_core::params::Value;
use floret_core::plan::{HarvestPlan, Target};
use floret_core::time::Timestamp;
use r2r::ParameterValue;
use r2r::builtin_interfaces::msg::Time;
use r2r::floret_interfaces::msg;
use r2r::geometry_msgs::msg::Point;
use r2r::std_msgs::msg::Header;

/// With no odometry, the ground frame is `base_link` at the first frame.
const OWN_GROUND_FRAME: &str = "floret_ground";

pub fn value(name: &str, parameter: &ParameterValue) -> Result<Value> {
    fn list<T>(items: &[T], value: impl Fn(&T) -> Value) -> Value {
        Value::List(items.iter().map(value).collect())
    }
    Ok(match parameter {
        ParameterValue::NotSet => Value::Unset,
        ParameterValue::Bool(flag) => Value::Flag(*flag),
        ParameterValue::Integer(number) => Value::Number(*number as f64),
        ParameterValue::Double(number) => Value::Number(*number),
        ParameterValue::String(text) => Value::Text(text.clone()),
        ParameterValue::IntegerArray(numbers) => {
            list(numbers, |number| Value::Number(*number as f64))
        }
        ParameterValue::DoubleArray(numbers) => list(numbers, |number| Value::Number(*number)),
        ParameterValue::StringArray(texts) => list(texts, |text| Value::Text(text.clone())),
        ParameterValue::BoolArray(_) | ParameterValue::ByteArray(_) => {
            bail!("{name} is a list of flags or bytes, which no parameter takes")
        }
    })
}

/// `frames_received` and `frames_processed` are left at zero.
pub fn plan(plan: &HarvestPlan, odometry_frame: &str) -> msg::HarvestPlan {
    let faults = plan
        .faults
        .iter()
        .map(|fault| msg::Fault { kind: fault.kind.to_string(), since: time(fault.since) });
    msg::HarvestPlan {
        header: Header {
            stamp: time(plan.stamp),
            frame_id: if plan.status.uses_odometry { odometry_frame } else { OWN_GROUND_FRAME }
                .into(),
        },
        valid_until: time(plan.valid_until()),
        run_id: plan.run_id.unwrap_or(0),
        armed: plan.run_id.is_some(),
        faults: faults.collect(),
        targets: plan.targets.iter().map(target).collect(),
        frames_rejected: plan.status.frames_rejected,
        frame_age_s: plan.status.frame_age_s,
        clock_offset_s: plan.status.clock_offset_s,
        odometry_scale: plan.status.odometry_scale,
        ..Default::default()
    }
}

fn target(target: &Target) -> msg::HarvestTarget {
    let (ground, machine) = (target.crown_ground, target.crown_machine);
    msg::HarvestTarget {
        head_id: target.head_id,
        crown_ground: Point { x: ground.x, y: ground.y, z: ground.z },
        crown_machine: Point { x: machine.x, y: machine.y, z: machine.z },
        cut_height_m: target.cut_height_m,
        arriving: target.arrival.is_some(),
        arrival: target.arrival.map(time).unwrap_or_default(),
        diameter_mm: target.size.diameter_m * 1e3,
        diameter_sd_mm: target.size.diameter_sd_m * 1e3,
        mass_g: target.mass_g,
        grade: target.grade.clone(),
    }
}

fn time(stamp: Timestamp) -> Time {
    r2r::Clock::to_builtin_time(&std::time::Duration::from_nanos(stamp.nanos().max(0) as u64))
}
