//! A RealSense camera, or its SDK's recording, as a source of colour and unaligned depth.

mod camera;
mod capture;
mod playback;

pub use camera::{Camera, Connected, connected};
pub use capture::Capture;
pub use playback::Playback;
