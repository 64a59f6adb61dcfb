//! Mass from diameter.

use serde::{Deserialize, Serialize};

/// A fitted curve, stored as points so that running it needs none of the libraries that fitted it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct MassModel(Stored);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Stored {
    format_version: u32,
    /// The kind of model that was fitted, and to what.
    description: String,
    /// Outside the curve, mass goes as diameter to this power.
    exponent: f64,
    /// `[diameter_mm, mass_g]` over the fitted range, diameters rising.
    curve: Vec<[f64; 2]>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum MassModelError {
    #[error("it has format version {0}, but this Floret reads version {v}; use a newer Floret", v = MassModel::FORMAT_VERSION)]
    Version(u32),
    #[error(
        "its curve must have two or more points, with rising diameters and masses from a \
         milligram to a tonne, and its exponent must be from 0 to 10; fit the model again"
    )]
    Curve,
}

impl MassModel {
    pub const FORMAT_VERSION: u32 = 1;

    pub fn new(
        description: String,
        exponent: f64,
        curve: Vec<[f64; 2]>,
    ) -> Result<Self, MassModelError> {
        Stored { format_version: Self::FORMAT_VERSION, description, exponent, curve }.try_into()
    }

    /// `[diameter_mm, mass_g]` over the fitted range.
    pub fn curve(&self) -> &[[f64; 2]] {
        &self.0.curve
    }

    /// The diameters that the model was fitted to.
    pub fn range_mm(&self) -> std::ops::RangeInclusive<f64> {
        self.0.curve[0][0]..=self.0.curve[self.0.curve.len() - 1][0]
    }

    pub fn mass_g(&self, diameter_mm: f64) -> f64 {
        let curve = &self.0.curve;
        let above = curve.partition_point(|[mm, _]| *mm < diameter_mm);
        let [from_mm, from_g] = curve[above.saturating_sub(1)];
        // Straight on logarithmic axes, so two points hold a power law exactly.
        let exponent = match curve.get(above) {
            Some([to_mm, to_g]) if above > 0 => (to_g / from_g).ln() / (to_mm / from_mm).ln(),
            _ => self.0.exponent,
        };
        from_g * (diameter_mm / from_mm).powf(exponent)
    }
}

/// 249 g × (d / 100 mm)^1.23, from 40 heads of 70 to 178 mm that Erika Nishida cut and weighed
/// at the University of Tokyo.
impl Default for MassModel {
    fn default() -> Self {
        let exponent = 1.23;
        Self(Stored {
            format_version: Self::FORMAT_VERSION,
            description: "power law, built in, from 40 broccoli heads".into(),
            exponent,
            curve: [70.0, 178.0].map(|mm: f64| [mm, 249.0 * (mm / 100.0).powf(exponent)]).into(),
        })
    }
}

impl std::fmt::Display for MassModel {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (low_mm, high_mm) = self.range_mm().into_inner();
        write!(f, "{}, {low_mm:.0} to {high_mm:.0} mm", self.0.description)
    }
}

impl TryFrom<Stored> for MassModel {
    type Error = MassModelError;

    fn try_from(stored: Stored) -> Result<Self, MassModelError> {
        if stored.format_version != Self::FORMAT_VERSION {
            return Err(MassModelError::Version(stored.format_version));
        }
        let sound = stored.curve.len() >= 2
            && stored.curve.is_sorted_by(|a, b| a[0] * (1.0 + 1e-9) < b[0])
            && stored.curve.as_flattened().iter().all(|value| (1e-3..=1e6).contains(value))
            && (0.0..=10.0).contains(&stored.exponent);
        if sound { Ok(Self(stored)) } else { Err(MassModelError::Curve) }
    }
}

impl From<MassModel> for Stored {
    fn from(model: MassModel) -> Self {
        model.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_its_power_law_inside_and_outside_the_fitted_range() {
        for mm in [50.0, 70.0, 100.0, 178.0, 220.0] {
            let expected_g = 249.0 * f64::powf(mm / 100.0, 1.23);
            assert!((MassModel::default().mass_g(mm) - expected_g).abs() < 1e-9);
        }
    }

    #[test]
    fn a_curve_is_followed_inside_its_range_and_scaled_outside_it() {
        let curve = vec![[100.0, 200.0], [150.0, 200.0], [200.0, 500.0]];
        let model = MassModel::new(String::new(), 3.0, curve).unwrap();
        assert_eq!([50.0, 120.0, 400.0].map(|mm| model.mass_g(mm)), [25.0, 200.0, 4000.0]);
    }
}
