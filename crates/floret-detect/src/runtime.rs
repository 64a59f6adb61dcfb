//! Loads ONNX Runtime, and opens a model on the device that was asked for.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::OnceLock;

use floret_core::params::{self, Device};
use ort::environment::Environment;
use ort::ep::{CUDA, TensorRT};
use ort::session::Session;
use ort::session::builder::SessionBuilder;

use crate::DetectError;
use crate::model::ModelInfo;

const STARTER_INT8: &[u8] = include_bytes!("../../../models/broccoli-int8.onnx");
const STARTER_FLOAT: &[u8] = include_bytes!("../../../models/broccoli-float.onnx");

pub fn open(settings: &params::Detector) -> Result<(Session, ModelInfo), DetectError> {
    let environment = environment()?;
    let (opened, why) = match settings.device {
        Device::Auto => match open_on(environment, Device::Cuda, settings) {
            Ok(opened) => (opened, ", chosen by auto"),
            Err(DetectError::Device { cause, .. }) => {
                tracing::debug!("CUDA cannot be used: {cause}");
                (
                    open_on(environment, Device::Cpu, settings)?,
                    ", chosen by auto as CUDA cannot be used",
                )
            }
            Err(error) => return Err(error),
        },
        device => (open_on(environment, device, settings)?, ""),
    };
    tracing::info!("detector: {} on {}{why}", opened.1.name, opened.1.device);
    Ok(opened)
}

/// ONNX Runtime allows one for each process.
fn environment() -> Result<&'static Environment, DetectError> {
    static LOADED: OnceLock<Result<Environment, String>> = OnceLock::new();
    let path =
        PathBuf::from(std::env::var_os("ORT_DYLIB_PATH").unwrap_or("libonnxruntime.so".into()));
    let loaded = LOADED.get_or_init(|| {
        let builder = ort::init_from(&path).map_err(|error| error.to_string())?;
        builder.with_telemetry(false).build().map_err(|error| error.to_string())
    });
    loaded.as_ref().map_err(|cause| DetectError::Runtime { path, cause: cause.clone() })
}

fn open_on(
    environment: &Environment,
    device: Device,
    settings: &params::Detector,
) -> Result<(Session, ModelInfo), DetectError> {
    let mut builder = builder(environment, device, settings.threads)
        .map_err(|error| DetectError::Device { device, cause: error.to_string() })?;
    let refusal = |name: &str, cause: String| DetectError::Model { name: name.into(), cause };
    let (name, bytes): (&str, Cow<[u8]>) = match (settings.model.as_str(), device) {
        ("", Device::Cpu) => ("built-in broccoli-int8.onnx", STARTER_INT8.into()),
        ("", _) => ("built-in broccoli-float.onnx", STARTER_FLOAT.into()),
        (path, _) => {
            (path, std::fs::read(path).map_err(|error| refusal(path, error.to_string()))?.into())
        }
    };
    let session =
        builder.commit_from_memory(&bytes).map_err(|error| refusal(name, error.to_string()))?;
    Ok((session, ModelInfo::new(name, &bytes, device)))
}

fn builder(
    environment: &Environment,
    device: Device,
    threads: usize,
) -> ort::Result<SessionBuilder> {
    // Without `error_on_failure`, ort falls back to the CPU and says nothing.
    let cuda = || CUDA::default().build().error_on_failure();
    let providers = match device {
        Device::TensorRt => vec![TensorRT::default().build().error_on_failure(), cuda()],
        Device::Cuda => vec![cuda()],
        Device::Cpu | Device::Auto => Vec::new(),
    };
    Ok(Session::builder(environment)?
        .with_execution_providers(providers)?
        .with_intra_threads(threads)?
        // Between frames, the workers sleep and leave the cores to the rest of the machine.
        .with_config_entry("session.force_spinning_stop", "1")?
        // Avoids int8 overflow on CPUs without VNNI, and costs the others nothing.
        .with_precise_qmm()?)
}
