//! `kvscope serve`, through its sockets.
#![cfg(test)]
#![cfg(unix)]

mod api;
mod operation;
mod support;
