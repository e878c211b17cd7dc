"""Small graphs that hold our ops to TensorFlow's results. `python -m tools.op_cases --help` tells how to run them."""
