//! Broadcasting: calls an inner loop on blocks of the output, with the matching part of each
//! operand.
//!
//! Neighbouring axes are merged, which leaves a stack of matrices. For each block, an operand is
//! passed as a slice if it is contiguous there, as a scalar if it is constant, and otherwise
//! expanded into scratch space. All of this sees only bytes, so it is compiled once for all ops and
//! dtypes.

use ferroflow_core::prelude::*;
use smallvec::SmallVec;

use super::inner_loop::{Arg, Inner, MAX_OPERANDS};
use crate::scratch::Block;

/// The most bytes of an operand that are expanded at once. Several such blocks fit in L1.
const BLOCK_BYTES: usize = 4096;
/// Threads split the output at multiples of this many elements, or of whole rows.
const THREAD_UNIT: usize = 256;
/// From this length on, a call for each row costs less than expanding an operand that is constant
/// along rows.
const LONG_ROW: usize = 192;
/// With fewer elements than this in each matrix, most of the time would go to calls.
const SMALL_MATRIX: usize = 256;
/// How often a pattern must repeat for its expansion to cost little beside the op.
const MIN_REPEATS: usize = 8;
/// The room on the stack for each operand of a tiny output.
const TINY_BYTES: usize = 128;

/// An axis of the output, and each operand's stride along it in elements.
#[derive(Clone, Copy)]
struct Axis {
    size: usize,
    strides: [usize; MAX_OPERANDS],
}

/// The output as a stack of matrices, with neighbouring axes merged where all operands allow it.
struct Layout<'a> {
    inner: Inner,
    /// The bytes and the element size of each operand; `None` for the one that the output holds.
    operands: &'a [Option<(&'a [u8], usize)>],
    output_width: usize,
    columns: Axis,
    rows: Axis,
    /// The innermost comes first.
    stack: &'a [Axis],
}

/// Fills `output`, to whose shape the operands must broadcast. An operand of `None` is the output
/// itself.
#[inline]
pub(crate) fn evaluate(
    inner: Inner,
    operands: &[Option<&Tensor>],
    output: &mut Tensor,
    pool: &Pool,
) -> Result<()> {
    let len = output.len();
    if len == 0 {
        return Ok(());
    }
    if pool.chunk_count(len / THREAD_UNIT, THREAD_UNIT * inner.cost) > 1 {
        return evaluate_in_blocks(inner, operands, output, pool);
    }
    let mut args = [Arg::Output; MAX_OPERANDS];
    for (arg, operand) in args.iter_mut().zip(operands) {
        *arg = match operand {
            None => Arg::Output,
            Some(tensor) if tensor.len() == len => Arg::Slice(tensor.bytes()?),
            Some(tensor) if tensor.len() == 1 && inner.is_flexible => Arg::Scalar(tensor.bytes()?),
            Some(_) if len <= TINY_BYTES / 4 => {
                return evaluate_tiny(inner, operands, output, pool);
            }
            Some(_) => return evaluate_in_blocks(inner, operands, output, pool),
        };
    }
    inner.call(output.bytes_mut()?, &args[..operands.len()]);
    Ok(())
}

/// For a few elements, expands operands that only repeat, such as a scalar or a bias, on the stack.
/// That costs less than working out a [`Layout`].
fn evaluate_tiny(
    inner: Inner,
    operands: &[Option<&Tensor>],
    output: &mut Tensor,
    pool: &Pool,
) -> Result<()> {
    let mut scratches = [[0u64; TINY_BYTES / 8]; MAX_OPERANDS];
    let mut args = [Arg::Output; MAX_OPERANDS];
    for ((arg, scratch), operand) in args.iter_mut().zip(&mut scratches).zip(operands) {
        let Some(tensor) = operand else { continue };
        let bytes = tensor.bytes()?;
        let needed = output.len() * tensor.dtype().size();
        let mut sizes = tensor.shape().iter().rev().zip(output.shape().iter().rev());
        let repeats = sizes.all(|(own, size)| own == size);
        *arg = match bytemuck::cast_slice_mut::<u64, u8>(scratch).get_mut(..needed) {
            _ if bytes.len() == needed => Arg::Slice(bytes),
            Some(scratch) if repeats => {
                expand(scratch, bytes, tensor.dtype().size(), tensor.len(), [0, 1]);
                Arg::Slice(scratch)
            }
            _ => return evaluate_in_blocks(inner, operands, output, pool),
        };
    }
    inner.call(output.bytes_mut()?, &args[..operands.len()]);
    Ok(())
}

