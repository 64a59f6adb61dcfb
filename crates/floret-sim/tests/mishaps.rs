//! The core's promises, whatever goes wrong around it.

#[path = "../examples/soak/mishaps.rs"]
mod mishaps;

use rayon::prelude::*;

#[test]
fn whatever_goes_wrong_strokes_fall_on_their_heads_once_and_every_plan_is_finite_and_ahead()
-> anyhow::Result<()> {
    let shifts = (100..310).into_par_iter().map(|seed| mishaps::shift(seed, 200, 200, |_, _| ()));
    let tallies = shifts.collect::<anyhow::Result<Vec<_>>>()?;
    let strokes = tallies.iter().flat_map(|tally| &tally.off_mm);
    let misses_mm: Vec<f64> = strokes.map(|[x_mm, y_mm, _]| x_mm.hypot(*y_mm)).collect();
    let over = |limit_mm: f64| misses_mm.iter().filter(|mm| **mm > limit_mm).count();
    assert!(misses_mm.len() > 15_000, "{}", misses_mm.len());
    assert!(over(40.0) < misses_mm.len() / 1000 && over(60.0) == 0, "{}", over(40.0));
    Ok(())
}
