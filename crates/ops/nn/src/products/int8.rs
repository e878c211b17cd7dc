//! Products of floats with large weights, under [`Precision::Int8`].

use ferroflow_core::Precision;
use ferroflow_core::prelude::*;
use ferroflow_cpu::{Epilogue, QuantizedMatrix, quantized_gemm};

use super::product::Product;
use crate::simd::out_of_memory;
use crate::weights::IS_DETERMINISTIC;

/// Smaller weights gain little, since each input and output has to be converted.
const MIN_WEIGHTS: usize = 1 << 16;
const MIN_SIDE: usize = 64;

struct QuantizedWeights {
    matrix: QuantizedMatrix,
    /// The floats, which the codes cannot give back. A save or an update of the variable must see
    /// them exactly. Without this copy they stay in memory.
    original: Option<Spill>,
}

impl Form for QuantizedWeights {
    fn bytes(&self) -> usize {
        self.matrix.bytes()
    }
}

impl Layout for QuantizedWeights {
    fn replaces_original(&self) -> bool {
        self.original.is_some()
    }

    fn restore(&self, original: &mut [f32]) {
        if let Some(spill) = &self.original {
            spill.read(bytemuck::cast_slice_mut(original));
        }
    }
}

impl Product {
    /// Whether the product with these floats is to be computed in int8. Weights that change are
    /// left alone, unless results must not depend on a variable's history.
    #[inline]
    pub(super) fn is_quantized(&self, b: &Tensor) -> Result<bool> {
        let is_large = b.len() >= MIN_WEIGHTS
            && self.depth.min(self.columns) >= MIN_SIDE
            && self.depth <= QuantizedMatrix::MAX_DEPTH;
        Ok(is_large
            && Precision::current()? == Precision::Int8
            && (b.serial().is_some() || *IS_DETERMINISTIC)
            && self.is_one_tall_product())
    }

    /// Whether all the matrices of the batch have one right-hand side, and their rows follow each
    /// other without gaps.
    fn is_one_tall_product(&self) -> bool {
        let is_dense = self.a_strides[0] == self.depth && self.out_stride == self.columns;
        if self.a_strides[1] != 1 || (self.rows > 1 && !is_dense) {
            return false;
        }
        let mut rows = self.rows;
        for axis in self.batch.iter().rev() {
            let strides = [axis.a_stride, axis.b_stride, axis.out_stride];
            if strides != [rows * self.depth, 0, rows * self.columns] {
                return false;
            }
            rows *= axis.len;
        }
        true
    }

    /// Fills an output that is not empty, of a product that [`is_quantized`](Self::is_quantized).
    pub(super) fn run_quantized(
        &self,
        a: &Tensor,
        b: &Tensor,
        epilogue: &Epilogue,
        output: &mut Tensor,
        pool: &Pool,
    ) -> Result<()> {
        let quantize =
            |floats: &[f32]| QuantizedMatrix::new(self.right(floats)).map_err(out_of_memory);
        let quantize_to_keep = |floats: &[f32]| {
            Ok(QuantizedWeights {
                matrix: quantize(floats)?,
                original: Spill::write(bytemuck::cast_slice(floats)).ok(),
            })
        };
        let weights = match b.laid_out(&self.form_key(), quantize_to_keep)? {
            Some(kept) => kept,
            None => Derived::unkept(QuantizedWeights {
                matrix: quantize(b.data()?)?,
                original: None,
            }),
        };
        let inputs = &a.data()?[..output.len() / self.columns * self.depth];
        quantized_gemm(pool, inputs, &weights.matrix, epilogue, output.data_mut()?)
            .map_err(out_of_memory)
    }
}
