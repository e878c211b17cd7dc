//! The GPU device. Its kernels are written once in CubeCL, and run through CUDA, Vulkan, Metal or DirectX 12.
//!
//! `ops` turns a node into launches of the few general kernels in `kernels`, which a `driver` compiles and queues.

mod cache;
mod device;
mod discovery;
mod driver;
mod gpu;
mod kernels;
mod memory;
#[cfg(test)]
mod on_a_device;
mod ops;

pub use self::discovery::find;
