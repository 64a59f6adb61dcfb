//! `floret dataset`.

mod extract;
pub mod options;
mod split;
mod synthesise;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use floret_core::params::Params;
use floret_dataset::audit::audit;
use floret_dataset::finder::Finder;
use floret_dataset::prelabel::{Added, prelabel};
use floret_dataset::{Set, output, rank};

use self::options::{ModelOptions, ReadOptions, WriteOptions, print_table, share};
use crate::options::ParamOptions;

#[derive(clap::Subcommand)]
#[command(
    after_help = "A SET is a folder in YOLO, COCO or CVAT form, or its data.yaml, .json or .xml file."
)]
pub enum Command {
    /// Take sharp frames from a recording, spaced by the distance travelled
    Extract(extract::Arguments),
    /// Write one or more sets as one, in any format
    Convert {
        /// Labelled pictures in YOLO, COCO or CVAT form
        #[arg(required = true, value_name = "SET")]
        sets: Vec<PathBuf>,
        #[command(flatten)]
        writing: WriteOptions,
        #[command(flatten)]
        reading: ReadOptions,
    },
    /// Deal pictures into train, val and test, so that no head is in two of them
    Split(split::Arguments),
    /// Check a split for pictures, heads and ground that are on both sides of it
    Leaks(split::LeakArguments),
    /// Write a page of labels that are likely missing or wrong
    Audit {
        /// Labelled pictures in YOLO, COCO or CVAT form
        #[arg(id = "input", value_name = "SET")]
        set: PathBuf,
        /// The folder for audit.html and audit.json
        #[arg(long = "out", value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        model: ModelOptions,
        #[command(flatten)]
        reading: ReadOptions,
    },
    /// Add a model's labels where there are none, and carry labels to the frames that it missed
    Prelabel {
        /// A folder of pictures, or a set
        #[arg(id = "input", value_name = "SET")]
        set: PathBuf,
        #[command(flatten)]
        writing: WriteOptions,
        #[command(flatten)]
        model: ModelOptions,
        /// Do not follow labels from frame to frame
        #[arg(long)]
        no_carry: bool,
        #[command(flatten)]
        reading: ReadOptions,
    },
    /// Keep the pictures that a model does worst on
    Rank {
        /// A folder of pictures, or a set
        #[arg(id = "input", value_name = "SET")]
        set: PathBuf,
        /// The share to keep
        #[arg(long, value_name = "SHARE", default_value_t = 0.7, value_parser = share)]
        keep: f64,
        #[command(flatten)]
        writing: WriteOptions,
        #[command(flatten)]
        params: ParamOptions,
        #[command(flatten)]
        reading: ReadOptions,
    },
    /// Paste cut-out heads on backgrounds, with exact labels
    #[command(alias = "synthesize")]
    Synthesise(synthesise::Arguments),
}

pub fn run(command: Command, out: &mut impl Write) -> Result<()> {
    match command {
        Command::Convert { sets, writing, reading } => {
            let sets = reading.read_all(&sets)?;
            let staging = output::for_set(&writing.out, &sets)?;
            writing.write(&Set::merged(sets)?, staging, out)
        }
        Command::Extract(arguments) => extract::run(arguments, out),
        Command::Split(arguments) => split::run(arguments, out),
        Command::Leaks(arguments) => split::check(arguments, out),
        Command::Audit { set, folder, model, reading } => {
            let set = reading.read(&set)?;
            let staging = output::for_report(&folder, [&set])?;
            let audit = audit(&set, &model.finder(&set)?)?;
            audit.write(staging)?;
            writeln!(out, "{}", audit.overview())?;
            print_table(&audit.classes(), out)?;
            writeln!(out, "to look at")?;
            print_table(&audit.counts(), out)?;
            Ok(writeln!(out, "report: {}", folder.join("audit.html").display())?)
        }
        Command::Prelabel { set, writing, model, no_carry, reading } => {
            let mut set = reading.read(&set)?;
            let staging = output::for_set(&writing.out, [&set])?;
            let (kept, finder) = (set.labels().count(), model.finder(&set)?);
            let Added { found, carried } = prelabel(&mut set, &finder, !no_carry)?;
            writing.write(&set, staging, out)?;
            Ok(writeln!(
                out,
                "{kept} kept, {found} from the model, {carried} carried along tracks"
            )?)
        }
        Command::Rank { set, keep, writing, params, reading } => {
            let set = reading.read(&set)?;
            let staging = output::for_set(&writing.out, [&set])?;
            let finder = Finder::new(&params.over(Params::default())?)?;
            let hardest = rank::hardest(&set, &finder, keep, &staging.path("ranking.csv"))?;
            writing.write(&hardest, staging, out)
        }
        Command::Synthesise(arguments) => synthesise::run(arguments, out),
    }
}
