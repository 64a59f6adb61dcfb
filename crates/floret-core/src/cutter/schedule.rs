//! Which heads the arms can take, for the greatest mass.
//!
//! The knife strikes as a crown passes it. An arm then needs one cycle, and the time to travel to
//! its next head.

use nalgebra::Vector2;
use pathfinding::kuhn_munkres::kuhn_munkres;
use pathfinding::matrix::Matrix;
use serde::{Deserialize, Serialize};

use crate::params::Cutter;

/// As a share of the cycle.
const COMFORTABLE_SLACK: f64 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// To the first arm.
    pub to_go_m: f64,
    /// Where the knife must be: sideways, and its height.
    pub place_m: Vector2<f64>,
    pub mass_g: f64,
}

/// An arm's latest stroke.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stroke {
    /// To that arm, if the stroke is still to come.
    pub to_go_m: f64,
    /// If it has been made.
    pub ago_s: f64,
    pub place_m: Vector2<f64>,
}

/// The arms at one instant, and the speed that they must work at.
#[derive(Clone, Copy, Debug)]
pub struct Arms<'a> {
    pub cutter: &'a Cutter,
    /// Each one's latest stroke.
    pub latest: &'a [Option<Stroke>],
    pub speed_m_per_s: f64,
    /// What an arm loses for each metre of row beyond the camera that it is busy over. Without
    /// this, it would wait for the heaviest head in sight, and cut less than by taking the first.
    pub unseen_g_per_m: f64,
}

