//! A ROS parameter file, and which of its sections are for which node.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Tree;

use crate::settings::{Change, NODE_NAME, read_text};

/// As in ROS.
const LONGEST_NAME: usize = 255;
/// Each node is matched against each section.
const MOST_SECTIONS: usize = 256;

pub struct ParameterFile {
    name: String,
    /// Each one's node as it was written, and its parameters.
    sections: Vec<(String, Tree)>,
}

/// The full names of the Floret nodes that the files single out, or else the usual one.
pub fn nodes(files: &[ParameterFile]) -> BTreeSet<String> {
    let (anywhere, named): (BTreeSet<_>, BTreeSet<_>) =
        files.iter().flat_map(ParameterFile::nodes).partition(|node| node.contains('*'));
    [named, anywhere]
        .into_iter()
        .find(|nodes| !nodes.is_empty())
        .unwrap_or([format!("/{NODE_NAME}")].into())
}

/// What each file sets for that Floret node. A file that is for no node at all would be a silent
/// mistake, and so would files that are all for other rows.
pub fn changes(files: &[ParameterFile], node: &str) -> Result<Vec<Vec<Change>>> {
    let is_own =
        |file: &ParameterFile| file.sections.iter().any(|(pattern, _)| is_for(pattern, node));
    let of_file = |file: &ParameterFile| {
        let (name, others) =
            (&file.name, Vec::from_iter(file.sections.iter().map(|(pattern, _)| pattern)));
        if !is_own(file) {
            ensure!(
                file.nodes().next().is_some() && files.iter().any(is_own),
                "{name} has no section for the node {node}, only {others:?}; start it with the lines `/**:` and `  ros__parameters:`"
            );
            tracing::warn!("{name} is passed over, since it is for {others:?}");
        }
        let mut changes = file.all_for(node)?;
        changes.retain(|(name, _)| !belongs_to_ros(name));
        Ok(changes)
    };
    files.iter().map(of_file).collect()
}

impl ParameterFile {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        read_text(path).and_then(|yaml| Self::parse(name.clone(), &yaml)).context(name)
    }

    fn parse(name: String, yaml: &str) -> Result<Self> {
        let mut file = Self { name, sections: Vec::new() };
        file.add_sections(String::new(), crate::yaml::parse(yaml)?)?;
        Ok(file)
    }

    fn nodes(&self) -> impl Iterator<Item = String> {
        self.sections.iter().filter_map(|(pattern, _)| {
            let (namespace, name) = pattern.rsplit_once('/')?;
            let parts = parts(namespace).filter(|part| *part != "**").chain([NODE_NAME]);
            let node: String = parts.map(|part| format!("/{part}")).collect();
            let is_general = pattern.contains('*') && node == format!("/{NODE_NAME}");
            ([NODE_NAME, "*", "**"].contains(&name) && !is_general).then_some(node)
        })
    }

    /// In the file's order, with ROS's own.
    pub fn all_for(&self, node: &str) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (pattern, tree) in &self.sections {
            if is_for(pattern, node) && !tree.is_null() {
                flatten(String::new(), tree, &mut changes).context(self.name.clone())?;
            }
        }
        Ok(changes)
    }

    fn add_sections(&mut self, node: String, tree: Tree) -> Result<()> {
        let Tree::Object(entries) = tree else {
            let what = if node.is_empty() { "the file" } else { &node };
            bail!(
                "{what} is not under a `ros__parameters:` line; start the file with the lines `/**:` and `  ros__parameters:`"
            );
        };
        check_length(&node)?;
        for (key, inner) in entries {
            ensure!(
                self.sections.len() < MOST_SECTIONS,
                "it has over {MOST_SECTIONS} sections; keep those for Floret in a file of their own"
            );
            match key.as_str() {
                "ros__parameters" => self.sections.push((node.clone(), inner)),
                _ if node.is_empty() => self.add_sections(key, inner)?,
                _ => self.add_sections(format!("{node}/{}", key.trim_start_matches('/')), inner)?,
            }
        }
        Ok(())
    }
}

/// Parameters that ROS gives to every node.
pub fn belongs_to_ros(name: &str) -> bool {
    ["use_sim_time", "start_type_description_service"].contains(&name)
        || name.starts_with("qos_overrides.")
}

