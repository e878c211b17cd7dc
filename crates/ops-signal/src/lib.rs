//! Ops for audio and Fourier transforms.

use ferroflow_core::prelude::Registry;

pub fn register(_ops: &mut Registry) {}
