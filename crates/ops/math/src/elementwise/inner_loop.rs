//! The innermost loop of an elementwise op, with its types erased.
//!
//! A loop for f32 also serves halves and bfloat16s, which are widened a block at a time on the
//! stack.

use bytemuck::{cast_slice, cast_slice_mut};
use ferroflow_core::prelude::*;

/// The most operands that an elementwise function takes.
pub(crate) const MAX_OPERANDS: usize = 3;

/// An operand of a loop.
#[derive(Clone, Copy)]
pub(crate) enum Arg<'a> {
    /// An element for each of the output.
    Slice(&'a [u8]),
    /// One element for all.
    Scalar(&'a [u8]),
    /// What the output holds now.
    Output,
}

/// Fills the bytes of an output from its operands.
pub(crate) type Run = fn(&mut [u8], &[Arg]);

/// An innermost loop.
#[derive(Clone, Copy)]
pub(crate) struct Inner {
    pub run: Run,
    /// Whether it takes every form of [`Arg`], and not only slices.
    pub is_flexible: bool,
    /// Cycles for each element.
    pub cost: usize,
    /// Set if the loop is for f32, but the tensors hold 16-bit floats.
    pub narrow: Option<Narrow>,
}

impl Inner {
    #[inline(always)]
    pub fn call(&self, output: &mut [u8], args: &[Arg]) {
        match self.narrow {
            None => (self.run)(output, args),
            Some(narrow) => narrow.run(self.run, output, args),
        }
    }
}

/// How to run a loop for f32 on 16-bit floats.
#[derive(Clone, Copy)]
pub(crate) struct Narrow {
    /// Half or bfloat16.
    pub dtype: DType,
    /// Whether the result is a bool, and not of the same dtype.
    pub gives_bool: bool,
}

impl Narrow {
    /// The blocks are cleared on each call, so a short output gets short ones.
    pub fn run(self, run: Run, output: &mut [u8], args: &[Arg]) {
        const BLOCKS: usize = MAX_OPERANDS + 1;
        match output.len() {
            0..=128 => self.run_in(&mut [0.0; BLOCKS * 32], run, output, args),
            129..=4096 => self.run_in(&mut [0.0; BLOCKS * 256], run, output, args),
            _ => self.run_in(&mut [0.0; BLOCKS * 1024], run, output, args),
        }
    }

    /// `room` holds a block for the result and for each operand.
    fn run_in(self, room: &mut [f32], run: Run, output: &mut [u8], args: &[Arg]) {
        const WIDTH: usize = size_of::<f16>();
        let block_len = room.len() / (MAX_OPERANDS + 1);
        let (results, operands) = room.split_at_mut(block_len);
        let output_width = if self.gives_bool { 1 } else { WIDTH };
        for (number, part) in output.chunks_mut(block_len * output_width).enumerate() {
            let len = part.len() / output_width;
            let results = &mut results[..len];
            let mut wide_args = [Arg::Output; MAX_OPERANDS];
            let blocks = operands.chunks_exact_mut(block_len).take(args.len());
            for (index, block) in blocks.enumerate() {
                wide_args[index] = match args[index] {
                    Arg::Slice(bytes) => {
                        let own = &bytes[number * block_len * WIDTH..][..len * WIDTH];
                        self.widen(own, &mut block[..len]);
                        Arg::Slice(cast_slice(&block[..len]))
                    }
                    Arg::Scalar(bytes) => {
                        self.widen(&bytes[..WIDTH], &mut block[..1]);
                        Arg::Scalar(cast_slice(&block[..1]))
                    }
                    Arg::Output => {
                        self.widen(part, results);
                        Arg::Output
                    }
                };
            }
            if self.gives_bool {
                run(part, &wide_args);
            } else {
                run(cast_slice_mut(results), &wide_args);
                self.narrow(results, part);
            }
        }
    }

    fn widen(self, from: &[u8], to: &mut [f32]) {
        match self.dtype {
            DType::Half => f16::widen(cast_slice(from), to),
            _ => bf16::widen(cast_slice(from), to),
        }
    }

    fn narrow(self, from: &[f32], to: &mut [u8]) {
        match self.dtype {
            DType::Half => f16::narrow(from, cast_slice_mut(to)),
            _ => bf16::narrow(from, cast_slice_mut(to)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::elementwise::DIV;
    use crate::elementwise::broadcast::evaluate;
    use crate::elementwise::function::Function;
    use crate::elementwise::loops::loops;
    use crate::elementwise::simd::simd;

    fn numbers(shape: &[usize], dtype: DType) -> Result<Tensor> {
        let values = (0..).map(|at: u32| (at * 7919 % 251) as f32 / 7.0 - 9.1);
        Tensor::from_iter(shape, values)?.cast(dtype)
    }

    #[test]
    fn blocks_give_the_result_for_the_whole_widened_operands() -> Result<()> {
        const LESS: Function = Function::new(loops![zip2: [f32] => |x, y| x < y]);
        let pool = Pool::new(2);
        let shapes: [[&[usize]; 2]; 6] = [
            [&[5], &[5]],
            [&[3, 2], &[2]],
            [&[30_001], &[30_001]],
            [&[2500], &[]],
            [&[9, 1300], &[9, 1]],
            [&[70, 1, 3], &[11, 3]],
        ];
        for dtype in [DType::Half, DType::BFloat16] {
            for [x, y] in shapes {
                let x = numbers(x, dtype)?;
                let y = numbers(y, dtype)?;
                let wide = [&x.widened()?, &y.widened()?];
                let cases = [(DIV, dtype, DType::Float), (LESS, DType::Bool, DType::Bool)];
                for (function, output, wide_output) in cases {
                    let actual = function.map(dtype, output)?.apply(&[&x, &y], &pool)?;
                    let expected = function
                        .map(DType::Float, wide_output)?
                        .apply(&wide, &pool)?;
                    assert_eq!(actual.bytes()?, expected.cast(output)?.bytes()?);
                }
            }
        }
        Ok(())
    }

    #[test]
    fn an_operand_may_be_the_output() -> Result<()> {
        let x = numbers(&[2500], DType::Half)?;
        let mut output = Tensor::full([2500], f16::from_f32(3.0))?;
        let inner = Inner {
            run: simd!(binary Sub),
            is_flexible: true,
            cost: 1,
            narrow: Some(Narrow {
                dtype: DType::Half,
                gives_bool: false,
            }),
        };
        evaluate(inner, &[Some(&x), None], &mut output, Pool::serial())?;
        let expected = x
            .data::<f16>()?
            .iter()
            .map(|x| f16::from_f32(x.to_f32() - 3.0));
        assert!(output.data::<f16>()?.iter().copied().eq(expected));
        Ok(())
    }
}
