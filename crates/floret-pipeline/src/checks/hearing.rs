//! Judges a few seconds of a running system's inputs: their rates, their QoS and their clocks.

use std::collections::BTreeMap;

use anyhow::Result;
use floret_core::params::{Mount, Params};
use floret_core::statistics::median;
use floret_core::time::Timestamp;
use floret_msgs::CameraInfo;
use serde::{Deserialize, Serialize};

use super::{Check, Verdict};
use crate::{Event, Inlet, LEAST_RATE_HZ, Message, Role};

/// Of the rate that is asked for, and of the colour images that must find their depth.
const LEAST_SHARE: f64 = 0.8;
/// Stamps may be this far ahead of their arrival, from clocks that are a little out.
const MOST_LEAD_S: f64 = 0.05;

#[derive(Serialize, Deserialize)]
pub struct Findings {
    pub checks: Vec<Check>,
    /// The colour camera's, if a frame could be made.
    pub lens: Option<CameraInfo>,
    pub height_by_tf_m: Option<f64>,
}

#[derive(Default)]
struct Stream {
    topic: String,
    is_reliable: bool,
    arrivals: Vec<Timestamp>,
    ages_s: Vec<f64>,
    error: Option<String>,
}

impl Stream {
    fn rate_hz(&self) -> f64 {
        let span_s = self
            .arrivals
            .last()
            .zip(self.arrivals.first())
            .map_or(0.0, |(last, first)| last.seconds_since(*first));
        (self.arrivals.len() as f64 - 1.0) / span_s.max(1e-3)
    }
}

pub struct Hearing {
    params: Params,
    inlet: Inlet,
    streams: BTreeMap<Role, Stream>,
    /// Since the first frame.
    colors: usize,
    frames: usize,
    has_poses: bool,
    lens: Option<CameraInfo>,
    mount: Option<Mount>,
}

impl Hearing {
    pub fn new(params: &Params) -> Result<Self> {
        let (inlet, streams) = (Inlet::new(params)?, BTreeMap::new());
        Ok(Self {
            params: params.clone(),
            inlet,
            streams,
            colors: 0,
            frames: 0,
            has_poses: false,
            lens: None,
            mount: None,
        })
    }

    pub fn add(
        &mut self,
        now: Timestamp,
        (role, topic, is_reliable): (Role, &str, bool),
        message: Result<Message>,
    ) {
        let stream = self.streams.entry(role).or_default();
        (stream.topic, stream.is_reliable) = (topic.into(), is_reliable);
        stream.arrivals.push(now);
        let mut events = Vec::new();
        let accepted = message.and_then(|mut message| {
            stream.ages_s.extend(message.stamp_mut().map(|stamp| now.seconds_since(*stamp)));
            self.inlet.accept(now, message, &mut events)
        });
        if let Err(error) = accepted {
            stream.error = Some(format!("{error:#}"));
        }
        for event in events {
            match event {
                Event::Color => self.colors += usize::from(self.frames > 0),
                Event::Frame(frame) => {
                    (self.frames, self.lens) =
                        (self.frames + 1, Some(CameraInfo::of(frame.intrinsics())));
                    // An error before the first frame was only a topic that had yet to come.
                    self.streams
                        .values_mut()
                        .filter(|_| self.frames == 1)
                        .for_each(|stream| stream.error = None);
                }
                Event::Odometry(_) => self.has_poses = true,
                Event::Mount(mount) => self.mount = Some(mount),
                Event::Arm(_) | Event::Report(_) | Event::Fix(..) => {}
            }
        }
    }

    /// `silences` say why each topic that is silent is so.
    pub fn finish(self, silences: &[String], is_simulated: bool) -> Findings {
        let mut checks: Vec<Check> =
            silences.iter().map(|why| Verdict::Fail.on("topic", why)).collect();
        checks.extend(
            self.streams
                .iter()
                .filter_map(|(role, stream)| self.topic(*role, stream, is_simulated)),
        );
        if self.streams.contains_key(&Role::Color) && silences.is_empty() {
            checks.push(self.pairing());
        }
        match is_simulated {
            true => checks.push(
                Verdict::Note.on("clock", "time is simulated, so rates and ages are not judged"),
            ),
            false => checks.extend(self.clocks()),
        }
        checks.push(match (self.has_poses, self.params.reference.length_mm) {
            (true, _) => Verdict::Ok.on("odometry", format!("poses come, in the frame {:?}", self.inlet.ground_frame())),
            (false, None) => Verdict::Warn.on("odometry", "none comes, so the pictures alone give the motion; if the machine has any, set topics.odometry"),
            (false, Some(_)) => Verdict::Fail.on("odometry", "none comes, and a camera with no depth needs it; set topics.odometry or topics.speed"),
        });
        Findings {
            checks,
            lens: self.lens,
            height_by_tf_m: self.mount.and_then(|mount| mount.height_m),
        }
    }

    fn topic(
        &self,
        role: Role,
        stream @ Stream { topic, error, .. }: &Stream,
        is_simulated: bool,
    ) -> Option<Check> {
        if let Some(error) = error {
            return Some(Verdict::Fail.on(role, format!("{topic}: {error}")));
        }
        let (rate_hz, asked_hz) = (stream.rate_hz(), self.params.camera.rate_hz);
        let found = format!(
            "{topic} at {rate_hz:.1} Hz, {}",
            if stream.is_reliable { "reliable" } else { "best effort" }
        );
        let remedy = match stream.is_reliable {
            true => "check the driver's frame rate, for a USB 2 link, and for dim light",
            false => {
                "best effort loses large images, so publish reliably, or start the driver with config/fastdds.xml"
            }
        };
        role.is_image().then(|| match rate_hz {
            _ if is_simulated || rate_hz >= LEAST_SHARE * asked_hz => Verdict::Ok.on(role, found),
            _ if rate_hz >= LEAST_SHARE * LEAST_RATE_HZ => {
                Verdict::Warn.on(role, format!("{found}, not {asked_hz}; {remedy}"))
            }
            _ => Verdict::Fail.on(role, format!("{found}, not {asked_hz}; {remedy}")),
        })
    }

    fn pairing(&self) -> Check {
        match &self.lens {
            Some(CameraInfo { width, height, k: [focal_px, ..], .. }) if self.frames as f64 >= LEAST_SHARE * self.colors as f64 => {
                Verdict::Ok.on("frames", format!("{width}x{height}, with a focal length of {focal_px:.0} px"))
            }
            _ => Verdict::Fail.on(
                "frames",
                format!("{} frames could be made; mend any topic above, and have the driver stamp colour and depth alike (enable_sync)", self.frames),
            ),
        }
    }

    fn clocks(&self) -> impl Iterator<Item = Check> {
        [(Role::Color, self.params.motion.clock_offset_s), (Role::Odometry, 0.0)].into_iter().filter_map(|(role, offset_s)| {
            let ages_s = &self.streams.get(&role).filter(|stream| !stream.ages_s.is_empty())?.ages_s;
            let age_s = median(ages_s.iter().copied()) - offset_s;
            let found = format!("{role} is {age_s:.3} s old when it comes");
            Some(match (-MOST_LEAD_S..self.params.health.max_frame_age_s).contains(&age_s) {
                true => Verdict::Ok.on("clock", found),
                false => Verdict::Fail.on("clock", format!("{found}; stamp it by this computer's clock, or keep the computers in step with chrony")),
            })
        })
    }
}
