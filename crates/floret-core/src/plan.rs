//! What the core gives out: the plan for the cutter, and a record of each head.

use std::time::Duration;

use crate::frames::{Ground, Machine, Point};
use crate::grading::Decision;
use crate::health::Fault;
use crate::sizing::Size;
use crate::time::Timestamp;

/// All live targets. One that is absent from the newest plan is cancelled.
#[derive(Clone, Debug, PartialEq)]
pub struct HarvestPlan {
    pub stamp: Timestamp,
    /// `None` while disarmed.
    pub run_id: Option<u64>,
    pub faults: Vec<Fault>,
    /// Nearest to the cutter first.
    pub targets: Vec<Target>,
    pub status: Status,
}

/// What has been learnt of the inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Status {
    /// Whether positions are in odometry's frame. If not, they are in `base_link` at the first frame.
    pub uses_odometry: bool,
    /// Distance in the pictures over distance by odometry.
    pub odometry_scale: f64,
    /// Added to a frame's stamp to get odometry's time.
    pub clock_offset_s: f64,
    /// How far odometry's stamps are ahead of the frames', if too far to be right.
    pub clock_gap_s: Option<f64>,
    /// How old the last frame's stamp was when it had been measured.
    pub frame_age_s: f64,
    pub frames_placed: u64,
    /// Frames whose stamps could not be right.
    pub frames_rejected: u64,
    /// How often time has started again, as when a bag loops.
    pub restarts: u64,
}

impl HarvestPlan {
    /// The longest that a publisher may leave between plans.
    pub const HEARTBEAT: Duration = Duration::from_millis(40);
    /// A controller rides out a few lost messages, and no more.
    const LIFETIME: Duration = Duration::from_millis(200);

    pub fn valid_until(&self) -> Timestamp {
        self.stamp + Self::LIFETIME
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub head_id: u64,
    pub crown_ground: Point<Ground>,
    pub crown_machine: Point<Machine>,
    /// In the machine's frame.
    pub cut_height_m: f64,
    /// `None` while the machine stands still or reverses.
    pub arrival: Option<Timestamp>,
    pub size: Size,
    pub mass_g: f64,
    pub grade: String,
}

/// All that is known of a head.
#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    pub id: u64,
    pub crown: Point<Ground>,
    /// In the ground frame.
    pub cut_height_m: f64,
    pub size: Option<Size>,
    pub mass_g: Option<f64>,
    pub decision: Decision,
    pub grade: Option<String>,
    pub class: String,
    pub views: usize,
    pub first_seen: Timestamp,
    /// The frame that showed it best, and which of that frame's detections it was.
    pub best_view: (Timestamp, usize),
}
