//! A run's heads and decisions against the real row.

use std::ops::RangeInclusive;

use crate::row::match_heads;

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Harvest {
    pub real_heads: usize,
    pub found: usize,
    pub missed: usize,
    /// Further reports of a head that was already found.
    pub doubled: usize,
    /// Reports where there is no head.
    pub false_heads: usize,
    /// Reported heads over real ones, less one.
    pub count_error: f64,
    pub right_cuts: usize,
    /// Of a head outside the band, of one already cut, or of nothing.
    pub wrong_cuts: usize,
    /// Those of the wrong cuts that are a second cut of a head.
    pub double_cuts: usize,
    pub ripe_left: usize,
}

/// `real` has each head's position and diameter in millimetres; `reported`, its position and whether it is cut.
pub fn score(
    real: &[([f64; 2], f64)],
    reported: &[([f64; 2], bool)],
    band_mm: RangeInclusive<f64>,
) -> Harvest {
    let real_m: Vec<_> = real.iter().map(|(position_m, _)| *position_m).collect();
    let all = match_heads(
        &real_m,
        &reported.iter().map(|(position_m, _)| *position_m).collect::<Vec<_>>(),
    );
    let cuts_m: Vec<_> =
        reported.iter().filter(|(_, is_cut)| *is_cut).map(|(position_m, _)| *position_m).collect();
    let cuts = match_heads(&real_m, &cuts_m);
    let ripe = || real.iter().zip(&cuts.found).filter(|((_, mm), _)| band_mm.contains(mm));
    let (found, right_cuts) =
        (all.found.iter().flatten().count(), ripe().filter(|(_, cut)| cut.is_some()).count());
    Harvest {
        real_heads: real.len(),
        found,
        missed: real.len() - found,
        doubled: all.doubles.len(),
        false_heads: all.phantoms.len(),
        count_error: (reported.len() as f64 - real.len() as f64) / real.len().max(1) as f64,
        right_cuts,
        wrong_cuts: cuts_m.len() - right_cuts,
        double_cuts: cuts.doubles.len(),
        ripe_left: ripe().count() - right_cuts,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_going_wrong_is_counted() {
        let real =
            [([0.0, 0.0], 150.0), ([0.4, 0.0], 80.0), ([0.8, 0.0], 150.0), ([1.2, 0.0], 150.0)];
        let reported = [
            ([0.0, 0.0], true),
            ([0.03, 0.0], true),
            ([0.4, 0.0], true),
            ([0.8, 0.0], false),
            ([2.0, 0.0], true),
        ];
        let expected = Harvest {
            real_heads: 4,
            found: 3,
            missed: 1,
            doubled: 1,
            false_heads: 1,
            count_error: 0.25,
            right_cuts: 1,
            wrong_cuts: 3,
            double_cuts: 1,
            ripe_left: 2,
        };
        assert_eq!(score(&real, &reported, 100.0..=200.0), expected);
    }
}
