//! Reference-counted storage for elements.
//!
//! A buffer is one block of memory: a header, padding up to [`ALIGNMENT`], and the elements. For a
//! client's memory and a device's, the block holds only the header. The flags below say who else
//! may touch the elements.

use std::{
    any::Any,
    mem::ManuallyDrop,
    ptr::{self, NonNull},
    slice,
    sync::atomic::{AtomicU8, AtomicUsize, Ordering, fence},
    sync::{Arc, OnceLock},
};

use ferroflow_memory::{Block, pages};
use parking_lot::MutexGuard;

use crate::forms::{Forms, Layout};
use crate::{DType, Handle, Result, TString, Variant, status};

/// The alignment of every buffer that we allocate, in bytes.
pub const ALIGNMENT: usize = 64;

/// The elements belong to a client, who frees them.
pub(crate) const FOREIGN: u8 = 1;
/// A client holds a pointer, or can ask for one, and may write through it between our calls.
pub(crate) const EXPOSED: u8 = 2;
/// The contents are expected to serve many runs.
pub(crate) const STABLE: u8 = 4;
/// The elements are in a device's memory.
pub(crate) const ON_DEVICE: u8 = 8;
/// A variable, a queue, a list or the like may hold the elements, so a client must not get a
/// pointer to them.
pub(crate) const KEPT: u8 = 16;
/// No slice of the elements is in use, since none has been taken after the sole owner set this.
pub(crate) const UNREAD: u8 = 32;
/// The pages of the elements have returned to the system, and a replacement among the forms holds
/// their values.
pub(crate) const RELEASED: u8 = 64;

/// What holds the elements of a buffer, if its own block does not.
enum External {
    /// The function that frees a client's memory.
    Client(Box<dyn FnOnce() + Send>),
    Device(Box<dyn Any + Send + Sync>),
}

/// Lies at the start of its block, before the elements.
struct Header {
    references: AtomicUsize,
    flags: AtomicU8,
    /// With `byte_len`, the elements to drop.
    dtype: DType,
    byte_len: usize,
    block: ManuallyDrop<Block>,
    external: Option<External>,
    forms: OnceLock<Box<Forms>>,
}

/// Proof that the lock on a buffer's pages is held.
type ReplacementGuard<'a> = MutexGuard<'a, Option<Arc<dyn Layout>>>;

/// A counted reference to storage.
pub(crate) struct Buffer(NonNull<Header>);

