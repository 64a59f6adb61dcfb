//! Scores Floret's results against reference measurements.

pub mod comparison;
pub mod detection;
pub mod harvest;
pub mod mot;
pub mod region;
pub mod row;
pub mod sizing;
pub mod table;
