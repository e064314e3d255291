//! Tests of the real binary, as one crate so that there is one link step.
