//! Graphs, functions and sessions.
//!
//! A call that can fail takes a status, and overwrites it whether it fails or not. Any pointer may be NULL without harm:
//! the call fails with `TF_INVALID_ARGUMENT`, or returns a neutral value if it has no status. What a `TF_New` function
//! returns is the caller's, to free with the matching `TF_Delete` function, which accepts NULL.

use std::ffi::c_char;

/// Returns the release of TensorFlow whose behaviour the library follows, and then Ferroflow's own version.
#[unsafe(no_mangle)]
pub extern "C" fn TF_Version() -> *const c_char {
    concat!("2.21.0+ferroflow.", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
