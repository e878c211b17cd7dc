//! The weight store: what has been derived from one buffer's contents, such as a cast, packed or
//! transformed form.
//!
//! The forms live with their source. So every plan finds them, and they go as soon as the source is
//! written or freed.

use std::any::Any;
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};

use crate::Result;
use crate::nested_drop::drop_without_recursion;

/// A source keeps forms of this many times its own size, or of a few times its largest form if that
/// is more.
const BYTES_PER_SOURCE_BYTE: usize = 16;
const BYTES_PER_LARGEST_BYTE: usize = 4;
const BYTES_FOR_ANY_SOURCE: usize = 1 << 20;
const MAX_FORMS: usize = 1024;

/// Something that is derived from a stable tensor.
pub trait Form: Any + Send + Sync {
    /// The memory that it holds.
    fn bytes(&self) -> usize;
}

/// A form of a float tensor that may be able to take its place, as a permutation can.
pub trait Layout: Form {
    /// Whether [`restore`](Self::restore) can give the tensor back.
    fn replaces_original(&self) -> bool;

    /// Overwrites all of `original` with the elements that the form was made from.
    fn restore(&self, original: &mut [f32]);
}

/// The place of one form. Threads that want it at once wait for the one that makes it.
struct Slot<F> {
    form: OnceLock<Arc<F>>,
    making: Mutex<()>,
}

/// A shared form. It stays valid after its source has dropped it.
pub struct Derived<F> {
    form: Arc<F>,
}

impl<F> Derived<F> {
    /// A form that no source keeps.
    pub fn unkept(form: F) -> Derived<F> {
        Derived {
            form: Arc::new(form),
        }
    }
}

impl<F> Deref for Derived<F> {
    type Target = F;

    #[inline]
    fn deref(&self) -> &F {
        &self.form
    }
}

struct Entry {
    key: Box<[usize]>,
    /// A `Slot` of the form's type.
    slot: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

/// The forms of one buffer: a bounded cache, keyed by each form's type and a few integers.
pub(crate) struct Forms {
    /// No other contents have had this number, unlike an address.
    pub serial: usize,
    /// Oldest first.
    entries: RwLock<Vec<Entry>>,
    /// The form that can give the source back. Whoever holds the lock may release or restore the
    /// source's pages.
    pub replacement: Mutex<Option<Arc<dyn Layout>>>,
    /// How many times the source has been handed out since its elements were last read.
    pub unread_count: AtomicU32,
    /// How many times the source's pages had to be restored.
    pub restore_count: AtomicU32,
}

impl Default for Forms {
    fn default() -> Forms {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        Forms {
            serial: COUNT.fetch_add(1, Ordering::Relaxed),
            entries: RwLock::default(),
            replacement: Mutex::default(),
            unread_count: AtomicU32::new(0),
            restore_count: AtomicU32::new(0),
        }
    }
}

/// A form may be a tensor with forms of its own, in a chain as long as the graph.
impl Drop for Forms {
    fn drop(&mut self) {
        for entry in self.entries.get_mut().drain(..) {
            drop_without_recursion(entry.slot);
        }
    }
}

/// The index of the form that has this type and key.
fn position<F: Form>(entries: &[Entry], key: &[usize]) -> Option<usize> {
    let matches = |entry: &Entry| *entry.key == *key && entry.slot.is::<Slot<F>>();
    entries.iter().position(matches)
}

impl Forms {
    #[inline]
    pub fn find<F: Form>(&self, key: &[usize]) -> Option<Derived<F>> {
        let entries = self.entries.read();
        let index = position::<F>(&entries, key)?;
        let slot: &Slot<F> = entries[index].slot.downcast_ref()?;
        let form = slot.form.get()?.clone();
        Some(Derived { form })
    }

    /// Makes the form, unless another thread has done so meanwhile.
    #[cold]
    pub fn make<F: Form>(
        &self,
        key: &[usize],
        source_bytes: usize,
        make: impl FnOnce() -> Result<Arc<F>>,
    ) -> Result<Derived<F>> {
        let slot = self.slot::<F>(key);
        let _making = slot.making.lock();
        if let Some(form) = slot.form.get() {
            return Ok(Derived { form: form.clone() });
        }
        let form = make().inspect_err(|_| self.forget::<F>(key))?;
        slot.form.get_or_init(|| form.clone());

        let mut entries = self.entries.write();
        if let Some(index) = position::<F>(&entries, key) {
            entries[index].bytes = form.bytes();
        }
        // Evicted forms are dropped after the lock is released, since that may take long.
        let _evicted = evict(&mut entries, source_bytes);
        drop(entries);
        Ok(Derived { form })
    }

    /// The slot for a form, which is added if it is missing.
    fn slot<F: Form>(&self, key: &[usize]) -> Arc<Slot<F>> {
        let mut entries = self.entries.write();
        if let Some(index) = position::<F>(&entries, key)
            && let Ok(slot) = entries[index].slot.clone().downcast()
        {
            return slot;
        }
        let slot = Arc::new(Slot {
            form: OnceLock::new(),
            making: Mutex::new(()),
        });
        entries.push(Entry {
            key: key.into(),
            slot: slot.clone(),
            bytes: 0,
        });
        slot
    }

    /// Removes a form, and drops it after the lock is released.
    pub fn forget<F: Form>(&self, key: &[usize]) {
        let mut entries = self.entries.write();
        let _forgotten = position::<F>(&entries, key).map(|index| entries.remove(index));
        drop(entries);
    }
}

/// Takes out the oldest entries, until the rest are within the budget.
fn evict(entries: &mut Vec<Entry>, source_bytes: usize) -> Vec<Entry> {
    let sizes = entries.iter().map(|entry| entry.bytes);
    let largest = sizes.clone().max().unwrap_or(0);
    let budget = BYTES_FOR_ANY_SOURCE
        .max(source_bytes.saturating_mul(BYTES_PER_SOURCE_BYTE))
        .max(largest.saturating_mul(BYTES_PER_LARGEST_BYTE));
    let mut total: usize = sizes.sum();
    let mut count = 0;
    while total > budget || entries.len() - count > MAX_FORMS {
        total -= entries[count].bytes;
        count += 1;
    }
    entries.drain(..count).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Sized(usize);

    impl Form for Sized {
        fn bytes(&self) -> usize {
            self.0
        }
    }

    #[test]
    fn the_oldest_forms_go_when_the_budget_is_spent() -> Result<()> {
        const SOURCE: usize = 1 << 20;
        let forms = Forms::default();
        for key in 0..100 {
            forms.make(&[key], SOURCE, || Ok(Arc::new(Sized(SOURCE))))?;
        }
        let kept = (0..100).filter(|&key| forms.find::<Sized>(&[key]).is_some());
        assert!(kept.eq(100 - BYTES_PER_SOURCE_BYTE..100));
        Ok(())
    }

    #[test]
    fn threads_that_want_a_form_at_once_make_it_once() {
        const THREADS: usize = 8;
        let forms = Forms::default();
        let arrived = AtomicUsize::new(0);
        let made = AtomicUsize::new(0);
        let make = || {
            while arrived.load(Ordering::SeqCst) < THREADS {
                std::thread::yield_now();
            }
            made.fetch_add(1, Ordering::SeqCst);
            Ok(Arc::new(Sized(1)))
        };
        std::thread::scope(|scope| {
            for _ in 0..THREADS {
                scope.spawn(|| {
                    arrived.fetch_add(1, Ordering::SeqCst);
                    assert!(forms.make(&[], 1, make).is_ok());
                });
            }
        });
        assert_eq!(made.into_inner(), 1);
    }
}
