//! Sizing with no depth, from an object of known size that stands as high as the crowns.

use nalgebra::{Point2, Point3, Vector2};

use super::color::discoloured_fraction;
use super::edge::{self, DIRECTIONS, RAYS};
use super::region::Region;
use super::{
    Measurement, PLAUSIBLE_DIAMETER_M, Size, TYPICAL_DOME_HEIGHT, Unsized, touches, usable_box,
};
use crate::camera::WEBCAM_FOCAL;
use crate::detection::{Detection, PixelBox};
use crate::image::{ColorImage, Frame};
use crate::params::Params;

/// Crowns stand some 30 mm above or below the reference, which is this much of their range.
const RANGE_SD: f64 = 0.07;
/// Leaves that a box says nothing about.
const BOX_SD: f64 = 0.04;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reference {
    /// Around the object. Its longer side spans `length_m`.
    pub bounds: PixelBox,
    pub length_m: f64,
}

/// From the smallest rectangle around the mask, or else from the box.
pub fn measure(
    color: &ColorImage,
    detection: &Detection,
    searched: PixelBox,
    reference: &Reference,
    params: &Params,
) -> Result<Size, Unsized> {
    let image = PixelBox::whole_image(color.size_px());
    let bounds = usable_box(detection, image)?;
    if touches(bounds, searched) {
        return Err(Unsized::CutOff);
    }
    let rim_px: Vec<Vector2<f64>> = (detection.mask.iter())
        .flat_map(|mask| {
            edge::crossings(&Region::of_mask(mask, bounds, image), bounds.centre_px(), RAYS)
        })
        .map(|crossing| crossing.px.cast())
        .collect();
    let ([a_px, b_px], shape_sd) = if rim_px.len() >= RAYS / 4 {
        (smallest_rectangle(&rim_px), 0.0)
    } else {
        ([bounds.width(), bounds.height()].map(f64::from), BOX_SD)
    };

    // The rim lies below the crown's top, so it looks smaller than the reference would there.
    let radius_rad = (a_px + b_px) / 4.0 / (WEBCAM_FOCAL * f64::from(image.span_px()));
    let farther = 1.0 / (1.0 - TYPICAL_DOME_HEIGHT * radius_rad);
    let reference_px = f64::from(reference.bounds.span_px());
    let m_per_px = reference.length_m / reference_px * farther * params.sizing.scale;
    let (longest_m, shortest_m) = (a_px.max(b_px) * m_per_px, a_px.min(b_px) * m_per_px);
    let diameter_m = (longest_m + shortest_m) / 2.0;
    if !PLAUSIBLE_DIAMETER_M.contains(&diameter_m) {
        return Err(Unsized::Implausible);
    }
    // Heads are nearly round, so a long rectangle means that part of this one is hidden.
    let roundness = shortest_m / longest_m;
    let [x_px, y_px] = bounds.centre_px();
    let crown = DIRECTIONS.iter().filter_map(|towards| {
        let offset = towards.cast::<f32>() * 0.25;
        color.rgb(
            (x_px + offset.x * bounds.width()) as i32,
            (y_px + offset.y * bounds.height()) as i32,
        )
    });
    Ok(Size {
        diameter_m,
        diameter_sd_m: diameter_m * RANGE_SD.hypot(shape_sd).hypot(0.6 * (1.0 - roundness)),
        longest_m,
        shortest_m,
        visible_fraction: roundness,
        discoloured_fraction: discoloured_fraction(crown, params.grade.discoloured_hue_deg),
    })
}

/// For a frame whose crowns are all taken to be `range_m` away.
pub(super) fn at_range(
    frame: &Frame,
    range_m: f64,
    detection: &Detection,
    searched: PixelBox,
    params: &Params,
) -> Result<Measurement, Unsized> {
    let (lens, bounds) = (frame.intrinsics(), detection.bounds);
    let one_radian = [0.0, 0.0, lens.focal_px()[0] as f32, 0.0].into();
    let reference = Reference { bounds: one_radian, length_m: range_m };
    let mut size = measure(frame.color(), detection, searched, &reference, params)?;
    // Many views halve the variance, but the range is wrong by the same in all of them.
    size.diameter_sd_m *= std::f64::consts::SQRT_2;
    let dome_height_m = TYPICAL_DOME_HEIGHT * size.diameter_m / 2.0;
    let [x_px, y_px] = bounds.centre_px();
    let towards = lens.ray(Point2::new(x_px, y_px).cast());
    let outline_px = DIRECTIONS.iter().map(|direction| {
        let half = direction.cast::<f32>() / 2.0;
        [x_px + half.x * bounds.width(), y_px + half.y * bounds.height()]
    });
    Ok(Measurement {
        size,
        rim_centre: Point3::from(towards * (range_m + dome_height_m)).into(),
        dome_height_m,
        outline_px: outline_px.collect(),
        rim_px: Vec::new(),
    })
}

/// The sides of the rectangle of least area around the points, to within three degrees of turn.
fn smallest_rectangle(points: &[Vector2<f64>]) -> [f64; 2] {
    let sides = (0..RAYS / 4)
        .map(|i| [i, i + RAYS / 4].map(|ray| edge::width_along(points, &DIRECTIONS[ray])));
    sides.min_by(|a, b| (a[0] * a[1]).total_cmp(&(b[0] * b[1]))).unwrap_or_default()
}
