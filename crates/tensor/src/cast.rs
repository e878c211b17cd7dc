//! Conversion between dtypes.
//!
//! Common pairs have a loop of their own. Any other goes through intermediate dtypes, a block at a
//! time, which keeps the number of loops linear in the number of dtypes.

use crate::conversions::{NarrowFloat, convert_vectorized, truncate_f32, truncate_f64};
use crate::{
    C64, C128, DType, DTypeSet, Element, Number, Real, Result, Tensor, bail, bf16, dispatch, f16,
};

/// How many elements of a narrow dtype are widened at a time. A few such blocks fit in L2.
pub const BLOCK_LEN: usize = 1 << 14;

fn map<A: Element + Copy, B: Element>(
    from: &Tensor,
    to: &mut Tensor,
    f: impl Fn(A) -> B,
) -> Result<()> {
    for (to, &from) in to.data_mut()?.iter_mut().zip(from.data()?) {
        *to = f(from);
    }
    Ok(())
}

/// As [`map`], with a second loop for AVX2. Only the pairs that models spend time in are worth the
/// code.
fn map_vectorized<A: Element + Copy, B: Element>(
    from: &Tensor,
    to: &mut Tensor,
    f: impl Fn(A) -> B,
) -> Result<()> {
    convert_vectorized(from.data()?, to.data_mut()?, f);
    Ok(())
}

fn map_slices<A: Element, B: Element>(
    from: &Tensor,
    to: &mut Tensor,
    f: fn(&[A], &mut [B]),
) -> Result<()> {
    f(from.data()?, to.data_mut()?);
    Ok(())
}

/// Out of range and NaN give the least value, as the conversion instructions of x86 do for
/// TensorFlow.
fn truncate_to_i64(value: f64) -> i64 {
    if value < 9223372036854775808.0 {
        value as i64
    } else {
        i64::MIN
    }
}

/// Negative values wrap, as they do in TensorFlow.
fn truncate_to_u64(value: f64) -> u64 {
    if value < 0.0 {
        value as i64 as u64
    } else {
        value as u64
    }
}

/// Fills `to`, or returns `None` if no single loop converts between the two dtypes.
fn convert(from: &Tensor, to: &mut Tensor) -> Option<Result<()>> {
    use DType::*;
    Some(match (from.dtype().storage(), to.dtype().storage()) {
        (Half, Float) => map_slices(from, to, f16::widen),
        (Float, Half) => map_slices(from, to, f16::narrow),
        (BFloat16, Float) => map_slices(from, to, bf16::widen),
        (Float, BFloat16) => map_slices(from, to, bf16::narrow),
        (UInt8, Float) => map_vectorized::<u8, f32>(from, to, f32::from),
        (Int8, Float) => map_vectorized::<i8, f32>(from, to, f32::from),
        (Bool, Float) => map::<bool, f32>(from, to, f32::from),
        (Int32, Float) => map_vectorized(from, to, |x: i32| x as f32),
        (Int64, Float) => map(from, to, |x: i64| x as f32),
        (Double, Float) => map_vectorized(from, to, |x: f64| x as f32),
        (Float, Int32) => map_vectorized(from, to, truncate_f32),
        (Float, UInt8) => map(from, to, |x: f32| x as i32 as u8),
        (Double, Int32) => map_vectorized(from, to, truncate_f64),
        (Double, Int64) => map(from, to, truncate_to_i64),
        (Double, UInt64) => map(from, to, truncate_to_u64),
        (Double, Bool) => map(from, to, |x: f64| x != 0.0),
        (Double, Complex128) => map(from, to, C128::from_f64),
        (Complex128, Double) => map(from, to, |x: C128| x.re),
        (Complex64, Complex128) => map(from, to, |x: C64| C128::new(x.re.into(), x.im.into())),
        (Complex128, Complex64) => map(from, to, |x: C128| C64::new(x.re as f32, x.im as f32)),
        (Int32, Int64) => map_vectorized::<i32, i64>(from, to, i64::from),
        (Int32, UInt8) => map_vectorized(from, to, |x: i32| x as u8),
        (UInt8, Int32) => map_vectorized::<u8, i32>(from, to, i32::from),
        (Int8, Int32) => map::<i8, i32>(from, to, i32::from),
        (UInt16, Int32) => map::<u16, i32>(from, to, i32::from),
        (Int16, Int32) => map::<i16, i32>(from, to, i32::from),
        (Bool, Int32) => map::<bool, i32>(from, to, i32::from),
        (Bool, Int64) => map::<bool, i64>(from, to, i64::from),
        (Int64, Bool) => map(from, to, |x: i64| x != 0),
        (a, Double) if DTypeSet::REAL.contains(a) => {
            dispatch!(Real, a, T => map(from, to, T::as_f64))
        }
        #[allow(clippy::unnecessary_cast)]
        (a, Int64) if DTypeSet::INT.contains(a) => {
            dispatch!(Int, a, T => map(from, to, |x: T| x as i64))
        }
        #[allow(clippy::unnecessary_cast)]
        (Int64, b) if DTypeSet::INT.contains(b) => {
            dispatch!(Int, b, T => map(from, to, |x: i64| x as T))
        }
        _ => return None,
    })
}

