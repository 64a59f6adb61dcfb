//! What several commands share.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use floret_core::params::{Params, Value};
pub use floret_dataset::read_picture;
use floret_pipeline::parameter_file::{self, ParameterFile};
use floret_pipeline::settings::{self, Change};
pub use floret_report::progress;

/// Marks an error as the caller's, for exit code 2.
#[derive(Debug)]
pub struct WrongCall(pub &'static str);

impl fmt::Display for WrongCall {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }
}

#[derive(clap::Args)]
pub struct ParamOptions {
    #[command(flatten)]
    settings: Settings,
    /// Short for --set detector.model=FILE
    #[arg(long, value_name = "FILE")]
    model: Option<String>,
}

impl ParamOptions {
    pub fn over(&self, base: Params) -> Result<Params> {
        self.settings.over(base, self.model.as_deref())
    }
}

#[derive(clap::Args)]
pub struct Settings {
    /// A ROS parameter file, as the node takes. Later ones win
    #[arg(long, value_name = "FILE")]
    pub params: Vec<PathBuf>,
    /// Set one parameter, over the file's value
    #[arg(long, value_name = "KEY=VALUE", value_parser = settings::parse_change)]
    set: Vec<Change>,
    /// Of several rows, the node whose sections of the files, and whose topics, to use
    #[arg(long, value_name = "/ROW/floret")]
    node: Option<String>,
}

impl Settings {
    pub fn of_file(path: &Path, node: Option<String>) -> Self {
        Self { params: vec![path.into()], set: Vec::new(), node }
    }

    /// `base`, then the files in order, then the command line.
    pub fn over(&self, base: Params, model: Option<&str>) -> Result<Params> {
        let files =
            self.params.iter().map(|path| ParameterFile::read(path)).collect::<Result<Vec<_>>>()?;
        let nodes = Vec::from_iter(parameter_file::nodes(&files));
        let node = match (&self.node, &nodes[..]) {
            (Some(node), _) | (None, [node]) => format!("/{}", node.trim_matches('/')),
            _ => bail!(
                "the files have sections for several nodes; choose with --node, from {}",
                nodes.join(", ")
            ),
        };
        let files = parameter_file::changes(&files, &node)?;
        let is_a_row = node != Params::default().topics.node && !node.contains('*');
        let node = is_a_row.then(|| ("topics.node".into(), Value::Text(node)));
        let model = model.map(|path| ("detector.model".into(), Value::Text(path.into())));
        let changes = node.into_iter().chain(files.concat()).chain(self.set.clone()).chain(model);
        base.with(changes).or_else(|error| {
            let at_fault =
                files.into_iter().position(|file| base.with(file).err().as_ref() == Some(&error));
            match at_fault {
                Some(index) => Err(error).context(self.params[index].display().to_string()),
                None => Err(error).context(WrongCall("--set")),
            }
        })
    }
}

/// Of several, one that fails does not stop the rest.
pub fn for_each_input(inputs: &[PathBuf], mut job: impl FnMut(&Path) -> Result<()>) -> Result<()> {
    let mut failed = 0;
    for input in inputs {
        match job(input) {
            Err(error)
                if inputs.len() == 1 || error.is::<WrongCall>() || is_broken_pipe(&error) =>
            {
                return Err(error);
            }
            Err(error) => {
                tracing::error!("{error:#}");
                failed += 1;
            }
            Ok(()) => {}
        }
    }
    ensure!(failed == 0, "{failed} of {} failed", inputs.len());
    Ok(())
}

/// Whoever reads the output, such as `head`, has all that they want.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}

/// For clap.
pub fn number_in(range: RangeInclusive<f64>) -> impl Fn(&str) -> Result<f64> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.with_context(|| format!("give a number from {} to {}", range.start(), range.end()))
    }
}
