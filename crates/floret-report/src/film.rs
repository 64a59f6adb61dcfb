//! Each frame with its heads drawn in, as a video, and in an MCAP beside the plan and the map.

use std::path::PathBuf;

use anyhow::Result;
use floret_bag::BagWriter;
use floret_core::detection::PixelBox;
use floret_core::engine::Core;
use floret_core::params::Params;
use floret_core::plan::{HarvestPlan, Head};
use floret_core::time::Timestamp;
use floret_msgs::{Ball, Link, Schema, Stamped};
use floret_pipeline::Perceived;
use floret_vision::{Sketch, VideoFile};

use crate::HeadRow;
use crate::gallery::{annotate, color_of};
use crate::history::Histories;

const PICTURE_PX: u32 = 960;
const JPEG_QUALITY: i32 = 75;
const RATE_HZ: f64 = 30.0;
/// A gap is filled with the picture after it, up to this many times, so that the video keeps time.
const MOST_REPEATS: usize = 300;
/// What an unsized head is drawn as.
const UNSIZED_M: f64 = 0.06;

pub struct Film {
    video_path: Option<PathBuf>,
    video: Option<VideoFile>,
    mcap: Option<BagWriter>,
    frames: [String; 2],
    held: Option<Perceived>,
    first: Option<Timestamp>,
    pictures: usize,
}

impl Film {
    /// `None` if neither file is wanted.
    pub fn new(
        video_path: Option<PathBuf>,
        mcap_path: Option<PathBuf>,
        params: &Params,
    ) -> Result<Option<Self>> {
        let (mcap, frames) = (
            mcap_path.map(BagWriter::bare).transpose()?,
            [params.frames.ground.clone(), params.frames.machine.clone()],
        );
        let film =
            Self { video_path, video: None, mcap, frames, held: None, first: None, pictures: 0 };
        Ok((film.video_path.is_some() || film.mcap.is_some()).then_some(film))
    }

    pub fn hold(&mut self, perceived: Perceived) {
        self.held = Some(perceived);
    }

    /// Writes the frame that is held.
    pub fn draw(&mut self, core: &Core, histories: &Histories) -> Result<()> {
        let Some(perceived) = self.held.take() else { return Ok(()) };
        let (stamp, heads, plan) =
            (perceived.frame.stamp, core.heads().collect::<Vec<_>>(), core.plan());
        let time_s = stamp.seconds_since(*self.first.get_or_insert(stamp));
        let picture = picture(&perceived, &heads, histories, &caption(time_s, &plan))?;
        if let Some(path) = &self.video_path {
            let video =
                self.video.take().map_or_else(|| VideoFile::create(path, &picture, RATE_HZ), Ok)?;
            let video = self.video.insert(video);
            let due = ((time_s * RATE_HZ).round() as usize + 1).saturating_sub(self.pictures);
            let repeats = if time_s < 0.0 { 1 } else { due.min(MOST_REPEATS) };
            (0..repeats).try_for_each(|_| video.add(&picture))?;
            self.pictures += due;
        }
        let Some(mcap) = &mut self.mcap else { return Ok(()) };
        let [odometry, machine] = &self.frames;
        let ground = floret_msgs::ground_frame(&plan, odometry);
        let link = core.pose().map(|(_, pose)| Stamped {
            stamp,
            frame_id: ground.into(),
            value: Link { child: machine.clone(), pose: *pose.isometry() },
        });
        let balls: Vec<Ball> = heads.iter().map(ball).collect();
        for (topic, schema, message) in [
            ("/tf", Schema::Transforms, floret_msgs::encode_transforms(link.as_slice())),
            (
                "/floret/annotated/compressed",
                Schema::CompressedImage,
                floret_msgs::encode_jpeg(stamp, machine, &picture.to_jpeg_of(JPEG_QUALITY)?),
            ),
            (
                "/floret/markers",
                Schema::Markers,
                floret_msgs::encode_markers(stamp, ground, &balls),
            ),
            ("/floret/plan", Schema::HarvestPlan, floret_msgs::encode_plan(&plan, odometry, true)),
        ] {
            mcap.write(topic, || schema.definition(), stamp.nanos().max(0) as u64, &message?)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.video.map(VideoFile::finish).transpose()?;
        self.mcap.map(BagWriter::finish).transpose()?;
        Ok(())
    }
}

fn picture(
    Perceived { frame, band, detections, observation, .. }: &Perceived,
    heads: &[Head],
    histories: &Histories,
    caption: &str,
) -> Result<Sketch> {
    let mut sketch =
        Sketch::of(frame.color(), PixelBox::whole_image(frame.color().size_px()), PICTURE_PX)?;
    sketch.rectangle(*band, [170; 3])?;
    for (index, (detection, sighting)) in detections.iter().zip(&observation.sightings).enumerate()
    {
        annotate(&mut sketch, detection, sighting.size.as_ref().ok())?;
        let id = histories.id_of((frame.stamp, index));
        if let Some(head) = heads.iter().find(|head| Some(head.id) == id) {
            sketch.label(
                &label(head),
                [detection.bounds.x0, detection.bounds.y0 - 8.0],
                color_of(head.decision),
            )?;
        }
    }
    sketch.caption(caption, [255; 3])?;
    Ok(sketch)
}

fn caption(time_s: f64, plan: &HarvestPlan) -> String {
    let faults: String = plan.faults.iter().map(|fault| format!("  {}", fault.kind)).collect();
    format!(
        "{time_s:.2} s  {:.1} km/h  targets: {}{faults}",
        plan.speed_m_per_s * 3.6,
        plan.targets.len()
    )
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

fn ball(head: &Head) -> Ball {
    Ball {
        id: head.id as i32,
        top_m: head.crown.coords.into(),
        diameter_m: head.size.map_or(UNSIZED_M, |size| size.diameter_m),
        color: color_of(head.decision),
        label: label(head),
    }
}
