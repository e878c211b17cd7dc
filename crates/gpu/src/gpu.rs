//! One `/device:GPU:N` of a session or an eager context.

use std::any::Any;
use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Weak};

use ferroflow_core::device::DeviceName;
use ferroflow_core::prelude::*;
use ferroflow_proto::DeviceAttributes;
use ferroflow_runtime::accelerator::{Activity, Fused};
use ferroflow_runtime::device::{Device, DeviceInfo};
use parking_lot::Mutex;

use crate::kernels::{MAX_ELEMENTS, Operand, Shader, Storage};
use crate::memory::{Account, Allocation, Elements};
use crate::ops;
use crate::physical::PhysicalGpu;

/// The device's copy of a weight. It is stored with the weight, which may outlive the session, so
/// the session empties it when it ends.
type Mirror = Mutex<Option<Arc<Allocation>>>;

/// A [`Mirror`] as a derived form of its tensor.
#[derive(Default)]
struct KeptMirror(Arc<Mirror>);

impl Form for KeptMirror {
    /// The GPU's memory has a budget of its own.
    fn bytes(&self) -> usize {
        0
    }
}

#[derive(Clone, Copy, Default)]
pub struct Policy {
    /// Whether products of floats may round their operands to TF32.
    pub allows_tf32: bool,
    /// Whether it gets the ops that name no device.
    pub takes_unplaced_ops: bool,
}

/// A session's share of a [`PhysicalGpu`].
pub struct Gpu {
    /// For the kernels that it makes, which hold it.
    this: Weak<Gpu>,
    pub account: Arc<Account>,
    info: DeviceInfo,
    pub policy: Policy,
    mirrors: Mutex<Vec<Weak<Mirror>>>,
}

impl Gpu {
    pub fn new(account: Arc<Account>, attributes: DeviceAttributes, policy: Policy) -> Arc<Gpu> {
        let name = DeviceName::local("GPU", account.index);
        Arc::new_cyclic(|this| Gpu {
            this: this.clone(),
            account,
            info: DeviceInfo::new(name, attributes),
            policy,
            mirrors: Mutex::default(),
        })
    }

    pub fn device(&self) -> &PhysicalGpu {
        &self.account.device
    }

    pub fn launch(&self, shader: &impl Shader) -> Result<()> {
        self.device().launch(shader)
    }

    /// Declines a tensor that is empty, too large, or of a dtype that kernels do not take.
    fn storage(&self, dtype: DType, len: usize) -> Result<Storage> {
        ensure!(
            (1..=MAX_ELEMENTS).contains(&len),
            Unimplemented,
            "the GPU takes no tensor of {len} elements"
        );
        match dtype {
            DType::Float => Ok(Storage::Float),
            DType::Half if self.device().capabilities.has_half => Ok(Storage::Half),
            DType::Bool => Ok(Storage::Bool),
            DType::UInt32 => Ok(Storage::Index),
            _ => bail!(Unimplemented, "the GPU does not compute with {dtype}"),
        }
    }

