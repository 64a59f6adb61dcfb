//! `floret params`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use floret_core::params::{Change, Params, Value};
use floret_pipeline::parameter_file::ParameterFile;
use floret_pipeline::settings;

use crate::options::{Settings, for_each_input};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print what files and settings come to, as one parameter file
    Show {
        /// Print the defaults too
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        settings: Settings,
    },
    /// Check each file's names and values, for each row that it has
    Check {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// List the parameters on which two files differ
    Diff {
        first: PathBuf,
        second: PathBuf,
        /// Of several rows, the node to compare
        #[arg(long, value_name = "/ROW/floret")]
        node: Option<String>,
    },
}

pub fn run(command: Command, out: &mut impl Write) -> Result<()> {
    match command {
        Command::Show { all, settings } => {
            let params = settings.over(Params::default(), None)?;
            let shown: Vec<Change> = match all {
                true => params.values().map(|(name, value)| (name.into(), value)).collect(),
                false => params.changes_from(&Params::default()),
            };
            Ok(write!(out, "{}", settings::file_setting(&shown))?)
        }
        Command::Check { files } => for_each_input(&files, |path| {
            let lines = findings(path).with_context(|| path.display().to_string())?;
            Ok(lines.iter().try_for_each(|line| writeln!(out, "{}: {line}", path.display()))?)
        }),
        Command::Diff { first, second, node } => {
            let [first, second] = [first, second].map(|path| {
                let read = || {
                    anyhow::Ok(
                        Params::default()
                            .with(ParameterFile::read(&path)?.changes(node.as_deref())?)?,
                    )
                };
                read().with_context(|| path.display().to_string())
            });
            let (first, second) = (first?, second?);
            let text = |value: Value| {
                if value == Value::Unset { "not set".into() } else { value.to_string() }
            };
            for ((name, was), (_, is)) in
                first.changes_from(&second).into_iter().zip(second.changes_from(&first))
            {
                writeln!(out, "{name}: {} -> {}", text(was), text(is))?;
            }
            Ok(())
        }
    }
}

fn findings(path: &Path) -> Result<Vec<String>> {
    let file = ParameterFile::read(path)?;
    let finding = |node: String| {
        let params = Params::default().with(file.changes(Some(&node))?).context(node.clone())?;
        Ok(format!(
            "good for {node}; {} differ from the defaults",
            params.changes_from(&Params::default()).len()
        ))
    };
    file.nodes().into_iter().map(finding).collect()
}
