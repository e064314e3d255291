//! KV caches.
mod usage;
pub use usage::*;
