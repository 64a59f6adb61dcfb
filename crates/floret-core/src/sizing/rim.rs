//! Asks depth which parts of the edge are the head's own rim.
//!
//! Past the rim the scene is farther away. Past a leaf's edge it is nearer, or level.

use nalgebra::Vector2;

use super::dome::Dome;
use super::edge::Crossing;
use super::region::Region;
use super::sight::Sight;

/// A stereo matcher smears an edge over about this angle.
const SMEAR_RAD: f32 = 0.003;
/// Depth noise at 1 m. It grows with the square of range.
const NOISE_AT_1_M: f64 = 0.005;
/// Beyond an edge, no depth more often means a leaf too near to read than a far background.
const RIM_PROBABILITY_WITHOUT_DEPTH: f64 = 0.35;
/// A whole frame's travel at 1 m/s, seen from 0.45 m.
const MOST_SHIFT_RAD: f32 = 0.075;

/// One sign that an edge is rim: something is farther than something else.
struct Cue {
    /// The fall that says nothing either way, and how quickly that changes, in head radii.
    neutral: f64,
    softness: f64,
    /// The most log-odds that it can give.
    strength: f64,
}

/// From just inside the edge to just outside. A leaf that lies on the dome falls with it.
const STEP: Cue = Cue { neutral: 0.15, softness: 0.02, strength: 3.4 };
/// From where the dome puts the rim to just outside the edge.
const LEVEL: Cue = Cue { neutral: -0.1, softness: 0.15, strength: 2.4 };

impl Cue {
    fn log_odds(&self, fall_m: f64, radius_m: f64, noise_m: f64) -> f64 {
        let excess_m = fall_m - self.neutral * radius_m;
        let scale_m2 = (self.softness * radius_m).powi(2) + noise_m * noise_m;
        self.strength * excess_m / (2.0 * scale_m2 + excess_m * excess_m).sqrt()
    }
}

pub struct Edge {
    pub px: [f32; 2],
    /// On the tangent plane, as are `normal` and `sd`.
    pub at: Vector2<f64>,
    pub normal: Vector2<f64>,
    pub sd: f64,
    /// From depth alone.
    pub rim_probability: f64,
}

/// `dome` says where the rim should lie, once there is one.
pub fn judge(
    sight: &Sight,
    region: &Region,
    crossings: &[Crossing],
    dome: Option<&Dome>,
) -> Vec<Edge> {
    let (radius_px, focal_px) = (region.radius_px(), sight.focal_px());
    let smear_px = (focal_px * SMEAR_RAD).min(0.2 * radius_px);
    let sd = f64::from((0.1 * region.mask.cell_px()).hypot(0.7) / focal_px);
    let edges = crossings.iter().map(|&Crossing { px, normal, is_real }| {
        let at = sight.tangent(px.into());
        // The median of the first three readings, stepping over any stereo shadow.
        let range_m = |towards: Vector2<f32>| {
            let steps = (2..26)
                .map(|step| step as f32 * smear_px / 2.0)
                .take_while(|px| *px < 0.55 * radius_px);
            let mut read = steps
                .filter_map(|along| region.depth_m(sight.frame, (px + towards * along).into()));
            let first = read.next()?;
            let (second, third) = (read.next().unwrap_or(first), read.next().unwrap_or(first));
            Some(sight.range_m(at, first.max(second).min(first.min(second).max(third))))
        };
        let rim_probability = match range_m(normal) {
            _ if !is_real => 0.0,
            None => RIM_PROBABILITY_WITHOUT_DEPTH,
            Some(outside_m) => {
                let radius_m = f64::from(radius_px / focal_px) * outside_m;
                let weigh = |cue: Cue, nearer_m: Option<f64>| {
                    nearer_m.map_or(0.0, |m| {
                        cue.log_odds(outside_m - m, radius_m, NOISE_AT_1_M * outside_m * outside_m)
                    })
                };
                let log_odds = weigh(STEP, range_m(-normal))
                    + weigh(LEVEL, dome.map(|dome| dome.rim_range_at_m(at)));
                1.0 / (1.0 + (-log_odds).exp())
            }
        };
        Edge { px: px.into(), at, normal: normal.cast(), sd, rim_probability }
    });
    edges.collect()
}

/// How far along the direction of travel the depth image lies from the colour image. The two
/// share a stamp but not an instant, and 20 ms at 3 km/h is a quarter of a head's radius.
pub fn depth_shift_px(sight: &Sight, region: &Region, crossings: &[Crossing]) -> f32 {
    /// Any shift has to earn its place, since most frames have next to none.
    const HANDICAP: f32 = 0.14;
    let radius_px = region.radius_px();
    let (step_px, gap_px) = (0.09 * radius_px, 0.05 * radius_px);
    let full_step = 0.3 * radius_px / sight.focal_px();
    let facing: Vec<_> = crossings
        .iter()
        .filter(|crossing| crossing.is_real && crossing.normal.y.abs() > 0.4)
        .collect();
    // How much of the colour edge has a step in depth under it, either way.
    let agreement = |shift_px: f32| {
        let (mut sum, mut count) = (0.0, 3.0);
        for Crossing { px, normal, .. } in &facing {
            let (inside, outside) = (px - normal * gap_px, px + normal * gap_px);
            if let Some(inside_m) = sight.frame.depth_m(inside.x, inside.y + shift_px)
                && let Some(outside_m) = sight.frame.depth_m(outside.x, outside.y + shift_px)
            {
                (sum, count) =
                    (sum + ((outside_m / inside_m - 1.0).abs() / full_step).min(1.0), count + 1.0);
            }
        }
        sum / count - if shift_px == 0.0 { 0.0 } else { HANDICAP }
    };
    let most_steps = (MOST_SHIFT_RAD * sight.focal_px() / step_px).min(10.0) as i16;
    let scored = (-most_steps..=most_steps)
        .map(|steps| f32::from(steps) * step_px)
        .map(|px| (px, agreement(px)));
    scored.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0.0, |(shift_px, _)| shift_px)
}
