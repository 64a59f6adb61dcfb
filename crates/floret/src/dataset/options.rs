//! What the commands that read sets share.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use floret_core::params::Params;
use floret_dataset::finder::Finder;
use floret_dataset::formats::{self, Format};
use floret_dataset::{Selection, Set, Subset};
use floret_report::Staging;
use floret_report::counted;

use crate::options::{ParamOptions, number_in};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading a set")]
pub struct ReadOptions {
    /// Use only the train, val or test pictures
    #[arg(long, value_name = "NAME")]
    subset: Option<Subset>,
    /// Keep only this class, under a new name if one is given. It may repeat
    #[arg(long, value_name = "NAME[=NEW]")]
    class: Vec<String>,
    /// The labels cover only this central share of the width, so crop to it
    #[arg(long, value_name = "SHARE", value_parser = share)]
    band: Option<f64>,
    /// Cut each picture into squares of this side
    #[arg(long, value_name = "PX", value_parser = side_px())]
    tile: Option<u32>,
    /// Use only one picture in this many
    #[arg(long, value_name = "N")]
    every: Option<NonZeroUsize>,
    /// Name bad pictures and labels, and go on without them
    #[arg(long)]
    skip_bad: bool,
}

impl ReadOptions {
    pub fn read(&self, path: &Path) -> Result<Set> {
        Ok(self.read_all(&[path.into()])?.remove(0))
    }

    pub fn read_all(&self, paths: &[PathBuf]) -> Result<Vec<Set>> {
        let names = self.class.iter().map(|text| text.split_once('=').unwrap_or((text, text)));
        let classes = names.map(|(old, new)| (old.into(), new.into())).collect();
        let selection = Selection {
            subset: self.subset,
            classes,
            band: self.band,
            tile_px: self.tile,
            every: self.every,
            skips_bad: self.skip_bad,
        };
        formats::read(paths, &selection)
    }
}

#[derive(clap::Args)]
pub struct WriteOptions {
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// yolo, coco, cvat or cvat-video
    #[arg(long, value_name = "FORMAT", default_value = "yolo", value_parser = format)]
    to: Format,
}

impl WriteOptions {
    pub fn write(&self, set: &Set, staging: Staging, out: &mut impl Write) -> Result<()> {
        formats::write(set, self.to, &staging.path(""))?;
        staging.publish()?;
        let (pictures, labels) =
            (counted(set.pictures.len(), "picture"), counted(set.labels().count(), "label"));
        Ok(writeln!(out, "{pictures} with {labels} in {}", self.out.display())?)
    }
}

#[derive(clap::Args)]
pub struct ModelOptions {
    #[command(flatten)]
    params: ParamOptions,
    /// Search overlapping squares of this side [default: whatever best finds the set's labels]
    #[arg(long, value_name = "PX", value_parser = side_px())]
    window: Option<u32>,
}

impl ModelOptions {
    pub fn finder(&self, set: &Set) -> Result<Finder> {
        Finder::new(&self.params.over(Params::default())?)?.in_windows(self.window, set)
    }
}

pub fn side_px() -> impl clap::builder::TypedValueParser<Value = u32> {
    clap::value_parser!(u32).range(64..=8192)
}

pub fn share(text: &str) -> Result<f64> {
    number_in(0.001..=1.0)(text)
}

pub fn share_or_none(text: &str) -> Result<f64> {
    number_in(0.0..=1.0)(text)
}

fn format(text: &str) -> Result<Format> {
    text.parse().ok().context("the formats are yolo, coco, cvat and cvat-video")
}

/// With its columns lined up.
pub fn print_table(rows: &[Vec<String>], out: &mut impl Write) -> Result<()> {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in rows {
        let cells =
            row.iter().enumerate().map(|(column, cell)| format!("  {cell:<0$}", width(column)));
        writeln!(out, "{}", cells.collect::<String>().trim_end())?;
    }
    Ok(())
}