/// The next dtype on the way, where `convert` has no loop.
fn intermediate_dtype(from: DType, to: DType) -> DType {
    use DType::*;
    let is_integral = |dtype| dtype == Bool || DTypeSet::INT.contains(dtype);
    match (from, to) {
        (Complex64, _) => Complex128,
        (Complex128, _) => Double,
        (Bool, _) => Int64,
        _ if is_integral(from) && is_integral(to) => Int64,
        (Double, Half | BFloat16) => Float,
        (Double, Complex64) => Complex128,
        (Double, _) => Int64,
        _ => Double,
    }
}

impl Tensor {
    /// The elements as another numeric dtype or bool, as `Cast` converts them. The same dtype needs
    /// no copy.
    pub fn cast(&self, dtype: DType) -> Result<Tensor> {
        const CASTABLE: DTypeSet = DTypeSet::NUMBER
            .union(DTypeSet::QUANTIZED)
            .with(&[DType::Bool]);
        if dtype == self.dtype() {
            return Ok(self.clone());
        }
        if !CASTABLE.contains(dtype) || !CASTABLE.contains(self.dtype()) {
            bail!(
                Unimplemented,
                "Cast {} to {dtype} is not supported",
                self.dtype()
            );
        }
        if dtype.storage() == self.dtype().storage() {
            return self.clone().bitcast(dtype, self.shape());
        }
        let mut result = Tensor::for_overwrite(dtype, self.shape())?;
        match convert(self, &mut result) {
            Some(done) => done.map(|()| result),
            None if self.len() > BLOCK_LEN => {
                for (number, block) in self.blocks().enumerate() {
                    result.copy_from(number * BLOCK_LEN, &block?.cast(dtype)?)?;
                }
                Ok(result)
            }
            None => {
                let intermediate = intermediate_dtype(self.dtype().storage(), dtype.storage());
                self.cast(intermediate)?.cast(dtype)
            }
        }
    }

    /// The elements in order, as vectors of up to [`BLOCK_LEN`] that share this tensor's storage.
    pub fn blocks(&self) -> impl Iterator<Item = Result<Tensor>> {
        let starts = (0..self.len()).step_by(BLOCK_LEN);
        starts.map(|start| self.part(start, [BLOCK_LEN.min(self.len() - start)]))
    }

    /// Half and bfloat16 as float, and any other tensor as it is. Compute on this, and `cast` the
    /// result back.
    pub fn widened(&self) -> Result<Tensor> {
        match self.dtype() {
            DType::Half | DType::BFloat16 => self.cast(DType::Float),
            _ => Ok(self.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_of_numeric_dtypes_keeps_small_integers() -> Result<()> {
        let values = Tensor::vector(&[0i64, 1, 100])?;
        for from in DTypeSet::NUMBER.iter() {
            for to in DTypeSet::NUMBER.iter() {
                let back = values.cast(from)?.cast(to)?.cast(DType::Int64)?;
                assert_eq!(back.data::<i64>()?, [0, 1, 100], "{from} to {to}");
            }
        }
        Ok(())
    }

    #[test]
    fn floats_truncate_and_integers_wrap() -> Result<()> {
        let floats = Tensor::vector(&[-1.9f32, 2.9, f32::NAN, 3e9])?;
        assert_eq!(
            floats.cast(DType::Int32)?.data::<i32>()?,
            [-1, 2, i32::MIN, i32::MIN]
        );
        let ints = Tensor::vector(&[-1, 257])?;
        assert_eq!(ints.cast(DType::UInt8)?.data::<u8>()?, [255, 1]);
        assert_eq!(
            ints.cast(DType::String).unwrap_err().code(),
            crate::Code::Unimplemented
        );
        Ok(())
    }
}
