//! One head: an oval, lobed, tilted dome of florets. No simple solid fits it.

use std::f32::consts::{FRAC_PI_2, PI, TAU};

use nalgebra::{Isometry3, Point2, Point3, UnitQuaternion, Vector2, Vector3};

use crate::mesh::{Material, Mesh, Rgb, Vertex};
use crate::noise::{Dice, smooth};
use crate::raster::{Canvas, Spot};

/// The share of the mesh's rows that lie above the rim.
const DOME_ROWS: f32 = 0.75;
/// Cells across a head's plan view.
const PLAN_PX: usize = 48;

pub struct Head {
    pub mesh: Mesh,
    /// The middle of the outline seen from above, at the height of the highest floret.
    pub crown_m: Point3<f32>,
    pub rim_z_m: f32,
    pub longest_m: f32,
    pub shortest_m: f32,
    /// The crown's height over the ground, seen from above.
    plan: Canvas,
    /// Which cells of `plan` lie under a leaf.
    hidden: Vec<bool>,
}

impl Head {
    pub fn grow(dice: &mut Dice, crown_m: Point3<f32>, diameter_m: f32, color: Rgb) -> Self {
        let unit = unit_head(dice, diameter_m, color);
        let (longest, shortest) = caliper_widths(&unit);
        let scale_m = 2.0 * diameter_m / (longest + shortest);
        let lean = Vector3::new(dice.normal(0.11), dice.normal(0.11), 0.0).cap_magnitude(0.35);
        let turn = UnitQuaternion::new(lean) * UnitQuaternion::new(Vector3::z() * dice.angle());
        let mesh = unit.moved(|point| turn * point * scale_m);
        let low = mesh.positions_m().fold(Point3::origin(), |low, point| low.inf(&point));
        let high = mesh.positions_m().fold(Point3::origin(), |high, point| high.sup(&point));
        let shift_m = crown_m - Point3::new((low.x + high.x) / 2.0, (low.y + high.y) / 2.0, high.z);
        let mut head = Self {
            mesh: mesh.placed(&Isometry3::from(shift_m)),
            crown_m,
            rim_z_m: shift_m.z,
            longest_m: longest * scale_m,
            shortest_m: shortest * scale_m,
            plan: Canvas::new([PLAN_PX; 2]),
            hidden: vec![false; PLAN_PX * PLAN_PX],
        };
        head.plan = head.plan_view_of(&head.mesh);
        head
    }

    pub fn diameter_m(&self) -> f32 {
        (self.longest_m + self.shortest_m) / 2.0
    }

    /// The share of the head that leaves hide from straight above.
    pub fn hidden_fraction(&self) -> f32 {
        self.fraction_of(&self.hidden)
    }

    pub fn hidden_fraction_with(&self, leaf: &Mesh) -> f32 {
        self.fraction_of(&self.hidden_with(leaf))
    }

    pub fn cover_with(&mut self, leaf: &Mesh) {
        self.hidden = self.hidden_with(leaf);
    }

    /// Lifts a point that is inside the head onto its surface, where a leaf would lie.
    pub fn push_out(&self, point_m: Point3<f32>) -> Point3<f32> {
        let [x, y, _] = self.plan_spot(point_m).map(f32::round);
        let inside = [x, y].iter().all(|px| (0.0..PLAN_PX as f32).contains(px));
        if !inside || point_m.z < self.rim_z_m {
            return point_m;
        }
        let surface_m = self.plan.nearness[y as usize * PLAN_PX + x as usize];
        Point3::new(point_m.x, point_m.y, point_m.z.max(surface_m + 0.003))
    }

    fn fraction_of(&self, cells: &[bool]) -> f32 {
        let whole = self.plan.nearness.iter().filter(|z_m| **z_m > 0.0).count();
        cells.iter().filter(|cell| **cell).count() as f32 / whole as f32
    }

    fn hidden_with(&self, leaf: &Mesh) -> Vec<bool> {
        let heights_m = self.plan.nearness.iter().zip(self.plan_view_of(leaf).nearness);
        let under = heights_m.map(|(head_m, leaf_m)| *head_m > 0.0 && leaf_m > *head_m);
        under.zip(&self.hidden).map(|(now, before)| now || *before).collect()
    }

    fn plan_spot(&self, point_m: Point3<f32>) -> Spot {
        let offset = (point_m - self.crown_m).xy() / (1.1 * self.longest_m);
        let px = offset.add_scalar(0.5) * PLAN_PX as f32;
        [px.x, px.y, point_m.z]
    }

    fn plan_view_of(&self, mesh: &Mesh) -> Canvas {
        let spots: Vec<Spot> = mesh.positions_m().map(|point| self.plan_spot(point)).collect();
        let mut canvas = Canvas::new([PLAN_PX; 2]);
        for corners in mesh.triangles() {
            canvas.draw(corners.map(|i| spots[i]), 0);
        }
        canvas
    }
}

