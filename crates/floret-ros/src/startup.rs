//! A node's command line, and the parameters on it.

use std::panic;

use anyhow::{Context, Result, anyhow, bail};
use floret_core::params::{FORMAT_VERSION, Params, Value};
use floret_pipeline::settings;
use r2r::ParameterValue;
use serde::de::DeserializeOwned;

use crate::convert;

pub struct Settings {
    pub params: Params,
    pub use_sim_time: bool,
    own: serde_json::Map<String, serde_json::Value>,
}

impl Settings {
    /// The parameters that this node has beside Floret's.
    pub fn own<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_value(self.own.clone().into()).context("a parameter is wrong")
    }
}

/// Parameters named in `own` are kept apart from Floret's.
pub fn start(name: &str, own: &[&str]) -> Result<(r2r::Node, Settings)> {
    // ROS passes over a file that has no section for this node, and says nothing.
    let arguments: Vec<_> = std::env::args_os().collect();
    let files = arguments.windows(2).filter(|pair| pair[0] == "--params-file").map(|pair| &pair[1]);
    for file in files.filter(|_| name == settings::NODE_NAME) {
        settings::read_changes(file.as_ref()).with_context(|| file.display().to_string())?;
    }
    let ros = r2r::Node::create(context()?, name, "")?;
    let settings = read_settings(&ros, own)?;
    Ok((ros, settings))
}

fn context() -> Result<r2r::Context> {
    // r2r panics on arguments that ROS cannot parse.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| ()));
    let context = panic::catch_unwind(r2r::Context::create);
    panic::set_hook(hook);
    Ok(context.map_err(|cause| {
        let cause = cause.downcast_ref::<String>().map_or("", String::as_str);
        anyhow!("ROS refused the arguments; write each parameter as -p name:=value. {cause}")
    })??)
}

fn read_settings(ros: &r2r::Node, own_names: &[&str]) -> Result<Settings> {
    let given = ros.params.lock().map_err(|_| anyhow!("the parameters are locked"))?;
    let (mut changes, mut own, mut use_sim_time) = (Vec::new(), serde_json::Map::new(), false);
    for (name, parameter) in given.iter() {
        match (name.as_str(), convert::value(name, &parameter.value)?) {
            ("use_sim_time", Value::Flag(flag)) => use_sim_time = flag,
            ("use_sim_time", value) => bail!("use_sim_time is {value}; it must be true or false"),
            (_, value) if own_names.contains(&name.as_str()) => {
                let value = match parameter.value {
                    ParameterValue::Integer(whole) => whole.into(),
                    _ => serde_json::to_value(value)?,
                };
                own.insert(name.clone(), value);
            }
            _ if settings::belongs_to_ros(name) => {}
            _ if !name.contains('.') && name != FORMAT_VERSION.0 && !own_names.is_empty() => {
                bail!(
                    "there is no parameter {name:?}; this node's own are {}",
                    own_names.join(", ")
                )
            }
            (_, value) => changes.push((name.clone(), value)),
        }
    }
    Ok(Settings { params: Params::default().with(changes)?, use_sim_time, own })
}
