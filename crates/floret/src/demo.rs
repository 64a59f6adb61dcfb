//! `floret demo`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use floret_core::params::Params;
use floret_eval::row::match_heads;
use floret_pipeline::{Event, Perception};
use floret_report::{Extras, HeadRow, ReportedRun};
use floret_sim::{Reading, TrueHead};

use crate::options::{ParamOptions, progress};
use crate::replay::print_summary;
use crate::simulate::{RowOptions, nominal_mount};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    row: RowOptions,
    /// The folder for the results
    #[arg(long, value_name = "DIR", default_value = "out/demo")]
    out: PathBuf,
    #[command(flatten)]
    params: ParamOptions,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let simulation = arguments.row.simulation()?;
    let mut rig = Params::default().with(nominal_mount(simulation.scenario()))?;
    // Quick enough for 3 km/h, so that the table shows the grading.
    rig.cutter.cycle_s = 0.1;
    let params = arguments.params.over(rig)?;
    let mut run = ReportedRun::new(
        &arguments.out,
        &params,
        Perception::new(&params)?,
        Extras { pictures: true, ..Extras::default() },
    )?;
    let bar = progress(Some(simulation.frame_count() as u64));
    for reading in simulation.readings() {
        match reading? {
            Reading::Frame(rendered) => {
                run.feed(rendered.frame.stamp, Event::Frame(rendered.frame))?
            }
            Reading::Odometry(sample) => {
                bar.inc(1);
                run.feed(sample.stamp, Event::Odometry(sample))?;
            }
        }
    }
    drop(bar);
    let (summary, rows) = run.finish(arguments.row.describe(), 0)?;
    writeln!(out, "{}\n", summary.source)?;
    print_heads(&rows, &simulation.heads(), out)?;
    print_summary(&summary, &arguments.out, out)?;
    Ok(writeln!(out, "pictures: {}", arguments.out.join("head-*.jpg").display())?)
}

/// The truth is consulted only here, after the run.
fn print_heads(rows: &[HeadRow], truth: &[TrueHead], out: &mut impl Write) -> Result<()> {
    let real_m: Vec<_> = truth.iter().map(|head| [head.x_m, head.y_m]).collect();
    let matching =
        match_heads(&real_m, &rows.iter().map(|row| [row.x_m, row.y_m]).collect::<Vec<_>>());
    writeln!(out, "head   x, m  {:<26} {:<20} truth", "measured", "decision")?;
    for (index, row) in rows.iter().enumerate() {
        let real =
            matching.found.iter().position(|found| *found == Some(index)).map(|real| &truth[real]);
        let real = real.map_or("no such head".into(), |head| {
            format!("{:.1} mm, {:.0}% hidden", head.diameter_mm, head.hidden_fraction * 100.0)
        });
        writeln!(
            out,
            "{:>4} {:>6.2}  {:<26} {:<20} {real}",
            row.id,
            row.x_m,
            row.size.describe(),
            row.verdict()
        )?;
    }
    let found = matching.found.iter().flatten().count();
    Ok(writeln!(out, "\nfound {found} of the {} simulated heads", truth.len())?)
}
