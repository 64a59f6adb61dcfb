//! `floret measure`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use floret_core::detection::{Detection, PixelBox};
use floret_core::image::{ColorImage, Frame};
use floret_core::params::Params;
use floret_core::sizing::flat::{self, Reference};
use floret_core::sizing::{self, Unsized};
use floret_core::time::Timestamp;
use floret_detect::Detector;
use floret_pipeline::calibration::{Calibration, decode_depth};
use floret_pipeline::settings;
use floret_report::SizeColumns;
use floret_vision::Sketch;
use serde::Serialize;

use crate::options::{ParamOptions, WrongCall, read_picture};

#[derive(clap::Args)]
pub struct Arguments {
    /// The colour picture
    #[arg(long, value_name = "FILE")]
    color: PathBuf,
    /// A 16-bit picture of depth, aligned to the colour
    #[arg(long, value_name = "FILE", requires = "camera", required_unless_present = "reference")]
    depth: Option<PathBuf>,
    /// A calibration file, or JSON with width, height, fx, fy, cx, cy, and optionally depth_scale_m
    #[arg(long, value_name = "FILE", requires = "depth")]
    camera: Option<PathBuf>,
    /// With no depth: the box around an object of known size that stands as high as the crowns
    #[arg(long, value_name = "x0,y0,x1,y1", value_parser = parse_box, requires = "reference_mm", conflicts_with = "depth")]
    reference: Option<PixelBox>,
    /// That object's length along the longer side of its box
    #[arg(long, value_name = "MM", requires = "reference", value_parser = parse_length)]
    reference_mm: Option<f64>,
    /// Measure what is in this box. With none, the detector finds the heads
    #[arg(long = "box", value_name = "x0,y0,x1,y1", value_parser = parse_box, allow_hyphen_values = true)]
    boxes: Vec<PixelBox>,
    /// Print a line of JSON for each head
    #[arg(long)]
    json: bool,
    /// Write a new JPEG that shows what was fitted
    #[arg(long, value_name = "FILE")]
    draw: Option<PathBuf>,
    #[command(flatten)]
    params: ParamOptions,
}

/// Where millimetres come from.
enum Scale {
    Depth(Box<Frame>),
    Reference(Reference),
}

#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    size: SizeColumns,
    #[serde(rename = "box")]
    bounds: PixelBox,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Unsized>,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let params = arguments.params.over(Params::default())?;
    let mass = settings::mass_model(&params)?;
    let color = read_picture(&arguments.color)?;
    let scale =
        match (&arguments.depth, &arguments.camera, arguments.reference, arguments.reference_mm) {
            (Some(depth), Some(camera), ..) => {
                let mut frame = read_frame(color.clone(), depth, camera)?;
                frame.depth_scale = params.camera.depth_scale as f32;
                Scale::Depth(frame.into())
            }
            (.., Some(bounds), Some(mm)) => {
                Scale::Reference(Reference { bounds, length_m: mm / 1e3 })
            }
            _ => bail!(WrongCall("give --depth and --camera, or --reference and --reference-mm")),
        };
    let image = PixelBox::whole_image(color.size_px());
    let (detections, searched) = if arguments.boxes.is_empty() {
        let band = PixelBox::central_band(color.size_px(), params.roi.width_fraction);
        let mut found = Detector::new(&params)?.detect(&color)?;
        settings::exclusion(&params)?.apply(&mut found, color.size_px());
        (found, band)
    } else {
        (arguments.boxes.iter().map(|bounds| Detection::given(*bounds)).collect(), image)
    };
    if detections.is_empty() {
        tracing::warn!(
            "no head was found in the central band; give a --box, or widen roi.width_fraction"
        );
    }

    let mut sketch =
        arguments.draw.as_ref().map(|_| Sketch::of(&color, image, u32::MAX)).transpose()?;
    for detection in &detections {
        let (size, measurement) = match &scale {
            Scale::Depth(frame) => {
                let measurement = sizing::measure(frame, detection, searched, &params);
                (measurement.clone().map(|measurement| measurement.size), measurement.ok())
            }
            Scale::Reference(reference) => {
                (flat::measure(&color, detection, searched, reference, &params), None)
            }
        };
        if let Some(sketch) = &mut sketch {
            floret_report::annotate(sketch, detection, measurement.as_ref())?;
        }
        let diameter_mm = size.ok().map(|size| size.diameter_m * 1e3);
        if let Some(mm) = diameter_mm.filter(|mm| !mass.range_mm().contains(mm)) {
            tracing::warn!("the mass at {mm:.0} mm is extrapolated from this model: {mass}");
        }
        let columns = SizeColumns::new(size.as_ref().ok(), diameter_mm.map(|mm| mass.mass_g(mm)));
        if arguments.json {
            let line = Line { size: columns, bounds: detection.bounds, reason: size.err() };
            writeln!(out, "{}", serde_json::to_string(&line)?)?;
        } else {
            let [x0, y0, x1, y1] = detection.bounds.into();
            let result =
                size.map_or_else(|reason| format!("cannot tell: {reason}"), |_| columns.describe());
            writeln!(out, "{x0:.0},{y0:.0},{x1:.0},{y1:.0}: {result}")?;
        }
    }
    if let Some((path, sketch)) = arguments.draw.zip(sketch) {
        // Never over a file, which could be the photograph itself.
        let jpeg = sketch.to_jpeg()?;
        fs::File::create_new(&path).and_then(|mut file| file.write_all(&jpeg)).with_context(
            || format!("--draw needs a new file, and cannot create {}", path.display()),
        )?;
    }
    Ok(())
}

fn read_frame(color: ColorImage, depth_path: &Path, camera_path: &Path) -> Result<Frame> {
    let camera = Calibration::read(camera_path)?;
    let lens = camera.lens(color.size_px()).with_context(|| camera_path.display().to_string())?;
    let read = || {
        let depth = decode_depth(&settings::read_picture_file(depth_path)?, camera.depth_unit_m)?;
        anyhow::Ok(Frame::new(Timestamp::default(), color, depth, &lens)?)
    };
    read().with_context(|| depth_path.display().to_string())
}

fn parse_length(text: &str) -> Result<f64> {
    text.parse()
        .ok()
        .filter(|mm| (5.0..=5000.0).contains(mm))
        .context("expected millimetres, from 5 to 5000")
}

fn parse_box(text: &str) -> Result<PixelBox> {
    let numbers =
        text.split(',').map(|number| number.trim().parse().ok().filter(|px: &f32| px.is_finite()));
    let corners: Option<[f32; 4]> =
        numbers.collect::<Option<Vec<_>>>().and_then(|numbers| numbers.try_into().ok());
    let bounds = PixelBox::from(corners.context("expected four numbers, x0,y0,x1,y1")?);
    ensure!(
        bounds.x0 <= bounds.x1 && bounds.y0 <= bounds.y1,
        "give the top left corner first, then the bottom right"
    );
    Ok(bounds)
}
