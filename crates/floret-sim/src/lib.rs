//! Broccoli rows with known truth, rendered as a depth camera on a moving machine sees them.
//!
//! Everything follows from a scenario and a seed. Nothing is read from a file.

mod color;
mod depth;
mod drive;
mod head;
mod leaf;
mod manoeuvres;
mod mesh;
mod noise;
mod observed;
mod raster;
mod row;
mod scenario;
mod shot;
mod simulation;
mod texture;

pub use observed::ObservedRow;
pub use scenario::{Scenario, ScenarioError, Sensor};
pub use simulation::{Reading, Rendered, Simulation, TrueHead, TrueView};
