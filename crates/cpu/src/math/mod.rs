//! Elementwise maths. These functions run on the calling thread, and an element's result does not depend on its place.

mod binary;
pub(crate) mod functions;
mod unary;

pub use binary::{Binary, Operand, binary};
pub(crate) use unary::map_rows;
pub use unary::{Unary, unary, unary_in_place};
