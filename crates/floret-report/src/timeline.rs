//! Speed, sharpness and timing along a run, in a fixed amount of memory.

use floret_core::statistics::rounded;
use floret_pipeline::Moment;

/// About as many as a chart is wide. With this many, neighbours are joined.
const MOST_BINS: usize = 1024;

/// Time in seconds, the speed and the advice in km/h, sharpness in percent of the norm, a frame's age, and
/// its time here, in milliseconds. NaN where it is not known.
type Values = [f64; 6];

/// A dip in sharpness and a slow frame are what to look for, so a bin keeps the worst.
const JOINS: [fn(f64, f64) -> f64; 6] =
    [f64::min, f64::max, f64::min, f64::min, f64::max, f64::max];

#[derive(Default)]
pub struct Timeline {
    bins: Vec<Values>,
    halvings: u32,
    frames: usize,
}

impl Timeline {
    pub fn add(&mut self, moment: Option<Moment>) {
        let Some(Moment { time_s, speed_m_per_s, advised_m_per_s, sharpness, age_ms, frame_ms }) =
            moment
        else {
            return;
        };
        let values = [
            time_s,
            speed_m_per_s * 3.6,
            advised_m_per_s * 3.6,
            sharpness.unwrap_or(f64::NAN) * 100.0,
            age_ms,
            frame_ms.unwrap_or(f64::NAN),
        ];
        let join = |a: &Values, b: &Values| std::array::from_fn(|i| JOINS[i](a[i], b[i]));
        if self.frames >> self.halvings == MOST_BINS {
            self.bins = self.bins.as_chunks().0.iter().map(|[a, b]| join(a, b)).collect();
            self.halvings += 1;
        }
        match self.bins.get_mut(self.frames >> self.halvings) {
            Some(bin) => *bin = join(bin, &values),
            None => self.bins.push(values),
        }
        self.frames += 1;
    }

    pub fn rounded(&self) -> Vec<Values> {
        self.bins.iter().map(|values| values.map(|value| rounded(value, 2))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_frame_in_an_hour_still_shows() {
        let mut timeline = Timeline::default();
        for frame in 0..108_000 {
            let frame_ms = Some(if frame == 77_777 { 90.0 } else { 3.0 });
            let time_s = f64::from(frame) / 30.0;
            timeline.add(Some(Moment {
                time_s,
                speed_m_per_s: 1.0,
                advised_m_per_s: 1.0,
                sharpness: None,
                age_ms: 0.0,
                frame_ms,
            }));
        }
        let slow: Vec<f64> =
            timeline.bins.iter().filter(|bin| bin[5] > 3.0).map(|bin| bin[0]).collect();
        assert!(
            timeline.bins.len() <= MOST_BINS && matches!(slow[..], [s] if (s - 2592.0).abs() < 5.0),
            "{slow:?}"
        );
    }
}
