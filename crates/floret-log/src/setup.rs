//! What is in force for a row, as the log stores it.

use std::collections::BTreeMap;

use floret_core::engine::Core;
use floret_core::params::Value;
use floret_core::time::Timestamp;
use floret_pipeline::ModelInfo;
use serde::Serialize;

/// Later changes in one row are folded into the last.
const MOST_CHANGES: usize = 500;

#[derive(Serialize)]
pub struct Setup {
    node: String,
    simulated: bool,
    floret_version: &'static str,
    #[serde(flatten)]
    first: State,
    changes: Vec<(i64, State)>,
    #[serde(skip)]
    latest: State,
}

#[derive(Clone, Default, Serialize)]
struct State {
    model: Option<ModelInfo>,
    mass_model: String,
    /// In a change, only those that changed.
    parameters: BTreeMap<&'static str, Value>,
}

impl State {
    fn of(core: &Core, model: Option<&ModelInfo>) -> Self {
        Self {
            model: model.cloned(),
            mass_model: core.mass().to_string(),
            parameters: core.params().values().collect(),
        }
    }
}

impl Setup {
    pub fn new(core: &Core, model: Option<&ModelInfo>, simulated: bool) -> Self {
        let (node, first) = (core.params().topics.node.clone(), State::of(core, model));
        let floret_version = env!("CARGO_PKG_VERSION");
        Self { node, simulated, floret_version, latest: first.clone(), first, changes: Vec::new() }
    }

    pub fn change(&mut self, now: Timestamp, core: &Core, model: Option<&ModelInfo>) {
        let mut change = State::of(core, model);
        let before = std::mem::replace(&mut self.latest, change.clone());
        change.parameters.retain(|name, value| before.parameters.get(name) != Some(value));
        if self.changes.len() == MOST_CHANGES
            && let Some((_, last)) = self.changes.pop()
        {
            change.parameters = last.parameters.into_iter().chain(change.parameters).collect();
        }
        self.changes.push((now.nanos() / 1_000_000, change));
    }
}
