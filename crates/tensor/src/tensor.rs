//! A dense, row-major array of elements of one dtype.

mod compaction;
mod device;
mod exposure;
mod weights;

use std::{fmt, ops::Range, ptr::NonNull, slice};

use ndarray::ArrayViewD;

pub use self::device::DeviceMemory;
use crate::buffer::{Buffer, EXPOSED, FOREIGN, ON_DEVICE, RELEASED, UNREAD};
use crate::{DType, Element, Result, Shape, checked_product, ensure, status};

/// A tensor. Clones and slices share storage, and writing to shared storage copies it first.
pub struct Tensor {
    buffer: Buffer,
    /// `len` elements that `buffer` keeps alive. On a device, only its distance from the buffer's
    /// start has a meaning.
    data: NonNull<u8>,
    len: usize,
    shape: Shape,
    dtype: DType,
}

// SAFETY: `data` points into the buffer, which is `Send + Sync`, and is written only through a
// unique reference.
unsafe impl Send for Tensor {}
// SAFETY: a shared reference only reads the elements, and the buffer is `Sync`.
unsafe impl Sync for Tensor {}

impl Clone for Tensor {
    /// Copies all fields with one `memcpy`. Separate narrow stores would defeat store forwarding
    /// when the clone is moved.
    #[inline(always)]
    fn clone(&self) -> Tensor {
        if !self.shape.is_inline() {
            return self.clone_with_long_shape();
        }
        std::mem::forget(self.buffer.clone());
        // SAFETY: the copy owns the reference that was just counted, and an inline shape owns
        // nothing.
        unsafe { std::ptr::read(self) }
    }
}

impl Tensor {
    #[cold]
    fn clone_with_long_shape(&self) -> Tensor {
        Tensor {
            buffer: self.buffer.clone(),
            shape: self.shape.clone(),
            ..*self
        }
    }

    fn allocate(dtype: DType, shape: Shape, zeroed: bool) -> Result<Tensor> {
        let len = checked_product(&shape)?;
        let buffer = Buffer::new(dtype, len, zeroed)?;
        Ok(Tensor {
            data: buffer.data(),
            buffer,
            len,
            shape,
            dtype,
        })
    }

    /// Zeros, or empty strings, variants or handles.
    #[inline]
    pub fn zeros(dtype: DType, shape: impl Into<Shape>) -> Result<Tensor> {
        Tensor::allocate(dtype, shape.into(), true)
    }

    /// A tensor of arbitrary values, for a caller that writes every element.
    #[inline]
    pub fn for_overwrite(dtype: DType, shape: impl Into<Shape>) -> Result<Tensor> {
        Tensor::allocate(dtype, shape.into(), false)
    }

    /// As [`for_overwrite`](Self::for_overwrite) in this tensor's shape, which needs no
    /// check_dtype.
    #[inline(always)]
    pub fn like(&self, dtype: DType) -> Result<Tensor> {
        let buffer = Buffer::new(dtype, self.len, false)?;
        Ok(Tensor {
            data: buffer.data(),
            buffer,
            len: self.len,
            shape: self.shape.clone(),
            dtype,
        })
    }

    pub fn scalar<T: Element>(value: T) -> Result<Tensor> {
        Tensor::from_iter([], [value])
    }

    pub fn vector<T: Element>(values: &[T]) -> Result<Tensor> {
        Tensor::from_slice([values.len()], values)
    }

    /// A tensor whose elements all equal `value`.
    pub fn full<T: Element>(shape: impl Into<Shape>, value: T) -> Result<Tensor> {
        let mut tensor = Tensor::for_overwrite(T::DTYPE, shape)?;
        tensor.data_mut()?.fill(value);
        Ok(tensor)
    }

    pub fn from_slice<T: Element>(shape: impl Into<Shape>, values: &[T]) -> Result<Tensor> {
        let mut tensor = Tensor::for_overwrite(T::DTYPE, shape)?;
        ensure!(
            tensor.len == values.len(),
            "{} values do not fill shape {}",
            values.len(),
            tensor.shape
        );
        tensor.data_mut()?.clone_from_slice(values);
        Ok(tensor)
    }

    /// Takes as many values as the shape needs, from an iterator or a `Vec`. Too few are an error.
    pub fn from_iter<T: Element>(
        shape: impl Into<Shape>,
        values: impl IntoIterator<Item = T>,
    ) -> Result<Tensor> {
        let mut tensor = Tensor::for_overwrite(T::DTYPE, shape)?;
        let mut count = 0;
        for (slot, value) in tensor.data_mut()?.iter_mut().zip(values) {
            *slot = value;
            count += 1;
        }
        ensure!(
            count == tensor.len,
            "{count} values do not fill shape {}",
            tensor.shape
        );
        Ok(tensor)
    }

