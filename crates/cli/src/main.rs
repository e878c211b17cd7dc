//! The `ferroflow` tool.

fn main() {
    println!("ferroflow {}", env!("CARGO_PKG_VERSION"));
}
