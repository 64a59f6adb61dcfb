//! `floret detect`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use floret_core::params::Params;
use floret_detect::Detector;
use floret_pipeline::cameras::pictures_in;
use floret_pipeline::search;

use crate::options::{ParamOptions, read_picture};

#[derive(clap::Args)]
#[command(
    after_help = "Only the central band is searched. For whole pictures, add --set roi.width_fraction=1."
)]
pub struct Arguments {
    /// Pictures, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print a line of JSON for each picture
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    params: ParamOptions,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let params = arguments.params.over(Params::default())?;
    let listed = arguments
        .paths
        .iter()
        .map(|path| pictures_in(path).with_context(|| path.display().to_string()));
    let paths = listed.collect::<Result<Vec<_>>>()?.concat();
    let mut detector = Detector::new(&params)?;
    let exclusion = floret_pipeline::settings::exclusion(&params)?;
    let mut unreadable = 0;
    for path in &paths {
        let Ok(image) = read_picture(path).inspect_err(|error| tracing::error!("{error:#}")) else {
            unreadable += 1;
            continue;
        };
        let mut detections = search(&mut detector, &image, params.mount.is_sideways())?.detections;
        exclusion.apply(&mut detections, image.size_px());
        if arguments.json {
            detections
                .iter_mut()
                .for_each(|detection| (detection.mask, detection.features) = (None, Vec::new()));
            let name = serde_json::to_string(&path.display().to_string())?;
            writeln!(
                out,
                r#"{{"image":{name},"detections":{}}}"#,
                serde_json::to_string(&detections)?
            )?;
            continue;
        }
        writeln!(out, "{}: {} found", path.display(), detections.len())?;
        for detection in detections {
            let [x0, y0, x1, y1] = detection.bounds.into();
            writeln!(
                out,
                "  {} {:.2} at {x0:.0},{y0:.0},{x1:.0},{y1:.0}",
                detection.class, detection.score
            )?;
        }
    }
    ensure!(unreadable == 0, "{unreadable} of {} pictures could not be read", paths.len());
    Ok(())
}
