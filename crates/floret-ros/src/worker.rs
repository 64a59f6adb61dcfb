//! Perception on its own thread, always on the newest frame.

use anyhow::Result;
use floret_core::image::Frame;
use floret_core::observation::Observation;
use floret_pipeline::Perception;
use tokio::sync::{mpsc, watch};

pub struct Worker {
    /// Holds one frame, so a frame that perception had no time for is replaced, never queued.
    /// With it goes whether the core has odometry.
    pub newest: watch::Sender<Option<(Frame, bool)>>,
    pub observations: mpsc::Receiver<Result<Observation>>,
    thread: std::thread::JoinHandle<()>,
}

impl Worker {
    pub fn start(mut perception: Perception) -> Self {
        let (newest, mut frames) = watch::channel(None);
        let (results, observations) = mpsc::channel(1);
        let thread = std::thread::spawn(move || {
            while futures::executor::block_on(frames.changed()).is_ok() {
                let Some((frame, has_odometry)) = frames.borrow_and_update().clone() else {
                    continue;
                };
                let observation =
                    perception.perceive(frame, has_odometry).map(|perceived| perceived.observation);
                if results.blocking_send(observation).is_err() {
                    break;
                }
            }
        });
        Self { newest, observations, thread }
    }

    /// Lets the frame in hand finish, since ONNX Runtime crashes if the process exits under it.
    pub async fn stop(self) {
        let Self { newest, observations, thread } = self;
        drop((newest, observations));
        for _ in 0..100 {
            if !thread.is_finished() {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        }
    }
}
