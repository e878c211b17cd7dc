#![no_main]

use ferroflow_fuzz::{records, target};

target!(records::seeds, records::fuzz);
