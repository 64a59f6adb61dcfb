//! One size from all the views of a head.

use serde::{Deserialize, Serialize};

use crate::sizing::Size;
use crate::statistics::median;

/// More views than this add nothing, and a machine standing still would gather them for ever.
const MOST_VIEWS: usize = 48;
/// The share of a view's variance that no number of views removes: the hidden part, the head's
/// shape and the calibration are the same in all of them.
const SHARED: f64 = 0.5;
/// Views that disagree may all be off; this much of their scatter is added to the variance.
const SCATTER_SHARE: f64 = 0.3;
const LEAST_DISSENTERS: usize = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Views {
    /// Most certain first.
    views: Vec<Size>,
}

impl Views {
    pub fn add(&mut self, size: Size) {
        let place = self.views.partition_point(|kept| doubt(kept) <= doubt(&size));
        self.views.insert(place, size);
        self.views.truncate(MOST_VIEWS);
    }

    pub fn absorb(&mut self, other: Self) {
        for size in other.views {
            self.add(size);
        }
    }

    pub fn fused(&self) -> Option<Size> {
        let sizes = || self.views.iter();
        let best = sizes().next()?;
        // A poor view is not just noisier than a good one: it is wrong in the same way as the
        // other poor views. So it counts for less than its variance alone would give it.
        let mut weights: Vec<f64> =
            sizes().map(|size| (doubt(best) / doubt(size)).powi(3)).collect();
        let consensus_m =
            weighted_median(sizes().map(|size| size.diameter_m).zip(weights.iter().copied()));
        for (weight, size) in weights.iter_mut().zip(sizes()) {
            *weight /= 1.0 + ((size.diameter_m - consensus_m) / (3.0 * size.diameter_sd_m)).powi(4);
        }
        let total: f64 = weights.iter().sum();
        let mean = |of: &dyn Fn(&Size) -> f64| {
            sizes().zip(&weights).map(|(size, weight)| of(size) * weight).sum::<f64>() / total
        };
        let diameter_m = mean(&|size| size.diameter_m);
        let scatter_m2 = mean(&|size| (size.diameter_m - diameter_m).powi(2));
        let independent_views = total * total / weights.iter().map(|w| w * w).sum::<f64>();
        let one_view_m2 = mean(&|size| size.diameter_sd_m).powi(2);
        let variance_m2 = one_view_m2 * (SHARED + (1.0 - SHARED) / independent_views)
            + SCATTER_SHARE * scatter_m2
            + self.dissent_m().map_or(0.0, |theirs_m| (theirs_m - diameter_m).powi(2));
        Some(Size {
            diameter_m,
            diameter_sd_m: variance_m2.sqrt(),
            longest_m: mean(&|size| size.longest_m),
            shortest_m: mean(&|size| size.shortest_m),
            visible_fraction: mean(&|size| size.visible_fraction),
            discoloured_fraction: mean(&|size| size.discoloured_fraction),
        })
    }

    /// What the other views say, if every one of them rules the best one out. A lobe of a large head
    /// can pass for a small one, and two heads for a large one, so neither side is believed.
    fn dissent_m(&self) -> Option<f64> {
        let (best, others) = self.views.split_first()?;
        let rules_out = |other: &Size| {
            (other.diameter_m - best.diameter_m).abs()
                > 2.0 * other.diameter_sd_m.hypot(best.diameter_sd_m)
        };
        (others.len() >= LEAST_DISSENTERS && others.iter().all(rules_out))
            .then(|| median(others.iter().map(|size| size.diameter_m)))
    }
}

/// Relative, or a fragment taken for a small head would outrank a view of the whole.
fn doubt(size: &Size) -> f64 {
    size.diameter_sd_m / size.diameter_m
}

fn weighted_median(values: impl Iterator<Item = (f64, f64)>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut remaining = values.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
    let middle = values.iter().find(|(_, weight)| {
        remaining -= weight;
        remaining <= 0.0
    });
    middle.map_or(0.0, |(value, _)| *value)
}
