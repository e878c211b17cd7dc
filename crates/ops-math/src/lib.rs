//! Ops for elementwise maths, reductions, scans and segments.

use ferroflow_core::prelude::Registry;

pub fn register(_ops: &mut Registry) {}
