//! Tensors that serve many runs, and the forms that are kept of them.
//!
//! A weight is held once. When a kernel packs one into a form that can give it back, the pages of
//! the original return to the system, and the next reader of its elements has them written again.
//! That is sound only if no slice of the elements is in use, which the `UNREAD` flag tracks: the
//! sole owner sets it, and whoever takes a slice clears it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ferroflow_memory::pages;

use super::Tensor;
use crate::buffer::{EXPOSED, ON_DEVICE, RELEASED, STABLE, UNREAD};
use crate::forms::{Derived, Form, Forms, Layout};
use crate::{DType, Result};

/// How often a restored weight must be handed out unread before its pages go again. Each restore
/// doubles this, so a weight that some runs read both ways does not go back and forth.
const UNREAD_USES: u32 = 2;

#[doc(hidden)]
impl Tensor {
    /// Says that the contents will serve many runs, as a weight does. Writing to them takes that
    /// back.
    ///
    /// The holder of a weight calls this before it shares it, and a variable does so on every read.
    #[inline]
    pub fn mark_stable(&mut self) {
        self.buffer.set(STABLE);
        if pages::CAN_DISCARD && self.byte_len() >= pages::MIN_DISCARDED_BYTES {
            self.allow_release();
        }
    }

    /// Notes that no slice of the elements is in use, and releases their pages once that has held
    /// for enough runs in a row.
    fn allow_release(&mut self) {
        let flags = self.buffer.flags();
        if flags & (RELEASED | EXPOSED | ON_DEVICE) != 0
            || self.dtype != DType::Float
            || !self.is_whole()
            || !self.buffer.is_unique()
        {
            return;
        }
        // This is the only reference, and it is borrowed mutably, so no slice of the elements
        // exists.
        self.buffer.set(UNREAD);
        let Some(forms) = self.buffer.forms_if_any() else {
            return;
        };
        if flags & UNREAD == 0 {
            forms.unread_count.store(0, Relaxed);
            return;
        }
        let wanted = UNREAD_USES << forms.restore_count.load(Relaxed).min(16);
        if forms.unread_count.fetch_add(1, Relaxed) >= wanted {
            self.buffer.release_pages(&forms.replacement.lock());
        }
    }

    #[inline]
    pub fn is_stable(&self) -> bool {
        self.buffer.flags() & (STABLE | EXPOSED) == STABLE
    }

    /// Whether the tensor has all the elements of its storage.
    #[inline]
    pub fn is_whole(&self) -> bool {
        self.byte_len() == self.buffer.byte_len()
    }

    /// A part of a tensor has no forms, since a graph may take another part in every run.
    #[inline]
    fn forms(&self) -> Option<&Forms> {
        (self.is_stable() && self.is_whole()).then(|| self.buffer.forms())
    }

    /// A number that tells the contents of a stable tensor from all others, unless it is only a
    /// part of its storage.
    #[inline]
    pub fn serial(&self) -> Option<usize> {
        self.forms().map(|forms| forms.serial)
    }

    /// Something computed from a stable tensor, or `None` if the tensor keeps no forms. It is made
    /// once for each type and key, and stays until the tensor is written to, or has too many
    /// others.
    #[inline]
    pub fn derived<F: Form>(
        &self,
        key: &[usize],
        make: impl FnOnce() -> Result<F>,
    ) -> Result<Option<Derived<F>>> {
        let Some(forms) = self.forms() else {
            return Ok(None);
        };
        if let Some(form) = forms.find(key) {
            return Ok(Some(form));
        }
        let make = || make().map(Arc::new);
        forms.make(key, self.byte_len(), make).map(Some)
    }

    /// As [`derived`](Self::derived), for a form that is made from the floats, and may take their
    /// place.
    #[inline]
    pub fn laid_out<F: Layout>(
        &self,
        key: &[usize],
        make: impl FnOnce(&[f32]) -> Result<F>,
    ) -> Result<Option<Derived<F>>> {
        let Some(forms) = self.forms() else {
            return Ok(None);
        };
        if let Some(form) = forms.find(key) {
            return Ok(Some(form));
        }
        let make = || self.lay_out(forms, make);
        forms.make(key, self.byte_len(), make).map(Some)
    }

