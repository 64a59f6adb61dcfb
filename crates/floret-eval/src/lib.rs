//! Scores Floret's results against reference measurements.

pub mod harvest;
pub mod mot;
pub mod row;
pub mod sizing;
pub mod table;
