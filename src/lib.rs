//! A simulator of LLM serving schedulers, with a dashboard and a debugger.

mod base;
mod scenario;
mod timing;
mod workload;
