//! `floret log`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use floret_log::{MOST_PICTURED_HEADS, Selection, Timestamp, parse_time};

#[derive(clap::Args)]
pub struct Arguments {
    /// The node's harvest log [default: floret/harvest.sqlite in $ROS_HOME, or in ~/.ros]
    file: Option<PathBuf>,
    /// The folder for harvest.csv and harvest.html
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Only heads seen from then on, in local time: 2027-06-30 or "2027-06-30 14:05"
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<Timestamp>,
    /// Only heads seen before then
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Only this row. Each arming that finds a head is the next row
    #[arg(long, value_name = "N")]
    row: Option<u32>,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let Arguments { file, out: folder, from, until, row } = arguments;
    let file = file.unwrap_or_else(floret_log::default_file);
    let heads = floret_log::export(&file, Selection { from, until, row }, &folder)?;
    let mut written = "harvest.html";
    if heads > MOST_PICTURED_HEADS {
        tracing::warn!("for a page with pictures, choose at most {MOST_PICTURED_HEADS} heads");
        written = "harvest.csv";
    }
    Ok(writeln!(out, "{heads} heads: {}", folder.join(written).display())?)
}
