//! The network's candidates to boxes and masks in the full image.

use floret_core::detection::{Detection, Mask, PixelBox};
use ort::session::SessionOutputs;

use crate::DetectError;
use crate::letterbox::Letterbox;
use crate::model::Layout;

/// Only the best of a frame are kept. A row shows a handful.
pub const MAX_DETECTIONS: usize = 300;
/// Heads do not stand on each other, so boxes that overlap this much are of one head, whatever
/// their classes.
const SAME_HEAD_OVERLAP: f32 = 0.5;

/// The name of an optional output, `[1, channels, rows, columns]`, that tells heads apart.
const APPEARANCE: &str = "appearance";

struct Candidate {
    anchor: usize,
    class: usize,
    score: f32,
    /// In the network's input.
    bounds: PixelBox,
}

/// Coarse pictures of the input: mask prototypes, or features.
struct Maps<'a> {
    count: usize,
    size: [usize; 2],
    values: &'a [f32],
}

pub fn detections(
    outputs: &SessionOutputs,
    layout: &Layout,
    letterbox: &Letterbox,
    min_score: f32,
) -> Result<Vec<Detection>, DetectError> {
    let appearance =
        outputs.get(APPEARANCE).map(|output| output.try_extract_tensor::<f32>()).transpose()?;
    let appearance = appearance.and_then(|(shape, values)| Maps::of(shape, values));
    let tensors = outputs
        .keys()
        .filter(|name| *name != APPEARANCE)
        .map(|name| outputs[name].try_extract_tensor::<f32>());
    let tensors: Vec<_> = tensors.collect::<Result<_, _>>()?;
    let shapes: Vec<&[i64]> = tensors.iter().map(|(shape, _)| &***shape).collect();
    let classes = layout.class_names.len();
    let refusal = || DetectError::Layout(format!("{classes} class names and outputs {shapes:?}"));
    let (channels, anchors, prototypes) = match shapes[..] {
        [&[1, channels, anchors]] => (channels, anchors, None),
        [&[1, channels, anchors], shape] => {
            (channels, anchors, Some(Maps::of(shape, tensors[1].1).ok_or_else(refusal)?))
        }
        _ => return Err(refusal()),
    };
    if channels as usize != 4 + classes + prototypes.as_ref().map_or(0, |p| p.count)
        || anchors < channels
    {
        return Err(refusal());
    }
    let channel = |index: usize| &tensors[0].1[index * anchors as usize..][..anchors as usize];

    let mut candidates = Vec::new();
    for &class in &layout.head_classes {
        for (anchor, &score) in
            channel(4 + class).iter().enumerate().filter(|(_, score)| **score > min_score)
        {
            let [x, y, width, height] = [0, 1, 2, 3].map(|index| channel(index)[anchor]);
            let bounds =
                [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0].into();
            candidates.push(Candidate { anchor, class, score, bounds });
        }
    }
    let [_, _, input_height, input_width] = letterbox.shape();
    let detections = suppress(candidates).into_iter().filter_map(
        |Candidate { anchor, class, score, bounds }| {
            let mask = prototypes.as_ref().map(|prototypes| {
                let weights =
                    (0..prototypes.count).map(|index| channel(4 + classes + index)[anchor]);
                let mut mask = prototypes.mask(weights, bounds, [input_width, input_height]);
                mask.bounds = letterbox.to_image(mask.bounds);
                mask
            });
            let features = appearance
                .as_ref()
                .map(|maps| maps.pooled(bounds, [input_width, input_height]))
                .unwrap_or_default();
            let bounds = letterbox.to_image(bounds).intersection(&letterbox.band());
            (bounds.area() > 0.0).then(|| Detection {
                bounds,
                score,
                class: layout.class_names[class].clone(),
                mask,
                features,
            })
        },
    );
    Ok(detections.collect())
}

fn suppress(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates
        .retain(|candidate| <[f32; 4]>::from(candidate.bounds).iter().all(|px| px.is_finite()));
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut kept: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        let is_new =
            |better: &Candidate| better.bounds.overlap(&candidate.bounds) <= SAME_HEAD_OVERLAP;
        if kept.len() < MAX_DETECTIONS && kept.iter().all(is_new) {
            kept.push(candidate);
        }
    }
    kept
}

impl<'a> Maps<'a> {
    fn of(shape: &[i64], values: &'a [f32]) -> Option<Self> {
        let &[1, count, rows, columns] = shape else { return None };
        (count > 0 && rows.min(columns) > 1).then_some(Self {
            count: count as usize,
            size: [columns as usize, rows as usize],
            values,
        })
    }

    /// Each map's mean over each quarter of the box and its margin. The camera never turns over,
    /// so where a leaf lies is part of a head's look.
    fn pooled(&self, bounds: PixelBox, input_px: [usize; 2]) -> Vec<i8> {
        const TAPS: usize = 6;
        let around = bounds.grown(0.15 * bounds.span_px());
        let cell = |axis: usize, start: f32, length: f32, tap: usize| {
            let px = start + length * (tap as f32 + 0.5) / TAPS as f32;
            ((px / input_px[axis] as f32 * self.size[axis] as f32) as usize)
                .min(self.size[axis] - 1)
        };
        let mut sums = vec![0.0_f32; 4 * self.count];
        for (row, column) in (0..TAPS * TAPS).map(|tap| (tap / TAPS, tap % TAPS)) {
            let first = cell(1, around.y0, around.height(), row) * self.size[0]
                + cell(0, around.x0, around.width(), column);
            let quarter = &mut sums[(2 * row / TAPS * 2 + 2 * column / TAPS) * self.count..];
            let values = self.values[first..].iter().step_by(self.size[0] * self.size[1]);
            quarter.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        }
        let scale = 127.0 / sums.iter().fold(1e-6, |most, sum| sum.abs().max(most));
        sums.into_iter().map(|sum| (sum * scale) as i8).collect()
    }

    /// Only the cells in and just around `bounds` are computed.
    fn mask(
        &self,
        weights: impl Iterator<Item = f32>,
        bounds: PixelBox,
        input_px: [usize; 2],
    ) -> Mask {
        let cell_px = [0, 1].map(|axis| input_px[axis] as f32 / self.size[axis] as f32);
        let around = bounds.grown(1.5 * cell_px[0] + 0.06 * bounds.span_px());
        let [columns, rows] =
            [(around.x0, around.x1, 0), (around.y0, around.y1, 1)].map(|(low, high, axis)| {
                let first = ((low / cell_px[axis]) as usize).min(self.size[axis] - 2);
                first..((high / cell_px[axis]).ceil() as usize).clamp(first + 2, self.size[axis])
            });
        let mut sums = vec![0.0; columns.len() * rows.len()];
        for (weight, prototype) in weights.zip(self.values.chunks(self.size[0] * self.size[1])) {
            for (sums, row) in sums.chunks_mut(columns.len()).zip(rows.clone()) {
                let values = &prototype[row * self.size[0]..][columns.clone()];
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        let [x0, x1] = [columns.start, columns.end].map(|column| column as f32 * cell_px[0]);
        let [y0, y1] = [rows.start, rows.end].map(|row| row as f32 * cell_px[1]);
        Mask::new([x0, y0, x1, y1].into(), columns.len(), sums.into_iter())
    }
}
