//! Pairs frames, runs perception and feeds the core, for every front end.
//!
//! ```text
//! topics, a bag ─► Message ─► Inlet ─► Frame ─► Perception ─► Observation ─► Core ─► plan
//! or a camera                   └────► odometry ───────────────────────────────┘
//! ```

pub mod calibration;
pub mod cameras;
mod changes;
pub mod checks;
mod compressed;
mod formats;
pub mod incident;
mod inlet;
mod lenses;
mod losses;
mod message;
mod pairing;
pub mod parameter_file;
mod perception;
mod poses;
pub mod recording;
mod retuning;
mod run;
mod saved;
mod search;
pub mod settings;
pub mod topics;
pub mod xml;
pub mod yaml;

pub use changes::log_changes;
pub use floret_detect::ModelInfo;
pub use formats::{Format, Gaps, LEAST_RATE_HZ};
pub use inlet::{Event, Inlet};
pub use losses::Losses;
pub use message::Message;
pub use perception::{Perceived, Perception, Times};
pub use retuning::Retuning;
pub use run::{FaultSpan, Moment, Outcome, Run, Speed, Timing};
pub use saved::DetectionsLine;
pub use search::search;
pub use topics::{Role, Source};
