//! `floret sweep`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use floret_core::params::{Params, Stage, Value};
use floret_eval::comparison::{Listed, compare};
use floret_pipeline::settings;
use floret_report::{Extras, HeadRow};

use crate::options::WrongCall;
use crate::replay::{Replay, Replayed};

const MOST_VALUES: usize = 50;

#[derive(clap::Args)]
pub struct Arguments {
    /// As for replay
    input: PathBuf,
    /// The parameter, and the values to try
    #[arg(long, value_name = "KEY=A,B,C", value_parser = parse_values)]
    vary: Values,
    /// Each value's results get a folder in it
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    replay: Replay,
}

#[derive(Clone)]
struct Values {
    name: String,
    values: Vec<Value>,
}

fn parse_values(text: &str) -> Result<Values> {
    let (name, list) = text.split_once('=').context("expected KEY=A,B,C")?;
    let (name, Value::List(values)) = settings::parse_change(&format!("{name}=[{list}]"))? else {
        anyhow::bail!("expected values with commas between them");
    };
    ensure!((1..=MOST_VALUES).contains(&values.len()), "give from 1 to {MOST_VALUES} values");
    Ok(Values { name, values })
}

pub fn run(
    Arguments { input, vary: Values { name, values }, out: folder, replay }: Arguments,
    out: &mut impl Write,
) -> Result<()> {
    let is_detecting = Stage::of(&name) == Stage::Detecting;
    ensure!(
        !is_detecting || replay.detections.is_none(),
        WrongCall("that parameter changes what is detected; leave out --detections")
    );
    // A mistake in the last value is better found before the first has run.
    for value in &values {
        replay
            .params
            .over(Params::default())?
            .with([(name.clone(), value.clone())])
            .context(WrongCall("--vary"))?;
    }
    let beyond = folder.join((values.len() + 1).to_string());
    ensure!(
        !beyond.exists(),
        "{} is from a longer sweep, and would pass for part of this one; remove it, or choose another --out",
        beyond.display()
    );
    let (mut detections, mut first, mut lines) = (replay.detections.clone(), None, Vec::new());
    for (value, number) in values.iter().zip(1..) {
        let results = folder.join(number.to_string());
        let change = Some((name.clone(), value.clone()));
        let Replayed { summary, rows, .. } =
            replay.run(&input, &results, change, detections.as_deref(), Extras::default())?;
        let saved =
            Some(results.join("detections.jsonl")).filter(|file| !is_detecting && file.exists());
        detections = detections.or(saved);
        let heads: Vec<Listed> = rows.iter().map(listed).collect();
        let changed = compare(first.get_or_insert(heads.clone()), &heads)
            .iter()
            .filter(|pair| pair.has_changed())
            .count();
        let (kg, value) = (summary.cut_mass_g / 1e3, value.to_string());
        lines.push(format!(
            "{value:>12} {:>6} {:>7} {kg:>8.1} {changed:>8}  {}",
            summary.heads,
            summary.targets,
            results.display()
        ));
    }
    writeln!(
        out,
        "{name}\n{:>12} {:>6} {:>7} {:>8} {:>8}  results",
        "value", "heads", "to cut", "kg", "changed"
    )?;
    Ok(lines.iter().try_for_each(|line| writeln!(out, "{line}"))?)
}

fn listed(row: &HeadRow) -> Listed {
    Listed {
        id: row.id,
        position_m: [row.x_m, row.y_m],
        diameter_mm: row.size.diameter_mm,
        decision: row.decision.to_string(),
        stamp_s: Some(row.stamp_s),
    }
}
