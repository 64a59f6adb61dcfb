//! The text files that people and other tools write.

#[path = "../../crates/floret-detect/src/classes.rs"]
mod classes;

use anyhow::{Context, Result};
use floret_core::camera::Intrinsics;
use floret_core::image::{ColorEncoding, ColorImage, DepthImage, Frame};
use floret_core::observation::Guidance;
use floret_core::params::{Params, Value};
use floret_core::time::Timestamp;
use floret_eval::comparison::{Listed, compare};
use floret_eval::mot::{Tally, Tracks};
use floret_eval::table::{self, Table};
use floret_pipeline::calibration::Calibration;
use floret_pipeline::parameter_file::{self, ParameterFile};
use floret_pipeline::{Perception, settings};

use crate::{assert_finite, scratch};

/// As a `--set`, and as a file.
pub fn parameters(data: &[u8]) -> Result<()> {
    let check = |changes| {
        let params = Params::default().with(changes)?;
        params.values().for_each(|(_, value)| check_value(&value));
        anyhow::Ok(())
    };
    let set = settings::parse_change(&String::from_utf8_lossy(data));
    drop(set.and_then(|change| check(vec![change])));
    let files = [ParameterFile::read(&scratch::file("params.yaml", data))?];
    let nodes = parameter_file::nodes(&files);
    nodes.iter().try_for_each(|node| check(parameter_file::changes(&files, node)?.concat()))
}

fn check_value(value: &Value) {
    match value {
        Value::Number(number) => assert_finite([*number]),
        Value::List(items) => items.iter().for_each(check_value),
        _ => {}
    }
}

pub fn calibration(data: &[u8]) -> Result<()> {
    let calibration = Calibration::read(&scratch::file("camera.yaml", data))?;
    assert_finite([calibration.depth_unit_m]);
    for view in &calibration.views {
        view.describe();
        for eye in [&view.left].into_iter().chain(&view.right) {
            assert_finite([&eye.k[..], &eye.d, &eye.r, &eye.p].concat());
        }
    }
    let lens = calibration.lens([1280, 720])?;
    assert_finite([lens.focal_px(), lens.centre_px()].concat());
    Ok(())
}

/// As MOTChallenge rows, a sheet of strikes, and a sheet of heads.
pub fn sheet(data: &[u8]) -> Result<()> {
    use table::{AHEAD_MM, HIDDEN_FRACTION, ID, LEFT_MM, MASS_G, SPEED_M_PER_S, X_M};
    let text = String::from_utf8_lossy(data);
    if let Ok(tracks) = Tracks::parse(&text) {
        let metrics = Tally::new(&tracks, &tracks)?.metrics();
        assert_finite([metrics.hota, metrics.localisation, metrics.mota, metrics.idf1]);
    }
    let table = Table::of_strikes(&text).or_else(|_| Table::parse(&text))?;
    for quantity in [AHEAD_MM, HIDDEN_FRACTION, ID, LEFT_MM, MASS_G, SPEED_M_PER_S, X_M] {
        assert_finite(table.optional(&quantity).into_iter().flatten().flatten());
    }
    assert_finite(table.diameters_mm()?.into_iter().flatten());
    let heads = Listed::all(&table)?;
    compare(&heads, &heads);
    Ok(())
}

/// The first byte chooses a mass model, saved detections, or a model's class names.
pub fn stored(data: &[u8]) -> Result<()> {
    let (kind, content) = data.split_first().context("empty")?;
    [mass_model, detections, class_names][usize::from(kind % 3)](content)
}

fn mass_model(data: &[u8]) -> Result<()> {
    let mut params = Params::default();
    params.mass.model = scratch::file("mass.json", data).display().to_string();
    let model = settings::mass_model(&params)?;
    assert_finite([15.0, 100.0, 450.0].map(|mm| model.mass_g(mm)));
    Ok(())
}

fn detections(data: &[u8]) -> Result<()> {
    const SIZE_PX: [u32; 2] = [48, 32];
    let mut params = Params::default();
    params.motion.use_pictures = false;
    let mut perception = Perception::from_saved(&params, &scratch::file("saved.jsonl", data))?;
    let color = ColorImage::packed(SIZE_PX, ColorEncoding::Rgb8, [60, 120, 70].repeat(48 * 32))?;
    let depth = DepthImage::from_millimetres(SIZE_PX, &[300; 48 * 32])?;
    let frame = Frame::new(Timestamp::from_nanos(1), color, depth, &Intrinsics::assumed(SIZE_PX)?)?;
    let guidance = Guidance { has_odometry: true, is_sideways: data.len().is_multiple_of(2) };
    for found in perception.perceive(frame, guidance)?.detections {
        let boxes = found.mask.map(|mask| mask.bounds).into_iter().chain([found.bounds]);
        assert_finite(boxes.flat_map(<[f32; 4]>::from).chain([found.score]));
    }
    Ok(())
}

fn class_names(data: &[u8]) -> Result<()> {
    classes::faster_rcnn_class_count(data);
    let named = serde_saphyr::from_slice(data).map(classes::Classes::named);
    let classes = named.unwrap_or(classes::Classes::Unnamed);
    classes.head_name(0, classes.count().unwrap_or(data.len()));
    Ok(())
}
