//! Tests of the real binary, as one crate so that there is one link step.

mod advise;
mod bad_input;
mod calibrate;
#[cfg(unix)]
mod dashboard;
mod exports;
mod html;
mod import;
mod layers;
mod plan;
#[cfg(unix)]
mod pty;
mod released;
mod render;
mod run;
mod scenarios;
mod serve;
mod servers;
mod support;
mod sweep;
mod timing;
mod traces;
mod walkthrough;
mod watch;
