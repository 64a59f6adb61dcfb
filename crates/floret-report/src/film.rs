//! Each frame with its heads drawn in, as a video, and in an MCAP beside the plan and the map.

use std::path::PathBuf;

use anyhow::Result;
use floret_bag::BagWriter;
use floret_core::engine::Core;
use floret_core::params::Params;
use floret_core::time::Timestamp;
use floret_msgs::{Link, Schema, Stamped};
use floret_pipeline::Perceived;
use floret_vision::VideoFile;

use crate::Overlay;
use crate::history::Histories;

const RATE_HZ: f64 = 30.0;
/// A gap is filled with the picture after it, up to this many times, so that the video keeps time.
const MOST_REPEATS: usize = 300;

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
        let stamp = perceived.frame.stamp;
        let ids =
            (0..perceived.detections.len()).map(|index| histories.id_of((stamp, index))).collect();
        let overlay = Overlay { perceived, ids, heads: core.heads().collect(), plan: core.plan() };
        let time_s = stamp.seconds_since(*self.first.get_or_insert(stamp));
        let picture = overlay.picture(&format!("{time_s:.2} s"))?;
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
        let ground = floret_msgs::ground_frame(&overlay.plan, odometry);
        let link = core.pose().map(|(_, pose)| Stamped {
            stamp,
            frame_id: ground.into(),
            value: Link { child: machine.clone(), pose: *pose.isometry() },
        });
        for (topic, schema, message) in [
            ("/tf", Schema::Transforms, floret_msgs::encode_transforms(link.as_slice())),
            (
                "/floret/annotated/compressed",
                Schema::CompressedImage,
                floret_msgs::encode_jpeg(
                    stamp,
                    machine,
                    &picture.to_jpeg_of(Overlay::JPEG_QUALITY)?,
                ),
            ),
            (
                "/floret/markers",
                Schema::Markers,
                floret_msgs::encode_markers(stamp, ground, &overlay.balls(), 0),
            ),
            (
                "/floret/plan",
                Schema::HarvestPlan,
                floret_msgs::encode_plan(&overlay.plan, odometry, true),
            ),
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
