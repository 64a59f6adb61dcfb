//! An incident bag: the core as it stood, and all that it was given from then on.
//!
//! The two are CBOR inside standard messages, so any tool can open the bag.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use floret_bag::Bag;
use floret_core::engine::{Core, Input};
use floret_core::mass::MassModel;
use floret_core::params::{Camera, Params, Value};
use floret_core::time::Timestamp;
use floret_core::tracking::View;
use floret_detect::ModelInfo;
use floret_msgs::{decode_blob, encode_blob};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Role;

pub const FORMAT_VERSION: u32 = 1;
pub const OPENING: &str = "/floret/incident/opening";
pub const INPUTS: &str = "/floret/incident/inputs";
/// Each is stamped as its frame, and its `frame_id` is its detection's index.
pub const CROPS: &str = "/floret/incident/crops";
/// Not the node's own topic, so that playing the bag cannot reach a cutter.
pub const PLANS: &str = "/floret/incident/plans";

#[derive(Clone, Serialize, Deserialize)]
pub struct Opening {
    pub format_version: u32,
    pub node: String,
    /// A fault's kind, `missed_cut` or `asked`.
    pub cause: String,
    pub parameters: BTreeMap<String, Value>,
    pub mass_model: MassModel,
    pub model: Option<ModelInfo>,
    /// The core's own state, whose form may change from release to release.
    #[serde(with = "serde_bytes")]
    pub core: Vec<u8>,
}

/// All that any release's opening is sure to have.
#[derive(Deserialize)]
struct Versioned {
    format_version: u32,
}

pub enum Entry {
    Input(Timestamp, Input),
    /// The plan that the node then published.
    Plan(bytes::Bytes),
}

pub fn to_cbor(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes)?;
    Ok(bytes)
}

pub fn to_message(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(encode_blob(&to_cbor(value)?)?)
}

fn from_message<T: DeserializeOwned>(message: &[u8]) -> Result<T> {
    ciborium::from_reader(decode_blob(message)?)
        .context("the incident is damaged, or from a newer Floret")
}

pub struct Incident {
    bag: Bag,
    pub opening: Opening,
    pub crops: BTreeMap<View, Vec<u8>>,
}

impl Incident {
    pub fn is_in(bag: &Bag) -> bool {
        bag.contents().topics.contains_key(OPENING)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let (mut bag, mut opening, mut crops) =
            (Bag::open(path)?, None::<Opening>, BTreeMap::new());
        bag.read(&[OPENING, CROPS], 0..=u64::MAX, |message| {
            if message.topic == OPENING {
                let Versioned { format_version } = from_message(&message.data)?;
                ensure!(
                    format_version == FORMAT_VERSION,
                    "its format_version is {format_version}, which this release does not know; use a newer Floret"
                );
                opening = Some(from_message(&message.data)?);
            } else {
                let crop = floret_msgs::decode_compressed(&message.data)?;
                crops.insert((crop.stamp, crop.frame_id.parse()?), crop.value.data.to_vec());
            }
            anyhow::Ok(())
        })?;
        let opening = opening.context("the incident has no opening")?;
        Ok(Self { bag, opening, crops })
    }

    /// Those that were in force at its start.
    pub fn params(&self) -> Result<Params> {
        Ok(Params::default().with(self.opening.parameters.clone())?)
    }

    /// Those for its whole frames. They are of its end, and were recorded under plain names, with the lens that was used.
    pub fn params_for_frames(mut self) -> Result<Params> {
        let (mut params, plain) = (self.params()?, Params::default());
        self.play(|entry| {
            if let Entry::Input(_, Input::Retune(changes, _)) = entry {
                params = params.with(changes)?;
            }
            Ok(())
        })?;
        (params.topics, params.frames, params.log, params.incidents) =
            (plain.topics, plain.frames, plain.log, plain.incidents);
        params.camera = Camera { depth_scale: params.camera.depth_scale, ..plain.camera };
        params.topics.color = Role::Color.recorded_topic().into();
        if self.bag.contents().topics.contains_key(Role::Right.recorded_topic()) {
            params.topics.right = Role::Right.recorded_topic().into();
        }
        Ok(params)
    }

    pub fn core(&self, params: &Params, mass: MassModel) -> Core {
        match ciborium::from_reader::<Core, _>(&self.opening.core[..]) {
            Ok(core) => core.retuned(params.clone(), mass),
            Err(_) => {
                tracing::warn!(
                    "another release recorded this, so heads from before its start are not known"
                );
                let mut core = Core::new(params.clone(), mass);
                core.step(Timestamp::default(), Input::Arm(1));
                core
            }
        }
    }

    pub fn play(&mut self, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        self.bag.read(&[INPUTS, PLANS], 0..=u64::MAX, |message| {
            if message.topic == PLANS {
                return visit(Entry::Plan(message.data));
            }
            let (now, input) = from_message(&message.data)?;
            visit(Entry::Input(now, input))
        })
    }
}
