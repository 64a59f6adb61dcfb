//! `floret compare`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use floret_eval::comparison::{Listed, Pair, compare};

use crate::results::{file_in, read_table};

#[derive(clap::Args)]
pub struct Arguments {
    /// A results folder, or its heads.csv
    first: PathBuf,
    /// Another, of the same recording
    second: PathBuf,
    /// List the heads whose decision is the same too
    #[arg(long)]
    all: bool,
    /// Print a line of JSON for each head
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let read = |path| read_table(&file_in(path, "heads.csv"), |table| Ok(Listed::all(table)?));
    let (first, second) = (read(arguments.first)?, read(arguments.second)?);
    let pairs = compare(&first, &second);
    let shown: Vec<&Pair> =
        pairs.iter().filter(|pair| arguments.all || pair.has_changed()).collect();
    if arguments.json {
        return shown
            .iter()
            .try_for_each(|pair| Ok(writeln!(out, "{}", serde_json::to_string(pair)?)?));
    }
    let describe = |head: Option<&Listed>| match head {
        Some(Listed { id, diameter_mm: Some(mm), decision, .. }) => {
            format!("{id:>5} {mm:>6.1} mm {decision}")
        }
        Some(Listed { id, decision, .. }) => format!("{id:>5}   no size {decision}"),
        None => format!("{:>5} not found", ""),
    };
    if !shown.is_empty() {
        writeln!(out, "{:>9}  {:<32} {:>5}", "x, m", "first", "second")?;
    }
    for pair in shown {
        writeln!(
            out,
            "{:>9.2}  {:<32} {}",
            pair.position_m()[0],
            describe(pair.first),
            describe(pair.second)
        )?;
    }
    let count =
        |is_counted: fn(&Pair) -> bool| pairs.iter().filter(|pair| is_counted(pair)).count();
    let growths_mm: Vec<f64> = pairs
        .iter()
        .filter_map(|pair| Some(pair.second?.diameter_mm? - pair.first?.diameter_mm?))
        .collect();
    writeln!(
        out,
        "{} of {} heads changed; only in the first: {}, only in the second: {}; diameters moved by {:+.1} mm on average",
        count(|pair| pair.has_changed()),
        pairs.len(),
        count(|pair| pair.second.is_none()),
        count(|pair| pair.first.is_none()),
        growths_mm.iter().sum::<f64>() / growths_mm.len().max(1) as f64 + 0.0
    )?;
    Ok(())
}
