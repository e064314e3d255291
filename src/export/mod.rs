//! Results as text and as files.

pub mod atomic;
pub mod json;
