//! Fits what differs from one field or rig to the next.

pub mod mass;
pub mod scale;
