//! The scene's geometry as one camera sees it at one instant.

use floret_core::camera::Intrinsics;
use floret_core::detection::PixelBox;
use nalgebra::{Isometry3, Point3};

use crate::mesh::{Material, Mesh};
use crate::raster::{Canvas, Spot};

pub struct Triangle {
    /// Index into `Shot::meshes`.
    pub mesh: usize,
    pub corners: [usize; 3],
}

pub struct Shot<'a> {
    /// Nearness is one over depth, and labels index `triangles`.
    pub canvas: Canvas,
    /// The meshes in view, each with the index of its first vertex in `spots`.
    pub meshes: Vec<(&'a Mesh, usize)>,
    pub spots: Vec<Spot>,
    pub triangles: Vec<Triangle>,
    pub field_from_camera: Isometry3<f32>,
    /// How the camera moved while the shutter was open.
    pub exposure: Isometry3<f32>,
    pub focal_px: f32,
    pub time_s: f32,
}

impl<'a> Shot<'a> {
    pub fn take(
        scene: &[&'a Mesh],
        lens: &Intrinsics,
        field_from_camera: Isometry3<f32>,
        exposure: Isometry3<f32>,
        time_s: f32,
    ) -> Self {
        let camera_from_field = field_from_camera.inverse();
        let focal_px = lens.focal_px()[0] as f32;
        let half_view = lens.size_px().map(|side| 0.52 * side as f32 / focal_px);
        let in_view = |mesh: &&Mesh| {
            let (centre_m, radius_m) = mesh.bounds_m();
            let centre_m = camera_from_field * centre_m;
            (0..2).all(|i| {
                centre_m[i].abs() - half_view[i] * centre_m.z < radius_m * half_view[i].hypot(1.0)
            })
        };
        let spot = |point_m: Point3<f32>| {
            let seen = camera_from_field * point_m;
            // Far outside the picture the distortion polynomial folds back into it.
            if seen.z < 0.05 || seen.xy().coords.norm_squared() > 2.5 * seen.z * seen.z {
                return [f32::NAN; 3];
            }
            let pixel = lens.project(&seen.coords.cast());
            [pixel.x as f32, pixel.y as f32, 1.0 / seen.z]
        };
        let mut shot = Self {
            canvas: Canvas::new(lens.size_px().map(|side| side as usize)),
            meshes: Vec::new(),
            spots: Vec::new(),
            triangles: Vec::new(),
            field_from_camera,
            exposure,
            focal_px,
            time_s,
        };
        // Highest first, so that most hidden triangles never need shading.
        let mut meshes: Vec<&Mesh> = scene.iter().copied().filter(in_view).collect();
        meshes.sort_by(|a, b| b.bounds_m().0.z.total_cmp(&a.bounds_m().0.z));
        for mesh in meshes {
            let first = shot.spots.len();
            shot.spots.extend(mesh.positions_in_wind_m(time_s).map(spot));
            for corners in mesh.triangles() {
                let label = shot.triangles.len() as u32;
                if shot.canvas.draw(corners.map(|i| shot.spots[first + i]), label) {
                    shot.triangles.push(Triangle { mesh: shot.meshes.len(), corners });
                }
            }
            shot.meshes.push((mesh, first));
        }
        shot
    }

    /// Each mesh of that material that shows, with the box around it and, row by row over that
    /// box, whether it shows at each pixel.
    pub fn visible(
        &self,
        material: Material,
    ) -> impl Iterator<Item = (&'a Mesh, PixelBox, Vec<bool>)> {
        let width = self.canvas.size_px[0];
        let mesh_of = |label: u32| self.triangles.get(label as usize).map(|triangle| triangle.mesh);
        let mut extents = vec![[usize::MAX, usize::MAX, 0, 0]; self.meshes.len()];
        for (y, labels) in self.canvas.labels.chunks(width).enumerate() {
            let mut x = 0;
            for run in labels.chunk_by(|a, b| a == b) {
                if let Some([x0, y0, x1, y1]) = mesh_of(run[0]).map(|mesh| &mut extents[mesh]) {
                    (*x0, *y0, *x1, *y1) =
                        (x.min(*x0), y.min(*y0), (x + run.len()).max(*x1), y + 1);
                }
                x += run.len();
            }
        }
        extents.into_iter().enumerate().filter_map(move |(index, extent @ [x0, y0, x1, y1])| {
            let mesh = self.meshes[index].0;
            let labels = (y0..y1).flat_map(|y| &self.canvas.labels[y * width..][x0..x1]);
            let visible = labels.map(|label| mesh_of(*label) == Some(index));
            (mesh.material == material && x0 < x1)
                .then(|| (mesh, extent.map(|px| px as f32).into(), visible.collect()))
        })
    }
}
