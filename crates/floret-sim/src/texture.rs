//! Fine surface detail, generated once per row.

use crate::mesh::Material;
use crate::noise::{Dice, tiled, white};

const SIDE: usize = 512;

#[derive(Clone, Copy)]
pub struct Texel {
    /// Multiplies the surface's colour.
    pub brightness: f32,
    /// Blends it towards the pale green of ribs and buds.
    pub paleness: f32,
    /// How much of a highlight a film of water gives here.
    pub gloss: f32,
}

pub struct Textures([Vec<Texel>; 4]);

impl Textures {
    pub fn new(dice: &mut Dice) -> Self {
        let salt = dice.salt();
        let (bud_contrast, vein_contrast) = (dice.between(0.5, 1.1), dice.between(0.25, 0.7));
        let paint = |texel: &dyn Fn(f32, f32) -> Texel| {
            let share = |index: usize| index as f32 / SIDE as f32;
            (0..SIDE * SIDE).map(|i| texel(share(i % SIDE), share(i / SIDE))).collect()
        };
        let cloud = |u: f32, v: f32, cells: i32| {
            tiled(u * cells as f32, v * cells as f32, cells, salt ^ cells as u32)
        };
        let crown = |u, v| {
            let (clusters, buds) = (cells(u, v, 20, salt), cells(u, v, 96, salt ^ 1));
            let relief = 0.42 * (0.45 - clusters) + 0.7 * (0.42 - buds) + 0.1 * cloud(u, v, 48);
            Texel {
                brightness: 1.0 + bud_contrast * relief + 0.06 * cloud(u, v, 7),
                paleness: (0.3 - buds).max(0.0) * 0.5 * bud_contrast,
                gloss: (1.0 - 3.5 * buds).max(0.0),
            }
        };
        let leaf = |u: f32, v: f32| {
            let from_rib = (v - 0.5).abs() * 2.0;
            let rib = (1.0 - from_rib / (0.085 * (1.1 - u))).clamp(0.0, 0.5) * 2.0;
            let along = (u - 0.16 * from_rib.powf(0.8) + 0.012 * cloud(u, v, 9)) * 11.0;
            let side = (along + if v > 0.5 { 10.4 } else { 10.0 }).fract() - 0.5;
            let vein = (1.0 - side.abs() / 0.075).max(0.0) * (1.0 - 0.7 * from_rib);
            let blisters = cells(u, v, 26, salt ^ 2);
            Texel {
                brightness: 1.0 + 0.09 * cloud(u, v, 6) + 0.04 * cloud(u, v, 40) - 0.1 * side.abs()
                    + 0.07 * (0.45 - blisters),
                paleness: (0.85 * rib).max(vein * vein_contrast),
                gloss: (0.7 + cloud(u, v, 24)).clamp(0.0, 1.0),
            }
        };
        let soil = |u, v| Texel {
            brightness: 1.25 - 0.55 * cells(u, v, 22, salt ^ 3)
                + 0.2 * cloud(u, v, 5)
                + 0.2 * cloud(u, v, 128),
            paleness: 0.0,
            gloss: 0.15,
        };
        let plain = |u, v| Texel {
            brightness: 1.0 + 0.12 * cloud(u, v, 12) + 0.06 * cloud(u, v, 64),
            paleness: 0.0,
            gloss: 0.8,
        };
        Self([paint(&crown), paint(&leaf), paint(&soil), paint(&plain)])
    }

    #[inline]
    pub fn at(&self, material: Material, u: f32, v: f32) -> Texel {
        let index = |t: f32| (t * SIDE as f32) as i32 as usize % SIDE;
        self.0[material as usize][index(v) * SIDE + index(u)]
    }
}

/// Distance to the nearest of `count` by `count` scattered points, in units of their spacing.
fn cells(u: f32, v: f32, count: i32, salt: u32) -> f32 {
    let (x, y) = (u * count as f32, v * count as f32);
    let squared = (0..9).map(|neighbour| {
        let (column, row) = (x as i32 + neighbour % 3 - 1, y as i32 + neighbour / 3 - 1);
        let [i, j] = [column, row].map(|index| index.rem_euclid(count) as u32);
        let dx = column as f32 + 0.5 + 0.45 * white(i, j, salt) - x;
        let dy = row as f32 + 0.5 + 0.45 * white(i, j, !salt) - y;
        dx * dx + dy * dy
    });
    squared.fold(f32::MAX, f32::min).sqrt()
}
