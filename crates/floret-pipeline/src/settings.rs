//! The files that parameters name, and parameters as text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use floret_core::detection::Exclusion;
use floret_core::image::ColorEncoding;
use floret_core::mass::MassModel;
pub use floret_core::params::Change;
use floret_core::params::{FORMAT_VERSION, Params, Value};

/// The node's name, and so the name of its section in a parameter file.
pub const NODE_NAME: &str = "floret";
/// The largest image, uncompressed.
const MAX_PICTURE_BYTES: u64 = 256 << 20;
/// A hundred times any real settings file.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// The text of a small file that a user wrote.
pub fn read_text(path: &Path) -> Result<String> {
    read_text_up_to(path, MAX_FILE_BYTES)
}

pub fn read_text_up_to(path: &Path, most_bytes: u64) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_up_to(path, most_bytes)?).0.into_owned())
}

pub fn read_picture_file(path: &Path) -> Result<Vec<u8>> {
    read_up_to(path, MAX_PICTURE_BYTES)
}

fn read_up_to(path: &Path, most_bytes: u64) -> Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // A pipe states no length.
    let fits = file.metadata()?.len() <= most_bytes
        && file.take(most_bytes + 1).read_to_end(&mut bytes)? as u64 <= most_bytes;
    ensure!(fits, "it is over {} MiB; check that it is the right file", most_bytes >> 20);
    Ok(bytes)
}

/// A parameter file that sets these, for the node in any namespace.
pub fn file_setting(changes: &[Change]) -> String {
    file_for("/**", changes)
}

pub fn file_for(node: &str, changes: &[Change]) -> String {
    let (key, version) = FORMAT_VERSION;
    // JSON is YAML. ROS has no way to write a parameter that is not set.
    let set = changes.iter().filter(|(_, value)| *value != Value::Unset);
    let lines: String =
        set.map(|(name, value)| format!("    {name}: {}\n", serde_json::json!(value))).collect();
    format!("{node}:\n  ros__parameters:\n    {key}: {version}\n{lines}")
}

/// One `KEY=VALUE`, whose value is YAML as on ROS's command line.
pub fn parse_change(text: &str) -> Result<Change> {
    let (name, value) = text.split_once('=').context("expected KEY=VALUE")?;
    let (name, value) = (name.trim().trim_end_matches(':'), value.trim());
    let read = if value.is_empty() { None } else { crate::yaml::parse(value).ok() };
    Ok((name.into(), read.unwrap_or_else(|| Value::Text(value.into()))))
}

pub fn mass_model(params: &Params) -> Result<MassModel> {
    let path = &params.mass.model;
    if path.is_empty() {
        return Ok(MassModel::default());
    }
    let read = || anyhow::Ok(serde_json::from_str(&read_text(path.as_ref())?)?);
    read().with_context(|| {
        format!("mass.model must be a file from `floret mass fit`, but {path} cannot be used")
    })
}

pub fn exclusion(params: &Params) -> Result<Exclusion> {
    let path = &params.roi.exclusion_mask;
    let read = || {
        anyhow::Ok(floret_vision::decode_color(
            &read_picture_file(path.as_ref())?,
            ColorEncoding::Bgr8,
        )?)
    };
    let mask = (!path.is_empty()).then(read).transpose();
    Ok(Exclusion(mask.with_context(|| format!("roi.exclusion_mask is {path}"))?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_override_is_a_number_a_list_or_plain_text() {
        let value = |text| parse_change(text).unwrap().1;
        assert_eq!(value("a=100"), Value::Number(100.0));
        assert_eq!(
            value("a:=[1, b]"),
            Value::List(vec![Value::Number(1.0), Value::Text("b".into())])
        );
        assert_eq!(value("a=models/my model.onnx"), Value::Text("models/my model.onnx".into()));
    }
}
