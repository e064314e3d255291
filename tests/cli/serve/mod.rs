//! `kvscope serve`, through its sockets.
#![cfg(test)]
#![cfg(unix)]

mod api;
mod bounds;
mod engines;
mod operation;
mod parity;
pub mod support;
