//! Pairs frames, runs perception and feeds the core, for every front end.
//!
//! ```text
//! messages ─► Inlet ─► Frame ─► Perception ─► Observation ─► Core ─► plan
//!               └────► odometry ───────────────────────────────┘
//! ```

mod compressed;
mod inlet;
mod pairing;
mod perception;
pub mod recording;
mod run;
pub mod settings;

pub use floret_detect::ModelInfo;
pub use inlet::{Event, Inlet, Role};
pub use perception::{DetectionsLine, Perceived, Perception};
pub use run::{FaultSpan, Outcome, Run, Timing};
