//! A setting that cannot be used.

/// Names the key, so that whoever read the file can add its line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {message}")]
pub struct Invalid {
    /// Dotted, with list positions as numbers: `events.2.scale_to`.
    pub key: String,
    /// What is wrong, and what to do.
    pub message: String,
}

impl Invalid {
    pub fn new(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self { key: key.into(), message: message.into() }
    }
}
