//! Any input, read as a trace.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| kvscope::internals::parsers::trace(bytes));
