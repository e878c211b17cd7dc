//! Ops for elementwise maths, reductions, scans and segments.

mod cast;
mod elementwise;
mod precision;
mod reduce;
mod sequence;

use ferroflow_core::prelude::Registry;

pub fn register(ops: &mut Registry) {
    cast::register(ops);
    elementwise::register(ops);
    reduce::register(ops);
    sequence::register(ops);
}
