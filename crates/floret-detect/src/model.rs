//! A model's bytes, and the name that they go by.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use floret_core::params::Device;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::DetectError;

const STARTER_INT8: &[u8] = include_bytes!("../../../models/broccoli-int8.onnx");
const STARTER_HALF: &[u8] = include_bytes!("../../../models/broccoli-half.onnx");
/// The most that one protocol buffer can hold.
const MAX_BYTES: u64 = 2 << 30;

/// Which model ran, and where.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelInfo {
    pub name: String,
    pub sha256: String,
    pub device: String,
}

pub struct ModelFile {
    pub name: String,
    pub bytes: Cow<'static, [u8]>,
    /// Where weights that are stored apart are looked for.
    pub folder: Option<PathBuf>,
    sha256: String,
}

impl ModelFile {
    /// An empty `path` is the starter model that suits the device.
    pub fn read(path: &str, device: Device) -> Result<Self, DetectError> {
        match (path, device) {
            ("", Device::Cpu) => Ok(Self::new("built-in broccoli-int8.onnx", STARTER_INT8, &[])),
            ("", _) => Ok(Self::new("built-in broccoli-half.onnx", STARTER_HALF, &[])),
            _ => Self::from_disk(path).map_err(|error| DetectError::Model {
                name: path.into(),
                cause: error.to_string(),
            }),
        }
    }

    fn from_disk(path: &str) -> std::io::Result<Self> {
        if std::fs::metadata(path)?.len() > MAX_BYTES {
            return Err(std::io::Error::other("it is larger than 2 GiB"));
        }
        // PyTorch and Optimum put the weights beside the graph, under these names.
        let beside = [".data", "_data"].map(|ending| std::fs::read(format!("{path}{ending}")));
        let weights = beside.into_iter().find_map(Result::ok).unwrap_or_default();
        let folder = std::path::absolute(path)?.parent().map(Path::to_path_buf);
        Ok(Self { folder, ..Self::new(path, std::fs::read(path)?, &weights) })
    }

    fn new(name: &str, bytes: impl Into<Cow<'static, [u8]>>, weights: &[u8]) -> Self {
        let bytes = bytes.into();
        let digest = Sha256::new().chain_update(&bytes).chain_update(weights).finalize();
        let sha256 = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        Self { name: name.into(), bytes, folder: None, sha256 }
    }

    pub fn info(&self, device: Device) -> ModelInfo {
        let (name, sha256) = (self.name.clone(), self.sha256.clone());
        ModelInfo { name, sha256, device: device.to_string() }
    }

    /// TensorRT's own key leaves out the weights, so a retrained model of the same name would get
    /// the old engine.
    pub fn engine_folder(&self, cache: &Path) -> PathBuf {
        cache.join("floret/tensorrt").join(&self.sha256)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn f37_new_bytes_under_the_same_name_get_an_engine_folder_of_their_own() {
        let folder = |name: &str, graph: &[u8], weights: &[u8]| {
            ModelFile::new(name, graph.to_vec(), weights).engine_folder(Path::new("cache"))
        };
        let first = folder("best.onnx", b"graph", b"weights");
        assert_eq!(first, folder("renamed.onnx", b"graph", b"weights"));
        assert_ne!(first, folder("best.onnx", b"other graph", b"weights"));
        assert_ne!(first, folder("best.onnx", b"graph", b"other weights"));
    }
}
