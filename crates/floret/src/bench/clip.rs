//! Frames and odometry as ROS messages in memory, so that no disk is timed.

use std::path::Path;

use anyhow::{Result, ensure};
use bytes::Bytes;
use floret_core::params::Params;
use floret_core::time::Timestamp;
use floret_pipeline::recording::Recording;
use floret_pipeline::{Event, Message, Role, Source};
use floret_sim::{Reading, Simulation};

/// Later frames are left out: about 20 s at 720p.
const MOST_BYTES: usize = 3 << 30;
const LONGEST_S: f64 = 20.0;

#[derive(Default)]
pub struct Clip {
    pub messages: Vec<(Timestamp, Source, Bytes)>,
    pub frames: usize,
    pub bytes: usize,
    pub size_px: [u32; 2],
}

impl Clip {
    pub fn simulated(simulation: &Simulation) -> Result<Self> {
        let mut clip = Self::default();
        for reading in simulation.readings() {
            match reading? {
                Reading::Odometry(sample) => clip.add(sample.stamp, Event::Odometry(sample))?,
                Reading::Frame(rendered) => {
                    clip.add(rendered.frame.stamp, Event::Frame(rendered.frame))?
                }
            }
        }
        Ok(clip)
    }

    /// Takes a mount that the recording has on TF into `params`.
    pub fn recorded(path: &Path, params: &mut Params) -> Result<Self> {
        let (mut recording, mut clip) = (Recording::open(path, params)?, Self::default());
        recording.window = 0.0..=LONGEST_S;
        recording.check()?;
        recording.play(|now, event| {
            if let Event::Mount(mount) = &event {
                params.mount = mount.clone();
            }
            clip.add(now, event)
        })?;
        ensure!(clip.frames > 1, "{} has only one frame; give a drive", path.display());
        Ok(clip)
    }

    fn add(&mut self, now: Timestamp, event: Event) -> Result<()> {
        let encoded = match event {
            _ if self.bytes > MOST_BYTES => Vec::new(),
            Event::Odometry(sample) => {
                vec![(Role::Odometry, floret_msgs::encode_odometry(&sample)?)]
            }
            Event::Frame(frame) => {
                (self.frames, self.size_px) = (self.frames + 1, frame.color().size_px());
                let messages = Message::of_frame(&frame, "camera");
                messages
                    .iter()
                    .map(|message| Ok((message.role(), message.encode()?)))
                    .collect::<Result<_>>()?
            }
            _ => Vec::new(),
        };
        for (role, bytes) in encoded {
            self.bytes += bytes.len();
            self.messages.push((now, Source::plain(role, String::new()), bytes.into()));
        }
        Ok(())
    }
}
