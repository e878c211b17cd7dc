#![no_main]

use ferroflow_fuzz::{saved_model, target};

target!(saved_model::seeds, saved_model::fuzz);
