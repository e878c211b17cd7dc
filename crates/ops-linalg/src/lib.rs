//! Ops for linear algebra.

use ferroflow_core::prelude::Registry;

pub fn register(_ops: &mut Registry) {}
