//! SIMD arithmetic on slices.
