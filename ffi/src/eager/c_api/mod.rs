//! Eager execution: ops and functions that run one at a time, without a graph.
//!
//! The conventions of `c_api.h` hold here too. Handles keep their tensors alive, and ops keep their inputs and their
//! context alive, so these objects can be deleted in any order.

pub mod attributes;
pub mod context;
pub mod handle;
pub mod op;

use std::sync::Arc;

use ferroflow_tensor::Result;

use crate::guard::guard;
use crate::pointers::shared;

/// cbindgen:ignore
pub type TFE_Context = ferroflow_eager::Context;

/// cbindgen:ignore
pub type TFE_TensorHandle = ferroflow_eager::TensorHandle;

/// cbindgen:ignore
pub type TFE_Op = ferroflow_eager::Op;

/// Hands C a share in a context or a handle.
#[inline]
pub(crate) fn give<T>(object: Arc<T>) -> *mut T {
    Arc::into_raw(object).cast_mut()
}

/// The address by which C knows a context or a handle, without a share in it.
pub(crate) fn lend<T>(object: &Arc<T>) -> *mut T {
    Arc::as_ptr(object).cast_mut()
}

/// Takes over the share that C has.
#[inline]
pub(crate) unsafe fn take<T>(object: *const T, name: &str) -> Result<Arc<T>> {
    shared(object, name)?;
    Ok(Arc::from_raw(object))
}

/// Another share in what C passed.
#[inline]
pub(crate) unsafe fn retain<T>(object: *const T, name: &str) -> Result<Arc<T>> {
    shared(object, name)?;
    Arc::increment_strong_count(object);
    Ok(Arc::from_raw(object))
}

/// The body of a deleter.
#[inline]
unsafe fn release<T>(object: *const T) {
    if !object.is_null() {
        guard(None, (), || take(object, "").map(drop));
    }
}
