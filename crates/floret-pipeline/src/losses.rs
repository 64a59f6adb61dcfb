//! Counts the images that a camera took and that never came.

use std::collections::VecDeque;

use floret_core::statistics::median;
use floret_core::time::Timestamp;

const REMEMBERED_GAPS: usize = 30;
/// A longer silence is a camera that has stopped.
const LONGEST_GAP_S: f64 = 2.0;

#[derive(Default)]
struct Pace {
    last: Timestamp,
    gaps_s: VecDeque<f64>,
}

impl Pace {
    /// Gives the gap before it.
    fn add(&mut self, stamp: Timestamp) -> Option<f64> {
        let gap_s = stamp.seconds_since(std::mem::replace(&mut self.last, stamp));
        let gap_s = Some(gap_s).filter(|s| (1e-3..LONGEST_GAP_S).contains(s))?;
        self.gaps_s.truncate(REMEMBERED_GAPS);
        self.gaps_s.push_front(gap_s);
        Some(gap_s)
    }

    fn period_s(&self) -> f64 {
        median(self.gaps_s.iter().copied())
    }
}

/// It goes by gaps in the stamps. Camera info is small and gets through, so it shows the camera's
/// pace even when most images are lost.
#[derive(Default)]
pub struct Losses {
    images: Pace,
    infos: Pace,
    pub count: u64,
}

impl Losses {
    pub fn add_info(&mut self, stamp: Timestamp) {
        self.infos.add(stamp);
    }

    pub fn add_image(&mut self, stamp: Timestamp) {
        if let Some(gap_s) = self.images.add(stamp) {
            let period_s = self.images.period_s().min(self.infos.period_s());
            self.count += ((gap_s / period_s).round() as u64).saturating_sub(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lost(has_info: bool, is_delivered: impl Fn(i64) -> bool) -> u64 {
        let mut losses = Losses::default();
        for frame in 0..=300 {
            let stamp =
                Timestamp::from_nanos((1 << 60) + frame * 33_333_333 + frame % 3 * 2_000_000);
            if has_info {
                losses.add_info(stamp);
            }
            if is_delivered(frame) {
                losses.add_image(stamp);
            }
        }
        losses.count
    }

    #[test]
    fn jitter_is_no_loss_and_a_steady_loss_is_no_slow_camera() {
        assert_eq!(lost(false, |_| true), 0);
        assert_eq!(lost(false, |frame| frame % 10 != 5), 30);
        assert_eq!(lost(true, |frame| frame % 3 == 0), 200);
    }
}
