"""Times Ferroflow beside TensorFlow and ONNX Runtime. `cargo xtask bench` and `bench-ops` run this."""
