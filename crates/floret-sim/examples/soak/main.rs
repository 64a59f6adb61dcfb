//! Ten hours through the core, with a mishap after about so many seconds of calm.
//!
//! `soak [SEED [CALM_S]]`

mod mishaps;

use std::time::Instant;

use anyhow::Result;
use floret_core::statistics::median;

const HEADS: usize = 13_000;
const HOUR_FRAMES: usize = 3600 * 30;

fn main() -> Result<()> {
    let seed = std::env::args().nth(1).map_or(Ok(47_001), |text| text.parse())?;
    let calm_s: u32 = std::env::args().nth(2).map_or(Ok(60), |text| text.parse())?;
    println!(
        "| hour | strokes | median miss, mm | 95% within, mm | most heads tracked | µs a frame | memory, MB |"
    );
    println!("|{}", " --- |".repeat(7));
    let (mut began, mut marks, mut most_heads) = (Instant::now(), 0, 0);
    let tally = mishaps::shift(seed, HEADS, calm_s.max(1) * 30, |index, harvester| {
        if index == 0 {
            began = Instant::now();
        }
        most_heads = most_heads
            .max(harvester.core.as_ref().map_or(0, |core| core.frames_of_interest().count()));
        if (index + 1) % HOUR_FRAMES > 0 {
            return;
        }
        let hours =
            &harvester.crop.marks[std::mem::replace(&mut marks, harvester.crop.marks.len())..];
        let mut misses_mm: Vec<f64> =
            hours.iter().map(|mark| 1e3 * mark.miss_m[0].hypot(mark.miss_m[1])).collect();
        misses_mm.sort_by(f64::total_cmp);
        let pages = std::fs::read_to_string("/proc/self/statm")
            .ok()
            .and_then(|text| text.split(' ').nth(1)?.parse::<f64>().ok());
        println!(
            "| {} | {} | {:.1} | {:.1} | {} | {:.0} | {:.0} |",
            (index + 1) / HOUR_FRAMES,
            hours.len(),
            median(misses_mm.iter().copied()),
            misses_mm.get(hours.len() * 95 / 100).unwrap_or(&f64::NAN),
            std::mem::take(&mut most_heads),
            std::mem::replace(&mut began, Instant::now()).elapsed().as_secs_f64() * 1e6
                / HOUR_FRAMES as f64,
            pages.unwrap_or(f64::NAN) * 4096e-6,
        );
    })?;
    let wide = tally.off_mm.iter().filter(|[x_mm, y_mm, _]| x_mm.hypot(*y_mm) > 40.0).count();
    println!(
        "\n{} of {} ripe heads struck, {wide} of them over 40 mm off; none twice, and no bare ground",
        tally.off_mm.len(),
        tally.ripe_and_reachable,
    );
    Ok(())
}
