//! Ops for checkpoints, files and summaries.

use ferroflow_core::prelude::Registry;

pub fn register(_ops: &mut Registry) {}
