//! Any input, read as a breakpoint condition.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| kvscope::internals::parsers::breakpoint(text));