/// `*` stands for one part of a name, and `**` for any number. A name with no `/` is that node's in any namespace.
pub fn is_for(pattern: &str, node: &str) -> bool {
    let names = Vec::from_iter(parts(node));
    // For each count of the node's first parts, whether the pattern so far can stand for them.
    let mut fits = Vec::from_iter((0..=names.len()).map(|count| count == 0));
    for part in (!pattern.contains('/')).then_some("**").into_iter().chain(parts(pattern)) {
        if part == "**" {
            fits.iter_mut().skip_while(|fits| !**fits).for_each(|fits| *fits = true);
        } else {
            let longer =
                fits.iter().zip(&names).map(|(fits, name)| *fits && ["*", name].contains(&part));
            fits = [false].into_iter().chain(longer).collect();
        }
    }
    fits[names.len()]
}

fn check_length(name: &str) -> Result<()> {
    ensure!(
        name.len() <= LONGEST_NAME,
        "the name {name:.40}… is over {LONGEST_NAME} characters long; shorten it"
    );
    Ok(())
}

fn parts(name: &str) -> impl Iterator<Item = &str> {
    name.split('/').filter(|part| !part.is_empty())
}

fn flatten(name: String, tree: &Tree, changes: &mut Vec<Change>) -> Result<()> {
    check_length(&name)?;
    if let Tree::Object(entries) = tree {
        let nested = |key: &str| if name.is_empty() { key.into() } else { format!("{name}.{key}") };
        return entries.iter().try_for_each(|(key, inner)| flatten(nested(key), inner, changes));
    }
    let value = serde_json::from_value(tree.clone())
        .with_context(|| format!("{name} is not a plain value or list"))?;
    changes.push((name, value));
    Ok(())
}

#[cfg(test)]
mod tests {
    use floret_core::params::Params;

    use super::*;

    fn min_diameter_mm(yaml: &str, node: Option<&str>) -> Result<f64> {
        let files = [ParameterFile::parse(String::new(), yaml)?];
        let named = Vec::from_iter(nodes(&files)).join(", ");
        Ok(Params::default()
            .with(changes(&files, node.unwrap_or(&named))?.concat())?
            .grade
            .min_diameter_mm)
    }

    #[test]
    fn every_way_that_ros_allows_of_naming_the_node_and_the_key_works() {
        for yaml in [
            "floret:\n  ros__parameters:\n    grade:\n      min_diameter_mm: 90\n",
            "/**:\r\n  ros__parameters:\r\n    use_sim_time: true\r\n    grade.min_diameter_mm: 90.0\r\n",
            "row1:\n  floret:\n    ros__parameters: {grade.min_diameter_mm: 90}\ncamera:\n  ros__parameters: {fps: 30}",
            "floret: {ros__parameters: {grade.min_diameter_mm: 80}}\n/**/floret: {ros__parameters: {grade.min_diameter_mm: 90}}",
            "/*/floret: {ros__parameters: {grade.min_diameter_mm: 90}}",
            "/row1/**: {ros__parameters: {grade.min_diameter_mm: 90}}",
        ] {
            for node in [None, Some("/row1/floret")] {
                assert_eq!(min_diameter_mm(yaml, node).unwrap(), 90.0, "{yaml}");
            }
        }
    }

    #[test]
    fn each_row_gets_the_shared_section_and_its_own() {
        let yaml = "/**: {ros__parameters: {grade.min_diameter_mm: 80}}\n/row1/*: {ros__parameters: {grade.min_diameter_mm: 91}}\n\
                    row2: {floret: {ros__parameters: {grade.min_diameter_mm: 92}}}";
        let nodes = ["/floret", "/row1/floret", "/row2/floret", "/far/row1/floret"];
        assert_eq!(
            nodes.map(|node| min_diameter_mm(yaml, Some(node)).unwrap()),
            [80.0, 91.0, 92.0, 80.0]
        );
        let file = ParameterFile::parse(String::new(), yaml).unwrap();
        assert_eq!(Vec::from_iter(super::nodes(&[file])), ["/row1/floret", "/row2/floret"]);
    }

    #[test]
    fn a_file_that_would_silently_set_nothing_is_refused() {
        for (yaml, hint) in [
            ("grade:\n  min_diameter_mm: 90\n", "ros__parameters"),
            ("florett:\n  ros__parameters: {grade.min_diameter_mm: 90}", "florett"),
            ("floret:\n  ros_parameters: {grade.min_diameter_mm: 90}", "ros__parameters"),
            ("/row2/floret: {ros__parameters: {}}", "no section for the node /row1/floret"),
        ] {
            let error = format!("{:#}", min_diameter_mm(yaml, Some("/row1/floret")).unwrap_err());
            assert!(error.contains(hint), "{error}");
        }
    }

    #[test]
    fn many_wildcards_do_not_make_matching_endless() {
        let (pattern, node) = ("/**".repeat(40) + "/floret", "/row".repeat(40));
        assert!(!is_for(&pattern, &node) && is_for(&pattern, &(node + "/floret")));
    }
}
