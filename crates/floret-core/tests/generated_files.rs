//! The parameter reference and the default settings file come from the declarations.
//! `FLORET_REGENERATE=1` rewrites them.

use std::fs;
use std::path::Path;

use floret_core::health::{FaultKind, Reaction};
use floret_core::params::{DECLARATIONS, Params, Value};
use strum::IntoEnumIterator;

const REFERENCE_INTRO: &str = "\
# Parameters

[Tuning](tuning.md) says how to set these, in files and on the running node. A name ends in its unit.
[`config/floret.yaml`](../config/floret.yaml) holds every default.

| name | default | range | may change | meaning |
| --- | --- | --- | --- | --- |
";

fn assert_current(name: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(name);
    if std::env::var_os("FLORET_REGENERATE").is_some_and(|value| value == "1") {
        assert!(fs::write(&path, expected).is_ok());
    }
    let found = fs::read_to_string(path).unwrap_or_default();
    assert!(found == expected, "{name} is stale; run this test with FLORET_REGENERATE=1");
}

#[test]
fn the_reference_page_is_current() {
    let mut page = REFERENCE_INTRO.to_owned();
    for declaration in DECLARATIONS {
        let default = match declaration.value_in(&Params::default()) {
            Value::Unset => "not set".into(),
            value => format!("`{value}`"),
        };
        let range =
            declaration.range.as_ref().map(|range| format!("{} to {}", range.start(), range.end()));
        let (name, range, meaning) =
            (declaration.name, range.unwrap_or_default(), declaration.description());
        page +=
            &format!("| `{name}` | {default} | {range} | {} | {meaning} |\n", declaration.tunable);
    }
    assert_current("docs/parameters.md", &page);
}

#[test]
fn the_default_settings_file_is_current() {
    let mut file = "# Every parameter, at its default. Copy it, and keep what you change.\n/**:\n  ros__parameters:\n".to_owned();
    for declaration in DECLARATIONS {
        let (name, meaning) = (declaration.name, declaration.description());
        file += &match declaration.value_in(&Params::default()) {
            // ROS has no way to write a parameter that is not set.
            Value::Unset => format!("    # {meaning}\n    # {name}: 1.0\n"),
            value => format!("    # {meaning}\n    {name}: {value}\n"),
        };
    }
    assert_current("config/floret.yaml", &file);
}

#[test]
fn the_table_of_faults_has_each_ones_bit_and_reaction() {
    let mut rows = include_str!("../../../docs/health.md").lines();
    for (bit, kind) in FaultKind::iter().enumerate() {
        let reaction = match kind.reaction() {
            Reaction::CarryOn => "| carry on |",
            Reaction::AdviseStop => "| stop |",
            Reaction::Withhold => "| withhold |",
        };
        let row = rows.find(|row| row.starts_with(&format!("| {bit} | `{kind}` |")));
        assert!(row.is_some_and(|row| row.ends_with(reaction)), "{kind}");
    }
}
