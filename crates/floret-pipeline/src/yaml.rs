//! YAML, within limits that no real file comes near.

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;

/// Ten times what a calibration with the corners of a hundred views has.
const MOST_VALUES: usize = 100_000;
const MOST_LEVELS: usize = 64;
const MOST_TEXT_BYTES: usize = 4 << 20;

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MOST_VALUES,
            max_depth: MOST_LEVELS,
            // Past what the scanner reads ahead, so that the limit on levels is the one that is met.
            flow_nesting_limit: 4096,
            max_total_scalar_bytes: MOST_TEXT_BYTES,
        },
    };
    match serde_saphyr::from_str_with_options(text, options) {
        Err(error) if error.budget_breach().is_some() => bail!(
            "with its aliases written out, it has over {MOST_VALUES} values, {MOST_LEVELS} levels \
             of nesting or {} MiB; check that it is the right file",
            MOST_TEXT_BYTES >> 20
        ),
        // It comes with text that is pasted from a page, and looks like any other space.
        Err(error) if let Some(index) = text.lines().position(|line| line.contains('\u{a0}')) => {
            bail!("line {} has a no-break space, so retype its spaces: {error}", index + 1)
        }
        read => Ok(read?),
    }
}
