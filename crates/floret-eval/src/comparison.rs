//! Two runs of one recording, head by head. Ids may differ between them, so places decide.

use serde::Serialize;

use crate::row::match_heads;
use crate::table::{ID, Table, TableError};

/// A row of `heads.csv`.
#[derive(Clone, Debug, Serialize)]
pub struct Listed {
    pub id: u64,
    pub position_m: [f64; 2],
    pub diameter_mm: Option<f64>,
    pub decision: String,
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
        };
        Ok(rows.map(head).collect())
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
    let places_m = |heads: &[Listed]| heads.iter().map(|head| head.position_m).collect::<Vec<_>>();
    let matching = match_heads(&places_m(first), &places_m(second));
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
