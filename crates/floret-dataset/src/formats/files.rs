//! What the readers share: finding pictures, and naming what is wrong by file and line.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
pub use floret_pipeline::cameras::{PICTURE_ENDINGS, has_ending};
use floret_pipeline::settings;
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::label::Place;
use crate::set::read_picture;
use crate::{Picture, Subset, progress};

/// The whole of COCO's training labels is under half of this.
const MAX_FILE_BYTES: u64 = 1 << 30;
const MOST_FILES: usize = 2_000_000;
pub const MOST_CLASSES: usize = 10_000;
const MOST_PROBLEMS_SHOWN: usize = 20;

/// Every file below `folder` but the hidden ones, in order.
pub fn walk(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_shown = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "__MACOSX")
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_shown) {
        files.extend(
            Some(entry?).filter(|entry| entry.file_type().is_file()).map(|e| e.into_path()),
        );
        ensure!(
            files.len() <= MOST_FILES,
            "it holds over {MOST_FILES} files; name a smaller folder"
        );
    }
    files.sort();
    Ok(files)
}

/// A label file's text, and the line of any part of it.
pub struct Text {
    pub text: String,
    file: Arc<Path>,
    line_starts: Vec<usize>,
}

impl Text {
    pub fn read(path: &Path) -> Result<Self> {
        let text = settings::read_text_up_to(path, MAX_FILE_BYTES);
        let text = text.with_context(|| path.display().to_string())?;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let line_starts = text.match_indices('\n').map(|(at, _)| at + 1).collect();
        Ok(Self { text, file: path.into(), line_starts })
    }

    pub fn place_at(&self, offset: usize) -> Place {
        let line = 1 + self.line_starts.partition_point(|start| *start <= offset);
        Place { file: self.file.clone(), line }
    }

    /// `part` is a slice of the text.
    pub fn place_of(&self, part: &str) -> Place {
        self.place_at(part.as_ptr().addr() - self.text.as_ptr().addr())
    }
}

/// Gathers what is wrong, so that one run names it all.
#[derive(Default)]
pub struct Problems(Vec<String>);

impl Problems {
    pub fn add(&mut self, place: impl Display, problem: impl Display) {
        self.0.push(format!("{place}: {problem:#}"));
    }

    pub fn check<T>(&mut self, place: impl Display, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.add(place, error)).ok()
    }

    pub fn warn(self) {
        self.0.iter().for_each(|problem| tracing::warn!("picture left out: {problem}"));
    }

    pub fn finish(self) -> Result<()> {
        match self.0.len() {
            0 => Ok(()),
            1 => bail!("{}", self.0[0]),
            count => {
                let shown = &self.0[..count.min(MOST_PROBLEMS_SHOWN)];
                let more = if count > shown.len() { "\n  and more" } else { "" };
                bail!(
                    "{count} things to mend, or to leave out with --skip-bad:\n  {}{more}",
                    shown.join("\n  ")
                )
            }
        }
    }

    /// A picture's labels, or `None` if one is bad: without it, its head would be background.
    pub fn all<T>(labels: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
        // Each is looked at first, so that every problem is named.
        labels.collect::<Vec<_>>().into_iter().collect()
    }

    /// Each named file as a picture with no labels yet, or `None` if it cannot be decoded.
    pub fn open_pictures(&mut self, files: Vec<(String, PathBuf)>) -> Vec<Option<Picture>> {
        let bar = progress(Some(files.len() as u64));
        let open = |(name, file): (String, PathBuf)| {
            bar.inc(1);
            let size_px = read_picture(&file)?.size_px();
            anyhow::Ok(Picture::new(name, file, size_px))
        };
        let opened: Vec<_> = files.into_par_iter().map(open).collect();
        let mut note = |error| self.0.push(format!("{error:#}; replace or remove it"));
        opened.into_iter().map(|picture| picture.map_err(&mut note).ok()).collect()
    }

    /// The pictures that a label file lists, each with its place there and the size that it states.
    pub fn open_listed(&mut self, file: &Path, listed: &[Listed]) -> Result<Vec<Option<Picture>>> {
        let finder = PictureFinder::near(file)?;
        let found: Vec<_> =
            listed.iter().map(|entry| self.check(&entry.place, finder.find(&entry.name))).collect();
        let mut opened = self.open_pictures(found.iter().flatten().cloned().collect()).into_iter();
        let checked = listed.iter().zip(found).map(|(entry, found)| {
            let picture = found.and_then(|_| opened.next()?)?;
            self.check(&entry.place, check_size(&picture, entry.size_px)).map(|()| picture)
        });
        Ok(checked.collect())
    }
}

