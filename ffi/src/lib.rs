//! TensorFlow's C API over Ferroflow.
