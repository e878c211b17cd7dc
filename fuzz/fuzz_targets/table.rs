#![no_main]

use ferroflow_fuzz::{table, target};

target!(table::seeds, table::fuzz);
