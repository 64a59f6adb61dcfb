//! A brassica leaf: a bare stalk, then a lobed, folded blade with a wavy edge.

use std::f32::consts::PI;

use nalgebra::{Point3, Vector3};

use crate::mesh::{Material, Mesh, Rgb, Vertex};
use crate::noise::{Dice, smooth};

pub struct Leaf {
    /// The midrib is the Bézier curve that these three points control.
    pub midrib_m: [Point3<f32>; 3],
    pub width_m: f32,
    pub color: Rgb,
    pub flutter_m: f32,
}

impl Leaf {
    pub fn grow(&self, dice: &mut Dice) -> Mesh {
        let [base, bend, tip] = self.midrib_m.map(|point| point.coords);
        let level = (tip - base).cross(&Vector3::z()).try_normalize(1e-6).unwrap_or(Vector3::y());
        let (stalk, fold) = (dice.between(0.12, 0.3), dice.between(-0.25, 0.45));
        let (roll, twist) = (dice.normal(0.22), dice.normal(0.25));
        let (ripples, ripple, salt) =
            (dice.between(7.0, 15.0), dice.between(0.1, 0.3), dice.salt());
        let mut mesh = Mesh::grid(Material::Leaf, [36, 7], |row, column| {
            // Rows crowd at the tip, which is round.
            let along = (row * PI / 2.0).sin() * 0.7 + row * 0.3;
            let across = column * 2.0 - 1.0;
            let rib = base.lerp(&bend, along).lerp(&bend.lerp(&tip, along), along);
            let forward = (bend - base).lerp(&(tip - bend), along).normalize();
            let (sin, cos) = (roll + twist * along).sin_cos();
            let side = level * cos + level.cross(&forward) * sin;
            let blade = ((along - stalk) / (1.0 - stalk)).clamp(0.0, 1.0);
            let edge = |salt| smooth(along * ripples, 3.0 + 2.0 * across.signum(), salt);
            let outline = (PI * blade.powf(1.25)).sin().max(0.0).powf(0.6);
            let lobes = 1.0 + (0.5 - 0.35 * blade) * edge(salt);
            let half_width_m = (0.5 * self.width_m * outline * lobes).max(0.007 * (1.0 - along));
            let lift = fold * across.abs() + ripple * across * across * edge(!salt) * 1.5;
            let position = rib + (side * across + side.cross(&forward) * lift) * half_width_m;
            Vertex {
                position_m: position.into(),
                color: self.color * (0.85 + 0.2 * along + 0.12 * across * across),
                uv: [along * 0.999, 0.5 + across * half_width_m / (1.45 * self.width_m)],
            }
        });
        mesh.flutter_m = self.flutter_m;
        mesh
    }
}
