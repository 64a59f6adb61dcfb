//! What a bag, or one file of it, holds.

use std::collections::BTreeMap;

/// Simulated time starts at zero, but no recording of it lasts eleven days.
const LONGEST_RECORDING_NS: u64 = 1_000_000_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    pub type_name: String,
    /// Zero for a topic that is only declared.
    pub count: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// By name.
    pub topics: BTreeMap<String, Topic>,
    /// The least and the greatest log time that is not zero.
    times_ns: Option<[u64; 2]>,
    has_zero_time: bool,
    pub is_cut_short: bool,
}

impl Contents {
    pub(crate) fn add_topic(&mut self, name: &str, type_name: &str, count: u64) {
        match self.topics.get_mut(name) {
            Some(known) => known.count = known.count.saturating_add(count),
            None => {
                drop(self.topics.insert(name.into(), Topic { type_name: type_name.into(), count }))
            }
        }
    }

    pub(crate) fn add_time(&mut self, ns: u64) {
        match self.times_ns {
            _ if ns == 0 => self.has_zero_time = true,
            Some([first, last]) => self.times_ns = Some([first.min(ns), last.max(ns)]),
            None => self.times_ns = Some([ns; 2]),
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        other
            .topics
            .iter()
            .for_each(|(name, topic)| self.add_topic(name, &topic.type_name, topic.count));
        other.times_ns.into_iter().flatten().for_each(|ns| self.add_time(ns));
        self.has_zero_time |= other.has_zero_time;
        self.is_cut_short |= other.is_cut_short;
    }

    /// Whether the recorder left the log time out of some messages.
    pub(crate) fn lacks_times(&self) -> bool {
        self.has_zero_time && self.times_ns.is_some_and(|[_, last]| last > LONGEST_RECORDING_NS)
    }

    /// The first and the last log time. `None` with no messages.
    pub fn span_ns(&self) -> Option<[u64; 2]> {
        match self.has_zero_time && !self.lacks_times() {
            true => Some([0, self.times_ns.map_or(0, |[_, last]| last)]),
            false => self.times_ns,
        }
    }

    pub fn duration_s(&self) -> f64 {
        self.span_ns().map_or(0.0, |[first, last]| (last - first) as f64 / 1e9)
    }

    pub fn messages(&self) -> u64 {
        self.topics.values().fold(0, |sum, topic| sum.saturating_add(topic.count))
    }
}
