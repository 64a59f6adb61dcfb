//! A calibration file's text as names and values, whatever its syntax.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

/// Far more than a file with the corners of a hundred views has.
const MOST_XML_NODES: u32 = 10_000;

/// Names are in lower case.
pub fn parse(text: &str) -> Result<Map<String, Value>> {
    let entries = if text.trim_start().starts_with('<') {
        from_xml(text)?
    } else if text.contains("[image]") {
        from_ost(text)
    } else {
        from_yaml(text)?
    };
    Ok(entries
        .into_iter()
        .map(|(name, value)| (name.to_lowercase().replace(' ', "_"), value))
        .collect())
}

/// JSON too. OpenCV's directive and tags are not valid YAML, and `ros2 topic echo` gives many documents.
fn from_yaml(text: &str) -> Result<Map<String, Value>> {
    let text = text.replace("!!opencv-matrix", "").replace('\t', " ");
    let is_preamble =
        |line: &&str| line.starts_with(['%', '#']) || ["", "---"].contains(&line.trim());
    let first = text.lines().skip_while(is_preamble).take_while(|line| line.trim() != "---");
    let skipped = "\n".repeat(text.lines().take_while(is_preamble).count());
    crate::yaml::parse(&(skipped + &first.collect::<Vec<_>>().join("\n")))
        .context("it is not a ROS, OpenCV, Open3D or ZED calibration file")
}

fn from_xml(text: &str) -> Result<Map<String, Value>> {
    let document = crate::xml::parse(text.trim_start(), MOST_XML_NODES)
        .context("it must be plain XML, as OpenCV wrote it")?;
    let entries =
        document.root_element().children().filter(roxmltree::Node::is_element).map(|entry| {
            let data = entry.children().find(|child| child.has_tag_name("data")).unwrap_or(entry);
            (entry.tag_name().name().into(), numbers(data.text().unwrap_or_default()).collect())
        });
    Ok(entries.collect())
}

/// The text form of ROS's calibrator: a name on one line, and its numbers on the next.
fn from_ost(text: &str) -> Map<String, Value> {
    let mut entries: Vec<(String, Vec<Value>)> = Vec::new();
    for line in text.lines().map(str::trim) {
        match entries.last_mut() {
            Some((_, values)) if !line.starts_with(char::is_alphabetic) => {
                values.extend(numbers(line).filter(Value::is_number))
            }
            _ => entries.push((line.into(), Vec::new())),
        }
    }
    // A stereo pair's file gives the left eye first.
    entries.into_iter().rev().map(|(name, values)| (name, values.into())).collect()
}

fn numbers(text: &str) -> impl Iterator<Item = Value> {
    text.split_whitespace().map(|word| word.parse::<f64>().map_or(Value::Null, Value::from))
}
