//! A set of pixels, to and from polygons and run lengths.

use std::collections::BTreeMap;
use std::ops::Range;

/// Corners in pixels, counted from pixel corners. It is filled by the even-odd rule.
pub type Polygon = Vec<[f64; 2]>;

/// COCO's masks are drawn on a grid this much finer than the pixels.
const FINE: i32 = 5;

#[derive(Clone, Debug, Default)]
pub struct Region {
    columns: Range<i32>,
    rows: Range<i32>,
    /// Column by column.
    inside: Vec<bool>,
}

impl Region {
    pub fn from_fn(columns: Range<i32>, rows: Range<i32>, test: impl Fn(i32, i32) -> bool) -> Self {
        let mut inside = Vec::with_capacity(columns.len() * rows.len());
        for x in columns.clone() {
            inside.extend(rows.clone().map(|y| test(x, y)));
        }
        Self { columns, rows, inside }
    }

    /// The polygons' union within a picture: the very pixels that COCO's tools give.
    pub fn from_polygons(polygons: &[Polygon], [width, height]: [u32; 2]) -> Self {
        let mut spans = Vec::new();
        for polygon in polygons {
            let ends = polygon.iter().zip(polygon.iter().cycle().skip(1));
            let mut crossings: Vec<(i32, i32)> =
                ends.flat_map(|(from, to)| column_crossings(*from, *to)).collect();
            crossings.retain(|(x, _)| (0..width as i32).contains(x));
            crossings.sort_unstable();
            let row = |y: i32| y.clamp(0, height as i32);
            spans.extend(
                crossings
                    .as_chunks::<2>()
                    .0
                    .iter()
                    .map(|pair| (pair[0].0, row(pair[0].1)..row(pair[1].1))),
            );
        }
        Self::from_spans(spans)
    }

    /// From lengths that go down each column of a picture in turn, outside first.
    pub fn from_run_lengths(lengths: &[u32], height: u32) -> Self {
        let (mut spans, mut start, height) = (Vec::new(), 0, u64::from(height.max(1)));
        for (index, length) in lengths.iter().enumerate() {
            let end = start + u64::from(*length);
            while index % 2 == 1 && start < end {
                let (x, y) = (start / height, start % height);
                let count = (end - start).min(height - y);
                spans.push((x as i32, y as i32..(y + count) as i32));
                start += count;
            }
            start = end;
        }
        Self::from_spans(spans)
    }

    fn from_spans(mut spans: Vec<(i32, Range<i32>)>) -> Self {
        spans.retain(|(_, rows)| !rows.is_empty());
        let hull = |a: Range<i32>, b: Range<i32>| a.start.min(b.start)..a.end.max(b.end);
        let columns = spans.iter().map(|(x, _)| *x..x + 1).reduce(hull).unwrap_or_default();
        let rows = spans.iter().map(|(_, rows)| rows.clone()).reduce(hull).unwrap_or_default();
        let mut region = Self { inside: vec![false; columns.len() * rows.len()], columns, rows };
        for (x, rows) in spans {
            let first = region.index(x, rows.start);
            region.inside[first..][..rows.len()].fill(true);
        }
        region
    }

    pub fn run_lengths(&self, [width, height]: [u32; 2]) -> Vec<u32> {
        let (mut lengths, mut end) = (Vec::new(), 0);
        for [x, y] in self.pixels() {
            let place = x as u32 * height + y as u32;
            match lengths.last_mut() {
                Some(length) if place == end => *length += 1,
                _ => lengths.extend([place - end, 1]),
            }
            end = place + 1;
        }
        lengths.extend(Some(width * height - end).filter(|rest| *rest > 0));
        lengths
    }

    fn index(&self, x: i32, y: i32) -> usize {
        (x - self.columns.start) as usize * self.rows.len() + (y - self.rows.start) as usize
    }

    pub fn contains(&self, x: i32, y: i32) -> bool {
        self.columns.contains(&x) && self.rows.contains(&y) && self.inside[self.index(x, y)]
    }

    pub fn pixels(&self) -> impl Iterator<Item = [i32; 2]> {
        let columns = self.inside.chunks(self.rows.len().max(1)).zip(self.columns.clone());
        columns.flat_map(|(column, x)| {
            column.iter().zip(self.rows.clone()).filter_map(move |(is, y)| is.then_some([x, y]))
        })
    }

    pub fn area(&self) -> usize {
        self.inside.iter().filter(|is| **is).count()
    }

    pub fn shared_area(&self, other: &Self) -> usize {
        let both = |a: &Range<i32>, b: &Range<i32>| a.start.max(b.start)..a.end.min(b.end);
        let rows = both(&self.rows, &other.rows);
        let in_column = |x: i32| {
            let [own, others] = [self, other]
                .map(|region| &region.inside[region.index(x, rows.start)..][..rows.len()]);
            own.iter().zip(others).filter(|(a, b)| **a & **b).count()
        };
        if rows.is_empty() { 0 } else { both(&self.columns, &other.columns).map(in_column).sum() }
    }

    pub fn without(&self, other: &Self) -> Self {
        let is_left = |x, y| self.contains(x, y) && !other.contains(x, y);
        Self::from_fn(self.columns.clone(), self.rows.clone(), is_left)
    }

