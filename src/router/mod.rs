//! Routing.
mod decision;
pub use decision::*;
