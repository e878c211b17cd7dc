//! The headers of `tensorflow/c/eager`.

pub mod c_api;
pub mod c_api_experimental;
pub mod c_api_unified_experimental;
pub mod dlpack;
mod loan;
