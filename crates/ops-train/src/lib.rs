//! Ops for optimizers and quantisation.

mod optimizers;

use ferroflow_core::prelude::Registry;

pub fn register(ops: &mut Registry) {
    optimizers::register(ops);
}
