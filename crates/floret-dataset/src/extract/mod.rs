//! Picks sharp frames from a recording, spaced by the distance travelled.

mod travel;

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use floret_core::detection::PixelBox;
use floret_core::image::ColorImage;
use floret_core::params::Params;
use floret_report::as_text;
use floret_vision::pixels;
use nalgebra::Vector3;

pub use self::travel::Gauge;
use crate::formats::write_file;
use crate::set::median;

/// A frame with under this share of the usual sharpness is blurred, or shows nothing.
const LEAST_SHARPNESS_SHARE: f32 = 0.3;

pub struct Plan {
    pub spacing_m: f64,
    /// The length of row that the picture's height takes in, where nothing else gives a scale.
    pub view_m: f64,
    /// The central share of the width to keep.
    pub band: f64,
}

pub struct Extracted {
    pub frames: usize,
    pub kept: usize,
    pub blurred: usize,
    pub distance_m: f64,
    pub gauge: Gauge,
}

#[derive(Clone, Copy)]
struct Pick {
    frame: usize,
    distance_m: f64,
    sharpness: f32,
}

/// Writes `images/` and `frames.csv`. The files are named after the recording, as one run.
pub fn extract(recording: &Path, params: &Params, plan: &Plan, folder: &Path) -> Result<Extracted> {
    let run = floret_pipeline::recording::name_of(recording).replace('@', "-");
    let name = |pick: &Pick| format!("{}_{:06}.jpg", run.trim_start_matches('.'), pick.frame);
    let mut picks = Vec::new();
    let mut save = |(pick, image): (Pick, ColorImage)| {
        picks.push(pick);
        write_file(
            &folder.join("images").join(name(&pick)),
            floret_vision::encode_color(&image, "jpg")?,
        )
    };

    // Distance is from where the stretch began, so that shaking on the spot adds up to nothing.
    let (mut frames, mut distance_m, mut start_m, mut gone_m) = (0, 0.0, None::<Vector3<f64>>, 0.0);
    let mut best: Option<(Pick, ColorImage)> = None;
    let gauge = travel::play(recording, params, plan.view_m, |image, position_m| {
        gone_m = (position_m - *start_m.get_or_insert(position_m)).norm();
        if gone_m >= plan.spacing_m {
            best.take().map(&mut save).transpose()?;
            // What it overshot counts towards the next stretch.
            let over_m = (gone_m - plan.spacing_m).min(plan.spacing_m / 2.0);
            start_m = start_m.map(|start_m| position_m.lerp(&start_m, over_m / gone_m));
            (distance_m, gone_m) = (distance_m + gone_m - over_m, over_m);
        }
        // Choosing in the first half alone keeps two picks half a spacing apart.
        if best.is_none() || gone_m <= plan.spacing_m / 2.0 {
            let image = pixels::crop(
                image,
                PixelBox::along_row(image.size_px(), plan.band, params.mount.is_sideways()),
            )?;
            let pick = Pick {
                frame: frames,
                distance_m: distance_m + gone_m,
                sharpness: pixels::sharpness(&image)?,
            };
            if best.as_ref().is_none_or(|(best, _)| pick.sharpness > best.sharpness) {
                best = Some((pick, image));
            }
        }
        frames += 1;
        Ok(())
    })?;
    best.map(save).transpose()?;
    ensure!(frames > 0, "{} has no frames", recording.display());

    let least =
        LEAST_SHARPNESS_SHARE * median(picks.iter().map(|pick| pick.sharpness)).unwrap_or(0.0);
    let (kept, blurred): (Vec<Pick>, Vec<Pick>) =
        picks.iter().partition(|pick| pick.sharpness >= least);
    blurred.iter().try_for_each(|pick| fs::remove_file(folder.join("images").join(name(pick))))?;
    let mut table = csv::Writer::from_path(folder.join("frames.csv"))?;
    table.write_record(["picture", "frame", "distance_m", "sharpness"])?;
    for pick in &kept {
        let distance_m = format!("{:.3}", pick.distance_m);
        table.serialize((
            as_text(&name(pick)),
            pick.frame,
            distance_m,
            format!("{:.1}", pick.sharpness),
        ))?;
    }
    table.flush()?;
    Ok(Extracted {
        frames,
        kept: kept.len(),
        blurred: blurred.len(),
        distance_m: distance_m + gone_m,
        gauge,
    })
}