fn evaluate_in_blocks(
    inner: Inner,
    operands: &[Option<&Tensor>],
    output: &mut Tensor,
    pool: &Pool,
) -> Result<()> {
    let axes = merged_axes(output.shape(), operands);
    if let [columns, rows, _, ..] = *axes
        && (columns.size * rows.size < SMALL_MATRIX || inner.narrow.is_some())
        && let Some((index, pattern)) = expand_pattern(operands, output)?
    {
        let mut expanded = [None; MAX_OPERANDS];
        expanded[..operands.len()].copy_from_slice(operands);
        expanded[index] = Some(&pattern);
        return evaluate_in_blocks(inner, &expanded[..operands.len()], output, pool);
    }

    let mut bytes = [None; MAX_OPERANDS];
    for (bytes, operand) in bytes.iter_mut().zip(operands) {
        if let Some(tensor) = operand {
            *bytes = Some((tensor.bytes()?, tensor.dtype().size()));
        }
    }
    let single = Axis {
        size: 1,
        strides: [0; MAX_OPERANDS],
    };
    let layout = Layout {
        inner,
        operands: &bytes[..operands.len()],
        output_width: output.dtype().size(),
        columns: axes.first().copied().unwrap_or(single),
        rows: axes.get(1).copied().unwrap_or(single),
        stack: axes.get(2..).unwrap_or_default(),
    };
    let unit = if layout.columns.size <= BLOCK_BYTES {
        layout.columns.size
    } else {
        THREAD_UNIT
    };
    pool.for_chunks(
        output.bytes_mut()?,
        unit * layout.output_width,
        unit * inner.cost,
        |first, chunk| layout.fill(first * unit, chunk),
    );
    Ok(())
}

/// Finds an operand that repeats along the leading axes and also within the others, as `[40, 1, 2]`
/// does in `[569, 40, 10, 2]`. Returns its index and one whole period of it. The inner axes can
/// then be merged, which saves many short calls of the inner loop.
fn expand_pattern(
    operands: &[Option<&Tensor>],
    output: &Tensor,
) -> Result<Option<(usize, Tensor)>> {
    for (index, operand) in operands.iter().enumerate() {
        let Some(operand) = operand else { continue };
        let leading_ones = operand.shape().iter().take_while(|&&size| size == 1);
        let own = &operand.shape()[leading_ones.count()..];
        let period = &output.shape()[output.rank() - own.len()..];
        let period_len: usize = period.iter().product();
        if own != period && period_len <= BLOCK_LEN && period_len * MIN_REPEATS <= output.len() {
            let pattern = Tensor::clone(operand).reshaped(own)?.broadcast_to(period)?;
            return Ok(Some((index, pattern)));
        }
    }
    Ok(None)
}

/// The axes longer than 1, innermost first.
fn merged_axes(shape: &[usize], operands: &[Option<&Tensor>]) -> SmallVec<[Axis; 4]> {
    let mut axes = SmallVec::<[Axis; 4]>::new();
    let mut spans = [1; MAX_OPERANDS];
    for (depth, &size) in shape.iter().rev().enumerate() {
        if size == 1 {
            continue;
        }
        let mut strides = [0; MAX_OPERANDS];
        for (i, operand) in operands.iter().enumerate() {
            let has_axis = |tensor: &Tensor| tensor.shape().iter().rev().nth(depth) == Some(&size);
            if operand.is_none_or(has_axis) {
                strides[i] = spans[i];
                spans[i] *= size;
            }
        }
        match axes.last_mut() {
            Some(last) if last.strides.map(|stride| stride * last.size) == strides => {
                last.size *= size
            }
            _ => axes.push(Axis { size, strides }),
        }
    }
    axes
}

