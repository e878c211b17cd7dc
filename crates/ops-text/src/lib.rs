//! Ops for strings and parsing.

use ferroflow_core::prelude::Registry;

pub fn register(_ops: &mut Registry) {}
