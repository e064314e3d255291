//! Bad usage or input.

use std::fmt::Display;

use crate::base::text::sanitize_lines;

/// A scenario, trace or argument that cannot be used.
///
/// The message says where and what to do, and is safe to print to a terminal.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct InputError {
    message: String,
}

impl InputError {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: sanitize_lines(&message.to_string()) }
    }
}
