//! `floret eval tracking`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use floret_eval::mot::{Metrics, Tally, Tracks};

use crate::options::WrongCall;
use crate::results::{self, file_in};

#[derive(clap::Args)]
pub struct Arguments {
    /// One or more pairs. TRACKS is a MOTChallenge file or a folder from `floret replay`; TRUTH is
    /// such a file or a folder from `floret simulate`
    #[arg(required = true, num_args = 2.., value_names = ["TRACKS", "TRUTH"])]
    pairs: Vec<PathBuf>,
    /// Print a line of JSON for each pair, and one for them all
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { pairs, json }: Arguments, out: &mut impl Write) -> Result<()> {
    ensure!(
        pairs.len() % 2 == 0,
        WrongCall("give the files in pairs: the tracks, then their truth")
    );
    let mut tallies = Vec::new();
    for pair in pairs.chunks(2) {
        let (tracks, truth_path) = (
            read(&file_in(pair[0].clone(), "tracks.txt"))?,
            file_in(pair[1].clone(), "truth_tracks.txt"),
        );
        let truth = read(&truth_path)?;
        ensure!(
            !truth.is_empty(),
            "{} has no boxes; give MOTChallenge ground truth",
            truth_path.display()
        );
        tallies.push((pair[0].display().to_string(), Tally::new(&truth, &tracks)?));
    }
    if tallies.len() > 1 {
        tallies.push((
            "combined".into(),
            tallies.iter().fold(Tally::default(), |sum, (_, tally)| sum + *tally),
        ));
    }
    if !json {
        writeln!(out, "   HOTA    DetA    AssA    LocA    MOTA    IDF1  IDSW")?;
    }
    for (name, tally) in tallies {
        let metrics @ Metrics { hota, detection, association, localisation, mota, idf1, switches } =
            tally.metrics();
        if json {
            let mut line = serde_json::to_value(metrics)?;
            line["sequence"] = name.into();
            writeln!(out, "{line}")?;
        } else {
            let shares = [hota, detection, association, localisation, mota, idf1]
                .map(|share| format!("{share:>7.4}"));
            writeln!(out, "{} {switches:>5}  {name}", shares.join(" "))?;
        }
    }
    Ok(())
}

fn read(path: &Path) -> Result<Tracks> {
    results::read(path, |text| Ok(Tracks::parse(text)?))
}
