//! Blocks of memory for tensors and scratch space: their reuse from run to run, and their return to
//! the system.
#![allow(unsafe_code)]

mod block;
mod inbox;
pub mod pages;
mod recycler;
mod spill;

pub use block::Block;
pub use recycler::Recycler;
pub use spill::Spill;
