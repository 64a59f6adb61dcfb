//! Floret's ROS 2 node: RGB-D and odometry in, a harvest plan out.
//!
//! Three threads. One spins ROS; one runs perception on the newest frame; and this one feeds the
//! core and publishes, so the plan keeps coming if inference hangs.

mod convert;
mod node;
mod startup;
mod worker;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use tracing_subscriber::EnvFilter;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info,ort=error".into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    log.with_ansi(io::stderr().is_terminal()).with_target(false).init();
    match node::run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
