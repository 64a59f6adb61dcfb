//! Compares four families of model for mass from diameter, by cross-validation.
//!
//! All four are fitted to the logarithms, standardised, because a heavier head varies by more grams.

use floret_core::mass::{MassModel, MassModelError};
use friedrich::gaussian_process::GaussianProcess;
use friedrich::kernel::SquaredExp;
use smartcore::ensemble::random_forest_regressor::{
    RandomForestRegressor, RandomForestRegressorParameters,
};
use smartcore::error::Failed;
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::linear::linear_regression::LinearRegression;
use smartcore::svm::Kernels;
use smartcore::svm::svr::{SVR, SVRParameters};

/// With the rows in order of diameter, row `i` is held out in fold `i % FOLDS`.
pub const FOLDS: usize = 10;
const LEAST_ROWS: usize = 2 * FOLDS;
/// The kernel methods cost the cube of their rows, so they take at most this many, evenly spread.
const MOST_KERNEL_ROWS: usize = 500;
const CURVE_POINTS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Family {
    #[strum(to_string = "power law")]
    PowerLaw,
    #[strum(to_string = "support-vector regression")]
    SupportVectors,
    #[strum(to_string = "bagged trees")]
    BaggedTrees,
    #[strum(to_string = "Gaussian process")]
    GaussianProcess,
}

pub struct Candidate {
    pub family: Family,
    /// Fitted to every row.
    pub model: MassModel,
    /// Mean absolute errors on the held-out rows.
    pub error_percent: f64,
    pub error_g: f64,
}

