//! Ops for the datasets and iterators of tf.data, and for optionals.

mod optional;

use ferroflow_core::prelude::Registry;

pub fn register(ops: &mut Registry) {
    optional::register(ops);
}
