//! Loads ONNX Runtime, and opens a model on one device.

use std::path::PathBuf;
use std::sync::OnceLock;

use floret_core::params::Device;
use ort::environment::Environment;
use ort::ep::cuda::ConvAlgorithmSearch;
use ort::ep::{CUDA, ExecutionProviderDispatch, TensorRT};
use ort::session::Session;
use ort::session::builder::{AutoDevicePolicy, SessionBuilder};

use crate::DetectError;
use crate::model::ModelFile;

/// Fails if the runtime or its provider for `device` is missing, before any model is read.
pub fn check(device: Device) -> Result<(), DetectError> {
    let providers = match device {
        Device::TensorRt => vec![TensorRT::default().build().error_on_failure()],
        Device::Cuda => vec![cuda(false)],
        Device::Cpu | Device::Auto => return Ok(()),
    };
    let registered = Session::builder(environment()?)?.with_execution_providers(providers);
    registered.map(drop).map_err(|error| DetectError::Device { device, cause: error.to_string() })
}

/// Loads it, and says which library it is.
pub fn runtime_in_use() -> Result<String, DetectError> {
    environment()?;
    Ok(format!("ONNX Runtime loads from {}", library().display()))
}

fn library() -> PathBuf {
    std::env::var_os("ORT_DYLIB_PATH").unwrap_or("libonnxruntime.so".into()).into()
}

/// With `captured_sizes`, the graph's free dimensions are fixed at those sizes, so that all that
/// follows from them is computed once, and the rest is recorded as a CUDA graph.
pub fn open(
    file: &ModelFile,
    device: Device,
    threads: usize,
    captured_sizes: Option<&[(String, i64)]>,
) -> Result<Session, DetectError> {
    let providers = match device {
        Device::TensorRt => vec![tensorrt(file)?, cuda(false)],
        Device::Cuda => vec![cuda(captured_sizes.is_some())],
        Device::Cpu | Device::Auto => Vec::new(),
    };
    let mut builder = builder(environment()?, file, threads, captured_sizes.unwrap_or_default())?
        .with_execution_providers(providers)
        .map_err(|error| DetectError::Device { device, cause: error.to_string() })?;
    builder
        .commit_from_memory(&file.bytes)
        .map_err(|error| DetectError::Model { name: file.name.clone(), cause: error.to_string() })
}

/// ONNX Runtime allows one for each process.
fn environment() -> Result<&'static Environment, DetectError> {
    static LOADED: OnceLock<Result<Environment, String>> = OnceLock::new();
    let path = library();
    let loaded = LOADED.get_or_init(|| {
        let builder = ort::init_from(&path).map_err(|error| error.to_string())?;
        let environment =
            builder.with_telemetry(false).build().map_err(|error| error.to_string())?;
        // 1.22 loads, but lists no device on Linux, and then cannot open a model.
        let has_device = environment.devices().next().is_some();
        has_device.then_some(environment).ok_or("it is too old to find the CPU".into())
    });
    loaded.as_ref().map_err(|cause| DetectError::Runtime { path, cause: cause.clone() })
}

fn builder(
    environment: &Environment,
    file: &ModelFile,
    threads: usize,
    sizes: &[(String, i64)],
) -> ort::Result<SessionBuilder> {
    let mut builder = Session::builder(environment)?
        // This applies only where no provider is named.
        .with_auto_device(AutoDevicePolicy::PreferCPU)?
        .with_intra_threads(threads)?
        // Between frames, the workers sleep and leave the cores to the rest of the machine.
        .with_config_entry("session.force_spinning_stop", "1")?
        // Avoids int8 overflow on CPUs without VNNI, and costs the others nothing.
        .with_precise_qmm()?;
    if let Some(folder) = &file.folder {
        let key = "session.model_external_initializers_file_folder_path";
        builder = builder.with_config_entry(key, folder.to_string_lossy())?;
    }
    for (name, size) in sizes {
        builder = builder.with_dimension_override(name, *size)?;
    }
    Ok(builder)
}

/// Without `error_on_failure`, ort falls back to the CPU and says nothing.
fn cuda(graph: bool) -> ExecutionProviderDispatch {
    CUDA::default()
        .with_cuda_graph(graph)
        .with_prefer_nhwc(true)
        // It compiles kernels, which is worth the wait only for a size that will stay.
        .with_fuse_conv_bias(graph)
        .with_conv_algorithm_search(ConvAlgorithmSearch::Heuristic)
        .build()
        .error_on_failure()
}

fn tensorrt(file: &ModelFile) -> Result<ExecutionProviderDispatch, DetectError> {
    let refusal = |cause: String| DetectError::Device { device: Device::TensorRt, cause };
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .ok_or_else(|| refusal("its engines need a folder; set XDG_CACHE_HOME".into()))?;
    let folder = file.engine_folder(&cache);
    std::fs::create_dir_all(&folder)
        .map_err(|error| refusal(format!("{}: {error}; set XDG_CACHE_HOME", folder.display())))?;
    Ok(TensorRT::default()
        .with_fp16(true)
        .with_engine_cache(true)
        .with_engine_cache_path(folder.display())
        .build()
        .error_on_failure())
}
