//! `floret params`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use floret_core::params::{Change, Params, Value};
use floret_pipeline::parameter_file::{self, ParameterFile};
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
        /// ROS parameter files, each checked alone
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// List the parameters on which two files differ
    Diff {
        /// A ROS parameter file
        first: PathBuf,
        /// Another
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
                true => params.as_changes().collect(),
                false => params.changes_from(&Params::default()),
            };
            Ok(write!(out, "{}", settings::file_setting(&shown))?)
        }
        Command::Check { files } => for_each_input(&files, |path| {
            for node in parameter_file::nodes(&[ParameterFile::read(path)?]) {
                let params = read(path, Some(node.clone())).context(node.clone())?;
                let count = params.changes_from(&Params::default()).len();
                writeln!(
                    out,
                    "{}: good for {node}; changes from the defaults: {count}",
                    path.display()
                )?;
            }
            Ok(())
        }),
        Command::Diff { first, second, node } => {
            let (first, second) = (read(&first, node.clone())?, read(&second, node)?);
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

fn read(path: &Path, node: Option<String>) -> Result<Params> {
    let mut params = Settings::of_file(path, node).over(Params::default(), None)?;
    // Which row a file is for is no setting of it.
    params.topics.node = Params::default().topics.node;
    Ok(params)
}
