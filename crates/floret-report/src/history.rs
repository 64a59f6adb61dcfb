//! Each head's size in each view of it.

use std::collections::{BTreeMap, VecDeque};

use floret_core::observation::Observation;
use floret_core::statistics::rounded;
use floret_core::time::Timestamp;
use floret_core::tracking::View;

use crate::tracks::REMEMBERED_FRAMES;

/// A machine that stands still would gather views for ever, so every other one is then dropped.
const MOST_VIEWS: usize = 60;
/// Heads in other rows, and tracks that turned out to be one head, are never asked for.
const MOST_HEADS: usize = 1000;

/// A diameter and its deviation, in millimetres.
type Reading = [f64; 2];

#[derive(Default)]
pub struct Histories {
    /// Newest first. For each detection, its size if it had one, and its head once that is known.
    frames: VecDeque<(Timestamp, Vec<Seen>)>,
    heads: BTreeMap<u64, Vec<Reading>>,
}

struct Seen {
    reading: Option<Reading>,
    id: Option<u64>,
}

impl Histories {
    pub fn add_frame(&mut self, observation: &Observation) {
        let sizes = observation
            .sightings
            .iter()
            .map(|sighting| sighting.size.as_ref().ok().map(|measured| measured.size));
        let seen = sizes.map(|size| Seen {
            reading: size
                .map(|size| [size.diameter_m, size.diameter_sd_m].map(|m| rounded(m * 1e3, 1))),
            id: None,
        });
        self.frames.truncate(REMEMBERED_FRAMES);
        self.frames.push_front((observation.stamp, seen.collect()));
    }

    pub fn identify(&mut self, (stamp, index): View, id: u64) {
        let frame = self.frames.iter_mut().find(|(known, _)| *known == stamp);
        let Some(seen) = frame.and_then(|(_, seen)| seen.get_mut(index)) else { return };
        seen.id = Some(id);
        let readings = self.heads.entry(id).or_default();
        if readings.len() == MOST_VIEWS {
            *readings = readings.iter().copied().step_by(2).collect();
        }
        readings.extend(seen.reading);
        if self.heads.len() > MOST_HEADS {
            self.heads.pop_first();
        }
    }

    pub fn id_of(&self, (stamp, index): View) -> Option<u64> {
        self.frames.iter().find(|(known, _)| *known == stamp)?.1.get(index)?.id
    }

    pub fn take(&mut self, id: u64) -> Vec<Reading> {
        self.heads.remove(&id).unwrap_or_default()
    }
}
