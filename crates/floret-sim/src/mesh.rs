//! Every surface in the scene is a rectangular grid of vertices.

use nalgebra::{Isometry3, Point3, Vector3};

pub type Rgb = Vector3<f32>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Material {
    Crown,
    Leaf,
    Soil,
    Plain,
}

#[derive(Clone, Copy, Debug)]
pub struct Vertex {
    pub position_m: Point3<f32>,
    pub color: Rgb,
    /// Position on the material's texture, which repeats at 1.
    pub uv: [f32; 2],
}

#[derive(Clone, Debug)]
pub struct Mesh {
    pub material: Material,
    pub columns: usize,
    pub vertices: Vec<Vertex>,
    /// How far the wind moves the last row. The first stays put.
    pub flutter_m: f32,
    centre_m: Point3<f32>,
    radius_m: f32,
}

impl Mesh {
    /// `vertex` is given the position down the rows and along the columns, each from 0 to 1.
    pub fn grid(
        material: Material,
        [rows, columns]: [usize; 2],
        mut vertex: impl FnMut(f32, f32) -> Vertex,
    ) -> Self {
        let share = |index: usize, count: usize| index as f32 / (count - 1) as f32;
        let vertices = (0..rows * columns)
            .map(|i| vertex(share(i / columns, rows), share(i % columns, columns)))
            .collect();
        let (centre_m, radius_m) = (Point3::origin(), 0.0);
        Self { material, columns, vertices, flutter_m: 0.0, centre_m, radius_m }.moved(|p| p)
    }

    /// A closed cylinder from `from_m` to `to_m`, whose far end has a colour of its own.
    pub fn rod(from_m: Point3<f32>, to_m: Point3<f32>, radius_m: f32, side: Rgb, end: Rgb) -> Self {
        let axis = to_m - from_m;
        let across = axis.cross(&Vector3::new(0.3, 0.5, 0.8)).normalize();
        let other = axis.normalize().cross(&across);
        Self::grid(Material::Plain, [25, 13], |along, around| {
            let (sin, cos) = (around * std::f32::consts::TAU).sin_cos();
            let closing = ((1.0 - along) * 12.0).min(1.0);
            let spoke = (across * cos + other * sin) * radius_m * closing;
            Vertex {
                position_m: from_m + axis * (along * 12.0 / 11.0).min(1.0) + spoke,
                color: if closing < 0.9 { end } else { side },
                uv: [along, around * 0.2],
            }
        })
    }

    pub fn moved(mut self, mut place: impl FnMut(Point3<f32>) -> Point3<f32>) -> Self {
        for vertex in &mut self.vertices {
            vertex.position_m = place(vertex.position_m);
        }
        let sum: Vector3<f32> = self.positions_m().map(|p| p.coords).sum();
        self.centre_m = (sum / self.vertices.len() as f32).into();
        self.radius_m = self.positions_m().map(|p| (p - self.centre_m).norm()).fold(0.0, f32::max);
        self
    }

    pub fn placed(self, pose: &Isometry3<f32>) -> Self {
        self.moved(|point| pose * point)
    }

    pub fn positions_m(&self) -> impl Iterator<Item = Point3<f32>> + Clone {
        self.vertices.iter().map(|vertex| vertex.position_m)
    }

    /// A ball that holds the mesh, wind or no wind.
    pub fn bounds_m(&self) -> (Point3<f32>, f32) {
        (self.centre_m, self.radius_m + 2.0 * self.flutter_m)
    }

    pub fn positions_in_wind_m(&self, time_s: f32) -> impl Iterator<Item = Point3<f32>> {
        let phase = time_s * 9.0 + (self.centre_m.x * 371.0 + self.centre_m.y * 533.0);
        let gust = Vector3::new(phase.sin(), 0.6 * (phase * 0.7).cos(), (phase * 1.3).sin());
        let last_row = (self.vertices.len() / self.columns - 1) as f32;
        self.positions_m().enumerate().map(move |(index, position_m)| {
            position_m + gust * self.flutter_m * ((index / self.columns) as f32 / last_row).powi(2)
        })
    }

    /// Of unit length, and facing either way.
    pub fn normal(&self, index: usize) -> Vector3<f32> {
        let (rows, columns) = (self.vertices.len() / self.columns, self.columns);
        let (row, column) = (index / columns, index % columns);
        let at = |row: usize, column: usize| self.vertices[row * columns + column].position_m;
        let down = at((row + 1).min(rows - 1), column) - at(row.saturating_sub(1), column);
        let along = at(row, (column + 1).min(columns - 1)) - at(row, column.saturating_sub(1));
        down.cross(&along).try_normalize(1e-12).unwrap_or(Vector3::z())
    }

    pub fn triangles(&self) -> impl Iterator<Item = [usize; 3]> + use<> {
        let (rows, columns) = (self.vertices.len() / self.columns, self.columns);
        let corners = (0..rows - 1).flat_map(move |row| row * columns..(row + 1) * columns - 1);
        corners.flat_map(move |i| [[i, i + 1, i + columns], [i + 1, i + columns + 1, i + columns]])
    }
}
