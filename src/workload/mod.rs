//! The traffic of a run: what each request asks for, and when it is ready.

mod graph;
mod interner;
mod path;
mod request;
mod sharing;
mod source;
mod statistics;
pub mod synthetic;
#[cfg(test)]
mod tests;

pub use interner::Interner;
pub use path::{Segment, Span, Strand, TokenPath};
pub use request::{ClassId, Course, Dependency, RequestId, RequestSpec, Trigger, Turn};
pub use sharing::Sharing;
pub use source::Source;
pub use statistics::Lengths;

/// All the traffic known before a run. It never changes, so checkpoints share it.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    /// In file order, which need not be time order. A [`RequestId`] is an index here.
    pub requests: Vec<RequestSpec>,
    /// Who waits for whom, in any order and without cycles. A conversation's turn waits for the
    /// end of the turn before it.
    pub dependencies: Vec<Dependency>,
    /// Names of the traffic classes. A [`ClassId`] is an index here.
    pub classes: Vec<String>,
}
