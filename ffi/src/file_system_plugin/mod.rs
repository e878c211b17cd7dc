//! TensorFlow's modular file system plugins: loading one, and checking its tables.
