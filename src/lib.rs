//! A simulator of LLM serving schedulers, with a dashboard and a debugger.

mod base;
mod cli;
mod cluster;
mod engine;
mod event;
mod export;
mod input;
mod kv;
mod live;
mod report;
mod router;
mod scenario;
mod timing;
mod trace;
mod workload;

#[doc(hidden)]
pub use cli::main;
