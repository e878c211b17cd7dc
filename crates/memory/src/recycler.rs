//! Reuse of memory from step to step and from run to run, so that a warm run neither calls `malloc`
//! nor faults pages.
//!
//! Small blocks are kept in a free list for each power of two. Large ones are found by best fit,
//! and return to the system when some runs in a row have not needed them.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::Block;
use crate::inbox::Inbox;

/// Blocks of up to this many bytes come in powers of two.
pub(crate) const MAX_SMALL_BYTES: usize = 4096;
pub(crate) const MIN_BLOCK_BYTES: usize = 256;
const SIZE_CLASSES: usize = (MAX_SMALL_BYTES / MIN_BLOCK_BYTES).ilog2() as usize + 1;
const KEPT_PER_LIST: usize = 256;
/// A large block serves a request of no less than its size divided by this.
const MAX_SLACK: usize = 4;

thread_local! {
    static CURRENT: Cell<Option<NonNull<Recycler>>> = const { Cell::new(None) };
}

/// Calls `f` with the recycler that serves this thread, if there is one.
#[inline]
pub(crate) fn with_current<R>(f: impl FnOnce(Option<&mut Recycler>) -> R) -> R {
    let current = CURRENT.get();
    // SAFETY: the pointer is set only during `Recycler::scope`, which holds the only borrow of the
    // recycler. No `f` in this crate calls this function again.
    f(current.map(|mut recycler| unsafe { recycler.as_mut() }))
}

/// Keeps the blocks that are given back inside its [`scope`](Self::scope), for those that are taken
/// there.
pub struct Recycler {
    /// A free list for each power of two.
    small: [Vec<Block>; SIZE_CLASSES],
    /// In the order of their scopes, oldest first.
    large: Vec<Block>,
    /// The number of the current scope, or of the last one. It wraps.
    scope: u32,
    /// The bytes of large blocks that are in use.
    live_bytes: usize,
    /// The most that have been in use lately.
    peak_bytes: usize,
    /// False for [`without_reuse`](Self::without_reuse).
    keeps_large: bool,
    /// True within [`with_tight_fit`](Self::with_tight_fit).
    fits_tightly: bool,
    /// Made with the first large block.
    inbox: Option<Arc<Inbox>>,
}

impl Default for Recycler {
    fn default() -> Recycler {
        // Each recycler starts at a distant number, so that a block from another recycler is seldom
        // mistaken for one of the current scope.
        static FIRST_SCOPE: AtomicU32 = AtomicU32::new(1);
        Recycler {
            small: Default::default(),
            large: Vec::new(),
            scope: FIRST_SCOPE.fetch_add(0x9e37_79b9, Ordering::Relaxed),
            live_bytes: 0,
            peak_bytes: 0,
            keeps_large: true,
            fits_tightly: false,
            inbox: None,
        }
    }
}

impl Recycler {
    /// How many scopes in a row may leave a block unused. Runs of several kinds can take turns
    /// within that.
    pub const MAX_IDLE_SCOPES: u32 = 16;

