//! What Floret's ROS 2 nodes share: starting up, the clock, subscribing, and the messages.

mod clock;
pub mod convert;
mod inputs;
mod program;
mod startup;

pub use clock::Clock;
pub use inputs::{Arrival, Subscriber};
pub use program::{Spinner, Stop, run};
pub use startup::{Settings, start};
