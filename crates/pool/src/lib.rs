//! The thread pool and the floating-point mode of kernels.
