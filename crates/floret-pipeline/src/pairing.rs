//! Matches each colour image with the depth image of the same exposure.

use std::collections::VecDeque;

use floret_msgs::Stamped;

/// Just under half a frame at 30 fps, so that neighbouring frames never pair.
const TOLERANCE_S: f64 = 0.016;
/// Half a second of one stream running ahead of the other.
const MOST_WAITING: usize = 15;

pub struct Pairing<C, D> {
    colors: VecDeque<Stamped<C>>,
    depths: VecDeque<Stamped<D>>,
    /// Images of either kind that were dropped for want of a partner.
    pub orphans: u64,
}

impl<C, D> Pairing<C, D> {
    pub fn new() -> Self {
        Self { colors: VecDeque::new(), depths: VecDeque::new(), orphans: 0 }
    }

    pub fn add_color(&mut self, color: Stamped<C>) {
        self.orphans += wait(&mut self.colors, color);
    }

    pub fn add_depth(&mut self, depth: Stamped<D>) {
        self.orphans += wait(&mut self.depths, depth);
    }

    /// The oldest pair. Images that came before it have lost their partners, and are dropped.
    pub fn take(&mut self) -> Option<(Stamped<C>, Stamped<D>)> {
        let (color, depth) = self.colors.iter().enumerate().find_map(|(index, color)| {
            let apart_s =
                self.depths.iter().map(|depth| depth.stamp.seconds_since(color.stamp).abs());
            let (nearest, apart_s) = apart_s.enumerate().min_by(|a, b| a.1.total_cmp(&b.1))?;
            (apart_s <= TOLERANCE_S).then_some((index, nearest))
        })?;
        self.orphans += (color + depth) as u64;
        self.colors.drain(..=color).next_back().zip(self.depths.drain(..=depth).next_back())
    }
}

/// Gives how many had to make room for it.
fn wait<T>(queue: &mut VecDeque<T>, image: T) -> u64 {
    queue.push_back(image);
    queue.drain(..queue.len().saturating_sub(MOST_WAITING)).count() as u64
}

#[cfg(test)]
mod tests {
    use floret_core::time::Timestamp;

    use super::*;

    fn image(frame: i64, late_ms: i64) -> Stamped<i64> {
        let stamp = Timestamp::from_nanos(frame * 33_333_333 + late_ms * 1_000_000);
        Stamped { stamp, frame_id: String::new(), value: frame }
    }

    #[test]
    fn streams_that_lose_different_frames_pair_only_what_belongs_together() {
        let mut pairing = Pairing::new();
        [0, 1, 3, 4].into_iter().for_each(|frame| pairing.add_color(image(frame, 0)));
        [1, 2, 4, 5].into_iter().for_each(|frame| pairing.add_depth(image(frame, 9)));
        let pairs: Vec<_> =
            std::iter::from_fn(|| pairing.take()).map(|(c, d)| (c.value, d.value)).collect();
        assert_eq!((pairs, pairing.orphans), (vec![(1, 1), (4, 4)], 3));
    }

    #[test]
    fn depth_that_runs_a_frame_behind_waits_for_nothing_but_its_own_colour() {
        let mut pairing = Pairing::new();
        pairing.add_color(image(0, 0));
        for frame in 0..100 {
            pairing.add_color(image(frame + 1, 0));
            pairing.add_depth(image(frame, 0));
            assert_eq!(pairing.take().map(|(c, d)| (c.value, d.value)), Some((frame, frame)));
        }
        assert_eq!(pairing.orphans, 0);
    }

    #[test]
    fn colour_without_depth_does_not_pile_up() {
        let mut pairing = Pairing::<i64, i64>::new();
        (0..1000).for_each(|frame| pairing.add_color(image(frame, 0)));
        assert_eq!((pairing.colors.len(), pairing.orphans), (MOST_WAITING, 985));
    }
}
