//! The field: one row to harvest along the x axis, its neighbours, weeds and soil.

use std::f32::consts::TAU;

use nalgebra::{Point3, Vector3};

use crate::head::Head;
use crate::leaf::Leaf;
use crate::mesh::{Material, Mesh, Rgb, Vertex};
use crate::noise::{Dice, smooth};
use crate::scenario::Scenario;
use crate::shift;

const CROWN_HEIGHT_M: f32 = 0.55;
/// Bare soil on either side of the plants, for the camera to start and finish over.
const HEADLAND_M: f32 = 2.0;

pub struct Row {
    /// The heads of the harvested row, in order.
    pub heads: Vec<Head>,
    /// Everything else.
    pub scenery: Vec<Mesh>,
    pub last_plant_x_m: f32,
}

/// What one variety looks like on one day.
struct Crop {
    leaf_color: Rgb,
    head_color: Rgb,
    wind_m: f32,
}

/// A head, and the most of it that leaves may hide.
struct Guarded {
    head: Head,
    most_hidden: f32,
}

impl Row {
    pub fn grow(seed: u64, first_plant_x_m: f32, scenario: &Scenario) -> Self {
        let planted_m = |x_m: f32| scenario.planted_m(x_m.into()) as f32;
        let mut dice = Dice::new(seed, 1);
        let bloom = dice.between(0.0, 1.0);
        let leaf_color = Rgb::new(0.24, 0.4, 0.25).lerp(&Rgb::new(0.4, 0.51, 0.53), bloom);
        // Some crowns are all but the colour of their leaves.
        let head_color = Rgb::new(0.29, 0.41, 0.24).lerp(&leaf_color, dice.between(0.2, 0.85));
        let crop = Crop { leaf_color, head_color, wind_m: dice.between(0.001, 0.008) };
        let row_spacing_m = dice.between(0.55, 0.75);

        let (mut heads, mut scenery, mut stems) = (Vec::new(), Vec::new(), Vec::new());
        let mut x_m = first_plant_x_m;
        for _ in 0..scenario.plants {
            stems.push(Point3::new(x_m, dice.normal(0.03).clamp(-0.08, 0.08), 0.0));
            x_m = planted_m(x_m + dice.between(0.3, 0.5));
        }
        let last_plant_x_m = stems.last().map_or(first_plant_x_m, |stem| stem.x);
        for side in [-1.0, 1.0] {
            let mut x_m = first_plant_x_m + dice.within(0.2);
            while x_m < last_plant_x_m + 0.2 {
                stems.push(Point3::new(x_m, side * row_spacing_m + dice.normal(0.03), 0.0));
                x_m = planted_m(x_m + dice.between(0.3, 0.5));
            }
        }

        if scenario.is_bare {
            stems.clear();
        }
        let mut crowns = Vec::new();
        for stem in &stems {
            let crown_m = stem + Vector3::z() * (CROWN_HEIGHT_M + dice.within(0.045));
            if dice.chance(0.1) {
                scenery.push(stump(&mut dice, crown_m, &crop));
                crowns.push((crown_m, None));
            } else {
                let color = crop.head_color * dice.between(0.88, 1.12);
                let diameter_m = dice.between(scenario.diameters_m[0], scenario.diameters_m[1]);
                let head = Head::grow(&mut dice, crown_m, diameter_m, color);
                crowns.push((crown_m, Some(heads.len())));
                heads.push(Guarded { head, most_hidden: dice.between(-0.15, 0.62).max(0.03) });
            }
        }
        for (crown_m, own) in crowns {
            foliage(&mut dice, &crop, crown_m, own, &mut heads, &mut scenery);
        }
        let ends_m = [first_plant_x_m - HEADLAND_M, last_plant_x_m + HEADLAND_M];
        ground(&mut dice, ends_m, scenario.is_shift, &mut scenery);

        let (heads, others): (Vec<_>, Vec<_>) =
            heads.into_iter().map(|guarded| guarded.head).partition(|h| h.crown_m.y.abs() < 0.2);
        scenery.extend(others.into_iter().map(|head| head.mesh));
        Self { heads, scenery, last_plant_x_m }
    }
}

