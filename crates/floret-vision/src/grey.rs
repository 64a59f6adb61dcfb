//! A small grey copy of a frame, and the points in it that are worth following.

use floret_core::detection::Exclusion;
use floret_core::image::{ColorImage, Encoding, Frame};
use nalgebra::{Point2, Point3};
use opencv::core::Point2f;

/// The picture is shrunk by a whole factor to about this width.
const WORKING_WIDTH_PX: usize = 320;
/// The best of a few candidates in each cell of this grid is followed.
const CELLS: [usize; 2] = [15, 9];
const BORDER_PX: usize = 6;
/// The weaker direction's summed squared gradient, below which a patch is blank or a plain edge.
const LEAST_TEXTURE: f32 = 150.0;

pub struct Grey {
    pub levels: Vec<u8>,
    pub size_px: [usize; 2],
    shrink: usize,
}

impl Grey {
    /// The green of four pixels in each block, since reading whole frames would cost more than
    /// the flow does. `None` if the image is too small to follow.
    pub fn of(image: &ColorImage) -> Option<Self> {
        let shrink =
            (image.size_px()[0].max(image.size_px()[1]) as usize / WORKING_WIDTH_PX).max(2);
        let size_px = image.size_px().map(|px| px as usize / shrink);
        if size_px.iter().any(|px| *px < 8 * BORDER_PX) {
            return None;
        }
        let pixel_bytes = image.encoding().bytes_per_pixel();
        let second = shrink / 2 * pixel_bytes;
        let mut levels = vec![0; size_px[0] * size_px[1]];
        for (y, row) in levels.chunks_exact_mut(size_px[0]).enumerate() {
            let [upper, lower] = [0, shrink / 2]
                .map(|down| image.row(y * shrink + down).chunks_exact(shrink * pixel_bytes));
            for (level, (upper, lower)) in row.iter_mut().zip(upper.zip(lower)) {
                *level = upper[1]
                    .midpoint(upper[1 + second])
                    .midpoint(lower[1].midpoint(lower[1 + second]));
            }
        }
        Some(Self { levels, size_px, shrink })
    }

    pub fn full(&self, point: Point2f) -> [f32; 2] {
        [point.x, point.y].map(|px| px * self.shrink as f32 + (self.shrink / 2) as f32 / 2.0)
    }

    /// `None` outside the picture.
    pub fn shrunk(&self, pixel: Point2<f64>) -> Option<Point2f> {
        let [x0_px, y0_px] = self.full(Point2f::default());
        let point =
            Point2f::new(pixel.x as f32 - x0_px, pixel.y as f32 - y0_px) / self.shrink as f32;
        let inside = |px: f32, side: usize| (3.0..side as f32 - 4.0).contains(&px);
        (inside(point.x, self.size_px[0]) && inside(point.y, self.size_px[1])).then_some(point)
    }

    /// Each with its place in the camera's frame.
    pub fn corners(&self, frame: &Frame, exclusion: &Exclusion) -> Vec<(Point2f, Point3<f64>)> {
        const TRIES: usize = 3;
        // The grid is made finer by as much as the mask takes away, so the rest gives as many points.
        let image_px = frame.color().size_px();
        let is_open = |cell: &usize| {
            let [column, row] = [cell % CELLS[0], cell / CELLS[0]].map(|index| index as f32 + 0.5);
            let px = [
                column * image_px[0] as f32 / CELLS[0] as f32,
                row * image_px[1] as f32 / CELLS[1] as f32,
            ];
            !exclusion.covers(px, image_px)
        };
        let open_share =
            (0..CELLS[0] * CELLS[1]).filter(is_open).count() as f32 / (CELLS[0] * CELLS[1]) as f32;
        let cells = CELLS.map(|count| (count as f32 / open_share.max(0.1).sqrt()).round() as usize);
        let best_in = |cell: usize| {
            let mut candidates: [(f32, [usize; 2]); TRIES * TRIES] = std::array::from_fn(|i| {
                let steps =
                    [cell % cells[0] * TRIES + i % TRIES, cell / cells[0] * TRIES + i / TRIES];
                let at = [0, 1].map(|axis| {
                    BORDER_PX
                        + steps[axis] * (self.size_px[axis] - 2 * BORDER_PX)
                            / (cells[axis] * TRIES - 1)
                });
                (self.texture(at), at)
            });
            candidates.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
            candidates.into_iter().take_while(|(texture, _)| *texture > LEAST_TEXTURE).find_map(
                |(_, [x, y])| {
                    let point = Point2f::new(x as f32, y as f32);
                    let px = self.full(point);
                    let depth_m = self
                        .surface_depth_m(frame, px)
                        .filter(|_| !exclusion.covers(px, image_px))?;
                    Some((
                        point,
                        (frame.intrinsics().ray(Point2::from(px).cast()) * f64::from(depth_m))
                            .into(),
                    ))
                },
            )
        };
        (0..cells[0] * cells[1]).filter_map(best_in).collect()
    }

    /// Where one leaf passes over another there is a fine corner, which moves with neither.
    fn surface_depth_m(&self, frame: &Frame, [x_px, y_px]: [f32; 2]) -> Option<f32> {
        let (depth_m, reach_px) = (frame.depth_m(x_px, y_px)?, 3.0 * self.shrink as f32);
        let corners = [(-1.0, -1.0), (1.0, -1.0), (-1.0, 1.0), (1.0, 1.0)];
        let mut around_m = corners
            .into_iter()
            .filter_map(|(dx, dy)| frame.depth_m(x_px + dx * reach_px, y_px + dy * reach_px));
        around_m.all(|m| (m - depth_m).abs() < 0.04 * depth_m).then_some(depth_m)
    }

    /// Shi and Tomasi's measure, from a sparse sample of the window.
    fn texture(&self, [x, y]: [usize; 2]) -> f32 {
        let width = self.size_px[0];
        let (mut xx, mut xy, mut yy) = (0, 0, 0);
        for row in [y - 2, y, y + 2] {
            let [above, here, below] =
                [row - 1, row, row + 1].map(|row| &self.levels[row * width + x - 3..][..7]);
            for i in [1, 3, 5] {
                let (dx, dy) = (
                    i32::from(here[i + 1]) - i32::from(here[i - 1]),
                    i32::from(below[i]) - i32::from(above[i]),
                );
                (xx, xy, yy) = (xx + dx * dx, xy + dx * dy, yy + dy * dy);
            }
        }
        let (mean, half_gap, cross) = ((xx + yy) as f32 / 2.0, (xx - yy) as f32 / 2.0, xy as f32);
        mean - (half_gap * half_gap + cross * cross).sqrt()
    }
}
