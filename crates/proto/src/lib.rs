//! TensorFlow's protobuf schemas.
