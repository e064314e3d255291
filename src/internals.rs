//! Entry points for the benchmarks and fuzzers. Not covered by the compatibility promise.

pub mod live;
pub mod parsers;
pub use crate::sizing::calibrate::public_data::fit as fit_timing;
pub use crate::tui::Rehearsal;
