//! Turns detections, depth and odometry into measured heads and a harvest plan.
//!
//! Nothing here reads a clock, a file or a socket, so the same inputs always give the same plan.
//! [`observation`] is the perception half's output, and [`engine::Core`] is the deciding half.

pub mod camera;
pub mod cutter;
pub mod detection;
pub mod engine;
pub mod frames;
pub mod fusion;
pub mod grading;
pub mod health;
pub mod image;
pub mod mass;
pub mod motion;
pub mod mount;
pub mod observation;
pub mod params;
pub mod picture;
pub mod plan;
pub mod sizing;
pub mod statistics;
pub mod time;
pub mod tracking;
mod verdicts;
