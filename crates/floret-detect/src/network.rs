//! Feeds a picture to a session in the types that it takes, and hands back floats.

use std::borrow::Cow;

use floret_core::params::Device;
use half::f16;
use half::slice::HalfFloatSliceExt;
use ort::session::{Session, SessionInputValue};
use ort::value::{
    DynTensor, DynTensorValueType, Outlet, Tensor, TensorElementType, TensorRef, ValueType,
};

use crate::bound::Bound;
use crate::letterbox::Letterbox;
use crate::model::ModelFile;
use crate::{DetectError, runtime};

/// A size that comes this often in a row is a camera's, and worth the time that a capture takes.
const RUNS_BEFORE_CAPTURE: usize = 3;

pub struct Output<'a> {
    pub name: &'a str,
    pub shape: Vec<usize>,
    pub is_integer: bool,
    pub values: Cow<'a, [f32]>,
}

pub struct Network {
    session: Session,
    /// Kept while a CUDA graph may yet be made of it.
    capturable: Option<ModelFile>,
    captured: Option<([usize; 2], Bound)>,
    /// The last input size, and how often in a row it has come.
    streak: ([usize; 2], usize),
}

impl Network {
    pub fn new(session: Session, file: ModelFile, device: Device, fixed_shapes: bool) -> Self {
        let capturable = (device == Device::Cuda && fixed_shapes).then_some(file);
        Self { session, capturable, captured: None, streak: ([0, 0], 0) }
    }

    pub fn warm_up_runs(&self) -> usize {
        if self.capturable.is_some() { RUNS_BEFORE_CAPTURE } else { 1 }
    }

    /// A capture takes seconds, which a row that is being cut does not have.
    pub fn capture_no_more(&mut self) {
        self.capturable = None;
    }

    pub fn is_captured(&self, letterbox: &Letterbox) -> bool {
        self.captured.as_ref().is_some_and(|(size_px, _)| *size_px == letterbox.input_px())
    }

    pub fn run<T>(
        &mut self,
        letterbox: &Letterbox,
        read: impl FnOnce(&[Output]) -> T,
    ) -> Result<T, DetectError> {
        let size_px = letterbox.input_px();
        let earlier = if self.streak.0 == size_px { self.streak.1 } else { 0 };
        self.streak = (size_px, earlier.saturating_add(1));
        let outlet = &self.session.inputs()[0];
        let shape = [1, 3, size_px[1], size_px[0]];
        let shape = &shape[4 - declared_shape(outlet).len()..];
        let (owned, borrowed);
        let picture: &DynTensor =
            if outlet.dtype().tensor_type() == Some(TensorElementType::Float16) {
                let mut values = vec![f16::ZERO; letterbox.tensor().len()];
                values.convert_from_f32_slice(letterbox.tensor());
                owned = Tensor::from_array((shape, values))?.upcast();
                &owned
            } else if self.capturable.is_some() || self.captured.is_some() {
                // ort deadlocks when it copies a borrowed tensor to another device.
                owned = Tensor::from_array((shape, letterbox.tensor().to_vec()))?.upcast();
                &owned
            } else {
                borrowed = TensorRef::from_array_view((shape, letterbox.tensor()))?;
                &borrowed.upcast_ref()
            };

        if let Some((_, bound)) = self.captured.as_mut().filter(|(at_px, _)| *at_px == size_px) {
            let outputs = bound.run(picture)?.iter().map(|(name, tensor)| floats(name, tensor));
            return Ok(read(&outputs.collect::<Result<Vec<_>, _>>()?));
        }

        let sizes = free_sizes(outlet, shape);
        let mut inputs: Vec<SessionInputValue> = vec![picture.view().into()];
        for mask in &self.session.inputs()[1..] {
            inputs.push(all_valid(mask, size_px)?.into());
        }
        let results = self.session.run(&inputs[..])?;
        if let (Some(file), RUNS_BEFORE_CAPTURE) = (&self.capturable, self.streak.1) {
            let capture = || -> Result<Bound, DetectError> {
                let session = runtime::open(file, Device::Cuda, 1, Some(&sizes))?;
                let mut bound = Bound::new(session, picture, &results)?;
                bound.run(picture)?;
                Ok(bound)
            };
            match capture() {
                Ok(bound) => self.captured = Some((size_px, bound)),
                Err(error) => {
                    tracing::warn!("this model cannot run as a CUDA graph, so is slower: {error}");
                    self.capturable = None;
                }
            }
        }
        let tensors = results
            .keys()
            .map(|name| Ok((name, results[name].view().downcast::<DynTensorValueType>()?)));
        let tensors = tensors.collect::<ort::Result<Vec<_>>>()?;
        let outputs = tensors.iter().map(|(name, tensor)| floats(name, tensor));
        Ok(read(&outputs.collect::<Result<Vec<_>, _>>()?))
    }
}

/// A free dimension is -1.
pub fn declared_shape(outlet: &Outlet) -> &[i64] {
    outlet.dtype().tensor_shape().map_or(&[], |shape| shape)
}

/// The names of an input's free dimensions, with their sizes in `shape`.
fn free_sizes(outlet: &Outlet, shape: &[usize]) -> Vec<(String, i64)> {
    let ValueType::Tensor { dimension_symbols, .. } = outlet.dtype() else { return Vec::new() };
    let named = dimension_symbols.iter().zip(shape).filter(|(name, _)| !name.is_empty());
    named.map(|(name, size)| (name.clone(), *size as i64)).collect()
}

/// DETR's second input marks the pixels that are not padding.
fn all_valid(mask: &Outlet, [width, height]: [usize; 2]) -> ort::Result<Tensor<i64>> {
    let sizes = declared_shape(mask).iter().zip([1, height, width]);
    let shape: Vec<_> =
        sizes.map(|(fixed, free)| usize::try_from(*fixed).unwrap_or(free)).collect();
    let ones = vec![1; shape.iter().product()];
    Tensor::from_array((shape, ones))
}

fn floats<'a>(name: &'a str, tensor: &'a DynTensor) -> ort::Result<Output<'a>> {
    let values = match tensor.data_type() {
        TensorElementType::Float16 => tensor.try_extract_tensor::<f16>()?.1.to_f32_vec().into(),
        TensorElementType::Int64 => {
            tensor.try_extract_tensor::<i64>()?.1.iter().map(|value| *value as f32).collect()
        }
        _ => tensor.try_extract_tensor::<f32>()?.1.into(),
    };
    let shape = tensor.shape().iter().map(|size| *size as usize).collect();
    Ok(Output { name, shape, is_integer: *tensor.data_type() == TensorElementType::Int64, values })
}
