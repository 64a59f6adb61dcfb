//! The file of tuned values.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use floret_core::params::{FORMAT_VERSION, Params, Value};
use floret_pipeline::parameter_file::ParameterFile;
use floret_pipeline::settings;

const FIRST_LINE: &str = "# Tuned on the running node. Give this file last, after the rig's own.\n";
const FILES: [&str; 3] = ["detector.model", "mass.model", "roi.exclusion_mask"];

/// Adds the values that were tuned in this run to those that the file has from earlier ones.
/// The rest stay out, so that the file never overrules a later calibration.
pub fn save(params: &Params, tuned: BTreeSet<String>) -> Result<PathBuf> {
    let node = &params.topics.node;
    let path = match params.tuning.file.as_str() {
        "" => floret_log::home().join(format!("tuned{node}.yaml")),
        file => std::path::absolute(file)?,
    };
    let mut values = BTreeMap::new();
    if path.exists() {
        ensure!(
            settings::read_text(&path)
                .is_ok_and(|text| text.starts_with(&format!("{FIRST_LINE}{node}:"))),
            "{} was not saved by this node, and would be lost; move it, or set tuning.file",
            path.display()
        );
        let earlier = ParameterFile::read(&path)?.all_for(node)?;
        Params::check_version(&earlier).with_context(|| path.display().to_string())?;
        values.extend(earlier);
        values.remove(FORMAT_VERSION.0);
    }
    values.extend(
        params.as_changes().filter(|(name, _)| tuned.contains(name) && name != "tuning.file"),
    );
    // The next start may be in another folder.
    for name in FILES {
        if let Some(Value::Text(file)) = values.get_mut(name).filter(|_| tuned.contains(name))
            && !file.is_empty()
        {
            *file = std::path::absolute(&file)?.to_string_lossy().into();
        }
    }
    let text = settings::file_for(node, &Vec::from_iter(values));
    replace(&path, &(FIRST_LINE.to_owned() + &text))
        .with_context(|| format!("{} cannot be written; check tuning.file", path.display()))?;
    tracing::info!("the tuned values are saved in {}", path.display());
    Ok(path)
}

/// A power cut leaves the old file or the new one. The old one is kept beside it.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    if path.exists() {
        fs::copy(path, path.with_added_extension("old"))?;
    }
    file.persist(path)?;
    File::open(folder)?.sync_all()
}
