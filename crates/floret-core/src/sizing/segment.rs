//! Separates the head from leaves and soil where the detector has not.
//!
//! Whatever lies around the box is not head, and most of what is walled in inside it is. From
//! that start, each round learns how the two differ in depth, colour and texture, and sorts the
//! cells again. The same rounds carry a model's mask on past the edge of the band.

use super::patch::{BINS, Bins, CELLS, Grid, Patch, SIDE, grid};
use crate::detection::{Mask, PixelBox};
use crate::image::Frame;

/// The say of redness, blueness, brightness, roughness and relief. Brightness changes with every
/// shadow, and the others partly repeat each other.
const CUE_WEIGHTS: [f32; 5] = [0.7, 0.7, 0.2, 1.0, 0.5];
const ENCLOSURE_WEIGHT: f32 = 3.0;
const ROUNDS: usize = 2;

/// `bounds` is the detector's box, and `whole` is that box widened to take in any overhang.
pub fn segment(
    frame: &Frame,
    bounds: PixelBox,
    whole: PixelBox,
    model: Option<&Mask>,
    searched: PixelBox,
) -> Mask {
    let patch = Patch::sample(frame, whole);
    let enclosure = patch.enclosure();
    // In log-odds: head is likely in the middle, unlikely in the corners, and not outside the box.
    let prior = grid(|i| {
        let [x, y] = patch.place(i);
        let beyond_box = (x.abs().max(y.abs()) - 0.98).max(0.0);
        1.5 - 1.5 * (x * x + y * y).powi(2) - 32.0 * beyond_box + ENCLOSURE_WEIGHT * enclosure[i]
    });
    // What the model has said of a cell stands. NaN marks the cells that it has not seen.
    let given = model.map(Mask::sampler).map(|odds| {
        let (seen, near) = (searched.grown(-4.0), bounds.grown(0.08 * bounds.height()));
        grid(|i| match patch.pixel(i) {
            [x_px, _] if !(seen.x0..seen.x1).contains(&x_px) => f32::NAN,
            px if near.contains(px) => odds(px),
            _ => -8.0,
        })
    });
    let overruled = |odds: Grid| {
        given
            .as_ref()
            .map_or(odds, |given| grid(|i| if given[i].is_nan() { odds[i] } else { given[i] }))
    };

    let looks = patch.looks();
    let mut odds = overruled(prior);
    for _ in 0..ROUNDS {
        let belief = grid(|i| 0.5 + 0.5 * odds[i] / (2.0 + odds[i] * odds[i]).sqrt());
        let relief = patch.relief(&belief);
        let mut evidence = [0.0; CELLS];
        for (bins, weight) in looks.iter().chain([&relief]).zip(CUE_WEIGHTS) {
            let ratios = log_ratios(bins, &belief);
            evidence
                .iter_mut()
                .zip(bins)
                .for_each(|(sum, bin)| *sum += weight * ratios[usize::from(*bin)]);
        }
        let evidence = blurred(&evidence);
        odds = overruled(grid(|i| prior[i] + evidence[i]));
    }
    Mask::new(patch.area, SIDE, odds.into_iter())
}

/// For each bin, how much likelier it is on the head than off it.
fn log_ratios(bins: &Bins, belief: &Grid) -> [f32; BINS + 1] {
    let (mut on, mut off) = ([0.0_f32; BINS + 1], [0.0_f32; BINS + 1]);
    for (bin, belief) in bins.iter().zip(belief) {
        on[usize::from(*bin)] += belief;
        off[usize::from(*bin)] += 1.0 - belief;
    }
    let share = |counts: &[f32; BINS + 1], bin: usize| {
        let near = counts[bin.saturating_sub(1)] + counts[(bin + 1).min(BINS - 1)];
        (counts[bin] + 0.25 * near + 0.5) / (counts[..BINS].iter().sum::<f32>() + 5.0)
    };
    std::array::from_fn(
        |bin| if bin < BINS { (share(&on, bin) / share(&off, bin)).ln() } else { 0.0 },
    )
}

fn blurred(grid: &Grid) -> Grid {
    [1, SIDE].into_iter().fold(*grid, |grid, stride| {
        let mut out = grid;
        for i in stride..CELLS - stride {
            out[i] = 0.25 * (grid[i - stride] + grid[i + stride]) + 0.5 * grid[i];
        }
        out
    })
}
