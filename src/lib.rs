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

mod api;
mod base;
mod cli;
mod cluster;
mod condition;
mod engine;
mod event;
mod export;
mod input;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod kv;
mod live;
mod report;
mod router;
mod scenario;
mod serve;
mod sizing;
mod timing;
mod trace;
mod tui;
mod workload;

pub use api::{Error, Report, Scenario};
#[doc(hidden)]
pub use cli::main;
pub use export::requests::RequestRow;
pub use router::{Candidate, Place, Placement, PlacementPolicy};
