#![no_main]

use ferroflow_fuzz::{checkpoint, target};

target!(checkpoint::seeds, checkpoint::fuzz);
