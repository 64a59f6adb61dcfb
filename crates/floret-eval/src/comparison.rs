//! Two runs of one recording, head by head. Ids may differ between them, so places decide.
//!
//! Places differ too, when the runs start at other times or read distance differently. Heads that
//! came into view at the same moment in both show by how much.

use floret_core::statistics::median;
use serde::Serialize;

use crate::row::match_heads;
use crate::table::{ID, STAMP_S, Table, TableError};

/// Neighbours in a row come into view a third of a second apart at the least.
const SAME_MOMENT_S: f64 = 0.11;
/// The shift at a head is the median over this many, since a run's first heads were in view already.
const ANCHORS: usize = 5;

/// A row of `heads.csv`.
#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    pub id: u64,
    pub position_m: [f64; 2],
    pub diameter_mm: Option<f64>,
    pub decision: String,
    /// Of the first frame that showed it.
    #[serde(skip)]
    pub stamp_s: Option<f64>,
}

impl Listed {
    pub fn all(table: &Table) -> Result<Vec<Self>, TableError> {
        let rows = table
            .column(&ID)?
            .into_iter()
            .zip(table.positions_m()?)
            .zip(table.diameters_mm()?)
            .zip(table.words("decision")?);
        let head = |(((id, position_m), diameter_mm), decision): (((Option<f64>, _), _), _)| Self {
            id: id.unwrap_or(0.0) as u64,
            position_m,
            diameter_mm,
            decision,
            stamp_s: None,
        };
        let stamps_s = table.optional(&STAMP_S)?;
        Ok(rows.map(head).zip(stamps_s).map(|(head, stamp_s)| Self { stamp_s, ..head }).collect())
    }
}

/// One head, as either run has it.
#[derive(Debug, Serialize)]
pub struct Pair<'a> {
    pub first: Option<&'a Listed>,
    pub second: Option<&'a Listed>,
}

impl Pair<'_> {
    pub fn has_changed(&self) -> bool {
        self.first.map(|head| &head.decision) != self.second.map(|head| &head.decision)
    }

    pub fn position_m(&self) -> [f64; 2] {
        self.first.or(self.second).map_or([f64::NAN; 2], |head| head.position_m)
    }
}

/// In the first's order, and then those that only the second has.
pub fn compare<'a>(first: &'a [Listed], second: &'a [Listed]) -> Vec<Pair<'a>> {
    let places_m: Vec<_> = first.iter().map(|head| head.position_m).collect();
    let matching = match_heads(&places_m, &as_in_first_m(first, second));
    let known = first
        .iter()
        .zip(matching.found)
        .map(|(head, found)| Pair { first: Some(head), second: found.map(|index| &second[index]) });
    let new = matching
        .doubles
        .iter()
        .chain(&matching.phantoms)
        .map(|index| Pair { first: None, second: Some(&second[*index]) });
    known.chain(new).collect()
}

fn as_in_first_m(first: &[Listed], second: &[Listed]) -> Vec<[f64; 2]> {
    let mut by_time: Vec<(f64, &Listed)> =
        first.iter().filter_map(|head| Some((head.stamp_s?, head))).collect();
    by_time.sort_by(|a, b| a.0.total_cmp(&b.0));
    let anchor = |(index, head): (usize, &Listed)| {
        let stamp_s = head.stamp_s?;
        let [from, to] = [-SAME_MOMENT_S, SAME_MOMENT_S]
            .map(|by_s| by_time.partition_point(|(s, _)| *s < stamp_s + by_s));
        let [(_, same)] = by_time[from..to] else { return None };
        Some((index, [0, 1].map(|axis| same.position_m[axis] - head.position_m[axis])))
    };
    let anchors: Vec<(usize, [f64; 2])> = second.iter().enumerate().filter_map(anchor).collect();
    let shifted = |(index, head): (usize, &Listed)| {
        let from = anchors.partition_point(|(own, _)| *own < index).saturating_sub(ANCHORS / 2);
        let near =
            anchors.iter().skip(from.min(anchors.len().saturating_sub(ANCHORS))).take(ANCHORS);
        let shift_m = |axis: usize| median(near.clone().map(|(_, shift_m)| shift_m[axis]));
        [0, 1].map(|axis| {
            head.position_m[axis] + if anchors.is_empty() { 0.0 } else { shift_m(axis) }
        })
    };
    second.iter().enumerate().map(shifted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_starts_later_and_reads_distance_long_has_the_same_heads() {
        let head = |index: u32, x_m: f64| Listed {
            id: index.into(),
            position_m: [x_m, 0.0],
            diameter_mm: None,
            decision: "cut".into(),
            stamp_s: Some(1.8e9 + 0.5 * f64::from(index)),
        };
        let first: Vec<_> = (0..300).map(|index| head(index, 0.4 * f64::from(index))).collect();
        let second: Vec<_> =
            (50..300).map(|index| head(index, 0.412 * f64::from(index - 50))).collect();
        let paired: Vec<_> =
            compare(&first, &second).iter().map(|pair| pair.second.map(|head| head.id)).collect();
        assert_eq!(paired, Vec::from_iter((0..300).map(|id| (id >= 50).then_some(id))));
    }
}
