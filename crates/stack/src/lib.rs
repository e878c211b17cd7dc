//! How much of the calling thread's stack is left. The host chose its size, and overflowing it ends the process.
#![allow(unsafe_code)]

use std::cell::Cell;

thread_local! {
    /// The stack's lowest address and its size, once they have been asked for.
    static EXTENT: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// The bytes below the caller's frame. They are unknown on a stack that is not the thread's own, such as a coroutine's.
#[inline(never)]
pub fn bytes_left() -> Option<usize> {
    let extent = EXTENT.get().unwrap_or_else(|| query_extent().unwrap_or_default());
    EXTENT.set(Some(extent));
    let here = std::ptr::from_ref(std::hint::black_box(&extent)).addr();
    here.checked_sub(extent.0).filter(|&left| left < extent.1)
}

#[cfg(target_os = "linux")]
fn query_extent() -> Option<(usize, usize)> {
    let (mut attributes, mut lowest, mut size) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only after the first call has initialized them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let error = libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        (error == 0).then_some((lowest.addr(), size))
    }
}

#[cfg(not(target_os = "linux"))]
fn query_extent() -> Option<(usize, usize)> {
    None
}
