//! The life of a node's process: its log, its spinning thread, and its end.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing_subscriber::EnvFilter;

pub fn run(node: impl Future<Output = Result<()>>) -> ExitCode {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "info,ort=error".into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    // With its log on a full disk, the node must not panic while trying to say so.
    log.with_ansi(io::stderr().is_terminal()).with_target(false).log_internal_errors(false).init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(node)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Delivers a node's messages until it is dropped.
pub struct Spinner {
    is_running: Arc<AtomicBool>,
    thread: Option<JoinHandle<r2r::Node>>,
}

impl Spinner {
    pub fn start(ros: r2r::Node) -> Self {
        Self::start_with(ros, |_| ())
    }

    /// Only the spinning thread may touch the node, so `between` is called there after each turn.
    pub fn start_with(
        mut ros: r2r::Node,
        mut between: impl FnMut(&mut r2r::Node) + Send + 'static,
    ) -> Self {
        let is_running = Arc::new(AtomicBool::new(true));
        let goes_on = Arc::clone(&is_running);
        let thread = std::thread::spawn(move || {
            while goes_on.load(Ordering::Relaxed) {
                ros.spin_once(Duration::from_millis(100));
                between(&mut ros);
            }
            ros
        });
        Self { is_running, thread: Some(thread) }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.is_running.store(false, Ordering::Relaxed);
        drop(self.thread.take().map(JoinHandle::join));
    }
}

/// SIGINT and SIGTERM.
pub struct Stop([Signal; 2]);

impl Stop {
    pub fn listen() -> Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    pub async fn requested(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