impl Layout<'_> {
    /// The most rows and columns of a block.
    fn block_shape(&self) -> (usize, usize) {
        let widths = self.operands.iter().flatten().map(|&(_, width)| width);
        let elements = BLOCK_BYTES / widths.max().unwrap_or(1);
        let columns = self.columns.size;

        // An operand that is a column is a scalar within each row.
        let is_column = |i: usize| self.columns.strides[i] == 0 && self.rows.strides[i] != 0;
        let has_column = (0..self.operands.len()).any(is_column);
        let goes_by_row =
            self.rows.size <= 4 || (self.inner.is_flexible && has_column && columns >= LONG_ROW);
        let most_rows = if goes_by_row {
            1
        } else {
            (elements / columns).clamp(1, self.rows.size)
        };
        // A flexible loop needs nothing expanded within one row, however long.
        let most_columns = if self.inner.is_flexible {
            columns
        } else {
            elements.min(columns)
        };
        (most_rows, most_columns)
    }

    /// Each operand's position at the start of a matrix.
    fn origins(&self, mut matrix: usize) -> [usize; MAX_OPERANDS] {
        let mut origins = [0; MAX_OPERANDS];
        for axis in self.stack {
            origins = std::array::from_fn(|i| origins[i] + matrix % axis.size * axis.strides[i]);
            matrix /= axis.size;
        }
        origins
    }

    /// Computes the elements from position `start` on. It begins within a row only where blocks
    /// have one row.
    fn fill(&self, start: usize, mut output: &mut [u8]) {
        let (most_rows, most_columns) = self.block_shape();
        let mut row = start / self.columns.size;
        let mut column = start % self.columns.size;
        let mut matrix = row / self.rows.size;
        row %= self.rows.size;
        let mut origins = self.origins(matrix);
        let mut expansions: [Expansion; MAX_OPERANDS] = Default::default();
        let mut left = output.len() / self.output_width;
        while left > 0 {
            let columns = most_columns.min(self.columns.size - column).min(left);
            let rows = if most_rows == 1 {
                1
            } else {
                most_rows.min(self.rows.size - row).min(left / columns)
            };
            let len = rows * columns;
            let mut args = [Arg::Output; MAX_OPERANDS];
            for (i, expansion) in expansions.iter_mut().enumerate() {
                let Some(&Some((bytes, width))) = self.operands.get(i) else {
                    continue;
                };
                let across = self.columns.strides[i];
                let down = if rows == 1 { 0 } else { self.rows.strides[i] };
                let at = origins[i] + row * self.rows.strides[i] + column * across;
                let source = &bytes[at * width..];
                args[i] = if across == 1 && (down != 0 || rows == 1) {
                    Arg::Slice(&source[..len * width])
                } else if across == 0 && down == 0 && self.inner.is_flexible {
                    Arg::Scalar(&source[..width])
                } else {
                    let strides = [down, across];
                    Arg::Slice(expansion.of(bytes, width, at, [rows, columns], strides))
                };
            }
            let (head, tail) = output.split_at_mut(len * self.output_width);
            self.inner.call(head, &args[..self.operands.len()]);

            output = tail;
            left -= len;
            column += columns;
            if column == self.columns.size {
                row += rows;
                column = 0;
                if row == self.rows.size {
                    matrix += 1;
                    row = 0;
                    origins = self.origins(matrix);
                }
            }
        }
    }
}

/// Scratch space for an operand that remembers what it holds, so that a bias is expanded only once.
#[derive(Default)]
struct Expansion {
    block: Block,
    /// The position in the operand, and the rows and columns.
    holds: Option<(usize, [usize; 2])>,
}

impl Expansion {
    /// The block of an operand that begins at its element `at`.
    #[inline]
    fn of(
        &mut self,
        operand: &[u8],
        width: usize,
        at: usize,
        shape: [usize; 2],
        strides: [usize; 2],
    ) -> &[u8] {
        let [rows, columns] = shape;
        let byte_len = rows * columns * width;
        if self.holds != Some((at, shape)) {
            self.holds = Some((at, shape));
            let block = self.block.resized(byte_len);
            expand(block, &operand[at * width..], width, columns, strides);
        }
        &self.block.bytes()[..byte_len]
    }
}