/// An upright head with a radius near 1 and its rim near z = 0.
fn unit_head(dice: &mut Dice, diameter_m: f32, color: Rgb) -> Mesh {
    let (height, underside) = (dice.between(0.5, 0.85), dice.between(0.3, 0.55));
    let (squareness, narrowness) = (dice.between(1.8, 2.6), dice.between(0.88, 1.0));
    let lobes = [3.0_f32, 4.0, 5.0, 6.0].map(|k| (k, dice.between(0.0, 0.075 / k), dice.angle()));
    let (relief, salt) = (dice.between(0.05, 0.11), dice.salt());
    // Florets sit on a golden-angle spiral, as they grow.
    let count = dice.count(30, 70);
    let spacing = (9.0 / count as f32).sqrt();
    let florets: Vec<(Vector3<f32>, f32)> = (0..count)
        .map(|i| {
            let z = 1.0 - 1.45 * (i as f32 + 0.5) / count as f32;
            let (sin, cos) = (i as f32 * 2.399_963 + dice.within(0.25)).sin_cos();
            let ring = (1.0 - z * z).sqrt();
            (Vector3::new(ring * cos, ring * sin, z), dice.within(0.35))
        })
        .collect();

    Mesh::grid(Material::Crown, [41, 97], |down, around| {
        let polar = FRAC_PI_2 * (down / DOME_ROWS).min(1.0)
            + 1.35 * ((down - DOME_ROWS) / (1.0 - DOME_ROWS)).max(0.0);
        let (azimuth, (ring, z)) = (around * TAU, polar.sin_cos());
        let direction = Vector3::new(ring * azimuth.cos(), ring * azimuth.sin(), z);
        let bulge = florets
            .iter()
            .map(|(centre, rise)| {
                rise - (centre - direction).norm_squared() / (0.4 * spacing * spacing)
            })
            .fold(-1.3, f32::max);
        let lobe: f32 =
            lobes.iter().map(|(k, size, phase)| size * (k * azimuth + phase).sin()).sum();
        let radius = (ring.powf(squareness) + z.abs().powf(squareness)).powf(-1.0 / squareness)
            * (1.0 + relief * bulge + lobe * ring * ring);
        let stretch = Vector3::new(1.0, narrowness, if z > 0.0 { height } else { underside });
        let unrolled = Vector2::new(azimuth.cos(), azimuth.sin()) * polar;
        // Creases and the underside see little sky; some florets are yellower than others.
        let shade = (1.05 + 0.22 * bulge) * (1.0 - 0.3 * (polar / FRAC_PI_2).powi(3)).max(0.3);
        let yellowing = smooth(unrolled.x * 2.5 + 9.0, unrolled.y * 2.5 + 9.0, salt);
        Vertex {
            position_m: (direction.component_mul(&stretch) * radius).into(),
            color: (color + Rgb::new(0.035, 0.025, -0.015) * yellowing) * shade,
            // Buds are the same size on a small head as on a large one.
            uv: (unrolled * diameter_m * 2.0).add_scalar(2.0 + relief * 99.0).into(),
        }
    })
}

/// The longest and shortest width between parallel jaws that close across the head's axis.
fn caliper_widths(upright: &Mesh) -> (f32, f32) {
    let outline: Vec<Point2<f32>> = upright.positions_m().map(|point| point.xy()).collect();
    let widths = (0..90).map(|step| {
        let (sin, cos) = (step as f32 * PI / 90.0).sin_cos();
        let reach = outline.iter().map(|point| point.x * cos + point.y * sin);
        reach.clone().fold(0.0, f32::max) - reach.fold(0.0, f32::min)
    });
    widths.fold((0.0, f32::MAX), |(long, short), width| (width.max(long), width.min(short)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calipers_find_the_side_and_the_diagonal_of_a_square() {
        let square = Mesh::grid(Material::Plain, [2, 2], |x, y| Vertex {
            position_m: Point3::new(x - 0.5, y - 0.5, 0.0),
            color: Rgb::zeros(),
            uv: [0.0; 2],
        });
        let (longest, shortest) = caliper_widths(&square);
        assert!((longest - 2_f32.sqrt()).abs() < 1e-3 && (shortest - 1.0).abs() < 1e-3);
    }

    /// Of 189 heads that were cut and measured in Tokyo, the median ratio was 0.92.
    #[test]
    fn heads_are_at_least_as_oval_as_real_ones() {
        let mut dice = Dice::new(1, 0);
        let mut ratios: Vec<f32> = (0..41)
            .map(|_| Head::grow(&mut dice, Point3::new(0.0, 0.0, 0.55), 0.14, Rgb::zeros()))
            .map(|head| head.shortest_m / head.longest_m)
            .collect();
        ratios.sort_by(f32::total_cmp);
        assert!((0.88..=0.925).contains(&ratios[20]), "{ratios:?}");
    }
}
