//! The node's command line, and the parameters on it.

use std::panic;

use anyhow::{Context, Result, anyhow, ensure};
use floret_core::params::{Params, Value};
use floret_pipeline::settings;

use crate::convert;

pub fn start_ros() -> Result<r2r::Context> {
    // ROS passes over a file that has no section for this node, and says nothing.
    let arguments: Vec<_> = std::env::args_os().collect();
    for pair in arguments.windows(2).filter(|pair| pair[0] == "--params-file") {
        settings::read_changes(pair[1].as_ref()).with_context(|| pair[1].display().to_string())?;
    }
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

pub fn read_params(ros: &r2r::Node) -> Result<Params> {
    let given = ros.params.lock().map_err(|_| anyhow!("the parameters are locked"))?;
    let mut changes = Vec::new();
    for (name, parameter) in given.iter() {
        let value = convert::value(name, &parameter.value)?;
        ensure!(
            name != "use_sim_time" || value == Value::Flag(false),
            "use_sim_time is not supported; use `floret replay` for recordings"
        );
        if !settings::belongs_to_ros(name) {
            changes.push((name.clone(), value));
        }
    }
    Ok(Params::default().with(changes)?)
}
