//! The sizes and rates that a run's images came at, and the gaps in them.

use std::fmt;

use serde::Serialize;

/// Below this, a large head at 3 km/h is whole in too few frames.
pub const LEAST_RATE_HZ: f64 = 20.0;
/// A camera that changes more often than this is broken, and the rest are not listed.
const MOST_FORMATS: usize = 100;

/// A stretch of frames of one size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Format {
    /// From the first frame.
    pub start_s: f64,
    pub end_s: f64,
    pub size_px: [u32; 2],
    pub frames: usize,
    pub rate_hz: f64,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { start_s, size_px: [width, height], rate_hz, .. } = self;
        write!(f, "{width}x{height} at {rate_hz:.0} fps from {start_s:.2} s")
    }
}

/// Where frames are missing.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Gaps {
    pub count: usize,
    pub lost_s: f64,
    pub longest_s: f64,
}

impl Gaps {
    /// Three frames at 30 fps, and more than one at 15.
    const LEAST_S: f64 = 0.095;

    /// A slow camera's own period is no gap.
    fn add(&mut self, silence_s: f64, format: &Format) {
        if format.frames > 1 && silence_s > Self::LEAST_S.max(1.5 / format.rate_hz) {
            *self = Self {
                count: self.count + 1,
                lost_s: self.lost_s + silence_s,
                longest_s: self.longest_s.max(silence_s),
            };
        }
    }
}

#[derive(Default)]
pub struct Formats {
    stretches: Vec<Format>,
    gaps: Gaps,
}

impl Formats {
    pub fn add(&mut self, time_s: f64, size_px: [u32; 2]) {
        let has_room = self.stretches.len() < MOST_FORMATS;
        match self.stretches.last_mut() {
            Some(last) if last.size_px == size_px => {
                self.gaps.add(time_s - last.end_s, last);
                last.rate_hz = last.frames as f64 / (time_s - last.start_s).max(1e-3);
                (last.end_s, last.frames) = (time_s, last.frames + 1);
            }
            _ if has_room => self.stretches.push(Format {
                start_s: time_s,
                end_s: time_s,
                size_px,
                frames: 1,
                rate_hz: 0.0,
            }),
            _ => {}
        }
    }

    pub fn finish(self) -> (Vec<Format>, Gaps) {
        (self.stretches, self.gaps)
    }
}
