//! Measures one head, in metres, from one detection and the pixels under it.
//!
//! The steps, a module each: find the visible part (`segment`, unless the model gave a mask),
//! trace its edge (`edge`), ask depth which of that is the head's own rim (`rim`), fit a whole
//! outline to it (`outline`), and find the rim's range from the shape of the crown (`dome`).
//!
//! The tolerances and weights in these modules were chosen on simulated rows with seeds under 1000.

mod color;
mod dome;
mod edge;
pub mod flat;
mod outline;
mod patch;
mod region;
mod rim;
mod segment;
mod sight;

use serde::{Deserialize, Serialize};

use self::color::discoloured_fraction;
use self::dome::Dome;
use self::outline::Outline;
use self::sight::Sight;
use crate::detection::{Detection, PixelBox};
use crate::frames::{Camera, Point};
use crate::image::{Depth, Frame};
use crate::params::Params;

/// How far a crown stands above its rim, in radii.
const TYPICAL_DOME_HEIGHT: f64 = 0.68;
/// Anything smaller has no rim to speak of.
const LEAST_BOX_PX: f32 = 8.0;
/// The share of a head's width that may lie outside the image.
const MOST_CUT_OFF: f32 = 0.12;
/// Calipers rest on the tips of florets, which a traced outline rounds off, and more so where
/// it is only inferred. Both are shares of the diameter.
const FLORET_ALLOWANCE: f64 = 0.014;
const HIDDEN_ALLOWANCE: f64 = 0.017;
/// Relative deviations: from calibration and a crown's own shape, and of a wholly hidden head.
const LEAST_DOUBT: f64 = 0.013;
const HIDDEN_DOUBT: f64 = 0.04;
const BOX_DOUBT_RATIO: f64 = 1.3;
/// Past this relative deviation, a number would only mislead.
const MOST_DOUBT: f64 = 0.25;
const PLAUSIBLE_DIAMETER_M: std::ops::RangeInclusive<f64> = 0.015..=0.45;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Size {
    /// The mean of the longest and shortest caliper widths.
    pub diameter_m: f64,
    pub diameter_sd_m: f64,
    pub longest_m: f64,
    pub shortest_m: f64,
    pub visible_fraction: f64,
    /// The share of the visible crown that is yellow or brown.
    pub discoloured_fraction: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    pub size: Size,
    pub rim_centre: Point<Camera>,
    /// How far the crown's top stands above the rim.
    pub dome_height_m: f64,
    /// The whole head, hidden parts included.
    #[serde(skip)]
    pub outline_px: Vec<[f32; 2]>,
    /// The parts of the rim that were really seen.
    #[serde(skip)]
    pub rim_px: Vec<[f32; 2]>,
}

impl Measurement {
    /// For the image with its rows and columns exchanged.
    pub fn transposed(mut self) -> Self {
        self.rim_centre = Point::new(self.rim_centre.y, self.rim_centre.x, self.rim_centre.z);
        self.outline_px.iter_mut().chain(&mut self.rim_px).for_each(|px| px.reverse());
        self
    }
}

/// Why a view gives no size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unsized {
    #[error("the box is too small, or lies outside the image")]
    BoxTooSmall,
    #[error("the head is cut off by the edge of the image")]
    CutOff,
    #[error("there is too little depth on the head")]
    NoDepth,
    #[error("the depth on the head is not that of one surface")]
    ErraticDepth,
    #[error("too little of the head's rim can be seen")]
    RimHidden,
    #[error("the size is not that of any head; check the depth unit and the focal length")]
    Implausible,
}

