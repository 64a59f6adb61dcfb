//! What the core gives out: the plan for the cutter, and a record of each head.

use std::time::Duration;

use nalgebra::Vector2;
use serde::{Deserialize, Serialize};

use crate::cutter::CutReport;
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
    /// The first to reach its arm comes first.
    pub targets: Vec<Target>,
    pub acknowledged: Vec<CutReport>,
    /// Negative in reverse.
    pub speed_m_per_s: f64,
    pub advised_speed_m_per_s: f64,
    pub status: Status,
}

/// What has been learnt of the inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// Whether positions are in odometry's frame. If not, they are in `base_link` at the first frame.
    pub uses_odometry: bool,
    /// Distance in the pictures over distance by odometry.
    pub odometry_scale: f64,
    /// Added to a frame's stamp to get odometry's time.
    pub clock_offset_s: f64,
    /// How far odometry's stamps, or the core's clock, are ahead of the frames', if too far to be right.
    pub clock_gap_s: Option<f64>,
    /// How old the last frame's stamp was when it had been measured.
    pub frame_age_s: f64,
    /// The last frame's, as a share of what is usual for this camera.
    pub sharpness: Option<f64>,
    /// Colour images.
    pub frames_received: u64,
    /// Those that were paired with depth, searched and measured.
    pub frames_processed: u64,
    /// Pairs that there was no time for.
    pub frames_skipped: u64,
    pub frames_placed: u64,
    /// Frames that were late, or whose stamps could not be right.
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub head_id: u64,
    /// Counted from the one nearest the camera.
    pub arm: usize,
    /// The stroke is the controller's: the target stays, and no longer moves on the ground.
    pub is_committed: bool,
    /// False for a committed target whose position has been lost. It must not be struck.
    pub is_located: bool,
    pub crown_ground: Point<Ground>,
    pub crown_machine: Point<Machine>,
    /// In the machine's frame.
    pub cut_height_m: f64,
    /// From the crown to its arm's knife, along the row.
    pub to_go_m: f64,
    /// `None` while the machine stands still or reverses, or its position is in doubt.
    pub arrival: Option<Timestamp>,
    pub size: Size,
    pub mass_g: f64,
    pub grade: String,
}

impl Target {
    /// Where the knife must be: sideways, and its height.
    pub fn knife_m(&self) -> Vector2<f64> {
        Vector2::new(self.crown_machine.y, self.cut_height_m)
    }
}

/// All that is known of a head.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