/// Fills a block with an operand that repeats down the rows, across the columns, or both. `down`
/// and `across` are its strides.
fn expand(
    block: &mut [u8],
    source: &[u8],
    width: usize,
    columns: usize,
    [down, across]: [usize; 2],
) {
    fn spread<const N: usize>(block: &mut [u8], source: &[u8], columns: usize) {
        // Whole groups spare a short row its remainder loop. The next row overwrites the excess.
        const GROUP: usize = 8;
        let elements = block.as_chunks_mut::<N>().0;
        let padded = columns.next_multiple_of(GROUP);
        let starts = (0..elements.len()).step_by(columns);
        for (start, &element) in starts.zip(source.as_chunks::<N>().0) {
            match elements.get_mut(start..start + padded) {
                Some(row) => row.as_chunks_mut().0.fill([element; GROUP]),
                None => elements[start..start + columns].fill(element),
            }
        }
    }
    if down != 0 {
        return match width {
            1 => spread::<1>(block, source, columns),
            2 => spread::<2>(block, source, columns),
            4 => spread::<4>(block, source, columns),
            8 => spread::<8>(block, source, columns),
            _ => spread::<16>(block, source, columns),
        };
    }
    // Copy the element or the row once, and then double it until the block is full.
    let mut done = if across == 0 { width } else { width * columns };
    block[..done].copy_from_slice(&source[..done]);
    while done < block.len() {
        let more = done.min(block.len() - done);
        block.copy_within(..more, done);
        done += more;
    }
}

#[cfg(test)]
mod tests {
    use ferroflow_op_test::{Ops, assert_same, attrs};

    use super::*;

    #[test]
    fn only_a_short_pattern_that_repeats_often_is_expanded() -> Result<()> {
        type Sizes = &'static [usize];
        let cases: [(Sizes, Sizes, Option<Sizes>); 4] = [
            (&[9, 4, 5, 2], &[1, 4, 1, 2], Some(&[4, 5, 2])),
            (&[7, 4, 5, 2], &[1, 4, 1, 2], None),
            (&[9, 4, 5, 2], &[5, 2], None),
            (&[9, 4, 5000, 2], &[4, 1, 2], None),
        ];
        for (output, operand, expected) in cases {
            let output = Tensor::zeros(DType::Float, output)?;
            let operand = Tensor::zeros(DType::Float, operand)?;
            let found = expand_pattern(&[None, Some(&operand)], &output)?;
            let shape = found.as_ref().map(|(_, pattern)| &pattern.shape()[..]);
            assert_eq!(shape, expected);
        }
        Ok(())
    }

    #[test]
    fn any_broadcast_matches_operands_that_were_expanded_first() -> Result<()> {
        let ops = Ops::new(crate::register);
        let shapes: [[&[usize]; 2]; 9] = [
            [&[9, 4, 5, 2], &[1, 4, 1, 2]],
            [&[8, 1, 3, 2], &[4, 1, 1]],
            [&[3, 2], &[2]],
            [&[3, 1], &[2]],
            [&[700, 3], &[3]],
            [&[9, 300], &[9, 1]],
            [&[5, 1, 7, 1], &[6, 1, 2]],
            [&[2, 5000], &[2, 1]],
            [&[], &[3000]],
        ];
        for [x, y] in shapes {
            let shape = Shape::broadcast(x, y)?;
            let x = Tensor::from_iter(x, (0i32..).map(|at| 100 * at))?;
            let y = Tensor::from_iter(y, 0i32..)?;
            let mut expected = x.broadcast_to(&shape)?;
            expected.accumulate(&y.broadcast_to(&shape)?)?;
            // The loop for floats takes scalars, and the one for integers only slices.
            for dtype in [DType::Float, DType::Int32] {
                let sum = ops.run_one("AddV2", attrs![], [x.cast(dtype)?, y.cast(dtype)?])?;
                assert_same(&sum, &expected.cast(dtype)?);
            }
        }
        Ok(())
    }
}
