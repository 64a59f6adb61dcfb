//! The checks of a rig that need no running system.

use anyhow::{Context, Result};
use floret_core::camera::Intrinsics;
use floret_core::mount::TYPICAL_CROWN_Z_M;
use floret_core::params::{CameraSource, Device, Params};
use floret_detect::{DetectError, Detector};
use floret_pipeline::calibration::Calibration;
use floret_pipeline::checks::{Check, Verdict};
use floret_pipeline::{Event, Inlet, cameras, settings};

use crate::advice::Advice;

pub fn checks(params: &Params) -> Vec<Check> {
    let mut checks = detector(params);
    checks.push(Check::of("files", files(params)));
    checks.push(Check::of("calibration", calibration(params)));
    checks
}

fn detector(params: &Params) -> Vec<Check> {
    let runtime = Check::of("runtime", floret_detect::runtime_in_use().map_err(Into::into));
    if runtime.verdict == Verdict::Fail {
        return vec![
            runtime,
            Verdict::Note.on("model", "not checked, nor the GPU, until the runtime loads"),
        ];
    }
    let load = |device: Device| {
        let mut params = params.clone();
        params.detector.device = device;
        Detector::new(&params)
    };
    let (asked, mut loaded) = (params.detector.device, None);
    let gpu = match asked {
        Device::Cpu => Verdict::Ok.on("GPU", "not asked for"),
        _ => match load(if asked == Device::Auto { Device::Cuda } else { asked }) {
            Ok(detector) => {
                Verdict::Ok.on("GPU", format!("{} works", loaded.insert(detector).info().device))
            }
            Err(DetectError::Device { cause, .. }) if asked == Device::Auto => {
                Verdict::Note.on("GPU", format!("the CPU will be used, since {cause}"))
            }
            Err(error @ DetectError::Device { .. }) => Verdict::Fail.on("GPU", error),
            Err(_) => Verdict::Note.on("GPU", "not checked until the model loads"),
        },
    };
    let model = loaded.map_or_else(|| load(Device::Cpu), Ok).map(|detector| {
        let (info, ms) = (detector.info(), detector.last_inference().as_secs_f64() * 1e3);
        format!("{} runs on {} in {ms:.1} ms", info.name, info.device)
    });
    vec![runtime, gpu, Check::of("model", model.map_err(Into::into))]
}

fn files(params: &Params) -> Result<String> {
    settings::exclusion(params)?;
    Ok(format!("the mass model is {}", settings::mass_model(params)?))
}

fn calibration(params: &Params) -> Result<String> {
    let Some(file) = Calibration::of(&params.camera)? else {
        return Ok("the camera's own is used".into());
    };
    let views: Vec<String> = file.views.iter().map(|view| view.describe()).collect();
    Ok(views.join("; "))
}

pub fn camera(params: &Params) -> Check {
    let sample = || {
        let shot = cameras::open(params)?.shoot()?.context("it holds no frame")?;
        let mut inlet = Inlet::new(params)?;
        let mut events = Vec::new();
        for message in shot.messages {
            inlet.accept(Default::default(), message, &mut events)?;
        }
        let has_frame = events.iter().any(|event| matches!(event, Event::Frame(_)));
        let [width, height] = inlet.size_px().filter(|_| has_frame).context(cameras::NO_SCALE)?;
        Ok(format!(
            "{} gives {width}x{height} images",
            if params.camera.device.0.is_empty() { "the webcam" } else { &params.camera.device.0 }
        ))
    };
    match params.camera.source {
        CameraSource::Topics => {
            Verdict::Note.on("camera", "it comes over ROS; add --live to check it")
        }
        CameraSource::RealSense if !cameras::is_recorded(params) => {
            Check::of("camera", cameras::check_realsense(params))
        }
        _ => Check::of("camera", sample()),
    }
}

/// `lens` is the one that was seen at work, if any was.
pub fn advice(params: &Params, lens: Option<Intrinsics>, speed_m_per_s: f64) -> Result<Vec<Check>> {
    let asked_px = [params.camera.width_px as u32, params.camera.height_px as u32];
    let from_file = || Calibration::of(&params.camera).ok()??.lens(asked_px).ok();
    let (lens, whose) = match lens.or_else(from_file) {
        Some(lens) => (lens, "this camera"),
        // A usual webcam sees as much as a D435 does.
        None => (Intrinsics::assumed(asked_px)?, "a D435 or a webcam"),
    };
    let Advice { lowest_m, highest_m, longest_exposure_s } =
        Advice::new(&lens, params, speed_m_per_s);
    let setting =
        format!("{whose} at {:.0} fps and {:.1} km/h", params.camera.rate_hz, speed_m_per_s * 3.6);
    let heights = format!(
        "over crowns at {TYPICAL_CROWN_Z_M} m, mount {setting} from {lowest_m:.2} to {highest_m:.2} m high, the lower the better"
    );
    let mount = match params.mount.height_m {
        _ if lowest_m > highest_m => Verdict::Warn.on("mount", format!("no height suits {setting}; drive slower, or raise the frame rate, the image size or roi.width_fraction")),
        Some(m) if (lowest_m - 0.005..=highest_m + 0.005).contains(&m) => Verdict::Ok.on("mount", format!("{m:.2} m will do: {heights}")),
        Some(m) => Verdict::Warn.on("mount", format!("it is {m:.2} m high; {heights}")),
        None => Verdict::Warn.on("mount", format!("it is not set, so the node arms only if TF gives it; {heights}, and run `floret calibrate mount`")),
    };
    let longest_ms = longest_exposure_s * 1e3;
    let limit = format!("keep it to {longest_ms:.1} ms or less at {:.1} km/h", speed_m_per_s * 3.6);
    let exposure = match params.camera.exposure_ms {
        Some(ms) if ms <= longest_ms => {
            Verdict::Ok.on("exposure", format!("{ms} ms will do: {limit}"))
        }
        Some(ms) => Verdict::Warn
            .on("exposure", format!("{ms} ms will blur; {limit}, and add light or gain")),
        None => Verdict::Note
            .on("exposure", format!("{limit}, in the driver or with camera.exposure_ms")),
    };
    Ok(vec![mount, exposure])
}