    /// Where a tensor lies in this device's memory, if it does, and its offset in bytes.
    pub fn place_of<'a>(&self, tensor: &'a Tensor) -> Option<(&'a Arc<Allocation>, usize)> {
        let (memory, offset) = tensor.device_memory()?;
        let Elements(allocation) = (memory as &dyn Any).downcast_ref()?;
        let is_here = Arc::ptr_eq(&allocation.account.device, &self.account.device);
        is_here.then_some((allocation, offset))
    }

    fn copy_in(&self, tensor: &Tensor) -> Result<Arc<Allocation>> {
        let bytes = tensor.bytes()?;
        let allocation = self.account.allocate(tensor.byte_len())?;
        self.device().driver()?.write(allocation.block(), bytes)?;
        Activity::note(self.account.index, |activity| {
            activity.uploaded_bytes += bytes.len()
        });
        Ok(allocation)
    }

    /// A tensor's memory on this device and its offset in bytes, after an upload if it is not
    /// there. A weight is uploaded only once.
    fn resident(&self, tensor: &Tensor) -> Result<(Arc<Allocation>, usize)> {
        // In a forked child, this fails before any lock is taken.
        self.device().driver()?;
        if let Some((allocation, offset)) = self.place_of(tensor) {
            return Ok((allocation.clone(), offset));
        }
        let Some(mirror) = tensor.derived(&[self.device().serial], || Ok(KeptMirror::default()))?
        else {
            return Ok((self.copy_in(tensor)?, 0));
        };

        let mut copy = mirror.0.lock();
        if let Some(allocation) = &*copy {
            return Ok((allocation.clone(), 0));
        }
        let allocation = copy.insert(self.copy_in(tensor)?).clone();

        let mut mirrors = self.mirrors.lock();
        // Pruning only when the list would grow keeps the cost amortised.
        if mirrors.len() == mirrors.capacity() {
            mirrors.retain(|mirror| mirror.strong_count() > 0);
        }
        mirrors.push(Arc::downgrade(&mirror.0));
        Ok((allocation, 0))
    }

    /// A tensor's elements in order, for a kernel to read. A single value on the host goes as a
    /// parameter of the launch, with no upload.
    pub fn read(&self, tensor: &Tensor) -> Result<Operand> {
        let storage = self.storage(tensor.dtype(), tensor.len())?;
        if tensor.len() == 1 && storage != Storage::Index && self.place_of(tensor).is_none() {
            let value = *tensor.cast(DType::Float)?.as_single("")?;
            return Ok(Operand::immediate(value));
        }
        let (allocation, offset) = self.resident(tensor)?;
        let first = offset / tensor.dtype().size();
        Ok(Operand::dense(allocation, storage, first, tensor.len()))
    }

    /// As [`read`](Self::read), repeated to fill a shape.
    pub fn broadcast(&self, tensor: &Tensor, shape: &[usize]) -> Result<Operand> {
        ensure!(
            *Shape::broadcast(tensor.shape(), shape)? == *shape,
            "{tensor} does not broadcast to {shape:?}"
        );
        let strides = tensor.shape().broadcast_strides(shape.len());
        self.read(tensor)?.strided(0, shape, &strides)
    }

    /// A new tensor, whose every element a kernel is to write through the operand.
    pub fn output(&self, dtype: DType, shape: impl Into<Shape>) -> Result<(Tensor, Operand)> {
        let shape = shape.into();
        let len = checked_product(&shape)?;
        let storage = self.storage(dtype, len)?;
        let allocation = self.account.allocate(len * dtype.size())?;
        let tensor = Tensor::on_device(dtype, shape, Box::new(Elements(allocation.clone())))?;
        Ok((tensor, Operand::dense(allocation, storage, 0, len)))
    }

    /// The elements of a tensor, for a kernel to change in place, if they are on this device and
    /// nothing else holds them.
    pub fn take_over(&self, tensor: &mut Tensor) -> Result<Option<Operand>> {
        let storage = self.storage(tensor.dtype(), tensor.len())?;
        let allocation = match self.place_of(tensor) {
            Some((allocation, 0)) if Arc::ptr_eq(&allocation.account, &self.account) => {
                allocation.clone()
            }
            _ => return Ok(None),
        };
        // Replace the tensor, so that no cached copy on the host goes stale. If the old one is
        // shared, it still holds the allocation, beside the new tensor and our own reference.
        let elements = Box::new(Elements(allocation.clone()));
        *tensor = Tensor::on_device(tensor.dtype(), tensor.shape().clone(), elements)?;
        if Arc::strong_count(&allocation) > 2 {
            return Ok(None);
        }
        // Whoever held it last has queued its reads by now, and they run before our write.
        fence(Ordering::Acquire);
        Ok(Some(Operand::dense(allocation, storage, 0, tensor.len())))
    }
}

impl Device for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn takes_unplaced_ops(&self) -> bool {
        self.policy.takes_unplaced_ops
    }

    fn kernel(&self, node: &NodeInfo) -> Option<Box<dyn Kernel>> {
        let run = ops::find(node, self.device().capabilities.has_half)?;
        let gpu = self.this.upgrade()?;
        Some(Box::new(move |cx: &mut Context| {
            cx.set_outputs(run(&gpu, cx)?)
        }))
    }

    fn run_fused(&self, work: Fused) -> Result<Tensor> {
        ops::run_fused(self, work)
    }

    fn upload(&self, tensor: &Tensor) -> Result<Tensor> {
        if self
            .place_of(tensor)
            .is_some_and(|(allocation, _)| allocation.account.index == self.index())
        {
            return Ok(tensor.clone());
        }
        ensure!(
            !tensor.is_empty(),
            Unimplemented,
            "an empty tensor has nothing to copy"
        );
        let mut tensor = tensor.to_host()?;
        tensor.normalize_bools()?;
        let elements = Box::new(Elements(self.copy_in(&tensor)?));
        Tensor::on_device(tensor.dtype(), tensor.shape().clone(), elements)
    }

    fn flush(&self) -> Result<()> {
        match self.device().driver() {
            Ok(driver) => driver.flush(),
            // A forked child has queued nothing.
            Err(_) => Ok(()),
        }
    }

    fn finish(&self) -> Result<()> {
        match self.device().driver() {
            Ok(driver) => driver.finish(),
            Err(_) => Ok(()),
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if self.device().driver().is_ok() {
            for mirror in self.mirrors.get_mut().iter().filter_map(Weak::upgrade) {
                *mirror.lock() = None;
            }
            self.account.close();
        }
    }
}
