#![no_main]

use ferroflow_fuzz::{graph, target};

target!(graph::text_seeds, graph::fuzz_text);
