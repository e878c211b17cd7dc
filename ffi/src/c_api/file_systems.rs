//! File system plugins.

use std::ffi::c_char;

use super::unimplemented::lacks;
use crate::tf_status::TF_Status;

/// Fails with `TF_UNIMPLEMENTED`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_RegisterFilesystemPlugin(_plugin_filename: *const c_char, status: Option<&mut TF_Status>) {
    lacks::<()>(status, "file system plugins");
}