    /// A copy of little-endian elements of a plain dtype. Any byte but 0 is a true bool.
    pub fn from_bytes(dtype: DType, shape: impl Into<Shape>, bytes: &[u8]) -> Result<Tensor> {
        let shape = shape.into();
        let fits = checked_product(&shape)?.checked_mul(dtype.size()) == Some(bytes.len());
        ensure!(
            fits,
            "{} bytes are not a {dtype} tensor of shape {shape}",
            bytes.len()
        );
        let mut tensor = Tensor::for_overwrite(dtype, shape)?;
        tensor.bytes_mut()?.copy_from_slice(bytes);
        if dtype == DType::Bool {
            // Borrowing them mutably normalises the bytes to 0 or 1.
            tensor.data_mut::<bool>()?;
        }
        Ok(tensor)
    }

    /// A tensor over a client's memory, which we only read. `release` is called when the last clone
    /// goes, or at once on failure.
    ///
    /// # Safety
    /// `data` holds the shape's elements, validly and aligned for their type, until `release` is
    /// called. They do not change while a reference to them is alive.
    pub unsafe fn adopt(
        dtype: DType,
        shape: Shape,
        data: NonNull<u8>,
        release: Box<dyn FnOnce() + Send>,
    ) -> Result<Tensor> {
        let bytes = checked_product(&shape).map_or(0, |len| len.saturating_mul(dtype.size()));
        let buffer = Buffer::foreign(release, bytes)?;
        Ok(Tensor {
            buffer,
            data,
            len: checked_product(&shape)?,
            shape,
            dtype,
        })
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn byte_len(&self) -> usize {
        self.len * self.dtype.size()
    }

    #[inline]
    fn check_dtype<T: Element>(&self) -> Result<()> {
        ensure!(
            T::holds(self.dtype),
            "expected a {} tensor, got {self}",
            T::DTYPE
        );
        Ok(())
    }

    /// The address of the elements in the host's memory, after fetching them from a device or
    /// restoring their pages if need be.
    #[inline]
    fn elements(&self) -> Result<NonNull<u8>> {
        if self.buffer.flags() & (ON_DEVICE | UNREAD | RELEASED) == 0 {
            Ok(self.data)
        } else {
            self.elements_of_weight_or_device()
        }
    }

    #[inline(never)]
    fn elements_of_weight_or_device(&self) -> Result<NonNull<u8>> {
        if self.buffer.flags() & ON_DEVICE != 0 {
            return self.host_copy();
        }
        self.buffer.begin_read();
        Ok(self.data)
    }

    /// The elements. Bools are scanned on each call, so call this outside of loops.
    #[inline]
    pub fn data<T: Element>(&self) -> Result<&[T]> {
        self.check_dtype::<T>()?;
        if T::DTYPE == DType::Bool {
            ensure!(
                self.bytes()?.iter().fold(0, |all, byte| all | byte) <= 1,
                "a bool must be 0 or 1"
            );
        }
        // SAFETY: the dtype says that these are `T`s, and bools were checked.
        Ok(unsafe { slice::from_raw_parts(self.elements()?.as_ptr().cast(), self.len) })
    }

    /// The elements, to change. Shared storage is copied first.
    #[inline]
    pub fn data_mut<T: Element>(&mut self) -> Result<&mut [T]> {
        self.check_dtype::<T>()?;
        self.make_unique()?;
        if T::DTYPE == DType::Bool {
            for byte in self.bytes_mut()?.iter_mut() {
                *byte = u8::from(*byte != 0);
            }
        }
        // SAFETY: the dtype says that these are `T`s, bools were normalised, and `make_unique` left
        // this tensor the only owner.
        Ok(unsafe { slice::from_raw_parts_mut(self.data.as_ptr().cast(), self.len) })
    }

    /// Normalises bools to 0 or 1. A C client may pass any non-zero byte as true. A tensor on a
    /// device was normalised before its upload.
    #[doc(hidden)]
    #[inline]
    pub fn normalize_bools(&mut self) -> Result<()> {
        #[inline(never)]
        fn normalize(bools: &mut Tensor) -> Result<()> {
            if bools.device_memory().is_none() && bools.data::<bool>().is_err() {
                bools.data_mut::<bool>()?;
            }
            Ok(())
        }
        if self.dtype == DType::Bool {
            normalize(self)?;
        }
        Ok(())
    }

    /// The bytes of a tensor of a plain dtype.
    #[inline]
    pub fn bytes(&self) -> Result<&[u8]> {
        ensure!(
            self.dtype.is_plain(),
            "a {} tensor is not plain bytes",
            self.dtype
        );
        // SAFETY: plain elements are initialised bytes.
        Ok(unsafe { slice::from_raw_parts(self.elements()?.as_ptr(), self.byte_len()) })
    }

    /// As [`bytes`](Self::bytes), to change. Shared storage is copied first.
    #[inline(always)]
    pub fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        self.bytes()?;
        self.make_unique()?;
        // SAFETY: nobody else can reach the storage, and any bytes are valid until `data` checks
        // them.
        Ok(unsafe { slice::from_raw_parts_mut(self.data.as_ptr(), self.byte_len()) })
    }