    /// Runs `f` with this recycler serving the thread.
    #[inline]
    pub fn scope<R>(&mut self, f: impl FnOnce() -> R) -> R {
        struct Restore(Option<NonNull<Recycler>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        self.scope = self.scope.wrapping_add(1);
        self.live_bytes = 0;
        self.fits_tightly = false;
        if self.inbox.as_deref().is_some_and(Inbox::has_blocks) {
            self.collect_results();
        }
        let restore = Restore(CURRENT.replace(Some(NonNull::from(&mut *self))));
        let result = f();
        drop(restore);
        if self
            .large
            .first()
            .is_some_and(|block| self.has_expired(block))
        {
            self.trim();
        }
        result
    }

    /// Runs `f` with the thread's recycler, or with a passing one on a thread that has none, such
    /// as a worker of the pool.
    pub fn with_reuse<R>(f: impl FnOnce() -> R) -> R {
        if Recycler::is_serving() {
            f()
        } else {
            Recycler::default().scope(f)
        }
    }

    /// Runs work that happens once, such as deriving a weight. What it takes fits tightly, so it
    /// may be kept for good, and what it gives back returns to the system.
    pub fn without_reuse<R>(f: impl FnOnce() -> R) -> R {
        let mut recycler = Recycler::default();
        recycler.keeps_large = false;
        recycler.scope(f)
    }

    /// Runs work that makes a result, which a client may keep for long. A large block that it takes
    /// is at most half as large again as it asks for.
    pub fn with_tight_fit<R>(f: impl FnOnce() -> R) -> R {
        let set = |fits_tightly| {
            with_current(|recycler| {
                if let Some(recycler) = recycler {
                    recycler.fits_tightly = fits_tightly;
                }
            });
        };
        set(true);
        let result = f();
        set(false);
        result
    }

    /// Whether a recycler serves this thread.
    #[inline]
    pub fn is_serving() -> bool {
        CURRENT.get().is_some()
    }

    /// The bytes of the large blocks that wait for a use.
    pub fn idle_bytes(&self) -> usize {
        self.large.iter().map(Block::size).sum()
    }

    #[inline]
    fn has_expired(&self, block: &Block) -> bool {
        self.scope.wrapping_sub(block.scope) >= Recycler::MAX_IDLE_SCOPES
    }

    /// Takes in the blocks that clients have given back since the last scope.
    #[inline(never)]
    fn collect_results(&mut self) {
        let Some(inbox) = &self.inbox else {
            return;
        };
        for block in inbox.collect().into_iter().flatten() {
            self.keep(block);
        }
    }

    /// Returns the expired blocks to the system.
    #[cold]
    fn trim(&mut self) {
        let oldest_first = self.large.iter();
        let expired = oldest_first
            .take_while(|block| self.has_expired(block))
            .count();
        for block in self.large.drain(..expired) {
            block.discard();
        }
        self.peak_bytes = self.peak_bytes.min(self.idle_bytes());
    }

    #[inline]
    pub(crate) fn take_small(&mut self, size: usize) -> Option<Block> {
        self.small[size_class(size)].pop()
    }

    /// A block, and whether it is known to be zero.
    pub(crate) fn take_large(&mut self, size: usize) -> Option<(Block, bool)> {
        let largest = if self.fits_tightly {
            size.saturating_add(size / 2)
        } else {
            size.saturating_mul(MAX_SLACK)
        };
        // The tightest fit, and of those the one that is most likely still in cache.
        let newest_first = self.large.iter().enumerate().rev();
        let found = newest_first
            .filter(|(_, block)| (size..=largest).contains(&block.size()))
            .min_by_key(|(_, block)| block.size())
            .map(|(index, _)| index);
        let mut block = match found {
            Some(index) => self.large.remove(index),
            None => self.allocate(size)?,
        };
        block.scope = self.scope;
        if self.keeps_large {
            let inbox = self.inbox.get_or_insert_default();
            if block.home.as_ptr() != Arc::as_ptr(inbox) {
                block.home = Arc::downgrade(inbox);
            }
        }
        self.live_bytes = self.live_bytes.saturating_add(block.size());
        self.peak_bytes = self.peak_bytes.max(self.live_bytes);
        Some((block, found.is_none()))
    }

    /// A new large block. Idle ones go first if there are too many, or if memory is short.
    #[cold]
    fn allocate(&mut self, size: usize) -> Option<Block> {
        // Sizes that keep growing would otherwise leave a trail of blocks that fit nothing.
        let live_bytes = self.live_bytes.saturating_add(size);
        let max_idle = self.peak_bytes.max(live_bytes).saturating_mul(2) - live_bytes;
        let mut idle = self.idle_bytes();
        while idle > max_idle {
            let oldest = self.large.remove(0);
            idle -= oldest.size();
            oldest.discard();
        }
        Block::zeroed(size).or_else(|| {
            self.discard_large();
            Block::zeroed(size)
        })
    }

    fn discard_large(&mut self) {
        for block in self.large.drain(..) {
            block.discard();
        }
    }

    /// Keeps a block for reuse, or frees it if its list is full.
    #[inline]
    pub(crate) fn keep(&mut self, mut block: Block) {
        if block.size() <= MAX_SMALL_BYTES {
            let list = &mut self.small[size_class(block.size())];
            if has_room(list) {
                list.push(block);
            }
            return;
        }
        self.live_bytes = self.live_bytes.saturating_sub(block.size());
        block.scope = self.scope;
        if self.keeps_large && has_room(&mut self.large) {
            self.large.push(block);
        } else {
            block.discard();
        }
    }

    /// A block that this scope has taken itself is a temporary after all, and is kept like any
    /// other.
    pub(crate) fn keep_for_this_scope(&mut self, mut block: Block) {
        if block.size() <= MAX_SMALL_BYTES || block.scope == self.scope {
            self.keep(block);
        } else if self.keeps_large && has_room(&mut self.large) {
            // Dated back, so that it expires when this scope ends.
            block.scope = self.scope.wrapping_sub(Recycler::MAX_IDLE_SCOPES);
            self.large.insert(0, block);
        } else {
            block.discard();
        }
    }
}

impl Drop for Recycler {
    fn drop(&mut self) {
        self.discard_large();
    }
}

#[inline]
fn has_room(list: &mut Vec<Block>) -> bool {
    list.len() < KEPT_PER_LIST && list.try_reserve(1).is_ok()
}

/// The index of the free list for a small block.
#[inline]
fn size_class(size: usize) -> usize {
    (size / MIN_BLOCK_BYTES).ilog2() as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: usize = 1 << 20;

    fn take(size: usize) -> Block {
        Block::take(size).expect("there is memory").0
    }

    /// Returns whether the block was a recycled one.
    fn use_a_temporary(size: usize) -> bool {
        let (block, is_new) = Block::take(size).expect("there is memory");
        block.give_back();
        !is_new
    }

    #[test]
    fn runs_of_two_kinds_take_turns_without_allocating() {
        let mut recycler = Recycler::default();
        assert!(!recycler.scope(|| use_a_temporary(MB)));
        for _ in 0..3 * Recycler::MAX_IDLE_SCOPES {
            recycler.scope(|| use_a_temporary(100));
            assert!(recycler.scope(|| use_a_temporary(MB)));
        }
    }

    #[test]
    fn a_block_that_recent_runs_have_not_needed_goes() {
        let mut recycler = Recycler::default();
        recycler.scope(|| use_a_temporary(MB));
        for _ in 0..Recycler::MAX_IDLE_SCOPES {
            assert_eq!(recycler.idle_bytes(), MB);
            recycler.scope(|| use_a_temporary(100));
        }
        assert_eq!(recycler.idle_bytes(), 0);
    }

    #[test]
    fn replaced_state_goes_when_its_run_ends() {
        let mut recycler = Recycler::default();
        let old_value = recycler.scope(|| take(MB));
        recycler.scope(|| old_value.retire());
        assert_eq!(recycler.idle_bytes(), 0);

        recycler.scope(|| take(MB).retire());
        assert_eq!(recycler.idle_bytes(), MB);
    }

    #[test]
    fn blocks_from_another_thread_do_not_pile_up() {
        let mut recycler = Recycler::default();
        let make = || std::thread::spawn(|| Recycler::with_reuse(|| take(MB)));
        for _ in 0..3 {
            recycler.scope(|| make().join().unwrap().give_back());
            assert_eq!(recycler.idle_bytes(), 0);
        }
    }

    #[test]
    fn growing_sizes_leave_no_trail() {
        let mut recycler = Recycler::default();
        recycler.scope(|| {
            for step in 1..=100 {
                use_a_temporary(step * MB / 10);
            }
        });
        assert!(recycler.idle_bytes() <= 20 * MB);
    }

    #[test]
    fn work_without_reuse_gets_tight_blocks() {
        Recycler::default().scope(|| {
            use_a_temporary(2 * MB);
            assert_eq!(Recycler::without_reuse(|| take(MB).size()), MB);
        });
    }

    #[test]
    fn a_result_that_is_freed_between_runs_serves_the_next() {
        let mut recycler = Recycler::default();
        let result = recycler.scope(|| take(MB));
        std::thread::spawn(|| result.give_back()).join().unwrap();
        assert!(recycler.scope(|| use_a_temporary(MB)));

        let late = recycler.scope(|| take(MB));
        drop(recycler);
        assert!(late.home.upgrade().is_none());
        late.give_back();
    }

    #[test]
    fn a_tight_fit_passes_over_a_block_of_twice_the_size() {
        let mut recycler = Recycler::default();
        recycler.scope(|| {
            use_a_temporary(2 * MB);
            assert!(use_a_temporary(MB));
            assert!(!Recycler::with_tight_fit(|| use_a_temporary(MB)));
            assert!(Recycler::with_tight_fit(|| use_a_temporary(MB)));
        });
    }
}
