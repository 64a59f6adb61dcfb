//! Fits a whole head to the part of its rim that shows.
//!
//! An edge point is on the rim, or it is a leaf's edge somewhere inside the rim; it is never
//! outside. The outline is a circle plus a few harmonics, whose priors say how oval and lumpy
//! heads are. Less rim leaves them less well known, and that becomes the stated deviation.

use nalgebra::{Matrix2, SMatrix, SVector, Vector2};

use super::edge::{DIRECTIONS, RAYS, width_along};
use super::rim::Edge;

/// The radius, then the cosine and sine of one to four times the bearing.
const TERMS: usize = 9;
type Terms = SVector<f64, TERMS>;
/// Priors, in radii. The radius and the centre are free. The second harmonic is that of an oval
/// whose short axis is 0.92 of its long one, as is usual for real heads.
const HARMONIC_SD: [f64; 5] = [1.0, 1.0, 0.028, 0.014, 0.006];
/// How far florets stand off the smooth outline, in radii.
const FLORET_SD: f64 = 0.02;
/// How far a rim may stray from a circle, and from the fitted outline, in radii.
const CIRCLE_TOLERANCE: f64 = 0.045;
const OUTLINE_TOLERANCE: f64 = 0.03;
/// Neighbouring rays meet the same floret, so this many count as one measurement.
const RAYS_PER_FLORET: f64 = 5.0;

#[derive(Clone)]
pub struct Outline {
    /// On the tangent plane, as are all lengths here.
    pub centre: Vector2<f64>,
    terms: Terms,
    /// Of the radius.
    pub relative_sd: f64,
    /// The part of that which comes from not knowing which edges are rim.
    ambiguity: f64,
}

impl Outline {
    /// The circle through three edge points that best explains all of the others.
    pub fn search(edges: &[Edge]) -> Option<Self> {
        let count = edges.len();
        let widest = edges.iter().map(|edge| edge.at.norm()).fold(0.0, f64::max);
        let triples = [count / 9, count / 6, count / 4, count / 3].into_iter().flat_map(|gap| {
            (0..count)
                .step_by(3)
                .map(move |i| [0, gap, 2 * gap].map(|offset| &edges[(i + offset) % count]))
        });
        let scored: Vec<(Vector2<f64>, f64, f64)> = triples
            .filter(|triple| triple.iter().map(|edge| edge.rim_probability).sum::<f64>() > 0.6)
            .filter_map(|triple| circle_through(triple.map(|edge| edge.at)))
            .filter(|(_, radius)| (0.4 * widest..2.5 * widest).contains(radius))
            .map(|(centre, radius)| {
                let likelihood = edges.iter().step_by(count.div_ceil(RAYS / 2)).map(|edge| {
                    let offset = edge.at - centre;
                    let distance = offset.norm();
                    explain(edge, offset / distance, distance / radius - 1.0, CIRCLE_TOLERANCE).1
                });
                // The root allows for neighbouring edges not being independent.
                (centre, radius, likelihood.product::<f64>().sqrt())
            })
            .collect();
        let &(centre, radius, _) = scored.iter().max_by(|a, b| a.2.total_cmp(&b.2))?;
        let total: f64 = scored.iter().map(|(_, _, weight)| weight).sum();
        let spread: f64 =
            scored.iter().map(|(_, other, weight)| weight * (other / radius).ln().powi(2)).sum();
        // Rival circles are partly the same doubt as the fit's own, so only a share is added.
        let ambiguity = 0.25 * (spread / total).sqrt();
        Some(Self { centre, terms: Terms::x() * radius, relative_sd: ambiguity, ambiguity })
    }

    /// The same outline, for a line of sight that has been turned to its centre.
    pub fn recentred(self) -> Self {
        Self { centre: Vector2::zeros(), ..self }
    }

    /// Alternates between weighing each edge as rim and fitting to those weights.
    pub fn refined(mut self, edges: &[Edge]) -> Option<Self> {
        for round in 0..4 {
            let radius = self.radius();
            let mut information =
                SMatrix::<f64, TERMS, TERMS>::from_diagonal(&Terms::from_fn(|i, _| {
                    (HARMONIC_SD[i.div_ceil(2)] * radius).powi(-2)
                }));
            let mut evidence = Terms::x() * radius * information[(0, 0)];
            for edge in edges {
                let offset = edge.at - self.centre;
                let distance = offset.norm();
                let basis = basis(offset / distance);
                let misfit = (distance - basis.dot(&self.terms)) / radius;
                let tolerance = if round < 1 { CIRCLE_TOLERANCE } else { OUTLINE_TOLERANCE };
                let (rim, _) = explain(edge, offset / distance, misfit, tolerance);
                let weight =
                    rim / (RAYS_PER_FLORET * ((FLORET_SD * radius).powi(2) + edge.sd * edge.sd));
                if rim > 0.01 {
                    information += basis * weight * basis.transpose();
                    evidence += basis * weight * distance;
                }
            }
            let factor = information.cholesky()?;
            self.terms = factor.solve(&evidence);
            self.centre += Vector2::new(self.terms[1], self.terms[2]);
            self.terms.fixed_rows_mut::<2>(1).fill(0.0);
            self.relative_sd =
                (factor.solve(&Terms::x())[0].sqrt() / self.radius()).hypot(self.ambiguity);
        }
        (self.radius() > 0.0).then_some(self)
    }

