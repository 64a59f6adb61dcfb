//! The colour camera: sun, shadow, glare, motion blur and sensor noise.

use nalgebra::{Isometry3, Point3, SVector, Vector3};

use crate::mesh::{Mesh, Rgb};
use crate::noise::{Dice, white};
use crate::raster::{Canvas, Spot, gradient};
use crate::shot::Shot;
use crate::texture::Textures;

const SHADOW_SIDE_PX: usize = 512;
const PALE: Rgb = Rgb::new(0.68, 0.76, 0.62);

/// The weather of one run, and how the camera is set for it.
pub struct Light {
    towards_sun: Vector3<f32>,
    sun: Rgb,
    sky: Rgb,
    glare: f32,
    pub exposure_s: f64,
    noise: f32,
    textures: Textures,
}

pub struct Picture {
    pub rgb: Vec<u8>,
    /// Where a highlight blinds the depth sensor too.
    pub dazzled: Vec<bool>,
}

/// What is interpolated across a triangle: colour under the sky, colour in the sun, the
/// highlight, the position on the texture, and the position in the shadow map.
type Shading = SVector<f32, 12>;

impl Light {
    pub fn new(seed: u64) -> Self {
        let dice = &mut Dice::new(seed, 3);
        let (azimuth, elevation) = (dice.angle(), dice.between(0.6, 1.35));
        let sunny = dice.chance(0.55);
        let strength = if sunny { dice.between(0.6, 1.0) } else { dice.between(0.15, 0.35) };
        let balance = Rgb::from_fn(|_, _| dice.between(0.93, 1.07)) * dice.between(0.85, 1.25);
        let flat = elevation.cos();
        Self {
            towards_sun: Vector3::new(flat * azimuth.cos(), flat * azimuth.sin(), elevation.sin()),
            sun: balance.component_mul(&Rgb::new(1.06, 1.0, 0.88)) * strength,
            sky: balance.component_mul(&Rgb::new(0.96, 1.0, 1.06)) * (1.15 - 0.62 * strength),
            glare: strength * if dice.chance(0.35) { 1.5 } else { 0.12 },
            exposure_s: f64::from(dice.between(0.002, 0.004) * if sunny { 1.0 } else { 2.0 }),
            noise: if sunny { 3.0 } else { 6.0 },
            textures: Textures::new(dice),
        }
    }

    /// `shot` holds the surfaces in view; `casters` are all that may shade them.
    pub fn expose(&self, shot: &Shot, casters: &[&Mesh], daylight: f32, salt: u32) -> Picture {
        let eye_m = Point3::from(shot.field_from_camera.translation.vector);
        let shadows = Shadows::cast(self.towards_sun, eye_m, casters, shot.time_s);
        let [width, height] = shot.canvas.size_px;
        let mut shaded: Vec<Option<Shading>> = vec![None; shot.spots.len()];
        let planes: Vec<[Shading; 3]> = (shot.triangles.iter())
            .map(|triangle| {
                let (mesh, first) = shot.meshes[triangle.mesh];
                let corners = triangle.corners.map(|index| {
                    *shaded[first + index]
                        .get_or_insert_with(|| self.shade(mesh, index, eye_m, &shadows))
                });
                plane(triangle.corners.map(|index| shot.spots[first + index]), corners)
            })
            .collect();

        let mut rgb = vec![0_u8; width * height * 3];
        let mut dazzled = vec![false; width * height];
        for y in 0..height {
            let labels = &shot.canvas.labels[y * width..][..width];
            let mut x = 0;
            for run in labels.chunk_by(|a, b| a == b) {
                let xs = x..x + run.len();
                x = xs.end;
                let Some([origin, per_x, per_y]) = planes.get(run[0] as usize) else { continue };
                let material = shot.meshes[shot.triangles[run[0] as usize].mesh].0.material;
                let mut here = origin + per_x * xs.start as f32 + per_y * y as f32;
                for index in xs.map(|x| y * width + x) {
                    let texel = self.textures.at(material, here[7], here[8]);
                    let lit = shadows.sunlight([here[9], here[10], here[11]]);
                    let highlight = here[6] * texel.gloss * lit;
                    let body = here.fixed_rows::<3>(0) + here.fixed_rows::<3>(3) * lit;
                    let color = (body * texel.brightness)
                        .lerp(&(PALE * (body.y * 2.1)), texel.paleness)
                        .add_scalar(highlight);
                    let bytes =
                        [color.x, color.y, color.z].map(|level| (level * 255.0 * daylight) as u8);
                    rgb[index * 3..][..3].copy_from_slice(&bytes);
                    dazzled[index] = highlight > 0.5;
                    here += per_x;
                }
            }
        }
        Picture { rgb: self.smear(&rgb, shot, salt), dazzled }
    }

    fn shade(&self, mesh: &Mesh, index: usize, eye_m: Point3<f32>, shadows: &Shadows) -> Shading {
        let vertex = &mesh.vertices[index];
        let towards_eye = (eye_m - vertex.position_m).normalize();
        let normal = mesh.normal(index);
        let normal = normal * normal.dot(&towards_eye).signum();
        // Deep in the canopy there is little sky to be seen.
        let openness = 0.45 + 0.55 * (vertex.position_m.z / 0.58).clamp(0.0, 1.0).powi(2);
        let sky = vertex.color.component_mul(&self.sky) * openness * (0.7 + 0.3 * normal.z);
        let sun = vertex.color.component_mul(&self.sun) * normal.dot(&self.towards_sun).max(0.1);
        let mirror = normal.dot(&(towards_eye + self.towards_sun).normalize()).max(0.0);
        let [u, v] = vertex.uv;
        let [x, y, nearness] = shadows.spot(vertex.position_m + normal * 0.004);
        let highlight = self.glare * mirror.powi(48);
        [sky.x, sky.y, sky.z, sun.x, sun.y, sun.z, highlight, u, v, x, y, nearness].into()
    }

