//! From a file's bytes to its lines, whatever their compression, encoding and line ends.

mod decode;
mod lines;
mod zstd;

pub use decode::decode;
pub use lines::{Line, Lines, Unreadable};
