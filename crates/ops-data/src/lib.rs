//! Ops for datasets and iterators.

use ferroflow_core::prelude::Registry;

pub fn register(_ops: &mut Registry) {}
