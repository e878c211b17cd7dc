//! Ops for images.

use ferroflow_core::prelude::Registry;

pub fn register(_ops: &mut Registry) {}