pub struct Listed {
    pub name: String,
    pub size_px: Option<[u32; 2]>,
    pub place: Place,
}

pub fn check_size(picture: &Picture, stated_px: Option<[u32; 2]>) -> Result<()> {
    let ([width, height], [stated_width, stated_height]) =
        (picture.size_px, stated_px.unwrap_or(picture.size_px));
    let remedy = if (width, height) == (stated_height, stated_width) {
        "Floret turns a picture as its EXIF rotation says, and the labelling tool may not have; \
         remove that tag, or label the turned picture"
    } else {
        "use the pictures that were labelled"
    };
    ensure!(
        (width, height) == (stated_width, stated_height),
        "{} is {width}x{height}, but was labelled at {stated_width}x{stated_height}; {remedy}",
        picture.file.display()
    );
    Ok(())
}

pub fn check_class_count(count: usize) -> Result<()> {
    ensure!(count <= MOST_CLASSES, "it has over {MOST_CLASSES} classes; keep those that you need");
    Ok(())
}

/// Tools keep the pictures in various folders near the label file.
struct PictureFinder {
    folder: PathBuf,
    /// The words of the label file's name, one of which may be its pictures' folder.
    words: Vec<String>,
    by_stem: HashMap<String, Vec<PathBuf>>,
}

impl PictureFinder {
    fn near(label_file: &Path) -> Result<Self> {
        let mut folder = label_file.parent().unwrap_or(label_file);
        if folder.file_name().is_some_and(|name| {
            ["annotations", "annotation", "labels"]
                .iter()
                .any(|known| name.eq_ignore_ascii_case(known))
        }) {
            folder = folder.parent().unwrap_or(folder);
        }
        let mut by_stem = HashMap::<_, Vec<_>>::new();
        for file in walk(folder)?.into_iter().filter(|file| has_ending(file, &PICTURE_ENDINGS)) {
            by_stem.entry(lower_stem(&file)).or_default().push(file);
        }
        let words = lower_stem(label_file).split('_').map(String::from).collect();
        Ok(Self { folder: folder.into(), words, by_stem })
    }

    /// A name for it that stays below `images/`, and its file.
    fn find(&self, listed: &str) -> Result<(String, PathBuf)> {
        let listed = PathBuf::from(listed.trim().replace('\\', "/"));
        // CVAT lists a video's frames without an ending.
        let listed = match has_ending(&listed, &PICTURE_ENDINGS) {
            true => listed,
            false => listed.with_added_extension("png"),
        };
        let shared = |file: &Path| {
            let folders = file.iter().rev().zip(listed.iter().rev()).skip(1);
            folders.take_while(|(a, b)| a == b).count()
        };
        let fit = |file: &PathBuf| {
            let above = file.ancestors().nth(shared(file) + 1).unwrap_or(file);
            let is_usual = above == self.folder || above == self.folder.join("images");
            let is_named = self.words.contains(&lower_stem(above));
            (shared(file), is_usual || is_named, file.file_name() == listed.file_name())
        };
        let alike = self.by_stem.get(&lower_stem(&listed)).map_or(&[][..], Vec::as_slice);
        let best = alike.iter().map(fit).max();
        match alike.iter().filter(|file| Some(fit(file)) == best).collect::<Vec<_>>()[..] {
            [] => bail!(
                "there is no picture {listed:?} below {}; put it there",
                self.folder.display()
            ),
            [file] => {
                let parts: Vec<_> = file.components().collect();
                Ok((name_below_images(&parts[parts.len() - 1 - shared(file)..]), file.clone()))
            }
            [a, b, ..] => {
                bail!("{listed:?} could be {} or {}; move one away", a.display(), b.display())
            }
        }
    }
}

/// A relative path without the folders that only lay a set out.
pub fn name_below_images(parts: &[Component]) -> String {
    let parts = parts.iter().filter(|part| matches!(part, Component::Normal(_)));
    let parts = parts.map(|part| part.as_os_str().to_string_lossy());
    let kept = parts
        .filter(|part| !part.eq_ignore_ascii_case("images") && part.parse::<Subset>().is_err());
    kept.collect::<Vec<_>>().join("/")
}

/// From a folder such as `valid` or `train2017`.
pub fn subset_of(path: &Path) -> Option<Subset> {
    path.iter().find_map(|part| part.to_str()?.trim_end_matches(char::is_numeric).parse().ok())
}

fn lower_stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn number(text: &str) -> Result<f64> {
    let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    number
        .with_context(|| format!("{:?} is not a number", text.chars().take(40).collect::<String>()))
}

/// To a thousandth of a pixel, which keeps files small.
pub fn rounded(px: impl Into<f64>) -> f64 {
    (px.into() * 1e3).round() / 1e3
}
