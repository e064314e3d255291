//! `kvscope serve`, through its sockets.
#![cfg(unix)]

mod api;
mod operation;
mod support;
