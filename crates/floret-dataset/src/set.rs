//! Pictures and their labels, whatever format they came in.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use floret_core::detection::PixelBox;
use floret_core::image::{ColorEncoding, ColorImage};
use floret_pipeline::settings::read_picture_file;
use rayon::prelude::*;

use crate::label::moved;
use crate::{Label, names, progress};

/// The class of a set that names none.
pub(crate) const DEFAULT_CLASS: &str = "broccoli";

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Subset {
    #[strum(to_string = "train", serialize = "training")]
    Train,
    #[strum(to_string = "val", serialize = "valid", serialize = "validation")]
    Val,
    Test,
}

#[derive(Clone, Debug, Default)]
pub struct Set {
    /// The file or folder that the user named.
    pub path: PathBuf,
    pub classes: Vec<String>,
    /// By run, and within a run in the order of time.
    pub pictures: Vec<Picture>,
    /// Holds the frames of a set that came as a video.
    pub(crate) scratch: Vec<Arc<tempfile::TempDir>>,
    /// Its track ids were counted from 0 for it alone, so they match none in another set.
    pub(crate) has_local_tracks: bool,
}

#[derive(Clone, Debug)]
pub struct Picture {
    /// Its path below `images/`.
    pub name: String,
    pub file: PathBuf,
    /// The part of the file that is the picture, if not all of it.
    pub view: Option<PixelBox>,
    pub size_px: [u32; 2],
    pub labels: Vec<Label>,
    /// False if nobody has said what it shows. A labelled picture with no labels is a negative.
    pub is_labelled: bool,
    pub subset: Option<Subset>,
    /// The recording that it is from: its name up to the frame number.
    pub run: String,
    /// The number in its name that counts frames or time.
    pub(crate) frame: Option<f64>,
}

impl Picture {
    pub(crate) fn new(name: String, file: PathBuf, size_px: [u32; 2]) -> Self {
        let (labels, run) = (Vec::new(), String::new());
        Self {
            name,
            file,
            view: None,
            size_px,
            labels,
            is_labelled: true,
            subset: None,
            run,
            frame: None,
        }
    }

    pub fn load(&self) -> Result<ColorImage> {
        self.cut_from(&read_picture(&self.file)?)
    }

    fn cut_from(&self, file: &ColorImage) -> Result<ColorImage> {
        Ok(self.view.map_or(Ok(file.clone()), |view| floret_vision::pixels::crop(file, view))?)
    }

    pub fn is_held_out(&self) -> bool {
        self.subset > Some(Subset::Train)
    }

    pub fn whole(&self) -> PixelBox {
        PixelBox::whole_image(self.size_px)
    }

    /// Its name without the ending.
    pub fn stem(&self) -> &str {
        names::stem(&self.name)
    }

    /// The name for a tile or a copy of it.
    pub(crate) fn marked_name(&self, mark: impl Display) -> String {
        format!("{}@{mark}{}", self.stem(), &self.name[self.stem().len()..])
    }

    /// The same for all tiles and copies of one photograph.
    pub(crate) fn origin(&self) -> &str {
        names::origin(&self.name)
    }

    pub(crate) fn cropped(&self, view: PixelBox) -> Self {
        let origin_px = self.view.map_or([0.0; 2], |outer| [outer.x0, outer.y0]);
        Self {
            view: Some(moved(view, origin_px)),
            size_px: [view.width() as u32, view.height() as u32],
            labels: self.labels.iter().filter_map(|label| label.cropped(view)).collect(),
            ..self.clone()
        }
    }
}

impl Set {
    pub(crate) fn find_runs(&mut self) {
        let found = names::runs_and_frames(self.pictures.iter().map(|one| one.name.as_str()));
        for (picture, found) in self.pictures.iter_mut().zip(found) {
            (picture.run, picture.frame) = found;
        }
    }

    pub(crate) fn sort(&mut self) {
        let frame = |picture: &Picture| picture.frame.unwrap_or(-1.0);
        self.pictures.sort_by(|a, b| {
            natord::compare(&a.run, &b.run)
                .then_with(|| frame(a).total_cmp(&frame(b)))
                .then_with(|| natord::compare(a.origin(), b.origin()))
                .then_with(|| natord::compare(&a.name, &b.name))
        });
    }

    /// The last part of its path.
    pub fn name(&self) -> String {
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let folder = if path.is_file() { path.parent().unwrap_or(&path) } else { &path };
        folder.file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub fn find_class(&self, name: &str) -> Option<usize> {
        self.classes.iter().position(|known| known.eq_ignore_ascii_case(name.trim()))
    }

    /// Adds the class if it is new.
    pub(crate) fn class(&mut self, name: &str) -> usize {
        self.find_class(name).unwrap_or_else(|| {
            self.classes.push(name.trim().into());
            self.classes.len() - 1
        })
    }

    /// Keeps only these classes, each under its new name, and the labels of those that it has.
    pub(crate) fn keep_classes(&mut self, old_and_new: &[(String, String)]) {
        let (mut kept, mut new_of) = (Self::default(), vec![None; self.classes.len()]);
        for (old, new) in old_and_new {
            let new = kept.class(new);
            if let Some(old) = self.find_class(old) {
                new_of[old] = Some(new);
            }
        }
        self.classes = kept.classes;
        for picture in &mut self.pictures {
            picture
                .labels
                .retain_mut(|label| new_of[label.class].map(|new| label.class = new).is_some());
        }
    }

    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        self.pictures.iter().flat_map(|picture| &picture.labels)
    }

    pub(crate) fn classes_in_use(&self) -> BTreeSet<usize> {
        self.labels().map(|label| label.class).collect()
    }

    /// With these pictures in place of its own.
    pub fn with(&self, pictures: Vec<Picture>) -> Self {
        let (path, classes, scratch) =
            (self.path.clone(), self.classes.clone(), self.scratch.clone());
        Self { path, classes, pictures, scratch, has_local_tracks: self.has_local_tracks }
    }

    /// Runs `job` on every picture's pixels, in parallel. The results are in the pictures' order.
    pub(crate) fn map_images<T: Send>(
        &self,
        job: impl Fn(&Picture, &ColorImage) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let bar = progress(Some(self.pictures.len() as u64));
        let of_file = |pictures: &[Picture]| -> Result<Vec<T>> {
            let file = read_picture(&pictures[0].file)?;
            bar.inc(pictures.len() as u64);
            pictures.iter().map(|picture| job(picture, &picture.cut_from(&file)?)).collect()
        };
        let by_file = self.pictures.par_chunk_by(|a, b| a.file == b.file).map(of_file);
        Ok(by_file.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

pub fn read_picture(path: &Path) -> Result<ColorImage> {
    let read =
        || anyhow::Ok(floret_vision::decode_color(&read_picture_file(path)?, ColorEncoding::Bgr8)?);
    read().with_context(|| path.display().to_string())
}

/// At most `most` of the items, evenly spread.
pub(crate) fn evenly<T>(items: Vec<T>, most: usize) -> Vec<T> {
    let count = items.len();
    let kept = items.into_iter().enumerate().filter(|(index, _)| index * most % count < most);
    kept.map(|(_, item)| item).collect()
}

pub(crate) fn median(values: impl Iterator<Item = f32>) -> Option<f32> {
    Some(floret_core::statistics::median(values.map(f64::from)) as f32)
        .filter(|middle| !middle.is_nan())
}
