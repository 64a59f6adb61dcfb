//! The heads as they really stand, and what a knife does to them.

use floret_core::cutter::Outcome;
use floret_core::frames::{Machine, Point};
use floret_core::mass::MassModel;
use floret_core::params::Params;
use floret_core::time::Timestamp;
use nalgebra::Point3;
use serde::Serialize;

use crate::drive::Drive;

/// A stroke farther than this from every crown falls on bare ground.
const NEAR_HEAD_M: f64 = 0.12;

struct Standing {
    crown_m: Point3<f64>,
    diameter_mm: f64,
    /// For each stroke that fell on it, where its stem was from the knife, in the machine's frame.
    strokes_mm: Vec<[f64; 3]>,
}

/// What a tape measure shows after a stroke.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    /// Its place in the row.
    pub head: usize,
    pub speed_m_per_s: f64,
    /// Where the stem stood, to the left on the machine.
    pub side_m: f64,
    /// From the stem to the cut, in the machine's frame.
    pub miss_m: [f64; 3],
}

pub struct Crop {
    /// One for each stroke that fell on a head.
    pub marks: Vec<Mark>,
    /// In order along the row.
    heads: Vec<Standing>,
    pub strokes_on_bare_ground: usize,
}

/// A harvest, as the truth sees it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    pub heads: usize,
    pub ripe: usize,
    pub ripe_and_reachable: usize,
    /// For each of those that was struck, where its stem was from the knife, in the machine's frame.
    pub off_mm: Vec<[f64; 3]>,
    pub mass_g: f64,
    /// The diameters of those that were not struck, and of any others that were.
    pub ripe_left_mm: Vec<f64>,
    pub wrongly_cut_mm: Vec<f64>,
    pub double_cuts: usize,
    pub strokes_on_bare_ground: usize,
}

impl Tally {
    /// Of the ripe and reachable heads.
    pub fn share_cut_within(&self, ground_mm: f64) -> f64 {
        self.off_mm.iter().filter(|[x_mm, y_mm, _]| x_mm.hypot(*y_mm) <= ground_mm).count() as f64
            / self.ripe_and_reachable as f64
    }
}

impl Crop {
    /// Each crown in the field, with its diameter in millimetres.
    pub(crate) fn new(heads: impl Iterator<Item = (Point3<f64>, f64)>) -> Self {
        let standing =
            |(crown_m, diameter_mm)| Standing { crown_m, diameter_mm, strokes_mm: Vec::new() };
        Self { marks: Vec::new(), heads: heads.map(standing).collect(), strokes_on_bare_ground: 0 }
    }

    /// Whether the last head has gone by the last knife.
    pub fn is_passed(&self, drive: &Drive, params: &Params, now: Timestamp) -> bool {
        let knife_x_m = params.knife_x_m(params.cutter.arms - 1);
        self.heads.last().is_none_or(|last| drive.along_m(now) + knife_x_m > last.crown_m.x + 0.1)
    }

    pub fn strike(
        &mut self,
        drive: &Drive,
        params: &Params,
        at: Timestamp,
        knife: Point<Machine>,
    ) -> Outcome {
        let machine_from_field = drive.machine_from_field(at);
        let offsets = self.heads.iter_mut().enumerate().map(|(index, head)| {
            (*machine_from_field.apply(head.crown_m.into()) - *knife, head, index)
        });
        let nearest = offsets.min_by(|a, b| a.0.xy().norm().total_cmp(&b.0.xy().norm()));
        let Some((offset_m, head, index)) = nearest.filter(|(m, ..)| m.xy().norm() < NEAR_HEAD_M)
        else {
            self.strokes_on_bare_ground += 1;
            return Outcome::Missed;
        };
        self.marks.push(Mark {
            head: index,
            speed_m_per_s: (drive.along_m(at) - drive.along_m(at.plus_seconds(-0.1))) / 0.1,
            side_m: knife.y + offset_m.y,
            miss_m: [-offset_m.x, -offset_m.y, params.cutter.stem_length_m - offset_m.z],
        });
        head.strokes_mm.push(
            [offset_m.x, offset_m.y, offset_m.z - params.cutter.stem_length_m].map(|m| m * 1e3),
        );
        if head.strokes_mm.len() == 1 && offset_m.xy().norm() <= params.cutter.tolerance_m {
            Outcome::Cut
        } else {
            Outcome::Missed
        }
    }

    /// Adds what has been done to this crop to `tally`.
    pub fn add_to(&self, tally: &mut Tally, drive: &Drive, params: &Params) {
        tally.heads += self.heads.len();
        tally.strokes_on_bare_ground += self.strokes_on_bare_ground;
        for head in &self.heads {
            let band_mm = params.grade.min_diameter_mm..=params.grade.max_diameter_mm;
            let is_ripe = band_mm.contains(&head.diameter_mm);
            let crown =
                drive.on_machine(head.crown_m, drive.passing(head.crown_m.x - params.knife_x_m(0)));
            let is_due =
                is_ripe && params.reaches([crown.y, crown.z - params.cutter.stem_length_m].into());
            tally.ripe += usize::from(is_ripe);
            tally.ripe_and_reachable += usize::from(is_due);
            tally.double_cuts += head.strokes_mm.len().saturating_sub(1);
            match head.strokes_mm.first() {
                Some(off_mm) if is_due => {
                    tally.off_mm.push(*off_mm);
                    tally.mass_g += MassModel::default().mass_g(head.diameter_mm);
                }
                Some(_) => tally.wrongly_cut_mm.push(head.diameter_mm),
                None if is_due => tally.ripe_left_mm.push(head.diameter_mm),
                None => {}
            }
        }
    }

    /// When each head passes the first knife, where its crown then is, and its diameter in millimetres.
    pub fn arrivals(
        &self,
        drive: &Drive,
        params: &Params,
    ) -> Vec<(Timestamp, Point<Machine>, f64)> {
        let arrival = |head: &Standing| {
            let when = drive.passing(head.crown_m.x - params.knife_x_m(0));
            (when, drive.on_machine(head.crown_m, when), head.diameter_mm)
        };
        self.heads.iter().map(arrival).collect()
    }
}
