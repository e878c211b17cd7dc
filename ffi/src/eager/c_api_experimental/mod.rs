//! More of eager execution: executors, cancellation, clusters, custom devices and metrics.

pub mod cancellation;
pub mod cluster;
pub mod context;
pub mod custom_device;
pub mod executor;
pub mod handle;
pub mod monitoring;
pub mod op;
pub mod unimplemented;
