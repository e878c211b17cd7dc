//! A runtime for TensorFlow models.
