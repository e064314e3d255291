//! A simulator of LLM serving schedulers, with a dashboard and a debugger.

mod base;
mod cluster;
mod engine;
mod event;
mod kv;
mod report;
mod router;
mod scenario;
mod timing;
mod workload;
