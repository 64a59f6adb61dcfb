//! Results appear together, so that a failed run leaves an earlier one as it was.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

pub struct Staging {
    out: PathBuf,
    folder: TempDir,
}

impl Staging {
    pub const FOLDER: &str = ".floret-unfinished";

    pub fn new(out: &Path) -> Result<Self> {
        // A run that was killed leaves its folder behind.
        let _ = fs::remove_dir_all(out.join(Self::FOLDER));
        let folder = fs::create_dir_all(out)
            .and_then(|()| {
                tempfile::Builder::new().prefix(Self::FOLDER).rand_bytes(0).tempdir_in(out)
            })
            .with_context(|| format!("cannot write to {}; choose another --out", out.display()))?;
        Ok(Self { out: out.into(), folder })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Removes an earlier result's file, if there is one.
    pub fn withdraw(&self, name: &str) -> Result<()> {
        let earlier = self.out.join(name);
        Ok(if earlier.is_file() { fs::remove_file(earlier) } else { Ok(()) }?)
    }

    pub fn publish(self) -> Result<()> {
        for entry in self.folder.path().read_dir()? {
            let entry = entry?;
            let destination = self.out.join(entry.file_name());
            fs::rename(entry.path(), &destination)
                .with_context(|| destination.display().to_string())?;
        }
        Ok(())
    }
}