    pub fn radius(&self) -> f64 {
        self.terms[0]
    }

    /// `direction` is a unit vector.
    pub fn radius_towards(&self, direction: Vector2<f64>) -> f64 {
        basis(direction).dot(&self.terms)
    }

    pub fn points(&self) -> impl Iterator<Item = Vector2<f64>> {
        DIRECTIONS.iter().map(|direction| self.centre + direction * self.radius_towards(*direction))
    }

    /// The probability that an edge is this outline's rim.
    pub fn rim_weight(&self, edge: &Edge) -> f64 {
        let offset = edge.at - self.centre;
        let direction = offset.normalize();
        let misfit = (offset.norm() - self.radius_towards(direction)) / self.radius();
        explain(edge, direction, misfit, OUTLINE_TOLERANCE).0
    }

    /// The longest and shortest. Jaws rest on the florets that stand proud of the smooth outline.
    pub fn caliper_widths(&self, edges: &[Edge], stretch: Matrix2<f64>) -> [f64; 2] {
        let seen = edges.iter().filter(|edge| self.rim_weight(edge) > 0.8).map(|edge| {
            // With few pixels across the head, most of what stands proud is noise.
            let direction = (edge.at - self.centre).normalize();
            let smooth = self.centre + direction * self.radius_towards(direction);
            smooth.lerp(&edge.at, 1.0 / (1.0 + (edge.sd / (FLORET_SD * self.radius())).powi(2)))
        });
        let points: Vec<_> =
            self.points().chain(seen).map(|point| stretch * (point - self.centre)).collect();
        let widths =
            DIRECTIONS[..RAYS / 2].iter().step_by(2).map(|towards| width_along(&points, towards));
        widths.fold([0.0, f64::MAX], |[longest, shortest], width| {
            [width.max(longest), width.min(shortest)]
        })
    }
}

/// The probability that an edge is rim, and its likelihood whatever it is. `misfit` is how far it
/// lies outside the outline, and `tolerance` how far a rim may, both in radii.
#[inline]
fn explain(edge: &Edge, outward: Vector2<f64>, misfit: f64, tolerance: f64) -> (f64, f64) {
    /// The likelihood of an edge that is neither, such as a blot in the mask.
    const STRAY: f64 = 0.027;
    // Close to a Gaussian, with heavier tails.
    let bell = |z2: f64| (1.0 + z2 / 6.0).powi(-4);
    let deviations = misfit / tolerance;
    // A rim faces away from the centre, to within about ten degrees.
    let facing = bell((1.0 - edge.normal.dot(&outward)) / 0.012);
    let rim = edge.rim_probability * 0.35 / tolerance * bell(deviations * deviations) * facing;
    let leaf = (1.0 - edge.rim_probability)
        * if misfit < 0.0 { 1.0 } else { bell(deviations * deviations) };
    let likelihood = rim + leaf + STRAY;
    // Whatever its cause, an edge outside the outline is head that the outline must take in.
    ((rim + if misfit > 0.0 { leaf * 0.25 } else { 0.0 }) / likelihood, likelihood)
}

fn basis(direction: Vector2<f64>) -> Terms {
    let once = nalgebra::Complex::new(direction.x, direction.y);
    let twice = once * once;
    let (thrice, fourfold) = (twice * once, twice * twice);
    [1.0, once.re, once.im, twice.re, twice.im, thrice.re, thrice.im, fourfold.re, fourfold.im]
        .into()
}

fn circle_through([a, b, c]: [Vector2<f64>; 3]) -> Option<(Vector2<f64>, f64)> {
    let (ab, ac) = (b - a, c - a);
    let chords = Matrix2::from_rows(&[ab.transpose(), ac.transpose()]);
    let offset = chords.try_inverse()? * Vector2::new(ab.norm_squared(), ac.norm_squared()) / 2.0;
    Some((a + offset, offset.norm()))
}
