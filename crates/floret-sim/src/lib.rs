//! Broccoli rows with known truth, rendered as a depth camera on a moving machine sees them.
//!
//! Everything follows from a scenario and a seed. Nothing is read from a file.

mod color;
mod controller;
mod crop;
mod depth;
mod drive;
mod halving;
mod harvester;
mod head;
mod leaf;
mod manoeuvres;
mod mesh;
mod noise;
mod observed;
mod raster;
mod row;
mod scenario;
mod shift;
mod shot;
mod simulation;
mod texture;

pub use controller::Controller;
pub use crop::{Crop, Mark, Tally};
pub use drive::{Drive, TrueRig, frame_stamp};
pub use harvester::{Harvester, KnifeError};
pub use observed::{ObservedRow, Observer};
pub use scenario::{Delivery, Scenario, ScenarioError, Sensor};
pub use simulation::{CAMERA_FRAME, Reading, Rendered, Simulation, TrueHead, TrueView};
