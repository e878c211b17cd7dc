//! CRC-32C as TensorFlow's files store it.

pub use crc32c::{crc32c as of, crc32c_append as extend};

/// Stored checksums are rotated and offset, since the CRC of data that holds its own CRC is weak.
pub fn masked(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

/// The four bytes that follow `bytes` in a file.
pub fn stored(bytes: &[u8]) -> [u8; 4] {
    masked(of(bytes)).to_le_bytes()
}