    /// Averages each pixel along the path that its surface took during the exposure.
    fn smear(&self, sharp: &[u8], shot: &Shot, salt: u32) -> Vec<u8> {
        const TAPS: [f32; 5] = [-0.4, -0.2, 0.0, 0.2, 0.4];
        // The flow changes little from one pixel to the next.
        const BLOCK_PX: usize = 4;
        let [width, height] = shot.canvas.size_px;
        let (shift_m, turn_rad) =
            (shot.exposure.translation.vector, shot.exposure.rotation.scaled_axis());
        let mut blurred = vec![0_u8; sharp.len()];
        for (block, out) in blurred.as_chunks_mut::<{ BLOCK_PX * 3 }>().0.iter_mut().enumerate() {
            let (x, y) = (block * BLOCK_PX % width, block * BLOCK_PX / width);
            let nearness = shot.canvas.nearness[block * BLOCK_PX];
            let flow_x = shot.focal_px * (shift_m.x * nearness + turn_rad.y);
            let flow_y = shot.focal_px * (shift_m.y * nearness - turn_rad.x);
            let mut sums = [0_u16; BLOCK_PX * 3];
            for (tap, share) in TAPS.into_iter().enumerate() {
                // The lens is a pixel soft even at rest.
                let soft = [0.0, 1.0, 0.5, 0.0, 1.0][tap];
                let from_x = ((x as f32 + flow_x * share + soft) as usize).min(width - BLOCK_PX);
                let from_y = ((y as f32 + flow_y * share + 0.5) as usize).min(height - 1);
                let source = &sharp[(from_y * width + from_x) * 3..][..BLOCK_PX * 3];
                sums.iter_mut().zip(source).for_each(|(sum, byte)| *sum += u16::from(*byte));
            }
            for (channel, (byte, sum)) in out.iter_mut().zip(sums).enumerate() {
                let grain = self.noise * white(block as u32, channel as u32, salt);
                *byte = (f32::from(sum) / TAPS.len() as f32 + grain) as u8;
            }
        }
        blurred
    }
}

/// The value at pixel (0, 0), and its change per pixel in x and y.
fn plane(spots: [Spot; 3], [a, b, c]: [Shading; 3]) -> [Shading; 3] {
    let [to_b, to_c] =
        [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(|w| gradient(spots, w).unwrap_or_default());
    let [per_x, per_y] = [0, 1].map(|axis| (b - a) * to_b[axis] + (c - a) * to_c[axis]);
    [a - per_x * spots[0][0] - per_y * spots[0][1], per_x, per_y]
}

/// The scene as the sun sees it.
struct Shadows {
    sun_from_field: Isometry3<f32>,
    px_per_m: f32,
    canvas: Canvas,
}

impl Shadows {
    fn cast(towards_sun: Vector3<f32>, eye_m: Point3<f32>, casters: &[&Mesh], time_s: f32) -> Self {
        let px_per_m = SHADOW_SIDE_PX as f32 / (1.8 * eye_m.z);
        let sun_from_field =
            Isometry3::face_towards(&Point3::origin(), &towards_sun.into(), &Vector3::x())
                .inverse();
        // The map moves in whole cells, or shadows would crawl over the leaves.
        let middle = sun_from_field * Point3::new(eye_m.x, eye_m.y, 0.4);
        let snapped = middle.coords.map(|m| -(m * px_per_m).round() / px_per_m);
        let sun_from_field = Isometry3::from(snapped) * sun_from_field;
        let mut shadows =
            Self { sun_from_field, px_per_m, canvas: Canvas::new([SHADOW_SIDE_PX; 2]) };
        for mesh in casters {
            let spots: Vec<Spot> =
                mesh.positions_in_wind_m(time_s).map(|p| shadows.spot(p)).collect();
            for corners in mesh.triangles() {
                shadows.canvas.draw(corners.map(|i| spots[i]), 0);
            }
        }
        shadows
    }

    fn spot(&self, point_m: Point3<f32>) -> Spot {
        let seen = self.sun_from_field * point_m;
        let px = |m: f32| m * self.px_per_m + SHADOW_SIDE_PX as f32 / 2.0;
        [px(seen.x), px(seen.y), seen.z + 10.0]
    }

    /// From 0 in shadow to 1 in the sun.
    #[inline]
    fn sunlight(&self, [x, y, nearness]: Spot) -> f32 {
        let (column, row) = (x as i32, y as i32);
        if x < 0.0 || y < 0.0 || column.max(row) >= SHADOW_SIDE_PX as i32 - 1 {
            return 1.0;
        }
        let cells = &self.canvas.nearness[row as usize * SHADOW_SIDE_PX + column as usize..];
        let lit = |offset: usize| f32::from(u8::from(cells[offset] < nearness + 0.006));
        let (across, down) = (x - column as f32, y - row as f32);
        let line = |offset: usize| lit(offset) * (1.0 - across) + lit(offset + 1) * across;
        line(0) * (1.0 - down) + line(SHADOW_SIDE_PX) * down
    }
}
