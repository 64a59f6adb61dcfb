//! `floret info`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use floret_core::params::Params;
use floret_pipeline::incident::Incident;
use floret_pipeline::recording::BagFeed;
use serde_json::json;

use crate::options::{Settings, for_each_input};

#[derive(clap::Args)]
pub struct Arguments {
    /// A rosbag2 folder, or one file of it
    #[arg(required = true, value_name = "BAG")]
    bags: Vec<PathBuf>,
    /// Print a line of JSON for each bag
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let params = arguments.settings.over(Params::default(), None)?;
    for_each_input(&arguments.bags, |path| {
        let BagFeed { bag, selection, .. } = &BagFeed::open(path, &params)?;
        let (contents, is_incident) = (bag.contents(), Incident::is_in(bag));
        let uses: BTreeMap<String, &str> = selection
            .sources
            .iter()
            .map(|source| (source.role.to_string(), source.topic.as_str()))
            .collect();
        let problems: Vec<&String> =
            selection.missing.iter().map(|(_, problem)| problem).filter(|_| !is_incident).collect();
        if arguments.json {
            let topics = contents.topics.iter().map(|(name, topic)| json!({"name": name, "type": topic.type_name, "count": topic.count}));
            let line = json!({
                "topics": topics.collect::<Vec<_>>(),
                "messages": contents.messages(),
                "first_ns": contents.span_ns().map(|[first, _]| first),
                "last_ns": contents.span_ns().map(|[_, last]| last),
                "duration_s": contents.duration_s(),
                "files": bag.files().map(|file| file.to_string_lossy()).collect::<Vec<_>>(),
                "cut_short": contents.is_cut_short,
                "incident": is_incident,
                "uses": uses,
                "problems": problems,
            });
            return Ok(writeln!(out, "{line}")?);
        }
        let (files, duration_s) =
            (floret_report::counted(bag.files().count(), "file"), contents.duration_s());
        let kind = if is_incident { "an incident of " } else { "" };
        writeln!(
            out,
            "{}: {kind}{} messages over {duration_s:.1} s, in {files}",
            path.display(),
            contents.messages()
        )?;
        let width =
            contents.topics.keys().map(|name| name.chars().count()).max().unwrap_or(0).min(80);
        for (name, topic) in &contents.topics {
            let roles: Vec<&str> = uses
                .iter()
                .filter(|(_, used)| *used == name)
                .map(|(role, _)| role.as_str())
                .collect();
            let (rate_hz, used) = (
                topic.count as f64 / duration_s.max(1.0),
                if roles.is_empty() { "" } else { "  used as " },
            );
            // A name from a file must not steer the terminal.
            let [name, type_name] =
                [name, &topic.type_name].map(|text| text.escape_debug().to_string());
            writeln!(
                out,
                "  {name:<width$} {:>8} {rate_hz:>7.1} Hz  {type_name}{used}{}",
                topic.count,
                roles.join(", ")
            )?;
        }
        problems.iter().try_for_each(|problem| {
            writeln!(out, "cannot replay: {}", problem.replace(char::is_control, " "))
        })?;
        Ok(())
    })
}