    fn lay_out<F: Layout>(
        &self,
        forms: &Forms,
        make: impl FnOnce(&[f32]) -> Result<F>,
    ) -> Result<Arc<F>> {
        self.check_dtype::<f32>()?;
        if self.buffer.flags() & ON_DEVICE != 0 {
            return make(self.data()?).map(Arc::new);
        }
        let mut replacement = forms.replacement.lock();
        self.buffer.restore_pages(&replacement);
        // SAFETY: these are floats in the host's memory, whose pages nobody can release while the
        // lock is held.
        let floats = unsafe { std::slice::from_raw_parts(self.data.as_ptr().cast(), self.len) };
        let form = Arc::new(make(floats)?);
        if form.replaces_original() {
            *replacement = Some(form.clone());
        }
        self.buffer.release_pages(&replacement);
        Ok(form)
    }

    /// Drops a form that will not be asked for again.
    pub fn forget<F: Form>(&self, key: &[usize]) {
        if let Some(forms) = self.buffer.forms_if_any() {
            forms.forget::<F>(key);
        }
    }

    /// Whether the two tensors lie in the same storage.
    pub fn shares_storage_with(&self, other: &Tensor) -> bool {
        self.buffer.is(&other.buffer)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    const LEN: usize = 100_000;

    struct Reversed(Vec<f32>);

    impl Form for Reversed {
        fn bytes(&self) -> usize {
            size_of_val(&self.0[..])
        }
    }

    impl Layout for Reversed {
        fn replaces_original(&self) -> bool {
            true
        }

        fn restore(&self, original: &mut [f32]) {
            original.copy_from_slice(&self.0);
            original.reverse();
        }
    }

    fn counting() -> impl Iterator<Item = f32> {
        (0..LEN).map(|index| index as f32)
    }

    fn weight() -> Result<Tensor> {
        let mut weight = Tensor::from_iter([LEN], counting())?;
        weight.mark_stable();
        Ok(weight)
    }

    fn pack(weight: &Tensor, key: usize) -> Result<Option<Derived<Reversed>>> {
        weight.laid_out(&[key], |floats| {
            Ok(Reversed(floats.iter().rev().copied().collect()))
        })
    }

    fn is_released(weight: &Tensor) -> bool {
        weight.buffer.flags() & RELEASED != 0
    }

    #[test]
    fn a_permutation_replaces_its_original_until_that_is_read() -> Result<()> {
        let weight = weight()?;
        pack(&weight, 0)?;
        assert!(is_released(&weight));
        assert_eq!(
            pack(&weight, 1)?.expect("it is stable").0[0],
            LEN as f32 - 1.0
        );
        assert_eq!(
            weight.part(LEN / 2, [1])?.data::<f32>()?,
            [LEN as f32 / 2.0]
        );
        assert!(!is_released(&weight));
        assert!(weight.data::<f32>()?.iter().copied().eq(counting()));
        Ok(())
    }

    #[test]
    fn an_original_that_is_being_read_stays() -> Result<()> {
        let weight = weight()?;
        let floats = weight.data::<f32>()?;
        pack(&weight, 0)?;
        assert!(floats.iter().copied().eq(counting()));
        Ok(())
    }

    #[test]
    fn writing_restores_the_original_and_drops_its_forms() -> Result<()> {
        let mut weight = weight()?;
        pack(&weight, 0)?;
        weight.data_mut::<f32>()?[0] = -1.0;
        assert!(
            weight.data::<f32>()?[1..]
                .iter()
                .copied()
                .eq(counting().skip(1))
        );
        assert!(pack(&weight, 0)?.is_none());
        Ok(())
    }

    #[test]
    fn a_restored_original_goes_again_only_if_it_is_left_unread() -> Result<()> {
        let mut weight = weight()?;
        pack(&weight, 0)?;
        for _ in 0..20 {
            weight.data::<f32>()?;
            weight.mark_stable();
            assert!(!is_released(&weight));
        }
        for _ in 0..20 {
            weight.mark_stable();
        }
        assert!(is_released(&weight));
        Ok(())
    }

    #[test]
    fn a_part_keeps_no_forms() -> Result<()> {
        assert!(pack(&weight()?.rows(0..LEN / 2)?, 0)?.is_none());
        Ok(())
    }

    #[test]
    fn readers_that_race_with_packing_see_every_element() -> Result<()> {
        for _ in 0..50 {
            let weight = weight()?;
            std::thread::scope(|scope| {
                scope.spawn(|| assert!(pack(&weight, 0).is_ok()));
                scope.spawn(|| assert!(pack(&weight, 1).is_ok()));
                let floats = weight.data::<f32>().expect("they are floats");
                assert!(floats.iter().copied().eq(counting()));
            });
        }
        Ok(())
    }
}
