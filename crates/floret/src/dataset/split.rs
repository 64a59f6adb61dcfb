//! `floret dataset split` and `floret dataset leaks`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use floret_dataset::leaks::{Leaks, SURE_REACH, shared_runs};
use floret_dataset::split::{By, split};
use floret_dataset::{Set, Subset, output};

use super::options::{ReadOptions, WriteOptions, print_table, share, share_or_none};
use crate::options::WrongCall;

const SUBSETS: [Subset; 3] = [Subset::Train, Subset::Val, Subset::Test];
const LEAKS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// Labelled pictures in YOLO, COCO or CVAT form
    #[arg(required = true, value_name = "SET")]
    sets: Vec<PathBuf>,
    /// `run` holds out whole recordings. `head` cuts each into stretches that share no head
    #[arg(long, value_name = "run|head", default_value = "run", value_parser = by)]
    by: By,
    /// The share of the pictures to validate on
    #[arg(long, value_name = "SHARE", default_value_t = 0.2, value_parser = share)]
    val: f64,
    /// The share of the pictures to test on
    #[arg(long, value_name = "SHARE", default_value_t = 0.0, value_parser = share_or_none)]
    test: f64,
    /// Chooses which pictures go where
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    writing: WriteOptions,
    #[command(flatten)]
    reading: ReadOptions,
}

#[derive(clap::Args)]
pub struct LeakArguments {
    /// One set that is split, or the train, val and test sets in that order
    #[arg(required = true, num_args = 1..=3, value_name = "SET")]
    sets: Vec<PathBuf>,
    /// A folder for leaks.csv
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadOptions,
}

fn by(text: &str) -> Result<By> {
    text.parse().ok().context("it is run or head; a split by frame would leak")
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let Arguments { sets, by, val, test, seed, writing, reading } = arguments;
    ensure!(val + test < 1.0, WrongCall("--val and --test leave nothing to train on"));
    let shares = SUBSETS.into_iter().zip([1.0 - val - test, val, test]);
    let shares: Vec<_> = shares.filter(|(_, share)| *share > 0.0).collect();
    let sets = reading.read_all(&sets)?;
    let staging = output::for_set(&writing.out, &sets)?;
    let mut set = Set::merged(sets)?;
    let dropped = split(&mut set, by, &shares, seed)?;
    std::fs::write(
        staging.path("dropped.txt"),
        dropped.iter().map(|name| format!("{name}\n")).collect::<String>(),
    )?;
    writing.write(&set, staging, out)?;
    print_subsets(&set, out)?;
    Ok(writeln!(out, "no leaks; pictures dropped to prevent them: {}", dropped.len())?)
}

pub fn check(
    LeakArguments { sets, out: folder, reading }: LeakArguments,
    out: &mut impl Write,
) -> Result<()> {
    let mut sets = reading.read_all(&sets)?;
    let staging = folder.map(|folder| output::for_report(&folder, &sets)).transpose()?;
    if sets.len() > 1 {
        for (set, subset) in sets.iter_mut().zip(SUBSETS) {
            set.pictures.iter_mut().for_each(|picture| picture.subset = Some(subset));
        }
    }
    let set = Set::merged(sets)?;
    ensure!(
        set.pictures.iter().any(|picture| picture.subset != set.pictures[0].subset),
        "{} is not split into train, val or test; give the sets to compare, one after the other",
        set.path.display()
    );
    let leaks = Leaks::find(&set, SURE_REACH)?;
    if let Some(staging) = staging {
        leaks.write(&set, &staging.path("leaks.csv"))?;
        staging.publish()?;
    }
    print_subsets(&set, out)?;
    for (index, (other, cause)) in leaks.0.iter().take(LEAKS_SHOWN) {
        let [a, b] = [index, other].map(|index| set.pictures[*index].file.display());
        writeln!(out, "{cause}: {a} and {b}")?;
    }
    ensure!(
        leaks.0.is_empty(),
        "pictures that show what a held-out one shows: {}; deal them again with `floret dataset split`",
        leaks.0.len()
    );
    Ok(writeln!(out, "no leaks")?)
}

fn print_subsets(set: &Set, out: &mut impl Write) -> Result<()> {
    let mut rows =
        vec![["subset", "pictures", "labels", "negatives", "runs"].map(String::from).to_vec()];
    for subset in SUBSETS {
        let own: Vec<_> =
            set.pictures.iter().filter(|picture| picture.subset == Some(subset)).collect();
        let counts = [
            own.len(),
            own.iter().map(|picture| picture.labels.len()).sum(),
            own.iter().filter(|picture| picture.is_labelled && picture.labels.is_empty()).count(),
            own.chunk_by(|a, b| a.run == b.run).count(),
        ];
        if !own.is_empty() {
            rows.push(
                [subset.to_string()].into_iter().chain(counts.map(|n| n.to_string())).collect(),
            );
        }
    }
    print_table(&rows, out)?;
    match shared_runs(set) {
        0 => Ok(()),
        runs => Ok(writeln!(
            out,
            "runs in more than one subset: {runs}, so scores say nothing of another day or field"
        )?),
    }
}
