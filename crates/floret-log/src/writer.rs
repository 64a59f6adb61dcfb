//! The thread that puts batches on the disk, and keeps trying while it cannot.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::Connection;

use crate::store::{self, Batch};

/// About 50 MB, and 40 minutes at top speed, kept in memory until there is room on the disk.
const MOST_WAITING_HEADS: usize = 5000;
const RETRY: Duration = Duration::from_secs(1);
/// A disk that takes longer than this has hung.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Shared {
    waiting: Batch,
    busy_since: Option<Instant>,
    has_failed: bool,
}

pub struct Writer {
    shared: Arc<Mutex<Shared>>,
    wake: mpsc::SyncSender<()>,
    thread: JoinHandle<()>,
}

impl Writer {
    pub fn start(path: PathBuf) -> Self {
        let shared = Arc::<Mutex<Shared>>::default();
        let (wake, woken) = mpsc::sync_channel(1);
        let mut disk = Disk { path, file: None, shared: Arc::clone(&shared) };
        let thread = std::thread::spawn(move || {
            let mut is_last = false;
            loop {
                if !disk.flush() && !is_last {
                    std::thread::sleep(RETRY);
                }
                if is_last {
                    break;
                }
                is_last = woken.recv_timeout(RETRY) == Err(mpsc::RecvTimeoutError::Disconnected);
            }
        });
        Self { shared, wake, thread }
    }

    pub fn send(&self, batch: Batch) {
        if !batch.is_empty() {
            lock(&self.shared).waiting.extend(batch, MOST_WAITING_HEADS);
            let _ = self.wake.try_send(()); // if it is full, the thread is about to look anyway
        }
    }

    pub fn is_working(&self) -> bool {
        let shared = lock(&self.shared);
        !shared.has_failed && shared.busy_since.is_none_or(|since| since.elapsed() < PATIENCE)
    }

    /// The thread writes what is left, and ends.
    pub fn close(self) -> JoinHandle<()> {
        self.thread
    }
}

struct Disk {
    path: PathBuf,
    file: Option<Connection>,
    shared: Arc<Mutex<Shared>>,
}

impl Disk {
    fn flush(&mut self) -> bool {
        let mut batch = {
            let mut shared = lock(&self.shared);
            shared.busy_since = Some(Instant::now());
            std::mem::take(&mut shared.waiting)
        };
        let result = self.write(&batch);
        let mut shared = lock(&self.shared);
        shared.busy_since = None;
        let had_failed = std::mem::replace(&mut shared.has_failed, result.is_err());
        let Err(error) = result else { return true };
        batch.extend(std::mem::take(&mut shared.waiting), MOST_WAITING_HEADS);
        shared.waiting = batch;
        drop(shared);
        if !had_failed {
            tracing::warn!("the harvest log {} cannot be written: {error:#}", self.path.display());
        }
        false
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        // Writes to a file that has been deleted or moved would succeed, and be lost.
        if let Some(moved) = self.file.take_if(|_| !self.path.exists()) {
            // Its newest heads are in the journal, which has stayed, and which a new file would discard.
            moved.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        }
        let mut file = self.file.take().map_or_else(|| store::create_or_open(&self.path), Ok)?;
        if !batch.is_empty() {
            store::write(&mut file, batch)?;
        }
        self.file = Some(file);
        Ok(())
    }
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_is_moved_away_while_in_use_keeps_all_that_it_had() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let [path, moved] = ["harvest", "monday"].map(|name| folder.path().join(name));
        let mut disk = Disk { path: path.clone(), file: None, shared: Arc::default() };
        let row =
            |run_id| Batch { rows: [(run_id, Default::default())].into(), ..Batch::default() };
        disk.write(&row(1))?;
        std::fs::rename(&path, &moved)?;
        disk.write(&row(2))?;
        for (file, run_id) in [(moved, 1), (path, 2)] {
            let file = store::open_to_read(&file)?;
            assert_eq!(file.query_one("SELECT run_id FROM rows", [], |row| row.get(0)), Ok(run_id));
        }
        Ok(())
    }
}