/// What an earlier pass left: a pale, round cut.
fn stump(dice: &mut Dice, crown_m: Point3<f32>, crop: &Crop) -> Mesh {
    let top_m = crown_m - Vector3::z() * dice.between(0.1, 0.18);
    let cut = Rgb::new(0.75, 0.8, 0.58).lerp(&Rgb::new(0.5, 0.42, 0.25), dice.between(0.0, 1.0));
    let foot_m = Point3::new(top_m.x + dice.within(0.05), top_m.y, 0.0);
    Mesh::rod(foot_m, top_m, dice.between(0.018, 0.032), crop.leaf_color, cut)
}

/// The leaves of one plant: a spreading rosette, a collar that touches the rim, and a few that
/// arch over the crown.
fn foliage(
    dice: &mut Dice,
    crop: &Crop,
    crown_m: Point3<f32>,
    own: Option<usize>,
    heads: &mut [Guarded],
    scenery: &mut Vec<Mesh>,
) {
    let (radius_m, rim_z_m) = own.map_or((0.03, crown_m.z - 0.15), |index| {
        (heads[index].head.diameter_m() / 2.0, heads[index].head.rim_z_m)
    });
    let at = |azimuth: f32, out_m: f32, z_m: f32| {
        Point3::new(crown_m.x + out_m * azimuth.cos(), crown_m.y + out_m * azimuth.sin(), z_m)
    };
    let (rosette, collar) = (dice.count(9, 13), dice.count(3, 7));
    let arching = if own.is_some() { 7 } else { 0 };
    let first = dice.angle();
    for index in 0..rosette + collar + arching {
        let azimuth = first + index as f32 * 0.382 * TAU + dice.within(0.3);
        let veer = azimuth + dice.within(0.25);
        let (midrib_m, width_m) = if index < rosette {
            let (reach_m, peak_m) = (dice.between(0.24, 0.42), dice.between(-0.2, 0.17));
            let base = at(azimuth, 0.015, rim_z_m - dice.between(0.1, 0.25));
            let bend = at(azimuth, reach_m * dice.between(0.45, 0.7), crown_m.z + peak_m);
            let tip = at(veer, reach_m, crown_m.z + peak_m + dice.between(-0.14, 0.04));
            ([base, bend, tip], dice.between(0.13, 0.23))
        } else if index < rosette + collar {
            let base = at(azimuth, 0.3 * radius_m, rim_z_m - 0.3 * radius_m - 0.02);
            let bend = at(azimuth, radius_m * dice.between(0.9, 1.2), rim_z_m + dice.within(0.02));
            let out_m = radius_m + dice.between(0.03, 0.13);
            let tip = at(veer, out_m, rim_z_m + dice.between(-0.01, 0.09));
            ([base, bend, tip], dice.between(0.05, 0.12))
        } else {
            let over_m = crown_m.z + dice.between(-0.01, 0.11);
            let base = at(azimuth, radius_m + dice.between(0.04, 0.12), rim_z_m - 0.05);
            let bend = at(azimuth, radius_m + dice.between(0.04, 0.12), over_m + 0.02);
            let tip = at(azimuth + dice.within(1.2), radius_m * dice.between(-0.5, 0.9), over_m);
            ([base, bend, tip], radius_m * dice.between(0.5, 1.2) + 0.03)
        };
        let color = if index < rosette && dice.chance(0.04) {
            Rgb::new(0.7, 0.6, 0.25)
        } else {
            crop.leaf_color * dice.between(0.82, 1.18)
                + Rgb::new(0.02, 0.01, -0.03) * dice.within(1.0)
        };
        let flutter_m = crop.wind_m * if index < rosette { 1.0 } else { 0.4 };
        let leaf = Leaf { midrib_m, width_m, color, flutter_m }.grow(dice);
        scenery.extend(settle(leaf, heads));
    }
}

