//! The packed and transformed forms of weights.
//!
//! A kernel rounds differently with such a form than with the plain tensor, and only a stable
//! tensor keeps one. Under `TF_DETERMINISTIC_OPS` any other tensor gets one for the call, so that
//! bits do not depend on a variable's history.

use std::sync::LazyLock;

use ferroflow_core::prelude::*;
use ferroflow_cpu::{OutOfMemory, PackedMatrix, PreparedFilter};

use crate::simd::out_of_memory;

/// A large form is made only if this much address space would be left for the run itself.
const HEADROOM: usize = 64 << 20;
const MIN_BYTES_TO_CHECK: usize = 256 << 10;

/// Whether `TF_DETERMINISTIC_OPS` is set.
pub(crate) static IS_DETERMINISTIC: LazyLock<bool> = LazyLock::new(|| {
    std::env::var("TF_DETERMINISTIC_OPS")
        .is_ok_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
});

/// The right-hand side of a product.
pub(crate) struct PackedWeights {
    pub matrix: PackedMatrix,
    /// The distances between the rows and between the columns of the original, if the matrix is all
    /// of that.
    pub strides: Option<[usize; 2]>,
}

impl Form for PackedWeights {
    fn bytes(&self) -> usize {
        self.matrix.bytes()
    }
}

impl Layout for PackedWeights {
    fn replaces_original(&self) -> bool {
        self.strides.is_some()
    }

    fn restore(&self, original: &mut [f32]) {
        if let Some(strides) = self.strides {
            self.matrix.unpack(original, strides);
        }
    }
}

/// The filter of a convolution.
pub(crate) struct FilterWeights(pub PreparedFilter);

impl FilterWeights {
    /// The plain filter, or nothing if this form replaces it. Reading it would then bring its pages
    /// back.
    pub fn original<'a>(&self, filter: &'a Tensor) -> Result<&'a [f32]> {
        if self.0.replaces_original() {
            Ok(&[])
        } else {
            filter.data()
        }
    }
}

impl Form for FilterWeights {
    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

impl Layout for FilterWeights {
    fn replaces_original(&self) -> bool {
        self.0.replaces_original()
    }

    fn restore(&self, original: &mut [f32]) {
        self.0.restore(original);
    }
}

/// The form that `key` names and `make` makes, or `None` if the kernel is to read the plain
/// weights. That is so for weights that change, and where there is no room for the form.
#[inline]
pub(crate) fn form_of<F: Layout>(
    weights: &Tensor,
    key: &[usize],
    make: impl Fn(&[f32]) -> Result<F, OutOfMemory>,
) -> Result<Option<Derived<F>>> {
    let make_to_keep = |floats: &[f32]| {
        if size_of_val(floats) >= MIN_BYTES_TO_CHECK {
            require_room(size_of_val(floats) + HEADROOM, 1, "packing a weight")?;
        }
        make(floats).map_err(out_of_memory)
    };
    match weights.laid_out(key, make_to_keep) {
        Ok(Some(kept)) => return Ok(Some(kept)),
        Err(status) if status.code() != Code::ResourceExhausted => return Err(status),
        _ if !*IS_DETERMINISTIC => return Ok(None),
        _ => {}
    }
    let form = make(weights.data()?).map_err(out_of_memory)?;
    Ok(Some(Derived::unkept(form)))
}

/// As [`form_of`], for weights of any dtype, which stay in memory beside their form.
#[inline]
pub(crate) fn form_beside<F: Form>(
    weights: &Tensor,
    key: &[usize],
    make: impl Fn() -> Result<F, OutOfMemory>,
) -> Result<Option<Derived<F>>> {
    let make_to_keep = || {
        if weights.byte_len() >= MIN_BYTES_TO_CHECK {
            require_room(weights.byte_len() + HEADROOM, 1, "packing a weight")?;
        }
        make().map_err(out_of_memory)
    };
    match weights.derived(key, make_to_keep) {
        Ok(Some(kept)) => Ok(Some(kept)),
        Err(status) if status.code() != Code::ResourceExhausted => Err(status),
        _ if !*IS_DETERMINISTIC => Ok(None),
        _ => Ok(Some(Derived::unkept(make().map_err(out_of_memory)?))),
    }
}