#[derive(Debug, thiserror::Error)]
pub enum FitError {
    #[error("it has {0} rows with both a diameter and a mass; weigh at least {LEAST_ROWS} heads")]
    TooFewRows(usize),
    #[error("its diameters or its masses are nearly all the same; weigh heads of many sizes")]
    NoSpread,
    #[error("mass does not rise with diameter as that of any produce does; check the columns")]
    Model(#[from] MassModelError),
    #[error("fitting failed: {0}")]
    Library(#[from] Failed),
}

/// `rows` are `[diameter_mm, mass_g]`, both positive. The best candidate comes first.
pub fn compare(mut rows: Vec<[f64; 2]>) -> Result<Vec<Candidate>, FitError> {
    if rows.len() < LEAST_ROWS {
        return Err(FitError::TooFewRows(rows.len()));
    }
    rows.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let families =
        [Family::PowerLaw, Family::SupportVectors, Family::BaggedTrees, Family::GaussianProcess];
    let mut candidates = families
        .map(|family| validate(family, &rows))
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    candidates.sort_by(|a, b| a.error_percent.total_cmp(&b.error_percent));
    Ok(candidates)
}

/// Scores the stored curve, so the errors are those of what the node will run.
fn validate(family: Family, rows: &[[f64; 2]]) -> Result<Candidate, FitError> {
    let (mut error_percent, mut error_g) = (0.0, 0.0);
    for fold in 0..FOLDS {
        let training = rows.iter().enumerate().filter(|(index, _)| index % FOLDS != fold);
        let model = fit(family, &training.map(|(_, row)| *row).collect::<Vec<_>>())?;
        for [diameter_mm, mass_g] in rows.iter().skip(fold).step_by(FOLDS) {
            let share_g = (model.mass_g(*diameter_mm) - mass_g).abs() / rows.len() as f64;
            error_g += share_g;
            error_percent += 100.0 * share_g / mass_g;
        }
    }
    Ok(Candidate { family, model: fit(family, rows)?, error_percent, error_g })
}

/// A column's logarithms, with a mean of 0 and a deviation of 1.
struct Standardised {
    values: Vec<f64>,
    mean: f64,
    sd: f64,
}

impl Standardised {
    fn new(rows: &[[f64; 2]], column: usize) -> Result<Self, FitError> {
        let logs = || rows.iter().map(|row| row[column].ln());
        let mean = logs().sum::<f64>() / rows.len() as f64;
        let sd = (logs().map(|log| (log - mean).powi(2)).sum::<f64>() / rows.len() as f64).sqrt();
        if sd < 0.01 {
            return Err(FitError::NoSpread);
        }
        Ok(Self { values: logs().map(|log| (log - mean) / sd).collect(), mean, sd })
    }

    fn restore(&self, value: f64) -> f64 {
        (self.mean + self.sd * value).exp()
    }
}

fn fit(family: Family, rows: &[[f64; 2]]) -> Result<MassModel, FitError> {
    let (diameters, masses) = (Standardised::new(rows, 0)?, Standardised::new(rows, 1)?);
    let (x, y) = (&diameters.values, &masses.values);
    let (low, high) = (x[0], x[x.len() - 1]);
    let grid: Vec<f64> = (0..CURVE_POINTS)
        .map(|i| low + (high - low) * i as f64 / (CURVE_POINTS - 1) as f64)
        .collect();
    let column = |values: &[f64]| DenseMatrix::new(values.len(), 1, values.to_vec(), true);
    let thinned = |values: &[f64]| {
        values.iter().copied().step_by(x.len().div_ceil(MOST_KERNEL_ROWS)).collect::<Vec<_>>()
    };

    let line: Vec<f64> =
        LinearRegression::fit(&column(x)?, y, Default::default())?.predict(&column(&grid)?)?;
    let slope = (line[CURVE_POINTS - 1] - line[0]) / (high - low);
    let predicted = match family {
        Family::PowerLaw => line,
        Family::SupportVectors => {
            let settings = SVRParameters::default()
                .with_c(1.0)
                .with_eps(0.1)
                .with_kernel(Kernels::rbf().with_gamma(0.5));
            let (inputs, outputs, grid) = (column(&thinned(x))?, thinned(y), column(&grid)?);
            SVR::fit(&inputs, &outputs, &settings)?.predict(&grid)?
        }
        Family::BaggedTrees => {
            // Leaves of eight would leave a table of forty heads with only four steps.
            let leaf = (x.len() / 12).clamp(2, 8);
            let settings = RandomForestRegressorParameters::default()
                .with_n_trees(30)
                .with_min_samples_leaf(leaf);
            RandomForestRegressor::fit(&column(x)?, y, settings)?.predict(&column(&grid)?)?
        }
        Family::GaussianProcess => gaussian_process(&thinned(x), &thinned(y), slope, &grid),
    };
    let curve = grid.iter().zip(predicted).map(|(x, y)| [diameters.restore(*x), masses.restore(y)]);
    let description = format!("{family}, from {} rows", rows.len());
    Ok(MassModel::new(description, slope * masses.sd / diameters.sd, curve.collect())?)
}

/// The kernel is broad, since growth is smooth, and the noise is what a straight line leaves.
fn gaussian_process(x: &[f64], y: &[f64], correlation: f64, grid: &[f64]) -> Vec<f64> {
    let points = |values: &[f64]| values.iter().map(|value| vec![*value]).collect::<Vec<_>>();
    let noise = (1.0 - correlation * correlation).max(1e-4).sqrt();
    let process = GaussianProcess::builder(points(x), y.to_vec());
    process
        .set_kernel(SquaredExp { ls: 2.0, ampl: 4.0 })
        .set_noise(noise)
        .train()
        .predict(&points(grid))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(mass_g: impl Fn(f64) -> f64) -> Vec<[f64; 2]> {
        (0..120)
            .map(f64::from)
            .map(|i| [60.0 + i, mass_g(60.0 + i) * (1.0 + 0.02 * (i * 2.4).sin())])
            .collect()
    }

    #[test]
    fn a_crop_that_stops_gaining_weight_is_not_given_a_power_law() {
        let best = compare(rows(|mm| 0.002 * mm.min(130.0).powf(2.5))).unwrap().remove(0);
        assert_ne!(best.family, Family::PowerLaw);
        assert!((best.model.mass_g(165.0) / (0.002 * 130_f64.powf(2.5)) - 1.0).abs() < 0.04);
    }

    #[test]
    fn a_table_with_no_spread_or_too_few_rows_is_refused() {
        std::assert_matches!(compare(vec![[100.0, 250.0]; 30]).err(), Some(FitError::NoSpread));
        std::assert_matches!(
            compare(rows(|mm| mm)[..5].into()).err(),
            Some(FitError::TooFewRows(5))
        );
    }
}
