//! A frame and the heads that are being tracked, for people to look at.

use anyhow::Result;
use floret_core::detection::PixelBox;
use floret_core::plan::{HarvestPlan, Head};
use floret_msgs::Ball;
use floret_pipeline::Perceived;
use floret_vision::Sketch;

use crate::HeadRow;
use crate::gallery::{annotate, color_of};

const PICTURE_PX: u32 = 960;
/// What an unsized head is drawn as.
const UNSIZED_M: f64 = 0.06;

#[derive(Clone)]
pub struct Overlay {
    pub perceived: Perceived,
    /// For each detection, its head if that is known.
    pub ids: Vec<Option<u64>>,
    pub heads: Vec<Head>,
    pub plan: HarvestPlan,
}

impl Overlay {
    pub const JPEG_QUALITY: i32 = 75;

    /// `title` begins the caption.
    pub fn picture(&self, title: &str) -> Result<Sketch> {
        let Self {
            perceived: Perceived { frame, band, detections, observation, .. },
            ids,
            heads,
            plan,
        } = self;
        let mut sketch =
            Sketch::of(frame.color(), PixelBox::whole_image(frame.color().size_px()), PICTURE_PX)?;
        sketch.rectangle(*band, [170; 3])?;
        for ((detection, sighting), id) in detections.iter().zip(&observation.sightings).zip(ids) {
            annotate(&mut sketch, detection, sighting.size.as_ref().ok())?;
            if let Some(head) = heads.iter().find(|head| Some(head.id) == *id) {
                let at_px = [detection.bounds.x0, detection.bounds.y0 - 8.0];
                sketch.label(&label(head), at_px, color_of(head.decision))?;
            }
        }
        let faults: String = plan.faults.iter().map(|fault| format!("  {}", fault.kind)).collect();
        let (km_per_h, targets) = (plan.speed_m_per_s * 3.6, plan.targets.len());
        sketch.caption(
            &format!("{title}  {km_per_h:.1} km/h  targets: {targets}{faults}"),
            [255; 3],
        )?;
        Ok(sketch)
    }

    /// In the ground frame.
    pub fn balls(&self) -> Vec<Ball> {
        let ball = |head: &Head| Ball {
            id: head.id as i32,
            top_m: head.crown.coords.into(),
            diameter_m: head.size.map_or(UNSIZED_M, |size| size.diameter_m),
            color: color_of(head.decision),
            label: label(head),
        };
        self.heads.iter().map(ball).collect()
    }
}

fn label(head: &Head) -> String {
    let size = head.size.map(|size| format!("{:.0} mm, ", size.diameter_m * 1e3));
    format!(
        "{}: {}{}",
        head.id,
        size.unwrap_or_default(),
        HeadRow::new(head, head.first_seen).verdict()
    )
}
