//! Results appear together, so that a failed run leaves an earlier one as it was.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

/// Whether both exist, and are one file or folder.
pub fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

pub struct Staging {
    out: PathBuf,
    folder: TempDir,
    /// Keeps a second run out of the folder.
    _lock: File,
}

impl Staging {
    const FOLDER: &str = ".floret-unfinished";

    /// Whether that folder is new, or has nothing but what a killed run left.
    pub fn is_vacant(out: &Path) -> bool {
        out.read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .all(|entry| entry.file_name() == Self::FOLDER)
    }

    pub fn new(out: &Path) -> Result<Self> {
        let unwritable = || format!("cannot write to {}; choose another --out", out.display());
        let lock =
            fs::create_dir_all(out).and_then(|()| File::open(out)).with_context(unwritable)?;
        let is_taken = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        ensure!(
            !is_taken,
            "another run is writing to {}; wait for it, or choose another --out",
            out.display()
        );
        // A run that was killed leaves its folder behind.
        let _ = fs::remove_dir_all(out.join(Self::FOLDER));
        let folder = tempfile::Builder::new()
            .prefix(Self::FOLDER)
            .rand_bytes(0)
            .tempdir_in(out)
            .with_context(unwritable)?;
        Ok(Self { out: out.into(), folder, _lock: lock })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Removes an earlier result's file, if there is one.
    fn withdraw(&self, name: &str) -> Result<()> {
        let earlier = self.out.join(name);
        Ok(if earlier.is_file() { fs::remove_file(earlier) } else { Ok(()) }?)
    }

    pub fn publish(self) -> Result<()> {
        self.publish_in_place_of([])
    }

    /// Also removes any of these files that an earlier result has, and this one lacks.
    pub fn publish_in_place_of(self, earlier: impl IntoIterator<Item = String>) -> Result<()> {
        let names = self
            .folder
            .path()
            .read_dir()?
            .map(|entry| Ok(entry?.file_name()))
            .collect::<Result<Vec<_>>>()?;
        // All that can fail is tried first. What is left is a few renames within one folder.
        for name in &names {
            let (staged, destination) = (self.folder.path().join(name), self.out.join(name));
            ensure!(
                staged.is_dir() || !destination.is_dir(),
                "{} is a folder; move it, or choose another --out",
                destination.display()
            );
        }
        let stale: Vec<String> =
            earlier.into_iter().filter(|name| !self.path(name).exists()).collect();
        for name in names {
            let destination = self.out.join(&name);
            fs::rename(self.folder.path().join(name), &destination)
                .with_context(|| destination.display().to_string())?;
        }
        stale.iter().try_for_each(|name| self.withdraw(name))
    }
}
