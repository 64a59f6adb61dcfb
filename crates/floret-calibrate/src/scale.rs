//! The factor that brings Floret's diameters into line with calipers.

/// Twenty heads are asked for; a few of them may have gone unsized.
pub const LEAST_HEADS: usize = 15;
/// Past this, the correction is as likely to do harm as good.
pub const MOST_STANDARD_ERROR: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub factor: f64,
    pub standard_error: f64,
}

/// From `[estimated, measured]` diameters. `None` with fewer than [`LEAST_HEADS`].
pub fn fit(pairs: &[[f64; 2]]) -> Option<Scale> {
    if pairs.len() < LEAST_HEADS {
        return None;
    }
    let mut ratios: Vec<f64> =
        pairs.iter().map(|[estimated, measured]| measured / estimated).collect();
    ratios.sort_by(f64::total_cmp);
    // The outer tenths are pulled in, so that a slip of the pen or a buried head has little say.
    let trimmed = ratios.len() / 10;
    let kept = &ratios[trimmed..ratios.len() - trimmed];
    let factor = kept.iter().sum::<f64>() / kept.len() as f64;
    let squares =
        ratios.iter().map(|ratio| (ratio.clamp(kept[0], kept[kept.len() - 1]) - factor).powi(2));
    let standard_error = (squares.sum::<f64>() / (kept.len() * (kept.len() - 1)) as f64).sqrt();
    Some(Scale { factor, standard_error })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_misread_caliper_does_not_move_the_factor() {
        let mut pairs: Vec<_> =
            (0..20).map(|i| [1.05, 1.0].map(|k| k * f64::from(100 + 5 * i))).collect();
        pairs[3][1] = 11.5;
        assert!((fit(&pairs).unwrap().factor - 1.0 / 1.05).abs() < 1e-9);
        assert_eq!(fit(&pairs[..5]), None);
    }
}
