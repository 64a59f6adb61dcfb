//! Reads what users write: ROS parameter files, `KEY=VALUE` overrides, mass models and masks.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use floret_core::detection::Exclusion;
use floret_core::image::ColorEncoding;
use floret_core::mass::MassModel;
use floret_core::params::{FORMAT_VERSION, Params, Value};
use serde_json::Value as Tree;

/// The node's name, and so the name of its section in a parameter file.
pub const NODE_NAME: &str = "floret";
/// A hundred times any real settings file.
const MAX_FILE_BYTES: u64 = 4 << 20;

pub type Change = (String, Value);

/// The text of a small file that a user wrote.
pub fn read_text(path: &Path) -> Result<String> {
    read_text_up_to(path, MAX_FILE_BYTES)
}

pub fn read_text_up_to(path: &Path, most_bytes: u64) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(most_bytes + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= most_bytes,
        "it is over {} MiB; check that it is the right file",
        most_bytes >> 20
    );
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The settings that a ROS parameter file gives to Floret's node, in the file's order.
pub fn read_changes(path: &Path) -> Result<Vec<Change>> {
    parse_changes(&read_text(path)?)
}

/// A parameter file that sets these, for the node in any namespace.
pub fn file_setting(changes: &[Change]) -> String {
    let (key, version) = FORMAT_VERSION;
    let lines: String =
        changes.iter().map(|(name, value)| format!("    {name}: {value}\n")).collect();
    format!("/**:\n  ros__parameters:\n    {key}: {version}\n{lines}")
}

/// One `KEY=VALUE`, whose value is YAML as on ROS's command line.
pub fn parse_change(text: &str) -> Result<Change> {
    let (name, value) = text.split_once('=').context("expected KEY=VALUE")?;
    let (name, value) = (name.trim().trim_end_matches(':'), value.trim());
    let read = if value.is_empty() { None } else { serde_saphyr::from_str(value).ok() };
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
    let read =
        || anyhow::Ok(floret_vision::decode_color(&std::fs::read(path)?, ColorEncoding::Bgr8)?);
    let mask = (!path.is_empty()).then(read).transpose();
    Ok(Exclusion(mask.with_context(|| format!("roi.exclusion_mask is {path}"))?))
}

fn parse_changes(yaml: &str) -> Result<Vec<Change>> {
    let mut sections = Vec::new();
    find_sections(String::new(), serde_saphyr::from_str(yaml)?, &mut sections)?;
    let last_name = |node: &str| node.rsplit('/').next().unwrap_or_default().to_owned();
    let names: Vec<String> =
        sections.iter().map(|(node, _)| node.trim_start_matches('/').into()).collect();
    let own: Vec<&String> =
        names.iter().filter(|node| last_name(node) == NODE_NAME && !node.contains('*')).collect();
    if own.iter().any(|node| *node != own[0]) {
        bail!(
            "it has sections for several nodes, {own:?}; give a file with only the one that you mean"
        );
    }
    sections.retain(|(node, _)| [NODE_NAME, "*", "**"].contains(&last_name(node).as_str()));
    ensure!(
        !sections.is_empty(),
        "it has no section for the node {NODE_NAME:?}, only {names:?}; start it with the lines \
         `{NODE_NAME}:` and `  ros__parameters:`"
    );
    let mut changes = Vec::new();
    for (_, tree) in sections.into_iter().filter(|(_, tree)| !tree.is_null()) {
        flatten(String::new(), tree, &mut changes)?;
    }
    changes.retain(|(name, _)| !belongs_to_ros(name));
    Ok(changes)
}

/// Parameters that ROS gives to every node.
pub fn belongs_to_ros(name: &str) -> bool {
    ["use_sim_time", "start_type_description_service"].contains(&name)
        || name.starts_with("qos_overrides.")
}

fn find_sections(node: String, tree: Tree, sections: &mut Vec<(String, Tree)>) -> Result<()> {
    let Tree::Object(entries) = tree else {
        let what = if node.is_empty() { "the file" } else { node.trim_start_matches('/') };
        bail!(
            "{what} is not under a `ros__parameters:` line; start the file with the lines `{NODE_NAME}:` and `  ros__parameters:`"
        );
    };
    for (key, inner) in entries {
        if key == "ros__parameters" {
            sections.push((node.clone(), inner));
        } else {
            find_sections(format!("{node}/{}", key.trim_start_matches('/')), inner, sections)?;
        }
    }
    Ok(())
}

fn flatten(name: String, tree: Tree, changes: &mut Vec<Change>) -> Result<()> {
    if let Tree::Object(entries) = tree {
        let nested = |key| if name.is_empty() { key } else { format!("{name}.{key}") };
        return entries
            .into_iter()
            .try_for_each(|(key, inner)| flatten(nested(key), inner, changes));
    }
    let value = serde_json::from_value(tree)
        .with_context(|| format!("{name} is not a plain value or list"))?;
    changes.push((name, value));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn min_diameter_mm(yaml: &str) -> Result<f64> {
        Ok(Params::default().with(parse_changes(yaml)?)?.grade.min_diameter_mm)
    }

    #[test]
    fn every_way_that_ros_allows_of_naming_the_node_and_the_key_works() {
        for yaml in [
            "floret:\n  ros__parameters:\n    grade:\n      min_diameter_mm: 90\n",
            "/**:\r\n  ros__parameters:\r\n    use_sim_time: true\r\n    grade.min_diameter_mm: 90.0\r\n",
            "row1:\n  floret:\n    ros__parameters: {grade.min_diameter_mm: 90}\ncamera:\n  ros__parameters: {fps: 30}",
            "floret: {ros__parameters: {grade.min_diameter_mm: 80}}\n/**/floret: {ros__parameters: {grade.min_diameter_mm: 90}}",
        ] {
            assert_eq!(min_diameter_mm(yaml).unwrap(), 90.0, "{yaml}");
        }
    }

    #[test]
    fn a_file_that_would_silently_set_nothing_is_refused() {
        for (yaml, hint) in [
            ("grade:\n  min_diameter_mm: 90\n", "ros__parameters"),
            ("florett:\n  ros__parameters: {grade.min_diameter_mm: 90}", "florett"),
            ("floret:\n  ros_parameters: {grade.min_diameter_mm: 90}", "ros__parameters"),
            ("/a/floret: {ros__parameters: {}}\n/b/floret: {ros__parameters: {}}", "several nodes"),
        ] {
            let error = format!("{:#}", min_diameter_mm(yaml).unwrap_err());
            assert!(error.contains(hint), "{error}");
        }
    }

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
