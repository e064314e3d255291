//! From a file's bytes to its lines and cells, whatever their compression, encoding and line ends.

mod csv;
mod decode;
mod lines;
mod zstd;

pub use csv::{Csv, is_remark};
#[cfg(test)]
pub use decode::decode;
pub use lines::{CUT_OFF, Lines, Unreadable};
