//! What a head and the leaves around it look like, as a direction in the detector's features.

use serde::{Deserialize, Serialize};

/// Empty if the model gives no features, or the head has only been glimpsed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Appearance {
    /// A sum of unit vectors.
    sum: Vec<f32>,
}

impl Appearance {
    pub fn of(features: &[i8]) -> Self {
        let values: Vec<f32> = features.iter().map(|value| f32::from(*value)).collect();
        let length = dot(&values, &values).sqrt();
        Self {
            sum: values.into_iter().filter(|_| length > 0.0).map(|value| value / length).collect(),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        if self.sum.len() == other.sum.len() {
            self.sum.iter_mut().zip(other.sum).for_each(|(sum, value)| *sum += value);
        } else if self.sum.is_empty() {
            *self = other;
        }
    }

    /// The cosine distance, from 0 for alike to 2, if both are known.
    pub fn distance(&self, other: &Self) -> Option<f64> {
        let (a, b) = (&self.sum, &other.sum);
        (a.len() == b.len() && !a.is_empty())
            .then(|| 1.0 - f64::from(dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(1e-6)))
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    nalgebra::DVectorView::from(a).dot(&nalgebra::DVectorView::from(b))
}
