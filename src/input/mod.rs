//! From what the user names to a checked scenario and its workload.
//!
//! Loading has two halves. [`Settings::open`] is quick: it reads the YAML, applies overrides and
//! checks every key. [`Settings::load`] reads or generates the traffic, which can take seconds.
//! Every error names the file, line and key, or the override, that it comes from.

mod builtin;
mod error;
mod files;
mod keys;
mod pinned;
mod save;
mod settings;
mod shards;
mod sheet;
mod source;
#[cfg(test)]
mod tests;
mod timing;
mod traffic;
pub mod yaml;

pub use builtin::{BUILTINS, Builtin, DEFAULT_SCENARIO};
pub use error::InputError;
pub use files::rewrite as rewrite_paths;
pub use keys::{Key, keys_of};
pub use save::{drop_nulls, path_from, resolved_yaml, to_flow, to_yaml};
pub use settings::{Loaded, Settings};
pub use sheet::{Row, Sheet};
pub use source::{describe, label, open, read_utf8};
pub use timing::{read_measurements, sections as timing_sections};
