//! Any input, read as a scenario.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| kvscope::internals::parsers::scenario(text));