impl Arms<'_> {
    /// The time that an arm has to spare, going on from `stroke` to a head that is `to_go_m` from it.
    pub fn slack_s(&self, stroke: &Stroke, to_go_m: f64, place_m: Vector2<f64>) -> f64 {
        let travel_s = (place_m - stroke.place_m).norm() / self.cutter.travel_m_per_s;
        (to_go_m - stroke.to_go_m) / self.speed_m_per_s + stroke.ago_s
            - self.cutter.cycle_s
            - travel_s
    }

    /// The arm that takes each job, if any does.
    ///
    /// Each arm's heads form a chain, so this is an assignment problem: every job and every arm is
    /// given the job that follows it, or an end. A job that follows itself is left standing.
    pub fn heaviest(&self, jobs: &[Job]) -> Vec<Option<usize>> {
        const IMPOSSIBLE: i64 = -(1 << 50);
        let size = jobs.len() + self.latest.len();
        let gains = Matrix::from_fn(size, size, |(leader, follower)| {
            // A job's own distances are to the first arm.
            let (stroke, arm) = match jobs.get(leader) {
                Some(_) if leader == follower => return 0,
                Some(&Job { to_go_m, place_m, .. }) => {
                    (Some(Stroke { to_go_m, ago_s: 0.0, place_m }), None)
                }
                None => (self.latest[leader - jobs.len()], Some(leader - jobs.len())),
            };
            let gain_g = match jobs.get(follower) {
                Some(job) => self.gain_g(stroke, arm, job),
                None => Some(-stroke.map_or(0.0, |last| self.loss_g(&last, arm.unwrap_or(0)))),
            };
            gain_g.map_or(IMPOSSIBLE, |grams| (grams.clamp(-1e6, 1e6) * 1e6) as i64)
        });
        let (_, followers) = kuhn_munkres(&gains);
        let mut taken_by = vec![None; jobs.len()];
        for arm in 0..self.latest.len() {
            let mut job = followers[jobs.len() + arm];
            while job < jobs.len() {
                taken_by[job] = Some(arm);
                job = followers[job];
            }
        }
        taken_by
    }

    /// `arm` is given if the job would be its next.
    fn gain_g(&self, after: Option<Stroke>, arm: Option<usize>, job: &Job) -> Option<f64> {
        let to_go_m = job.to_go_m + self.cutter.setback_m(arm.unwrap_or(0));
        let slack_s = after.map_or(f64::MAX, |stroke| self.slack_s(&stroke, to_go_m, job.place_m));
        // Ties go to the choice that survives a surge in speed, and then to the nearer arm.
        let comfort = (slack_s / (COMFORTABLE_SLACK * self.cutter.cycle_s)).min(1.0).sqrt();
        let tie_break_g = 1e-3 * comfort - 1e-5 * arm.unwrap_or(0) as f64;
        (slack_s > 0.0 && (arm.is_none() || to_go_m > self.cutter.commit_m()))
            .then_some(job.mass_g.max(1.0) + tie_break_g)
    }

    fn loss_g(&self, last: &Stroke, arm: usize) -> f64 {
        let free_at_m = last.to_go_m + (self.cutter.cycle_s - last.ago_s) * self.speed_m_per_s;
        self.unseen_g_per_m
            * (free_at_m - self.cutter.distance_m - self.cutter.setback_m(arm)).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::params::Params;

    /// Plays the strokes out on a clock, which shares no code with the scheduler. `None` if an arm is late.
    fn mass_cut_g(jobs: &[Job], taken_by: &[Option<usize>], arms: &Arms) -> Option<f64> {
        let Arms { cutter, speed_m_per_s, .. } = *arms;
        let mut order: Vec<_> = jobs.iter().zip(taken_by).collect();
        order.sort_by(|a, b| a.0.to_go_m.total_cmp(&b.0.to_go_m));
        let mut struck: Vec<_> = (arms.latest.iter())
            .map(|arm| arm.map(|s| (s.to_go_m / speed_m_per_s - s.ago_s, s.place_m)))
            .collect();
        let mut mass_g = 0.0;
        for (job, arm) in order.into_iter().filter_map(|(job, arm)| Some((job, (*arm)?))) {
            let to_go_m = job.to_go_m + arm as f64 * cutter.arm_spacing_m;
            let at_s = to_go_m / speed_m_per_s;
            let ready_s = struck[arm].map_or(0.0, |(then_s, place_m)| {
                then_s + cutter.cycle_s + (job.place_m - place_m).norm() / cutter.travel_m_per_s
            });
            if at_s <= ready_s || to_go_m <= cutter.commit_distance_m {
                return None;
            }
            struck[arm] = Some((at_s, job.place_m));
            mass_g += job.mass_g;
        }
        let unseen_m = struck.iter().enumerate().filter_map(|(arm, last)| {
            let busy_m = ((*last)?.0 + cutter.cycle_s) * speed_m_per_s;
            Some((busy_m - cutter.distance_m - arm as f64 * cutter.arm_spacing_m).max(0.0))
        });
        Some(mass_g - arms.unseen_g_per_m * unseen_m.sum::<f64>())
    }

    fn place() -> impl Strategy<Value = Vector2<f64>> {
        (-0.25..0.25, 0.2..0.6).prop_map(|(y_m, z_m)| Vector2::new(y_m, z_m))
    }

    fn job() -> impl Strategy<Value = Job> {
        (-0.4..2.5, place(), 200.0..700.0).prop_map(|(to_go_m, place_m, mass_g)| Job {
            to_go_m,
            place_m,
            mass_g,
        })
    }

    fn latest() -> impl Strategy<Value = Option<Stroke>> {
        let when = prop_oneof![(0.0..0.2, Just(0.0)), (Just(0.0), 0.0..3.0)];
        proptest::option::of((when, place()).prop_map(|((to_go_m, ago_s), place_m)| Stroke {
            to_go_m,
            ago_s,
            place_m,
        }))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn the_schedule_equals_brute_force(
            jobs in vec(job(), 0..=7),
            latest in vec(latest(), 1..=3),
            unseen_g_per_m in prop_oneof![Just(0.0), 0.0..400.0],
            (cycle_s, travel_m_per_s, arm_spacing_m) in (0.0..3.0, 0.1..1.5, 0.0..0.6),
            speed_m_per_s in 0.05..0.9,
        ) {
            let cutter = Cutter { cycle_s, travel_m_per_s, arm_spacing_m, ..Params::default().cutter };
            let arms = Arms { cutter: &cutter, latest: &latest, speed_m_per_s, unseen_g_per_m };
            let mass_g = |taken_by: &[_]| mass_cut_g(&jobs, taken_by, &arms);
            let choices = latest.len() + 1;
            let every_way = (0..choices.pow(jobs.len() as u32)).map(|way| {
                let digits = (0..jobs.len() as u32).map(|job| way / choices.pow(job) % choices);
                digits.map(|digit| digit.checked_sub(1)).collect::<Vec<_>>()
            });
            let best_g = every_way.filter_map(|way| mass_g(&way)).fold(f64::MIN, f64::max);
            let ours_g = mass_g(&arms.heaviest(&jobs));
            prop_assert!(ours_g.is_some_and(|g| (g - best_g).abs() < 0.01), "{ours_g:?}, not {best_g}");
        }
    }
}
