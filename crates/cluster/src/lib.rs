//! TensorFlow's distributed runtime.