    /// One polygon that holds the centres of just these pixels, whatever their parts and holes.
    pub fn outline(&self) -> Polygon {
        // Marching squares, in half pixels: each step joins the middles of two pixel edges.
        let mut next = BTreeMap::new();
        for x in self.columns.start..=self.columns.end {
            for y in self.rows.start..=self.rows.end {
                let around = [(x - 1, y - 1), (x, y - 1), (x, y), (x - 1, y)];
                let inside = around.map(|(x, y)| self.contains(x, y));
                let edges = [[0, -1], [1, 0], [0, 1], [-1, 0]].map(|[a, b]| [2 * x + a, 2 * y + b]);
                for entry in (0..4).filter(|i| !inside[*i] && inside[(i + 1) % 4]) {
                    let exit = (entry + 1..entry + 4).find(|i| !inside[(i + 1) % 4]);
                    next.extend(exit.map(|exit| (edges[entry], edges[exit % 4])));
                }
            }
        }
        let mut loops = Vec::new();
        while let Some((first, mut at)) = next.pop_first() {
            let (mut corners, mut before) = (vec![first], first);
            while let Some(after) = next.remove(&at) {
                let [a, b] = [before, after].map(|point| [point[0] - at[0], point[1] - at[1]]);
                if a[0] * b[1] != a[1] * b[0] {
                    corners.push(at);
                }
                (before, at) = (at, after);
            }
            loops.push(corners.iter().map(|point| point.map(|px| f64::from(px) / 2.0)).collect());
        }
        joined(&loops)
    }
}

/// One polygon from several, linked by bridges of no width, as YOLO's format needs.
pub fn joined(parts: &[Polygon]) -> Polygon {
    /// The nearest corners are sought among this many of each side's.
    const TRIED: usize = 200;
    /// Later parts all hang from the last corner, or a speckled mask would take hours.
    const MOST_PLACED: usize = 200;
    let tried = |count: usize| (0..count).step_by(count / TRIED + 1);
    let mut whole = parts.first().cloned().unwrap_or_default();
    for (placed, part) in parts.iter().skip(1).enumerate() {
        let gap = |(i, j): (usize, usize)| {
            (whole[i][0] - part[j][0]).powi(2) + (whole[i][1] - part[j][1]).powi(2)
        };
        let first = if placed < MOST_PLACED { 0 } else { whole.len().saturating_sub(1) };
        let pairs =
            tried(whole.len() - first).flat_map(|i| tried(part.len()).map(move |j| (first + i, j)));
        if let Some((i, j)) = pairs.min_by(|a, b| gap(*a).total_cmp(&gap(*b))) {
            let detour = [&whole[i..=i], &part[j..], &part[..=j]].concat();
            whole.splice(i..i, detour);
        }
    }
    whole
}

/// For each column of pixels whose middle an edge crosses, the first row below the crossing.
fn column_crossings(from: [f64; 2], to: [f64; 2]) -> Vec<(i32, i32)> {
    let [a, b] = [from, to].map(|point| point.map(|px| (px * f64::from(FINE) + 0.5) as i32));
    let long = usize::from((b[0] - a[0]).abs() < (b[1] - a[1]).abs());
    let (start, end) = if a[long] <= b[long] { (a, b) } else { (b, a) };
    let steps = end[long] - start[long];
    let slope = f64::from(end[1 - long] - start[1 - long]) / f64::from(steps);
    let at = |step: i32| {
        let mut point = [start[long] + step; 2];
        point[1 - long] = (f64::from(start[1 - long]) + slope * f64::from(step) + 0.5) as i32;
        point
    };
    let crossing = |step: i32| {
        let (here, there) = (at(step), at(step + 1));
        let (x, y) = (here[0].min(there[0]), here[1].min(there[1]));
        (here[0] != there[0] && x % FINE == FINE / 2)
            .then(|| (x / FINE, (y + FINE / 2).div_euclid(FINE)))
    };
    (0..steps).filter_map(crossing).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn any_pixels_survive_as_an_outline_and_as_run_lengths() {
        let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
        for _ in 0..200 {
            let share = rng.random_range(0.0..1.0);
            let cells: Vec<bool> = (0..12 * 9).map(|_| rng.random_bool(share)).collect();
            let region = Region::from_fn(0..12, 0..9, |x, y| cells[(y * 12 + x) as usize]);
            let pixels: Vec<_> = region.pixels().collect();
            let drawn = Region::from_polygons(&[region.outline()], [12, 9]);
            assert_eq!(drawn.pixels().collect::<Vec<_>>(), pixels);
            let unpacked = Region::from_run_lengths(&region.run_lengths([12, 9]), 9);
            assert_eq!(unpacked.pixels().collect::<Vec<_>>(), pixels);
        }
    }

    #[test]
    fn a_mask_of_many_specks_keeps_them_all() {
        let region = Region::from_fn(0..60, 0..60, |x, y| x % 2 == 0 && y % 2 == 0);
        let drawn = Region::from_polygons(&[region.outline()], [60, 60]);
        assert!(drawn.pixels().eq(region.pixels()));
    }
}
