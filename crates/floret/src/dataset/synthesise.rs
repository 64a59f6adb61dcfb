//! `floret dataset synthesise`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use floret_dataset::synthesis::{Recipe, Sources, synthesise};
use floret_dataset::{Selection, formats, output};
use floret_report::counted;

use super::options::{ReadOptions, share, share_or_none};
use crate::options::WrongCall;

#[derive(clap::Args)]
#[command(
    after_help = "The sets of each kind are drawn from equally often, so name one twice to double its share. \
The options for reading a set apply to --heads and --backgrounds."
)]
pub struct Arguments {
    /// Sets whose outlined labels are cut out
    #[arg(long, required = true, num_args = 1.., value_name = "SET")]
    heads: Vec<PathBuf>,
    /// Sets to paste on, and to cut leaves from. Any head in them must be labelled
    #[arg(long, required = true, num_args = 1.., value_name = "SET")]
    backgrounds: Vec<PathBuf>,
    /// Sets of things that are not heads, to paste without labels
    #[arg(long, num_args = 1.., value_name = "SET")]
    distractors: Vec<PathBuf>,
    /// How many pictures to make
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    count: u64,
    /// The side of each picture
    #[arg(long, value_name = "PX", default_value_t = 256, value_parser = clap::value_parser!(u32).range(64..=2048))]
    size: u32,
    /// The same seed gives the same pictures
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The smallest head's share of the side
    #[arg(long, value_name = "SHARE", default_value_t = 0.1, value_parser = share)]
    min_head: f64,
    /// The largest head's share of the side
    #[arg(long, value_name = "SHARE", default_value_t = 0.7, value_parser = share)]
    max_head: f64,
    /// The most heads to paste in a picture
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
    most_heads: u32,
    /// The share of pictures with no head
    #[arg(long, value_name = "SHARE", default_value_t = 0.1, value_parser = share_or_none)]
    negatives: f64,
    /// Do not vary each picture's colour, tone, focus and noise
    #[arg(long)]
    plain_light: bool,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    reading: ReadOptions,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    ensure!(arguments.min_head <= arguments.max_head, WrongCall("--min-head is above --max-head"));
    let paths = [&arguments.heads[..], &arguments.backgrounds].concat();
    let mut heads = arguments.reading.read_all(&paths)?;
    let backgrounds = heads.split_off(arguments.heads.len());
    let distractors = formats::read(&arguments.distractors, &Selection::default())?;
    let staging =
        output::for_set(&arguments.out, heads.iter().chain(&backgrounds).chain(&distractors))?;
    let recipe = Recipe {
        count: arguments.count,
        side_px: arguments.size,
        seed: arguments.seed,
        head_share: arguments.min_head..=arguments.max_head,
        most_heads: arguments.most_heads,
        negatives: arguments.negatives,
        relights: !arguments.plain_light,
    };
    let labels = synthesise(
        &Sources::load(&heads, &backgrounds, &distractors)?,
        &recipe,
        &staging.path(""),
    )?;
    staging.publish()?;
    Ok(writeln!(
        out,
        "{} with {} in {}",
        counted(recipe.count as usize, "picture"),
        counted(labels, "label"),
        arguments.out.display()
    )?)
}
