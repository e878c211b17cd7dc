//! The ops that are part of the runtime: sources, control flow and calls.

mod calls;
mod control_flow;
pub(crate) mod rendezvous;
mod sources;

use ferroflow_core::kernel::Registry;

pub(crate) use self::calls::{function_kernel, runs_functions};

pub(crate) fn register(ops: &mut Registry) {
    calls::register(ops);
    control_flow::register(ops);
    rendezvous::register(ops);
    sources::register(ops);
}
