//! `floret mass`.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use floret_calibrate::mass::{self, Candidate};
use floret_eval::table::MASS_G;
use floret_report::{Series, Staging, plot};

use crate::results::read_sheet;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Compare four kinds of model on weighed heads, and save the best
    Fit {
        /// CSV with mass_g, and either diameter_mm or both longest_mm and shortest_mm
        table: PathBuf,
        /// The folder for mass-model.json and mass-fit.svg
        #[arg(long, value_name = "DIR", default_value = "out/mass")]
        out: PathBuf,
    },
}

pub fn run(Command::Fit { table, out: folder }: Command, out: &mut impl Write) -> Result<()> {
    let cells: Vec<_> = read_sheet(&table, |table| {
        Ok(table.diameters_mm()?.into_iter().zip(table.column(&MASS_G)?).collect())
    })?;
    let rows: Vec<[f64; 2]> =
        cells.iter().filter_map(|(mm, grams)| Some([(*mm)?, (*grams)?])).collect();
    if rows.len() < cells.len() {
        tracing::warn!(
            "rows left out for lack of a diameter or a mass: {}",
            cells.len() - rows.len()
        );
    }
    let candidates = mass::compare(rows.clone()).with_context(|| table.display().to_string())?;
    let best = &candidates[0].model;

    let staging = Staging::new(&folder)?;
    fs::write(staging.path("mass-model.json"), serde_json::to_string(best)? + "\n")?;
    fs::write(staging.path("mass-fit.svg"), draw(rows, &candidates)?)?;
    staging.publish()?;

    writeln!(out, "mean absolute error in {}-fold cross-validation", mass::FOLDS)?;
    for Candidate { family, error_percent, error_g, .. } in &candidates {
        writeln!(out, "  {family:<26} {error_percent:>6.2} % {error_g:>8.2} g")?;
    }
    writeln!(out, "saved: {best}")?;
    writeln!(out, "plot: {}", folder.join("mass-fit.svg").display())?;
    Ok(writeln!(out, "to use it, set mass.model to {}", folder.join("mass-model.json").display())?)
}

fn draw(rows: Vec<[f64; 2]>, candidates: &[Candidate]) -> Result<String> {
    let mut series = vec![Series { label: "weighed".into(), points: rows, joined: false }];
    series.extend(candidates.iter().map(|candidate| Series {
        label: format!("{}, {:.1}%", candidate.family, candidate.error_percent),
        points: candidate.model.curve().into(),
        joined: true,
    }));
    plot("Mass from diameter", ["diameter, mm", "mass, g"], &series)
}
