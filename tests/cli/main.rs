//! Tests of the real binary, as one crate so that there is one link step.

mod bad_input;
mod exports;
mod run;
mod scenarios;
mod support;
mod traces;
