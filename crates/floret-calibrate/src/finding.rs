//! What every calibration gives.

use floret_core::params::Value;
use floret_core::statistics::{mean, rounded};
use floret_pipeline::settings::{self, Change};

pub struct Finding {
    /// What was found and how well it fits, a line each.
    pub lines: Vec<String>,
    /// A file's ending, and its bytes.
    pub picture: (&'static str, Vec<u8>),
    /// The parameters that it sets.
    pub changes: Vec<Change>,
    /// The text to save, or why the result is too poor to use.
    pub file: Result<String, String>,
}

impl Finding {
    /// Its file is a parameter file, unless there is a `refusal`.
    pub(crate) fn of_parameters(
        lines: Vec<String>,
        picture: (&'static str, Vec<u8>),
        values: &[(&str, f64)],
        refusal: Option<String>,
    ) -> Self {
        let change = |(name, value): &(&str, f64)| {
            (name.to_string(), Value::Number(rounded(*value, 4) + 0.0))
        };
        let changes: Vec<Change> = values.iter().map(change).collect();
        let unfit = floret_core::params::Params::default().with(changes.clone()).err();
        let comments: String = lines.iter().map(|line| format!("# {line}\n")).collect();
        let file = match refusal
            .or(unfit.map(|error| format!("{error}; check what was recorded or measured")))
        {
            Some(reason) => Err(reason),
            None => Ok(comments + &settings::file_setting(&changes)),
        };
        Self { lines, picture, changes, file }
    }
}

pub(crate) fn rms(values: impl Iterator<Item = f64>) -> f64 {
    mean(values.map(|value| value * value)).sqrt()
}
