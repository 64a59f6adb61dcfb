//! Estimated diameters against measured ones.

use std::collections::HashMap;

use crate::row::match_heads;
use crate::table::{self, Table, TableError};

/// Each band's name and the hidden fraction that it ends at. The last takes the rest.
pub const OCCLUSION_BANDS: [(&str, f64); 4] = [
    ("under 20% hidden", 0.2),
    ("20 to 40% hidden", 0.4),
    ("40 to 60% hidden", 0.6),
    ("over 60% hidden", f64::MAX),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub estimated_mm: f64,
    pub estimated_sd_mm: f64,
    pub measured_mm: f64,
    pub hidden_fraction: f64,
}

impl Pair {
    pub fn error_mm(&self) -> f64 {
        self.estimated_mm - self.measured_mm
    }

    /// Whether a slip of the pen is likelier than such an error.
    pub fn is_suspect(&self) -> bool {
        self.error_mm().abs() > (4.0 * self.estimated_sd_mm).max(0.15 * self.estimated_mm)
    }

    /// An index into [`OCCLUSION_BANDS`].
    pub fn band(&self) -> usize {
        OCCLUSION_BANDS.partition_point(|(_, end)| *end <= self.hidden_fraction)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Errors {
    pub heads: usize,
    pub mean_absolute_mm: f64,
    pub bias_mm: f64,
    /// The share of errors within two stated deviations. About 0.95 if those are honest.
    pub covered: f64,
}

impl Errors {
    /// `None` if there are no pairs.
    pub fn of<'a>(pairs: impl IntoIterator<Item = &'a Pair>) -> Option<Self> {
        let pairs: Vec<&Pair> = pairs.into_iter().collect();
        let mean = |of: fn(&Pair) -> f64| {
            pairs.iter().map(|pair| of(pair)).sum::<f64>() / pairs.len() as f64
        };
        (!pairs.is_empty()).then(|| Self {
            heads: pairs.len(),
            mean_absolute_mm: mean(|pair| pair.error_mm().abs()),
            bias_mm: mean(Pair::error_mm),
            covered: mean(|pair| f64::from(pair.error_mm().abs() <= 2.0 * pair.estimated_sd_mm)),
        })
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SheetError {
    #[error(transparent)]
    Table(#[from] TableError),
    #[error("it lists head {0} more than once; keep one row for each head")]
    RepeatedId(f64),
    #[error(
        "none of its rows is a head that the run sized; take the ids from that run's report.html"
    )]
    NoMatch,
}

/// The heads of a run, from its `heads.csv`.
pub struct Estimates {
    ids: Vec<Option<f64>>,
    positions_m: Vec<[f64; 2]>,
    /// `measured_mm` is not yet filled in.
    sizes: Vec<Option<Pair>>,
}

impl Estimates {
    pub fn new(heads: &Table) -> Result<Self, TableError> {
        let spreads = heads
            .column(&table::DIAMETER_SD_MM)?
            .into_iter()
            .zip(heads.column(&table::VISIBLE_FRACTION)?);
        let sizes = heads.diameters_mm()?.into_iter().zip(spreads).map(|(mm, (sd_mm, visible))| {
            Some(Pair {
                estimated_mm: mm?,
                estimated_sd_mm: sd_mm?,
                measured_mm: 0.0,
                hidden_fraction: 1.0 - visible?,
            })
        });
        Ok(Self {
            ids: heads.column(&table::ID)?,
            positions_m: heads.positions_m()?,
            sizes: sizes.collect(),
        })
    }

    /// A result for each head that the sheet measures: `None` if the run did not size it.
    /// Rows are matched by position if the sheet has positions, and else by id.
    pub fn against(&self, sheet: &Table) -> Result<Vec<Option<Pair>>, SheetError> {
        let matches = if sheet.has(&table::X_M) && sheet.has(&table::Y_M) {
            match_heads(&sheet.positions_m()?, &self.positions_m).found
        } else {
            self.by_id(sheet.column(&table::ID)?)?
        };
        let measured =
            sheet.diameters_mm()?.into_iter().zip(sheet.optional(&table::HIDDEN_FRACTION)?);
        let results = measured.zip(matches).filter_map(|((measured_mm, hidden), index)| {
            let (measured_mm, size) = (measured_mm?, index.and_then(|index| self.sizes[index]));
            Some(size.map(|size| Pair {
                measured_mm,
                hidden_fraction: hidden.unwrap_or(size.hidden_fraction),
                ..size
            }))
        });
        let results: Vec<_> = results.collect();
        if results.iter().any(Option::is_some) { Ok(results) } else { Err(SheetError::NoMatch) }
    }

    fn by_id(&self, wanted: Vec<Option<f64>>) -> Result<Vec<Option<usize>>, SheetError> {
        let indices = self
            .ids
            .iter()
            .enumerate()
            .filter_map(|(index, id)| Some((id.as_ref()?.to_bits(), index)));
        let indices: HashMap<u64, usize> = indices.collect();
        let mut seen = std::collections::HashSet::new();
        match wanted.iter().flatten().find(|id| !seen.insert(id.to_bits())) {
            Some(id) => Err(SheetError::RepeatedId(*id)),
            None => {
                Ok(wanted.iter().map(|id| indices.get(&id.as_ref()?.to_bits()).copied()).collect())
            }
        }
    }
}

/// The sheet's own id, if it has any, for each result of [`Estimates::against`].
pub fn measured_ids(sheet: &Table) -> Result<Vec<Option<f64>>, TableError> {
    let rows = sheet.optional(&table::ID)?.into_iter().zip(sheet.diameters_mm()?);
    Ok(rows.filter_map(|(id, mm)| mm.map(|_| id)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADS: &str = "id,x_m,y_m,diameter_mm,diameter_sd_mm,visible_fraction\n\
                         1,0.4,0,104,1,0.9\n2,0.8,0,148,2,0.5\n3,1.2,0,,,\n";

    fn against(sheet: &str) -> Result<Vec<Option<Pair>>, SheetError> {
        Estimates::new(&Table::parse(HEADS)?)?.against(&Table::parse(sheet)?)
    }

    #[test]
    fn a_sheet_by_id_and_a_sheet_by_position_give_the_errors_on_paper() {
        for sheet in [
            "id,diameter_mm\n2,150\n1,100\n3,90",
            "id,x_m,y_m,diameter_mm\n0,0.81,0,150\n1,0.4,0.01,100\n2,1.2,0,90",
        ] {
            let results = against(sheet).unwrap();
            assert_eq!(
                results.iter().map(|pair| pair.map(|pair| pair.band())).collect::<Vec<_>>(),
                [Some(2), Some(0), None]
            );
            let expected = Errors { heads: 2, mean_absolute_mm: 3.0, bias_mm: 1.0, covered: 0.5 };
            assert_eq!(Errors::of(results.iter().flatten()), Some(expected));
        }
    }

    #[test]
    fn a_sheet_for_another_run_or_with_a_head_twice_is_refused() {
        assert_eq!(against("id,diameter_mm\n7,150"), Err(SheetError::NoMatch));
        assert_eq!(against("id,diameter_mm\n1,150\n1,100"), Err(SheetError::RepeatedId(1.0)));
    }
}
