//! Ops for moving, slicing, gathering and scattering elements.

use ferroflow_core::prelude::Registry;

pub fn register(_ops: &mut Registry) {}