    /// The elements as an `ndarray`, for ops that are not hot.
    pub fn view<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        ArrayViewD::from_shape(&*self.shape, self.data()?).map_err(|error| status!("{error}"))
    }

    /// Whether writing needs no copy.
    #[inline]
    pub fn is_writable(&self) -> bool {
        self.buffer.is_unique() && self.buffer.flags() & (EXPOSED | ON_DEVICE) == 0
    }

    #[inline]
    fn make_unique(&mut self) -> Result<()> {
        if self.buffer.begin_write() {
            Ok(())
        } else {
            self.unshare()
        }
    }

    #[inline(never)]
    fn unshare(&mut self) -> Result<()> {
        *self = self.deep_copy()?;
        Ok(())
    }

    /// The same elements in another shape.
    #[inline]
    pub fn reshaped(mut self, shape: impl Into<Shape>) -> Result<Tensor> {
        let shape = shape.into();
        ensure!(
            checked_product(&shape)? == self.len,
            "cannot reshape a tensor of shape {} to {shape}",
            self.shape
        );
        self.shape = shape;
        Ok(self)
    }

    /// The same bytes as another plain dtype and shape of equal size.
    pub fn bitcast(self, dtype: DType, shape: impl Into<Shape>) -> Result<Tensor> {
        let shape = shape.into();
        let len = checked_product(&shape)?;
        ensure!(
            self.dtype.is_plain(),
            "a {} tensor is not plain bytes",
            self.dtype
        );
        let same_size = len.checked_mul(dtype.size()) == Some(self.byte_len());
        ensure!(
            dtype.is_plain() && same_size,
            "cannot bitcast {self} to {dtype}{shape}"
        );
        if !self.data.addr().get().is_multiple_of(dtype.size().min(8)) {
            return Tensor::from_bytes(dtype, shape, self.bytes()?);
        }
        Ok(Tensor {
            dtype,
            shape,
            len,
            ..self
        })
    }

    /// The elements from position `start` on, in a shape, without a copy.
    #[inline]
    pub fn part(&self, start: usize, shape: impl Into<Shape>) -> Result<Tensor> {
        let shape = shape.into();
        let len = checked_product(&shape)?;
        ensure!(
            start <= self.len && len <= self.len - start,
            "{self} has no part of shape {shape} at {start}"
        );
        let data = self
            .data
            .map_addr(|address| address.saturating_add(start * self.dtype.size()));
        Ok(Tensor {
            buffer: self.buffer.clone(),
            data,
            len,
            shape,
            dtype: self.dtype,
        })
    }

    /// A range of the first axis, without a copy.
    pub fn rows(&self, range: Range<usize>) -> Result<Tensor> {
        let fits = self
            .shape
            .first()
            .is_some_and(|&rows| range.start <= range.end && range.end <= rows);
        ensure!(fits, "{self} has no rows {range:?}");
        let (_, _, row_len) = self.shape.split_at_axis(0);
        self.part(range.start * row_len, self.shape.with_dim(0, range.len()))
    }

    /// One entry of the first axis, which the result lacks, without a copy.
    pub fn row(&self, index: usize) -> Result<Tensor> {
        ensure!(
            self.shape.first().is_some_and(|&rows| index < rows),
            "{self} has no row {index}"
        );
        let (_, _, row_len) = self.shape.split_at_axis(0);
        self.part(index * row_len, &self.shape[1..])
    }

    /// Whether both are the same elements of the same storage, and therefore equal.
    #[inline]
    pub fn is_same_as(&self, other: &Tensor) -> bool {
        self.buffer.is(&other.buffer)
            && self.data == other.data
            && self.dtype == other.dtype
            && self.shape == other.shape
    }

    /// A pointer for a plugin's kernel, which writes through it only while nothing else reads the
    /// storage. A tensor that is on a device must have been read before.
    #[inline]
    pub fn pointer(&self) -> NonNull<u8> {
        self.elements()
            .expect("the tensor was copied from its device")
    }

    /// The address of the first element.
    pub fn address(&self) -> usize {
        self.data.addr().get()
    }

    /// Whether the storage is ours and no other tensor shares it.
    pub fn is_sole_owner(&self) -> bool {
        self.buffer.is_unique() && self.buffer.flags() & (FOREIGN | ON_DEVICE) == 0
    }
}

/// The dtype and shape, as in `float[2,4]`.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.dtype, self.shape)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Tensor<{self}>")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writing_to_shared_storage_copies_it_first() -> Result<()> {
        let matrix = Tensor::from_iter([2, 2], 0i32..)?;
        let mut row = matrix.row(1)?;
        assert!(row.shares_storage_with(&matrix));
        row.data_mut::<i32>()?[0] = 9;
        assert_eq!(row.data::<i32>()?, [9, 3]);
        assert_eq!(matrix.data::<i32>()?, [0, 1, 2, 3]);
        Ok(())
    }

    #[test]
    fn a_bool_that_is_not_0_or_1_is_never_read() -> Result<()> {
        let mut bools = Tensor::vector(&[0u8, 7])?.bitcast(DType::Bool, [2])?;
        assert!(bools.data::<bool>().is_err());
        bools.normalize_bools()?;
        assert_eq!(bools.data::<bool>()?, [false, true]);
        Ok(())
    }
}
