//! Runs ops one at a time, without a graph.
//!
//! ```
//! use ferroflow::Tensor;
//! use ferroflow::eager::{Context, ContextOptions, Executor, TensorHandle};
//!
//! let context = Context::new(&ContextOptions::default())?;
//! context.set_executor(Executor::asynchronous(0));
//! let x = TensorHandle::new(Tensor::from_slice([1, 2], &[3f32, 4.0])?);
//! let product = context.op("MatMul")?.add_input(x.clone()).add_input(x).set_attr("transpose_b", true).execute()?;
//! assert_eq!(product[0].resolve()?.data::<f32>()?, [25.0]);
//! # Ok::<(), ferroflow::Status>(())
//! ```

pub use ferroflow_eager::{Context, ContextOptions, Device, Executor, Op, PlacementPolicy, TensorHandle};
