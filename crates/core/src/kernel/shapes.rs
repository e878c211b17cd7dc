//! Shape rules that many ops share.

use ferroflow_tensor::{PartialShape, Result};

use super::ShapeContext;

/// Nothing is known of the outputs, or there are none.
pub fn unknown(_: &mut ShapeContext) -> Result<()> {
    Ok(())
}

/// Every output is a scalar.
pub fn scalars(cx: &mut ShapeContext) -> Result<()> {
    cx.set_outputs(vec![PartialShape::scalar(); cx.output_count()])
}

/// The first output is like the first input.
pub fn unchanged(cx: &mut ShapeContext) -> Result<()> {
    cx.forward(0, 0)
}

/// The first two inputs broadcast.
pub fn broadcast(cx: &mut ShapeContext) -> Result<()> {
    cx.set_output(0, cx.input(0).broadcast(cx.input(1))?)
}

/// The first two inputs have one shape, and so has the output.
pub fn merged(cx: &mut ShapeContext) -> Result<()> {
    cx.set_output(0, cx.input(0).merge(cx.input(1))?)
}

/// The first input spells the shape of the output.
pub fn from_first_input(cx: &mut ShapeContext) -> Result<()> {
    cx.set_output(0, cx.input_as_shape(0)?)
}

/// The `shape` attribute is the shape of the output.
pub fn from_shape_attr(cx: &mut ShapeContext) -> Result<()> {
    cx.set_output(0, cx.node().attr::<PartialShape>("shape")?)
}