/// Drapes a leaf over the heads near it, or drops it if it would hide too much of one.
fn settle(leaf: Mesh, heads: &mut [Guarded]) -> Option<Mesh> {
    let (centre_m, radius_m) = leaf.bounds_m();
    let is_near = |head: &Head| (head.crown_m - centre_m).xy().norm() < radius_m + head.longest_m;
    let near: Vec<_> = heads.iter_mut().filter(|guarded| is_near(&guarded.head)).collect();
    let leaf = leaf.moved(|point| near.iter().fold(point, |point, g| g.head.push_out(point)));
    if near.iter().any(|guarded| guarded.head.hidden_fraction_with(&leaf) > guarded.most_hidden) {
        return None;
    }
    near.into_iter().for_each(|guarded| guarded.head.cover_with(&leaf));
    Some(leaf)
}

/// Cloddy soil, with weeds from seedlings to some as tall as the crop.
fn ground(dice: &mut Dice, [from_x_m, to_x_m]: [f32; 2], has_turns: bool, scenery: &mut Vec<Mesh>) {
    const PATCH_M: f32 = 0.5;
    let soil = Rgb::new(0.25, 0.19, 0.15).lerp(&Rgb::new(0.58, 0.5, 0.4), dice.between(0.0, 1.0));
    let salt = dice.salt();
    for patch_x in 0..((to_x_m - from_x_m) / PATCH_M).ceil() as i32 {
        let is_headland =
            has_turns && shift::is_headland((from_x_m + patch_x as f32 * PATCH_M).into());
        let turn_patches =
            i32::from(is_headland) * (2.0 * shift::TURN_RADIUS_M as f32 / PATCH_M) as i32;
        for patch_y in -4..4 + turn_patches {
            let corner_m = [from_x_m + patch_x as f32 * PATCH_M, patch_y as f32 * PATCH_M];
            scenery.push(Mesh::grid(Material::Soil, [11, 11], |along, across| {
                let (x_m, y_m) = (corner_m[0] + along * PATCH_M, corner_m[1] + across * PATCH_M);
                let position_m = Point3::new(x_m, y_m, 0.02 * smooth(x_m * 11.0, y_m * 11.0, salt));
                let color = soil * (1.0 + 0.25 * smooth(x_m * 3.0, y_m * 3.0, !salt));
                Vertex { position_m, color, uv: [x_m * 1.3 + 9.0, y_m * 1.3 + 9.0] }
            }));
            if dice.chance(0.6) {
                let [x_m, y_m] = corner_m.map(|m| m + dice.between(0.0, PATCH_M));
                weed(dice, Point3::new(x_m, y_m, 0.01), scenery);
            }
        }
    }
}

fn weed(dice: &mut Dice, root_m: Point3<f32>, scenery: &mut Vec<Mesh>) {
    let heart_m = root_m + Vector3::z() * 0.44 * dice.between(0.0, 1.0).powi(2);
    let color = Rgb::new(0.33, 0.52, 0.2) * dice.between(0.7, 1.2);
    let reach_m = dice.between(0.04, 0.11);
    for _ in 0..dice.count(6, 11) {
        let (sin, cos) = dice.angle().sin_cos();
        let out = Vector3::new(cos, sin, dice.between(0.0, 0.4)) * reach_m * dice.between(0.5, 1.0);
        let midrib_m = [heart_m, heart_m + out * 0.5 + Vector3::z() * 0.015, heart_m + out];
        let width_m = reach_m * dice.between(0.25, 0.5);
        scenery.push(Leaf { midrib_m, width_m, color, flutter_m: 0.002 }.grow(dice));
    }
}
