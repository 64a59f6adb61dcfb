//! New parameters for a running pipeline, with all that is slow or can fail already done.

use anyhow::{Result, bail};
use floret_core::detection::Exclusion;
use floret_core::engine::Input;
use floret_core::mass::MassModel;
use floret_core::params::{Change, Declaration, Params, Tunable};
use floret_detect::{Detector, ModelInfo};

use crate::settings;

pub struct Retuning {
    pub params: Params,
    /// What differs from before.
    pub changes: Vec<Change>,
    mass: Option<MassModel>,
    pub(crate) detector: Option<Box<Detector>>,
    pub(crate) exclusion: Option<Exclusion>,
}

impl Retuning {
    /// A file is read again whenever its parameter is set, since it may have been replaced.
    pub fn prepare(before: &Params, asked: Vec<Change>) -> Result<Self> {
        let params = before.with(asked.clone())?;
        let changes = params.changes_from(before);
        if let Some(name) = first_that_is(Tunable::Restart, &changes) {
            bail!(
                "{name} is read only at start-up; put it in a parameter file, and start the node again"
            );
        }
        let is_asked = |name: &str| asked.iter().any(|(own, _)| own == name);
        let [runs, ran] =
            [&params, before].map(|params| (params.detector.device, params.detector.threads));
        Ok(Self {
            mass: is_asked("mass.model").then(|| settings::mass_model(&params)).transpose()?,
            exclusion: is_asked("roi.exclusion_mask")
                .then(|| settings::exclusion(&params))
                .transpose()?,
            detector: (is_asked("detector.model") || runs != ran)
                .then(|| Detector::beside_another(&params).map(Box::new))
                .transpose()?,
            params,
            changes,
        })
    }

    pub fn check_while_armed(&self) -> Result<()> {
        match first_that_is(Tunable::Disarmed, &self.changes) {
            Some(name) => bail!(
                "{name} would disturb heads that are on their way to the knife; disarm the node first"
            ),
            None => Ok(()),
        }
    }

    /// For one that perception has not taken up yet.
    pub fn after(self, earlier: Self) -> Self {
        Self {
            detector: self.detector.or(earlier.detector),
            exclusion: self.exclusion.or(earlier.exclusion),
            ..self
        }
    }

    /// If one has been loaded.
    pub fn model(&self) -> Option<&ModelInfo> {
        self.detector.as_ref().map(|detector| detector.info())
    }

    pub fn for_core(&self) -> Input {
        let is_of_mount = |name: &str| name.starts_with("mount.");
        let mut changes = self.changes.clone();
        // The core may have its mount from TF, which the inlet gives again if it still holds.
        if changes.iter().any(|(name, _)| is_of_mount(name)) {
            changes.extend(self.params.as_changes().filter(|(name, _)| is_of_mount(name)));
        }
        Input::Retune(changes, self.mass.clone())
    }
}

fn first_that_is(tunable: Tunable, changes: &[Change]) -> Option<&'static str> {
    let mut declarations = changes.iter().filter_map(|(name, _)| Declaration::of(name));
    declarations
        .find(|declaration| declaration.tunable == tunable)
        .map(|declaration| declaration.name)
}
