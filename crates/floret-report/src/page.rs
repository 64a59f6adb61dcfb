//! `report.html`: one file that needs no network.

use anyhow::Result;
use base64::prelude::*;
use minijinja::value::Serde;
use minijinja::{Environment, context};

use crate::{HeadRow, Summary};

pub fn render(
    summary: &Summary,
    rows: &[HeadRow],
    thumbnails: &[Option<Vec<u8>>],
) -> Result<String> {
    let mut templates = Environment::new();
    // The name's ending turns on HTML escaping.
    templates.add_template("report.html", include_str!("report.html"))?;
    // The map runs from the first head to the last, whichever way the row lies in the ground frame.
    let ends = rows.first().zip(rows.last());
    let (sin, cos) = ends
        .map_or(0.0, |(first, last)| (last.y_m - first.y_m).atan2(last.x_m - first.x_m))
        .sin_cos();
    let heads = rows.iter().zip(thumbnails).map(|(row, thumbnail)| {
        let (dx_m, dy_m) = (row.x_m - rows[0].x_m, row.y_m - rows[0].y_m);
        context! {
            row => Serde(row),
            verdict => row.verdict(),
            size => row.size.describe().replace("+/-", "±"),
            along_m => dx_m * cos + dy_m * sin,
            left_m => dy_m * cos - dx_m * sin,
            thumbnail => thumbnail.as_ref().map(|jpeg| minijinja::Value::from_safe_string(BASE64_STANDARD.encode(jpeg))),
        }
    });
    let remedies = summary.faults.iter().map(|fault| fault.kind.remedy()).collect::<Vec<_>>();
    let values =
        context! { summary => Serde(summary), heads => heads.collect::<Vec<_>>(), remedies };
    Ok(templates.get_template("report.html")?.render(values)?)
}
