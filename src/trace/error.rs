//! Why a workload cannot be built.

use std::fmt;

use crate::base::text;
use crate::scenario::Invalid;

/// Always a fault of the input. Text quoted from a file has its control characters escaped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WorkloadError {
    /// In the scenario, which includes its inline `requests`.
    #[error(transparent)]
    Setting(#[from] Invalid),
    /// In a trace file.
    #[error(transparent)]
    Trace(#[from] TraceError),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct TraceError {
    /// As the scenario gives it.
    pub path: String,
    /// From 1. A fault of the whole file has none.
    pub line: Option<u32>,
    pub field: Option<String>,
    /// What is wrong, and what to do.
    pub message: String,
}

impl fmt::Display for TraceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.path == "-" { "standard input" } else { &self.path })?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        if let Some(field) = &self.field {
            write!(f, ": {field}")?;
        }
        write!(f, ": {}", self.message)
    }
}

/// Where a row starts. Inline rows have their index as `line`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    pub file: u32,
    pub line: u32,
}

/// What is wrong with a row, before it is known where that is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub field: Option<String>,
    pub message: String,
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self { field: None, message: message.into() }
    }

    pub fn in_field(field: &str, message: impl Into<String>) -> Self {
        Self { field: Some(text::sanitize(field).into()), message: message.into() }
    }

    /// The same, for a row that lies in the field `outer` of another.
    pub fn within(self, outer: &str) -> Self {
        let field = self.field.map_or_else(|| outer.to_owned(), |field| format!("{outer}.{field}"));
        Self { field: Some(field), ..self }
    }
}

/// Text from a file, made short and safe to print.
pub fn quote(found: &str) -> String {
    let start: String = found.chars().take(80).collect();
    format!("`{}`", text::truncate(&text::sanitize(&start), 60))
}