// SAFETY: the count is atomic, elements are `Send + Sync`, and a client's function is touched only
// by the last owner.
unsafe impl Send for Buffer {}
// SAFETY: a shared reference changes only the atomics and the `OnceLock`, and the pages under a
// lock.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Room for `count` elements. Owned elements are empty; plain ones are zero if `zeroed`, and
    /// else arbitrary.
    pub fn new(dtype: DType, count: usize, zeroed: bool) -> Result<Buffer> {
        const OVERHEAD: usize = size_of::<Header>() + ALIGNMENT;
        let out_of_memory = || {
            status!(
                ResourceExhausted,
                "OOM when allocating a tensor of {count} {dtype} elements"
            )
        };
        let bytes = count.saturating_mul(dtype.size());
        if bytes >= isize::MAX as usize - OVERHEAD {
            return Err(out_of_memory());
        }
        let (block, is_zero) = Block::take(bytes + OVERHEAD).ok_or_else(out_of_memory)?;
        if is_zero {
            // Only a newly allocated block is zero. A recycled one takes no more from the heap.
            crate::keep_headroom(bytes + OVERHEAD)?;
        }
        let buffer = Buffer(block.start().cast());
        let header = Header {
            references: AtomicUsize::new(1),
            flags: AtomicU8::new(0),
            dtype,
            byte_len: bytes,
            block: ManuallyDrop::new(block),
            external: None,
            forms: OnceLock::new(),
        };
        // SAFETY: the block is ours, aligned by malloc, and has room for the header, padding and
        // `bytes`.
        unsafe {
            buffer.0.write(header);
            let data = buffer.data();
            match dtype {
                DType::Variant => {
                    for i in 0..count {
                        data.cast::<Variant>().add(i).write(Variant::default());
                    }
                }
                DType::Resource => {
                    for i in 0..count {
                        data.cast::<Handle>().add(i).write(Handle::default());
                    }
                }
                // An empty string is all zero bytes.
                _ if !is_zero && (zeroed || dtype == DType::String) => data.write_bytes(0, bytes),
                _ => {}
            }
        }
        Ok(buffer)
    }

    /// Stands for a client's memory, and calls `release` when the last reference goes, or at once
    /// on failure.
    pub fn foreign(release: Box<dyn FnOnce() + Send>, bytes: usize) -> Result<Buffer> {
        match Buffer::new(DType::UInt8, 0, false) {
            Ok(mut buffer) => {
                // SAFETY: nobody else has seen the buffer.
                let header = unsafe { buffer.0.as_mut() };
                header.external = Some(External::Client(release));
                header.byte_len = bytes;
                buffer.set(FOREIGN | EXPOSED);
                Ok(buffer)
            }
            Err(status) => {
                release();
                Err(status)
            }
        }
    }

    /// Stands for `byte_len` bytes in a device's memory, which `resident` holds.
    pub fn on_device(byte_len: usize, resident: Box<dyn Any + Send + Sync>) -> Result<Buffer> {
        let mut buffer = Buffer::new(DType::UInt8, 0, false)?;
        // SAFETY: nobody else has seen the buffer.
        let header = unsafe { buffer.0.as_mut() };
        header.byte_len = byte_len;
        header.external = Some(External::Device(resident));
        buffer.set(ON_DEVICE);
        Ok(buffer)
    }

    /// What holds the elements, if they are on a device.
    pub fn resident(&self) -> Option<&(dyn Any + Send + Sync)> {
        match &self.header().external {
            Some(External::Device(resident)) => Some(&**resident),
            _ => None,
        }
    }

    /// The size of all the elements, wherever they lie.
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.header().byte_len
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: the header lives as long as any reference.
        unsafe { self.0.as_ref() }
    }

    /// The aligned start of the room for elements in the buffer's own block.
    #[inline]
    pub fn data(&self) -> NonNull<u8> {
        let start = self.0.addr().get();
        let padded = (start + size_of::<Header>()).next_multiple_of(ALIGNMENT) - start;
        // SAFETY: every block has room for the header and this padding.
        unsafe { self.0.cast::<u8>().add(padded) }
    }

    /// The bytes of the host's memory that the buffer keeps from being freed.
    #[inline]
    pub fn footprint(&self) -> usize {
        if self.flags() & FOREIGN == 0 {
            self.header().block.size()
        } else {
            self.header().byte_len
        }
    }

    /// The load acquires the elements that were restored before `RELEASED` was cleared.
    #[inline]
    pub fn flags(&self) -> u8 {
        self.header().flags.load(Ordering::Acquire)
    }

    #[inline]
    pub fn set(&self, flags: u8) {
        if self.flags() & flags != flags {
            self.header().flags.fetch_or(flags, Ordering::Relaxed);
        }
    }

    /// Sets `flag` unless one of `conflicting` was set first, and tells whether it is set now.
    #[inline]
    pub fn claim(&self, flag: u8, conflicting: u8) -> bool {
        let raise = |flags: u8| (flags & (flag | conflicting) == 0).then_some(flags | flag);
        let flags = &self.header().flags;
        match flags.fetch_update(Ordering::Relaxed, Ordering::Relaxed, raise) {
            Ok(_) => true,
            Err(flags) => flags & flag != 0,
        }
    }

    #[inline]
    pub fn clear(&self, flags: u8) {
        if self.flags() & flags != 0 {
            self.header().flags.fetch_and(!flags, Ordering::Relaxed);
        }
    }

    #[inline]
    pub fn is_unique(&self) -> bool {
        self.header().references.load(Ordering::Acquire) == 1
    }

    /// Whether both refer to the same storage.
    #[inline]
    pub fn is(&self, other: &Buffer) -> bool {
        self.0 == other.0
    }

    /// Whether the contents may be changed. If so, whatever was derived from them is dropped.
    #[inline]
    pub fn begin_write(&mut self) -> bool {
        if !self.is_unique() || self.flags() & (EXPOSED | ON_DEVICE) != 0 {
            return false;
        }
        if self.flags() & STABLE != 0 {
            self.drop_forms();
        }
        true
    }

    /// Makes a stable buffer ordinary again, before a write. Only the sole owner calls this.
    #[cold]
    fn drop_forms(&mut self) {
        self.begin_read();
        // SAFETY: this is the only reference.
        let header = unsafe { self.0.as_mut() };
        *header.flags.get_mut() &= KEPT;
        header.forms.take();
    }

    /// Only a stable buffer may be given forms.
    #[inline]
    pub fn forms(&self) -> &Forms {
        self.header().forms.get_or_init(Box::default)
    }

    pub fn forms_if_any(&self) -> Option<&Forms> {
        self.header().forms.get().map(Box::as_ref)
    }

    /// Makes the elements readable for as long as this reference lives.
    pub fn begin_read(&self) {
        let flags = self.header().flags.fetch_and(!UNREAD, Ordering::AcqRel);
        if flags & RELEASED != 0 {
            self.restore_pages(&self.forms().replacement.lock());
        }
    }

    /// Returns the pages of the elements to the system, if a replacement holds them and nobody
    /// reads them.
    pub fn release_pages(&self, replacement: &ReplacementGuard) {
        let release = |flags: u8| {
            let is_free = flags & (UNREAD | RELEASED | EXPOSED) == UNREAD;
            is_free.then_some(flags | RELEASED)
        };
        if replacement.is_none() {
            return;
        }
        let flags = &self.header().flags;
        let released = flags.fetch_update(Ordering::AcqRel, Ordering::Acquire, release);
        if released.is_ok() {
            // SAFETY: `UNREAD` says that no slice is in use. Any later reader sees `RELEASED`, and
            // so waits for the lock and restores the elements.
            unsafe { pages::discard(self.data().as_ptr(), self.byte_len()) };
        }
    }

    /// Undoes [`release_pages`](Self::release_pages).
    pub fn restore_pages(&self, replacement: &ReplacementGuard) {
        let is_released = self.flags() & RELEASED != 0;
        if is_released && let Some(replacement) = &**replacement {
            let len = self.byte_len() / size_of::<f32>();
            // SAFETY: only floats are released. While the flag is set no slice is in use, and
            // readers wait for the lock.
            let floats = unsafe { slice::from_raw_parts_mut(self.data().as_ptr().cast(), len) };
            replacement.restore(floats);
            self.forms().restore_count.fetch_add(1, Ordering::Relaxed);
            self.header().flags.fetch_and(!RELEASED, Ordering::Release);
        }
    }

    /// # Safety
    /// This was the last reference.
    unsafe fn destroy(&mut self) {
        // SAFETY: nobody else can reach the header or the elements, and each is dropped once.
        unsafe {
            let data = self.data().as_ptr();
            let header = self.0.as_mut();
            let block = ManuallyDrop::take(&mut header.block);
            match header.dtype {
                DType::String => drop_elements::<TString>(data, header.byte_len),
                DType::Variant => drop_elements::<Variant>(data, header.byte_len),
                DType::Resource => drop_elements::<Handle>(data, header.byte_len),
                _ => {}
            }
            header.forms.take();
            if let Some(External::Client(release)) = header.external.take() {
                release();
            }
            if *header.flags.get_mut() & (STABLE | KEPT) == 0 {
                block.give_back();
            } else {
                block.retire();
            }
        }
    }
}

/// # Safety
/// `data` points at `byte_len` bytes of `T`s, which nothing uses afterwards.
unsafe fn drop_elements<T>(data: *mut u8, byte_len: usize) {
    let elements = ptr::slice_from_raw_parts_mut(data.cast::<T>(), byte_len / size_of::<T>());
    // SAFETY: the elements are valid, and dropped only here.
    unsafe { elements.drop_in_place() }
}

impl Clone for Buffer {
    #[inline]
    fn clone(&self) -> Buffer {
        self.header().references.fetch_add(1, Ordering::Relaxed);
        Buffer(self.0)
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if self.is_unique() || self.header().references.fetch_sub(1, Ordering::Release) == 1 {
            fence(Ordering::Acquire);
            // SAFETY: this was the last reference, and the fence has made the other owners' writes
            // visible.
            unsafe { self.destroy() }
        }
    }
}
