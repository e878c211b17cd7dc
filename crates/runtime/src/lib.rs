//! The planner and the executor.

mod ops;

pub use ops::registry;
