//! The warning about outputs that the engine cut short.

use crate::base::text::{count, plural, truncate};
use crate::event::RequestRecord;

/// Such a request completes sooner than it should, which flatters its latency.
pub fn shortened(records: &[RequestRecord]) -> Option<String> {
    let mut cut = records.iter().filter(|record| record.is_shortened());
    let first = cut.next()?;
    Some(format!(
        "shortened {}, first {} to {} of its {} output tokens; raise engine.max_model_len, or the \
         KV cache if that is what bounds it",
        plural(1 + cut.count() as u64, "request"),
        truncate(&first.label(), 40),
        count(first.output_length),
        count(first.requested_output_length),
    ))
}
