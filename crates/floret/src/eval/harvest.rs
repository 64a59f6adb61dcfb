//! `floret eval harvest`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use floret_eval::harvest::{self, Harvest};
use floret_report::StoredSummary;

use crate::results::{file_in, read_table};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that `floret replay` wrote, or its heads.csv
    results: PathBuf,
    /// The folder that `floret simulate` wrote, or CSV with each real head's x_m, y_m and diameter_mm
    truth: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { results, truth, json }: Arguments, out: &mut impl Write) -> Result<()> {
    let heads = file_in(results, "heads.csv");
    let reported: Vec<_> = read_table(&heads, |table| {
        Ok(table
            .positions_m()?
            .into_iter()
            .zip(table.words("decision")?.iter().map(|word| word == "cut"))
            .collect())
    })?;
    let real: Vec<_> = read_table(&file_in(truth, "truth.csv"), |table| {
        Ok(table
            .positions_m()?
            .into_iter()
            .zip(table.diameters_mm()?.iter().map(|mm| mm.unwrap_or(f64::NAN)))
            .collect())
    })?;
    let grade = StoredSummary::beside(&heads)?.params()?.grade;
    let most_mm = if grade.cut_oversize { f64::MAX } else { grade.max_diameter_mm };
    let score = harvest::score(&real, &reported, grade.min_diameter_mm..=most_mm);
    if json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&score)?)?);
    }
    let Harvest {
        real_heads,
        found,
        missed,
        doubled,
        false_heads,
        right_cuts,
        wrong_cuts,
        double_cuts,
        ripe_left,
        ..
    } = score;
    writeln!(
        out,
        "heads: {real_heads} real, {found} found, {missed} missed, {doubled} doubled, {false_heads} false"
    )?;
    writeln!(out, "count error: {:+.2}%", score.count_error * 100.0)?;
    Ok(writeln!(
        out,
        "cuts: {right_cuts} right, {wrong_cuts} wrong ({double_cuts} of them second cuts), {ripe_left} ripe heads left"
    )?)
}
