//! Where results may go: never over an input, nor over labels that someone may have corrected.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use floret_report::Staging;

use crate::Set;
use crate::formats::yolo::images_folder;

/// For a new set. The folder must be new or empty.
pub fn for_set<'a>(out: &Path, inputs: impl IntoIterator<Item = &'a Set>) -> Result<Staging> {
    ensure!(
        Staging::is_vacant(out),
        "{} is not empty, and a set is never written over; choose another --out, or delete it",
        out.display()
    );
    for_report(out, inputs)
}

/// For pages and tables, which replace earlier ones.
pub fn for_report<'a>(out: &Path, inputs: impl IntoIterator<Item = &'a Set>) -> Result<Staging> {
    let resolved = resolve(out)?;
    for set in inputs {
        ensure!(
            !folders_of(set)?.iter().any(|folder| resolved.starts_with(folder)),
            "{} is part of the input {}; choose an --out outside it",
            out.display(),
            set.path.display()
        );
    }
    Staging::new(out)
}

/// Its own folder, and those elsewhere that its label file points to.
fn folders_of(set: &Set) -> Result<Vec<PathBuf>> {
    let path = set.path.canonicalize()?;
    let own = path.parent().filter(|_| path.is_file()).unwrap_or(&path);
    let pictures = set.pictures.iter().map(|picture| picture.file.as_path());
    let labels = set.labels().filter_map(|label| Some(&*label.place.as_ref()?.file));
    let mut folders: HashSet<&Path> = pictures.chain(labels).filter_map(Path::parent).collect();
    let images = folders.iter().copied().filter_map(images_folder);
    folders.extend(images.filter(|images| !own.starts_with(images)).collect::<Vec<_>>());
    folders.into_iter().chain([own]).map(resolve).collect()
}

/// Follows links as far as the path exists.
fn resolve(path: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        if part == std::path::Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    Ok(resolved)
}
