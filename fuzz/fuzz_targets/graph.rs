#![no_main]

use ferroflow_fuzz::{graph, target};

target!(graph::binary_seeds, graph::fuzz_binary);
