//! A node's command line, and the parameters on it.
//!
//! They are read here, because r2r passes over wildcard sections and ROS over a file that is for no node.

use std::panic;

use anyhow::{Context, Result, anyhow, bail};
use floret_core::params::{Change, FORMAT_VERSION, Params, Value};
use floret_pipeline::parameter_file::{self, ParameterFile, belongs_to_ros, is_for};
use floret_pipeline::settings;
use serde::de::DeserializeOwned;
use serde_json::json;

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
    let arguments: Vec<String> =
        std::env::args_os().map(|word| word.to_string_lossy().into()).collect();
    let after = |flags: &'static [&str]| {
        arguments.windows(2).filter(|pair| flags.contains(&pair[0].as_str())).map(|pair| &pair[1])
    };
    let files = after(&["--params-file"]).map(|path| ParameterFile::read(path.as_ref()));
    let files = files.collect::<Result<Vec<_>>>()?;
    let ros = r2r::Node::create(context()?, name, "")?;
    let node = ros.fully_qualified_name()?;
    if name == settings::NODE_NAME {
        // Only for its refusal of a file that is for no such node.
        parameter_file::changes(&files, &node)?;
    }
    let mut changes =
        files.iter().map(|file| file.all_for(&node)).collect::<Result<Vec<_>>>()?.concat();
    for rule in after(&["-p", "--param"]) {
        let (name, value) = settings::parse_change(rule)?;
        let (pattern, name) = name.split_once(':').unwrap_or(("**", &name));
        changes.extend(is_for(pattern, &node).then(|| (name.into(), value)));
    }
    let mut base = Params::default();
    // A bridge or a simulator serves the node in its own namespace.
    base.topics.node =
        format!("{}/{}", ros.namespace()?.trim_end_matches('/'), settings::NODE_NAME);
    Ok((ros, sort(&base, changes, own)?))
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

fn sort(base: &Params, given: Vec<Change>, own_names: &[&str]) -> Result<Settings> {
    let (mut changes, mut own, mut use_sim_time) = (Vec::new(), serde_json::Map::new(), false);
    for (name, value) in given {
        match (name.as_str(), value) {
            ("use_sim_time", Value::Flag(flag)) => use_sim_time = flag,
            ("use_sim_time", value) => bail!("use_sim_time is {value}; it must be true or false"),
            (key, value) if own_names.contains(&key) => {
                let value = match value {
                    Value::Number(whole) if whole.fract() == 0.0 => json!(whole as i64),
                    value => json!(value),
                };
                own.insert(name, value);
            }
            _ if belongs_to_ros(&name) => {}
            _ if !name.contains('.') && name != FORMAT_VERSION.0 && !own_names.is_empty() => {
                bail!(
                    "there is no parameter {name:?}; this node's own are {}",
                    own_names.join(", ")
                )
            }
            (_, value) => changes.push((name, value)),
        }
    }
    Ok(Settings { params: base.with(changes)?, use_sim_time, own })
}
