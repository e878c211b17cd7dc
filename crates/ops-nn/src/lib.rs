//! Ops for convolution, pooling, matrix products, normalisation and losses.

use ferroflow_core::prelude::Registry;

pub fn register(_ops: &mut Registry) {}
