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

struct Candidate {
    anchor: usize,
    class: usize,
    score: f32,
    /// In the network's input.
    bounds: PixelBox,
}

/// Pictures that each mask is a weighted sum of.
struct Prototypes<'a> {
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
    let tensors = outputs.keys().map(|name| outputs[name].try_extract_tensor::<f32>());
    let tensors: Vec<_> = tensors.collect::<Result<_, _>>()?;
    let shapes: Vec<&[i64]> = tensors.iter().map(|(shape, _)| &***shape).collect();
    let classes = layout.class_names.len();
    let refusal = || DetectError::Layout(format!("{classes} class names and outputs {shapes:?}"));
    let (channels, anchors, prototypes) = match shapes[..] {
        [&[1, channels, anchors]] => (channels, anchors, None),
        [&[1, channels, anchors], &[1, count, rows, columns]]
            if count > 0 && rows.min(columns) > 1 =>
        {
            let size = [columns as usize, rows as usize];
            (
                channels,
                anchors,
                Some(Prototypes { count: count as usize, size, values: tensors[1].1 }),
            )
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
            let bounds = letterbox.to_image(bounds).intersection(&letterbox.band());
            (bounds.area() > 0.0).then(|| Detection {
                bounds,
                score,
                class: layout.class_names[class].clone(),
                mask,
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

impl Prototypes<'_> {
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
