//! Ops for sparse tensors, ragged tensors and sets.

use ferroflow_core::prelude::Registry;

pub fn register(_ops: &mut Registry) {}
