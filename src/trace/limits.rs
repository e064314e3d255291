//! The most that a trace may hold. `docs/limits.md` lists these.

const MIB: u64 = 1 << 20;

/// On one line or several. A Weka trace is one row, with the ids of a thousand long prompts.
pub const ROW_BYTES: usize = 256 * MIB as usize;
pub const LINES: u32 = 200_000_000;
/// Above the 1,048,576 rows of a spreadsheet.
pub const BLANK_LINES_IN_A_ROW: u32 = 2_000_000;
pub const LINES_ABOVE_HEADER: u32 = 100;
/// One file, decompressed.
pub const FILE_BYTES: u64 = 32 * 1024 * MIB;
/// Past [`EXPANSION_FREE_BYTES`], a file may grow at most this many times by decompression.
pub const EXPANSION: u64 = 500;
pub const EXPANSION_FREE_BYTES: u64 = 128 * MIB;
pub const HASH_IDS: usize = 1_000_000_000;
/// An id of a request or session, or the name of a class.
pub const NAME_BYTES: usize = 1024;
pub const CLASSES: usize = 256;
/// From the first request to the last, and any one wait.
pub const YEARS: u64 = 10;
pub const NANOS: u64 = YEARS * 366 * 86_400 * crate::base::time::SECOND;
