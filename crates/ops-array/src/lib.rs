//! Ops for moving, slicing, gathering and scattering elements.

mod arguments;
mod broadcast;
mod copy;
mod diagnostics;
mod fill;
mod gather;
mod join;
mod nonzero;
mod pad;
mod pieces;
mod reshape;
mod slice;
mod split;
mod strided_slice;
mod summary;
mod transpose;

use ferroflow_core::prelude::Registry;

pub fn register(ops: &mut Registry) {
    broadcast::register(ops);
    diagnostics::register(ops);
    fill::register(ops);
    gather::register(ops);
    join::register(ops);
    nonzero::register(ops);
    pad::register(ops);
    reshape::register(ops);
    slice::register(ops);
    split::register(ops);
    strided_slice::register(ops);
    transpose::register(ops);
}
