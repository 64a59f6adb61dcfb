//! Fits what differs from one field or rig to the next, and checks a rig.

pub mod advice;
pub mod clock;
pub mod cutter;
pub mod depth;
pub mod doctor;
mod finding;
mod ground;
pub mod intrinsics;
pub mod mass;
pub mod mount;
pub mod scale;
pub mod survey;

pub use finding::Finding;
