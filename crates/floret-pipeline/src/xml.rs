//! XML, within limits that no real file comes near.

use anyhow::{Result, bail};
use roxmltree::{Document, Error, ParsingOptions};

/// The parser compares each with every other one, so its time goes by the square of this.
const MOST_ATTRIBUTES: u32 = 256;

pub fn parse(text: &str, most_nodes: u32) -> Result<Document<'_>> {
    let options = ParsingOptions {
        nodes_limit: most_nodes,
        attributes_limit: MOST_ATTRIBUTES,
        namespaces_limit: MOST_ATTRIBUTES,
        ..Default::default()
    };
    match Document::parse_with_options(text, options) {
        Err(Error::NodesLimitReached) => {
            bail!("it has over {most_nodes} nodes, or is nested too deeply")
        }
        Err(Error::AttributesLimitReached | Error::NamespacesLimitReached) => {
            bail!("it has over {MOST_ATTRIBUTES} attributes in one element, or as many namespaces")
        }
        read => Ok(read?),
    }
}
