//! Coordinates: those of the true elements of a tensor, and those of flat positions.

use ferroflow_core::prelude::*;

use crate::arguments::int_vector;

pub(crate) fn register(ops: &mut Registry) {
    ops.add_fn("Where", |cx| cx.set_output(0, PartialShape::matrix(Dim::UNKNOWN, cx.input(0).rank())), where_true);
    ops.add_fn("UnravelIndex", unravel_shape, unravel);
}

fn where_true(cx: &mut Context) -> Result<()> {
    let input = cx.input(0);
    let mask = match input.dtype() {
        DType::Bool => input.clone(),
        dtype => dispatch!(Number, dtype, T => {
            Tensor::from_iter([input.len()], input.data::<T>()?.iter().map(|&value| value != T::ZERO))
        })?,
    };
    let (mask, rank) = (mask.bytes()?, input.rank());
    let count = mask.iter().map(|&byte| usize::from(byte != 0)).sum();
    let mut result = Tensor::for_overwrite(DType::Int64, [count, rank])?;
    let (to, mut next) = (result.data_mut::<i64>()?, 0);
    if !to.is_empty() {
        let mut outer = vec![0i64; rank - 1];
        for line in mask.chunks(input.last_dim()) {
            // Every column is written and only the true ones are kept, which spares a branch that is hard to predict.
            let first = next;
            for (column, &byte) in line.iter().enumerate() {
                let Some(slot) = to.get_mut(next + rank - 1) else { break };
                *slot = column as i64;
                next += if byte != 0 { rank } else { 0 };
            }
            for (axis, &index) in outer.iter().enumerate() {
                to[first..next].iter_mut().skip(axis).step_by(rank).for_each(|slot| *slot = index);
            }
            for (index, &size) in outer.iter_mut().zip(input.shape().iter()).rev() {
                *index = if *index + 1 == size as i64 { 0 } else { *index + 1 };
                if *index != 0 {
                    break;
                }
            }
        }
    }
    cx.set_output(0, result)
}

fn unravel_shape(cx: &mut ShapeContext) -> Result<()> {
    let ([rank], indices) = (cx.input(1).dims_of_rank()?, cx.input(0));
    match indices.rank() {
        Some(0) => cx.set_output(0, [rank]),
        Some(_) => cx.set_output(0, [rank, indices.num_elements()]),
        None => Ok(()),
    }
}

fn unravel(cx: &mut Context) -> Result<()> {
    let (indices, dims) = (cx.input(0), int_vector(cx.input(1), "dims")?);
    ensure!(indices.rank() <= 1, "The indices can only be scalar or vector, got shape {}", indices.shape());
    ensure!(!indices.is_empty(), "indices must not be empty");
    ensure!(dims.iter().all(|&size| size > 0), "Input dims must be positive, got {dims:?}");
    let limit = if indices.dtype() == DType::Int32 { i32::MAX.into() } else { i64::MAX };
    let total = dims.iter().try_fold(1i64, |total, &size| total.checked_mul(size)).filter(|&total| total <= limit);
    let mut stride = total.ok_or_else(|| status!("the product of dims {dims:?} overflows"))?;
    let positions = indices.ints()?;
    ensure!(positions.iter().all(|&index| index < stride), "index is out of bound as with dims");
    let mut result = Tensor::for_overwrite(DType::Int64, Shape::new(&[dims.len()]).then(indices.shape()))?;
    for (line, &size) in result.data_mut::<i64>()?.chunks_mut(positions.len()).zip(&dims) {
        let whole = stride;
        stride /= size;
        line.iter_mut().zip(&*positions).for_each(|(to, index)| *to = index.rem_euclid(whole) / stride);
    }
    cx.set_output(0, result.cast(indices.dtype())?)
}
