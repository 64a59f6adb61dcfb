//! Images at half and at twice their size.

use floret_core::image::{ColorImage, ImageError};

use crate::TrueView;

/// Of three-byte pixels.
pub fn color(image: &ColorImage) -> Result<ColorImage, ImageError> {
    let size_px = image.size_px().map(|px| px / 2);
    let rows = (0..size_px[1] as usize).flat_map(|y| {
        let blocks = image
            .row(2 * y)
            .as_chunks::<6>()
            .0
            .iter()
            .zip(image.row(2 * y + 1).as_chunks::<6>().0.iter());
        blocks.flat_map(|(upper, lower)| {
            [0, 1, 2].map(|i| {
                let sum: u16 =
                    [upper[i], upper[i + 3], lower[i], lower[i + 3]].map(u16::from).iter().sum();
                ((sum + 2) / 4) as u8
            })
        })
    });
    ColorImage::packed(size_px, image.encoding(), rows.collect())
}

pub fn view(view: TrueView) -> TrueView {
    let [x0, y0, x1, y1] = <[f32; 4]>::from(view.bounds).map(|px| px as usize);
    let half = [x0, y0, x1, y1].map(|px| px.div_ceil(2));
    let pixels = (half[1]..half[3])
        .flat_map(|y| (half[0]..half[2]).map(move |x| (2 * y - y0) * (x1 - x0) + 2 * x - x0));
    TrueView {
        id: view.id,
        bounds: half.map(|px| px as f32).into(),
        visible: pixels.map(|i| view.visible[i]).collect(),
    }
}

pub fn doubled(values: &[u16], width: usize) -> Vec<u16> {
    let mut doubled = Vec::with_capacity(4 * values.len());
    for row in values.chunks_exact(width) {
        doubled.extend(row.iter().flat_map(|value| [*value; 2]));
        doubled.extend_from_within(doubled.len() - 2 * width..);
    }
    doubled
}
