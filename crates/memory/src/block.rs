//! One allocation from the C library, taken from the thread's [`Recycler`](crate::Recycler) if it
//! has one.

use std::ptr::NonNull;
use std::sync::Weak;

use crate::inbox::Inbox;
use crate::pages::{self, HUGE_PAGE};
use crate::recycler::{MAX_SMALL_BYTES, MIN_BLOCK_BYTES, with_current};

/// Memory from `malloc` or `calloc`. Every byte is initialized, though a recycled block holds what
/// its last user left.
pub struct Block {
    start: NonNull<u8>,
    size: usize,
    /// The [scope](crate::Recycler::scope) in which a large block was taken.
    pub(crate) scope: u32,
    /// Where a large block goes if it outlives that scope.
    pub(crate) home: Weak<Inbox>,
}

// SAFETY: a block is the only owner of its allocation, and `free` may be called on any thread.
unsafe impl Send for Block {}

impl Block {
    /// At least `size` bytes, from the thread's recycler if it has one, and whether they are known
    /// to be zero.
    #[inline]
    pub fn take(size: usize) -> Option<(Block, bool)> {
        if size > MAX_SMALL_BYTES {
            return Block::take_large(size);
        }
        let size = size.next_power_of_two().max(MIN_BLOCK_BYTES);
        if let Some(block) = with_current(|recycler| recycler?.take_small(size)) {
            return Some((block, false));
        }
        // SAFETY: malloc takes any size.
        let start = NonNull::new(unsafe { libc::malloc(size) })?.cast::<u8>();
        // glibc's calloc skips the thread cache. Without `black_box`, the optimiser would merge
        // malloc and the zeroing into a call of it.
        let start = std::hint::black_box(start);
        // SAFETY: malloc has just returned `size` writable bytes at `start`.
        unsafe { start.write_bytes(0, size) };
        Some((Block::new(start, size), true))
    }

    fn take_large(size: usize) -> Option<(Block, bool)> {
        with_current(|recycler| match recycler {
            Some(recycler) => recycler.take_large(size),
            None => Some((Block::zeroed(size)?, true)),
        })
    }

    /// A new block from the system, whose pages are not touched yet.
    pub(crate) fn zeroed(size: usize) -> Option<Block> {
        // SAFETY: calloc takes any size.
        let start = NonNull::new(unsafe { libc::calloc(size, 1) })?.cast::<u8>();
        // Most of the time to load a large model goes to page faults.
        if size >= 2 * HUGE_PAGE {
            pages::prefer_huge(start.as_ptr(), size);
        }
        Some(Block::new(start, size))
    }

    fn new(start: NonNull<u8>, size: usize) -> Block {
        Block {
            start,
            size,
            scope: 0,
            home: Weak::new(),
        }
    }

    /// Aligned as `malloc` aligns.
    #[inline]
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// Hands the block to the thread's recycler, or else to the one that it came from, or frees it.
    #[inline]
    pub fn give_back(self) {
        with_current(|recycler| match recycler {
            Some(recycler) if self.is_stray() => recycler.keep_for_this_scope(self),
            Some(recycler) => recycler.keep(self),
            None => self.send_home(),
        });
    }

    /// Whether the block is large and belongs to no recycler. Its maker, such as a worker of the
    /// pool, will allocate another in the next run, so keeping each would pile them up.
    #[inline]
    fn is_stray(&self) -> bool {
        self.size > MAX_SMALL_BYTES && self.home.strong_count() == 0
    }

    fn send_home(self) {
        if let Some(inbox) = self.home.upgrade() {
            inbox.put(self);
        }
    }

    /// As [`give_back`](Self::give_back), for a block that has held state, such as a variable's
    /// value. It is no sign of what later runs will need, so it returns to the system unless this
    /// run makes use of it.
    pub fn retire(self) {
        with_current(|recycler| match recycler {
            Some(recycler) => recycler.keep_for_this_scope(self),
            None => self.discard(),
        });
    }

    /// Frees the block, and sees to it that its pages leave the process.
    pub(crate) fn discard(self) {
        // SAFETY: the block owns the range, and is freed next.
        unsafe { pages::discard(self.start.as_ptr(), self.size) };
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `start` came from malloc or calloc, and only this block frees it.
        unsafe { libc::free(self.start.as_ptr().cast()) }
    }
}
