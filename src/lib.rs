//! A simulator of LLM serving schedulers, with a dashboard and a debugger.
//!
//! The library runs what the `kvscope` command runs: open a [`Scenario`], change it, and read the
//! [`Report`]. To try a router of your own, implement [`PlacementPolicy`].
//!
//! ```
//! let scenario = kvscope::Scenario::from_yaml(
//!     "workload: {synthetic: {requests: 200, rate: 50, input_tokens: 2000}}",
//! )?;
//! let one = scenario.run()?;
//! let four = scenario.with("cluster.workers", 4)?.run()?;
//! assert_eq!(four.get("completed_requests"), Some(200.0));
//! assert!(four.get("p99_ttft_ms") < one.get("p99_ttft_ms"));
//! # Ok::<(), kvscope::Error>(())
//! ```

// The core uses no clock, file, thread or hash order (clippy.toml); the layers around it may.
#![cfg_attr(
    not(test),
    deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::iter_over_hash_type)
)]

mod api;
mod base;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod cli;
mod cluster;
mod condition;
mod engine;
mod event;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod export;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod import;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod input;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod kv;
mod launch;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod live;
mod report;
mod router;
mod scenario;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod scrape;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod serve;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod sizing;
mod timing;
mod trace;
#[allow(clippy::disallowed_methods, clippy::disallowed_types)]
mod tui;
mod workload;

pub use api::{Error, Report, Scenario};
#[doc(hidden)]
pub use cli::main;
pub use export::requests::RequestRow;
pub use router::{Candidate, Place, Placement, PlacementPolicy};
