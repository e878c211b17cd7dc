//! The planner and the executor, and the sessions that put them to work.

mod builtin;
mod compiler;
mod devices;
mod exec;
mod ops;
mod partial_run;
pub mod plan;
mod session;

pub use compiler::Compiler;
pub use devices::{local_devices, shared_pool};
pub use ops::registry;
pub use partial_run::PartialRun;
pub use session::{Session, SharedGraph, Signature};