/// `searched` is the part of the image that the detector saw. A head may overhang it.
pub fn measure(
    frame: &Frame,
    detection: &Detection,
    searched: PixelBox,
    params: &Params,
) -> Result<Measurement, Unsized> {
    if let Depth::Level { range_m } = frame.depth() {
        return flat::at_range(frame, f64::from(*range_m), detection, searched, params);
    }
    let image = PixelBox::whole_image(frame.color().size_px());
    let bounds = usable_box(detection, image)?;
    let mut region = region::visible_region(frame, bounds, detection.mask.as_ref(), searched);
    let at_border = touches(bounds, image);
    let no_rim = if at_border { Unsized::CutOff } else { Unsized::RimHidden };

    // A quick first look, from the middle of the box, finds where the head's own middle is.
    let sight = Sight::towards(frame, bounds.centre_px());
    let crossings = edge::crossings(&region, bounds.centre_px(), edge::RAYS / 2);
    region.depth_shift_px = rim::depth_shift_px(&sight, &region, &crossings);
    let rough = Outline::search(&rim::judge(&sight, &region, &crossings, None)).ok_or(no_rim)?;
    let centre_px = sight.pixel(rough.centre);
    if at_border && !image.contains(centre_px) {
        return Err(Unsized::CutOff);
    }

    // A second looks straight at that, and knows how far away the rim should be.
    let sight = Sight::towards(frame, centre_px);
    let dome = Dome::fit(&sight, &region, &rough.recentred(), 4);
    let mut crossings = edge::crossings(&region, centre_px, edge::RAYS);
    edge::sharpen(frame.color(), &region, &mut crossings);
    let edges = rim::judge(&sight, &region, &crossings, dome.as_ref().ok());
    let outline =
        Outline::search(&edges).and_then(|circle| circle.refined(&edges)).ok_or(no_rim)?;
    let outline_px: Vec<_> = outline.points().map(|point| sight.pixel(point)).collect();
    if at_border && share_outside(&outline_px, image) > MOST_CUT_OFF {
        return Err(Unsized::CutOff);
    }

    let dome = Dome::fit(&sight, &region, &outline, 1)?;
    let hidden = 1.0 - dome.visible_fraction;
    let allowance = 1.0 + FLORET_ALLOWANCE + HIDDEN_ALLOWANCE * hidden;
    let scale_m = dome.metres_per_tangent() * allowance * params.sizing.scale;
    let [longest_m, shortest_m] =
        outline.caliper_widths(&edges, dome.unforeshortening()).map(|w| w * scale_m);
    let diameter_m = (longest_m + shortest_m) / 2.0;
    let doubts =
        [outline.relative_sd, dome.relative_range_sd, LEAST_DOUBT, HIDDEN_DOUBT * hidden * hidden];
    let doubt = nalgebra::Vector4::from(doubts).norm()
        * if detection.mask.is_some() { 1.0 } else { BOX_DOUBT_RATIO };
    if doubt.is_nan() || doubt > MOST_DOUBT {
        return Err(Unsized::RimHidden);
    }
    if !PLAUSIBLE_DIAMETER_M.contains(&diameter_m) {
        return Err(Unsized::Implausible);
    }
    let crown = dome.visible_px.iter().filter_map(|[x, y]| frame.color().rgb(*x as i32, *y as i32));
    Ok(Measurement {
        size: Size {
            diameter_m,
            diameter_sd_m: diameter_m * doubt,
            longest_m,
            shortest_m,
            visible_fraction: dome.visible_fraction,
            discoloured_fraction: discoloured_fraction(crown, params.grade.discoloured_hue_deg),
        },
        rim_centre: sight.point(outline.centre, dome.centre_range_m()),
        dome_height_m: dome.height_m,
        outline_px,
        rim_px: edges
            .iter()
            .filter(|edge| outline.rim_weight(edge) > 0.5)
            .map(|edge| edge.px)
            .collect(),
    })
}

fn usable_box(detection: &Detection, image: PixelBox) -> Result<PixelBox, Unsized> {
    let bounds = detection.bounds.intersection(&image);
    let finite = <[f32; 4]>::from(detection.bounds).iter().all(|px| px.is_finite());
    if finite && bounds.width().min(bounds.height()) >= LEAST_BOX_PX {
        Ok(bounds)
    } else {
        Err(Unsized::BoxTooSmall)
    }
}

/// A detector's box stops a little short of an edge that cuts its head.
fn touches(bounds: PixelBox, limit: PixelBox) -> bool {
    let reach = bounds.grown(1.0 + 0.03 * bounds.span_px());
    reach.intersection(&limit) != reach
}

fn share_outside(outline_px: &[[f32; 2]], image: PixelBox) -> f32 {
    let extent = outline_px
        .iter()
        .fold([f32::MAX, f32::MAX, f32::MIN, f32::MIN], |[x0, y0, x1, y1], [x, y]| {
            [x0.min(*x), y0.min(*y), x1.max(*x), y1.max(*y)]
        });
    let extent = PixelBox::from(extent);
    1.0 - extent.intersection(&image).area() / extent.area()
}
