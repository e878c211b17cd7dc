//! Files on any file system, clocks, threads and shared libraries, for plugins and their hosts.

pub mod files;
pub mod libraries;
pub mod strings;
pub mod threads;

use std::time::{Duration, UNIX_EPOCH};

fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Returns the nanoseconds since 1970.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NowNanos() -> u64 {
    now().as_nanos() as u64
}

/// Returns the microseconds since 1970.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NowMicros() -> u64 {
    now().as_micros() as u64
}

/// Returns the seconds since 1970.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NowSeconds() -> u64 {
    now().as_secs()
}
