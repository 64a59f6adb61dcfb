//! `floret eval sizing`.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use floret_calibrate::scale;
use floret_core::params::{Params, Value};
use floret_core::statistics::rounded;
use floret_eval::sizing::{Errors, Estimates, OCCLUSION_BANDS, Pair, measured_ids};
use floret_pipeline::settings;
use floret_report::{Series, Staging, StoredSummary, plot};

use crate::results::{file_in, read_sheet, read_table};

const MOST_QUERIES: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that `floret replay` wrote, or its heads.csv
    results: PathBuf,
    /// CSV with each head's id, and either diameter_mm or both longest_mm and shortest_mm
    sheet: PathBuf,
    /// The folder for sizing.svg and scale.yaml
    #[arg(long, value_name = "DIR", default_value = "out/sizing")]
    out: PathBuf,
}

pub fn run(
    Arguments { results, sheet, out: folder }: Arguments,
    out: &mut impl Write,
) -> Result<()> {
    let heads = file_in(results, "heads.csv");
    let estimates = read_table(&heads, |table| Ok(Estimates::new(table)?))?;
    let (matches, ids) =
        read_sheet(&sheet, |table| Ok((estimates.against(table)?, measured_ids(table)?)))?;
    let pairs: Vec<Pair> = matches.iter().flatten().copied().collect();

    writeln!(out, "{:<18} heads  mean error, mm  bias, mm  within 2 sd", "")?;
    let bands = OCCLUSION_BANDS.iter().enumerate().map(|(band, (name, _))| {
        (*name, Errors::of(pairs.iter().filter(|pair| pair.band() == band)))
    });
    for (name, errors) in bands.chain([("all", Errors::of(&pairs))]) {
        if let Some(Errors { heads, mean_absolute_mm, bias_mm, covered }) = errors {
            writeln!(
                out,
                "{name:<18} {heads:>5} {mean_absolute_mm:>15.1} {bias_mm:>+9.1} {:>11.0}%",
                covered * 100.0
            )?;
        }
    }
    writeln!(out, "measured heads that the run did not size: {}", matches.len() - pairs.len())?;
    let queries = ids.iter().zip(&matches).filter_map(|(id, pair)| match ((*id)?, pair) {
        (id, None) => Some(format!("head {id} has no size in the run")),
        (id, Some(pair)) => pair.is_suspect().then(|| {
            format!(
                "head {id} is {} mm in the sheet, and {} in the run",
                pair.measured_mm, pair.estimated_mm
            )
        }),
    });
    queries
        .take(MOST_QUERIES)
        .try_for_each(|query| writeln!(out, "check the id and the unit: {query}"))?;

    let staging = Staging::new(&folder)?;
    fs::write(staging.path("sizing.svg"), draw(&pairs)?)?;
    writeln!(out, "plot: {}", folder.join("sizing.svg").display())?;
    match scale::fit(
        &pairs.iter().map(|pair| [pair.estimated_mm, pair.measured_mm]).collect::<Vec<_>>(),
    ) {
        None => writeln!(
            out,
            "a scale correction needs {} heads or more; measure twenty",
            scale::LEAST_HEADS
        )?,
        Some(fit) => {
            // The new correction replaces the run's own, and so must include it.
            let factor = fit.factor * StoredSummary::beside(&heads)?.params()?.sizing.scale;
            writeln!(out, "fitted sizing.scale: {factor:.4} +/- {:.4}", fit.standard_error)?;
            let change = [("sizing.scale".into(), Value::Number(rounded(factor, 4)))];
            let in_range = Params::default().with(change.clone()).is_ok();
            if in_range && fit.standard_error < scale::MOST_STANDARD_ERROR {
                fs::write(staging.path("scale.yaml"), settings::file_setting(&change))?;
                writeln!(
                    out,
                    "to apply it, add {} as a last parameter file",
                    folder.join("scale.yaml").display()
                )?;
            } else {
                writeln!(
                    out,
                    "that is too uncertain or too far from 1 to apply; check the sheet's ids and unit, and the calibration"
                )?;
            }
        }
    }
    staging.publish_in_place_of(["scale.yaml".into()])
}

fn draw(pairs: &[Pair]) -> Result<String> {
    let no_error = pairs.iter().map(|pair| [pair.measured_mm, 0.0]).collect();
    let mut series = vec![Series { label: "no error".into(), points: no_error, joined: true }];
    series.extend(OCCLUSION_BANDS.iter().enumerate().map(|(band, (name, _))| {
        Series {
            label: (*name).into(),
            points: pairs
                .iter()
                .filter(|pair| pair.band() == band)
                .map(|pair| [pair.measured_mm, pair.error_mm()])
                .collect(),
            joined: false,
        }
    }));
    plot(
        "Floret against calipers",
        ["measured diameter, mm", "estimated minus measured, mm"],
        &series,
    )
}
