//! Dtypes, shapes, buffers, strings and statuses: the values that flow through a graph.
#![allow(unsafe_code)]

mod accumulate;
mod arguments;
mod buffer;
mod cast;
mod conversions;
mod dtype;
mod element;
mod fallible;
mod forms;
mod join;
mod layout;
pub mod murmur;
mod nested_drop;
mod partial_shape;
mod resource;
mod shape;
mod status;
pub mod strided_copy;
mod string;
mod tensor;
mod variant;
mod walk;

pub use buffer::ALIGNMENT;
pub use cast::BLOCK_LEN;
pub use conversions::{NarrowFloat, truncate_f32, truncate_f64};
pub use dtype::{DType, DTypeSet};
pub use element::{Bits, C64, C128, Element, Number, Real};
pub use fallible::{
    HEADROOM, TryClone, TryCollect, TryGrow, keep_headroom, try_reserve, try_to_vec, try_vec,
};
pub use ferroflow_memory::{Recycler, Spill};
pub use forms::{Derived, Form, Layout};
pub use half::{self, bf16, f16};
pub use partial_shape::{Dim, PartialShape};
pub use resource::{Handle, Resource, ResourceName, Vocabulary};
pub use shape::{MAX_RANK, Shape, checked_product, resolve_axis};
pub use status::{Code, Result, Status};
pub use string::TString;
pub use tensor::{DeviceMemory, Tensor};
pub use variant::{Accumulate, Variant, VariantValue, ZerosLike};
pub use walk::Walk;
