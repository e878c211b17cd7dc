//! The planner and the executor, and the sessions that put them to work.

mod builtin;
mod compiler;
mod devices;
mod exec;
mod ops;
mod partial_run;
pub mod plan;
pub mod rendezvous;
mod session;

pub use compiler::Compiler;
pub use devices::{local_devices, shared_pool};
pub use ops::{decode_variant, registry};
pub use partial_run::{Ledger, PartialRun};
pub use session::{Session, SharedGraph, Signature};
