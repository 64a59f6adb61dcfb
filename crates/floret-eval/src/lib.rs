//! Scores Floret's results against reference measurements.

pub mod row;
pub mod sizing;
pub mod table;
