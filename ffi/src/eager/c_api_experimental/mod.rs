//! More of eager execution: executors, cancellation, custom devices and metrics.

pub mod cancellation;
pub mod context;
pub mod custom_device;
pub mod executor;
pub mod handle;
pub mod monitoring;
pub mod op;
pub mod unimplemented;
