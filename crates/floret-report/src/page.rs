//! `report.html`: one file that needs no network.
//!
//! Each head's details are an inert element, which the page reads only when it shows that head. They
//! wait on disk until the end, so a long run takes no more memory than a short one.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use anyhow::Result;
use base64::prelude::*;
use floret_core::engine::Core;
use floret_core::grading::Decision;
use floret_core::params::Params;
use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde_json::json;

use crate::timeline::Timeline;
use crate::{HeadRow, Summary, reasons};

/// The rest are only counted, and shaded in the charts.
const MOST_LISTED_FAULTS: usize = 200;

pub struct Page {
    details: BufWriter<File>,
    /// For each head that was in hand when parameters changed: its decision, and those behind it.
    grounds: HashMap<u64, (Decision, Params)>,
}

impl Page {
    pub fn new(scratch: &Path) -> Result<Self> {
        Ok(Self {
            details: BufWriter::new(tempfile::tempfile_in(scratch)?),
            grounds: HashMap::new(),
        })
    }

    /// Call it before the core's parameters change.
    pub fn keep_grounds(&mut self, core: &Core) {
        for head in core.heads() {
            if self.grounds.get(&head.id).is_none_or(|(decision, _)| *decision != head.decision) {
                self.grounds.insert(head.id, (head.decision, core.params().clone()));
            }
        }
    }

    pub fn add(
        &mut self,
        row: &HeadRow,
        params: &Params,
        history_mm: Vec<[f64; 2]>,
        jpeg: Option<Vec<u8>>,
    ) -> Result<()> {
        let earlier = self.grounds.remove(&row.id).filter(|(then, _)| *then == row.decision);
        let params = earlier.as_ref().map_or(params, |(_, params)| params);
        let details = json!({
            "verdict": row.verdict(),
            "reason": reasons::explain(row, params),
            "size": row.size.describe().replace("+/-", "±"),
            "views": row.views,
            "visible": row.size.visible_fraction,
            "seen_s": row.first_seen_s,
            "history_mm": history_mm,
            "picture": jpeg.map(|jpeg| format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(jpeg))),
        });
        Ok(write_data(&mut self.details, &format!("details-{}", row.id), &details)?)
    }

    pub fn write(
        self,
        path: &Path,
        summary: &Summary,
        rows: &[HeadRow],
        timeline: &Timeline,
    ) -> Result<()> {
        let remedies: Vec<_> = summary
            .faults
            .iter()
            .take(MOST_LISTED_FAULTS)
            .map(|fault| fault.kind.remedy())
            .collect();
        let mut file = BufWriter::new(File::create(path)?);
        let values = context! { summary => Serde(summary), remedies };
        // The name's ending turns on HTML escaping.
        let top = Environment::new().render_named_str(
            "report.html",
            include_str!("report.html"),
            values,
        )?;
        file.write_all(top.as_bytes())?;

        let heads: Vec<_> = rows
            .iter()
            .map(|row| (row.id, row.x_m, row.y_m, row.size.diameter_mm, row.decision))
            .collect();
        let band_mm = ["grade.min_diameter_mm", "grade.max_diameter_mm"]
            .map(|name| summary.parameters.get(name));
        write_data(&mut file, "run", &(heads, band_mm, timeline.rounded(), &summary.faults))?;
        let mut details = self.details.into_inner()?;
        details.rewind()?;
        io::copy(&mut details, &mut file)?;
        writeln!(file, "<script>\n{}</script>\n</html>", include_str!("report.js"))?;
        Ok(file.flush()?)
    }
}

/// With no `<` left in it, no name can end the element.
fn write_data(file: &mut impl Write, id: &str, data: &impl serde::Serialize) -> io::Result<()> {
    let json = serde_json::to_string(data)?.replace('<', "\\u003c");
    writeln!(file, r#"<script type="application/json" id="{id}">{json}</script>"#)
}
