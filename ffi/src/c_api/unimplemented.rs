//! Exports that exist so that programs link, for what the library cannot do: servers and plugins.

use std::ffi::{c_char, c_void};
use std::ptr;

use ferroflow_tensor::status;

use super::graph::TF_Graph;
use super::import::{TF_ImportGraphDefOptions, TF_ImportGraphDefResults};
use crate::guard::guard;
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// A server of a cluster. None can be made.
pub struct TF_Server;

/// A plugin with ops and kernels. None can be loaded.
pub struct TF_Library;

/// Fails with `UNIMPLEMENTED`, and returns NULL.
pub(crate) fn lacks<T>(status: Option<&mut TF_Status>, what: &str) -> *mut T {
    guard(status, ptr::null_mut(), || Err(status!(Unimplemented, "Ferroflow does not support {what}")))
}

/// Fails with `TF_UNIMPLEMENTED`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewServer(
    _proto: *const c_void,
    _proto_len: usize,
    status: Option<&mut TF_Status>,
) -> *mut TF_Server {
    lacks(status, "servers")
}

/// Fails with `TF_UNIMPLEMENTED`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ServerStart(_server: *mut TF_Server, status: Option<&mut TF_Status>) {
    lacks::<()>(status, "servers");
}

/// Fails with `TF_UNIMPLEMENTED`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ServerStop(_server: *mut TF_Server, status: Option<&mut TF_Status>) {
    lacks::<()>(status, "servers");
}

/// Fails with `TF_UNIMPLEMENTED`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ServerJoin(_server: *mut TF_Server, status: Option<&mut TF_Status>) {
    lacks::<()>(status, "servers");
}

/// Has no effect, as no server can be made. Returns an empty string.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ServerTarget(_server: *mut TF_Server) -> *const c_char {
    c"".as_ptr()
}

/// Has no effect, as no server can be made.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteServer(_server: *mut TF_Server) {}

/// Fails with `TF_UNIMPLEMENTED`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_LoadLibrary(_library_filename: *const c_char, status: Option<&mut TF_Status>) -> *mut TF_Library {
    lacks(status, "loading libraries of ops")
}

/// Has no effect, as no library can be loaded. Returns an empty buffer.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetOpList(_lib_handle: *mut TF_Library) -> TF_Buffer {
    TF_Buffer::default()
}

/// Has no effect, as no library can be loaded.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteLibraryHandle(_lib_handle: *mut TF_Library) {}

/// Fails with `TF_UNIMPLEMENTED`: the buffer would hold an object of TensorFlow's C++ code. Use
/// `TF_GraphImportGraphDefWithResults`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphImportGraphDefWithResultsNoSerialization(
    _graph: *mut TF_Graph,
    _graph_def: Option<&TF_Buffer>,
    _options: Option<&TF_ImportGraphDefOptions>,
    status: Option<&mut TF_Status>,
) -> *mut TF_ImportGraphDefResults {
    lacks(status, "importing a C++ GraphDef object")
}
