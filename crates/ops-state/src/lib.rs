//! Ops for variables, lists, tables and queues.

use ferroflow_core::prelude::Registry;

pub fn register(_ops: &mut Registry) {}
