//! Schedulers.
mod misfit;
mod pass;
pub use misfit::*;
pub use pass::*;
