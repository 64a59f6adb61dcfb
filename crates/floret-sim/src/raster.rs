//! Finds the nearest triangle at each pixel.

/// A vertex on the screen: x and y in pixels, then a nearness that is linear across the screen.
/// NaN marks one that cannot be drawn.
pub type Spot = [f32; 3];

pub struct Canvas {
    pub size_px: [usize; 2],
    /// Zero where nothing has been drawn.
    pub nearness: Vec<f32>,
    pub labels: Vec<u32>,
}

impl Canvas {
    pub const BLANK: u32 = u32::MAX;

    pub fn new(size_px: [usize; 2]) -> Self {
        let pixels = size_px[0] * size_px[1];
        Self { size_px, nearness: vec![0.0; pixels], labels: vec![Self::BLANK; pixels] }
    }

    /// Whether any of the triangle showed.
    #[inline]
    pub fn draw(&mut self, [mut a, mut b, mut c]: [Spot; 3], label: u32) -> bool {
        let [width, height] = self.size_px;
        if a[0].max(b[0]).max(c[0]) < 0.0 || a[0].min(b[0]).min(c[0]) > width as f32 {
            return false;
        }
        if a[1] > b[1] {
            (a, b) = (b, a);
        }
        if b[1] > c[1] {
            (b, c) = (c, b);
        }
        if a[1] > b[1] {
            (a, b) = (b, a);
        }
        let rows = first_index(a[1], height)..first_index(c[1], height);
        if rows.is_empty() {
            return false;
        }
        let Some([per_x, per_y]) = gradient([a, b, c], [a[2], b[2], c[2]]) else { return false };
        let slope = |from: Spot, to: Spot| (to[0] - from[0]) / (to[1] - from[1]);
        let (long, upper, lower) = (slope(a, c), slope(a, b), slope(b, c));
        let mut showed = false;
        for row in rows {
            let y = row as f32;
            let one = a[0] + long * (y - a[1]);
            let other =
                if y < b[1] { a[0] + upper * (y - a[1]) } else { b[0] + lower * (y - b[1]) };
            let start = first_index(one.min(other), width);
            let span = row * width + start..row * width + first_index(one.max(other), width);
            let mut here = a[2] + per_x * (start as f32 - a[0]) + per_y * (y - a[1]);
            for (nearness, owner) in
                self.nearness[span.clone()].iter_mut().zip(&mut self.labels[span])
            {
                if here > *nearness {
                    (*nearness, *owner, showed) = (here, label, true);
                }
                here += per_x;
            }
        }
        showed
    }
}

/// How a value given at the corners changes per pixel in x and in y.
#[inline]
pub fn gradient([a, b, c]: [Spot; 3], values: [f32; 3]) -> Option<[f32; 2]> {
    let (ab, ac) = ([b[0] - a[0], b[1] - a[1]], [c[0] - a[0], c[1] - a[1]]);
    let area = ab[0] * ac[1] - ac[0] * ab[1];
    let (to_b, to_c) = (values[1] - values[0], values[2] - values[0]);
    (area.abs() > 1e-4)
        .then(|| [(to_b * ac[1] - to_c * ab[1]) / area, (to_c * ab[0] - to_b * ac[0]) / area])
}

/// The first pixel centre past `px`, kept within `0..=count`.
#[inline]
fn first_index(px: f32, count: usize) -> usize {
    ((px + 1.0) as i32).clamp(0, count as i32) as usize
}
