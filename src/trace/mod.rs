//! Builds the [`Workload`] that a scenario describes. It opens no files itself.
//!
//! ```text
//! bytes ─ text ─► lines ─ read, value ─► table of rows ─ assemble ─► workload
//! ```

mod assemble;
mod error;
mod foreign;
mod limits;
mod log;
mod read;
mod summary;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod value;

use std::io::{self, Read};

pub use self::error::WorkloadError;
pub use self::foreign::recognize;
use self::log::Log;
use self::read::Reader;
use self::summary::Origin;
pub use self::summary::Summary;
pub use self::text::{CUT_OFF, Csv, Lines};
pub use self::value::{Notation, normalize, unread_warning};
use crate::base::text::sanitize;
use crate::base::time::END_OF_TIME;
use crate::scenario::{InlineRow, Invalid, TraceSettings, WorkloadSettings};
use crate::workload::{Workload, synthetic};

/// Opens a trace by the path that the scenario gives.
pub type Open<'a> = dyn FnMut(&str) -> io::Result<Box<dyn Read>> + 'a;

#[derive(Clone, Debug, Default)]
pub struct Built {
    pub workload: Workload,
    pub summary: Summary,
    /// Whatever was left out or assumed, a sentence each.
    pub warnings: Vec<String>,
}

/// Validates `settings`, then reads or generates the requests. Settings that name no traffic give
/// none. The result depends on `seed` only for synthetic traffic.
pub fn build(
    settings: &WorkloadSettings,
    seed: u64,
    open: &mut Open<'_>,
) -> Result<Built, WorkloadError> {
    settings.validate()?;
    let built = match settings {
        WorkloadSettings { trace: Some(trace), .. } => from_files(settings, trace, open)?,
        WorkloadSettings { requests: Some(rows), .. } => from_rows(settings, rows)?,
        WorkloadSettings { synthetic: Some(synthetic), .. } => Built {
            workload: synthetic::generate(synthetic, seed)?,
            summary: Summary { origin: Origin::Synthetic, ..Summary::default() },
            warnings: Vec::new(),
        },
        _ => Built::default(),
    };
    let paced_span = built.workload.span() as f64 / settings.speedup.unwrap_or(1.0);
    if settings.concurrency.is_none() && paced_span > (END_OF_TIME / 2) as f64 {
        let message =
            "its arrivals are spread over more than 70 years; raise the rate or the speedup";
        return Err(Invalid::new("workload", message).into());
    }
    Ok(built)
}

fn from_files(
    settings: &WorkloadSettings,
    trace: &TraceSettings,
    open: &mut Open<'_>,
) -> Result<Built, WorkloadError> {
    let mut log = Log::new(Some(trace));
    let mut reader = Reader::new(trace, &mut log);
    let mut container = String::new();
    for (file, path) in (0_u32..).zip(trace.paths()) {
        let bytes = open(path).map_err(|error| {
            let key = file
                .checked_sub(1)
                .map_or("path".to_owned(), |index| format!("more_paths.{index}"));
            Invalid::new(
                format!("workload.trace.{key}"),
                format!("cannot open {}: {error}", sanitize(path)),
            )
        })?;
        if !reader.is_done() {
            container = reader.read_file(file, bytes)?;
        }
    }
    let (table, times) = reader.finish()?;
    let (workload, format, summary) = assemble::assemble(table, settings, trace, &mut log)?;
    let summary = Summary { origin: Origin::Trace { format, container }, times, ..summary };
    Ok(Built { workload, summary, warnings: log.into_warnings() })
}

fn from_rows(settings: &WorkloadSettings, rows: &[InlineRow]) -> Result<Built, WorkloadError> {
    let (trace, mut log) = (TraceSettings::default(), Log::new(None));
    let mut reader = Reader::new(&trace, &mut log);
    reader.read_inline(rows)?;
    let (table, times) = reader.finish()?;
    let (workload, _, summary) = assemble::assemble(table, settings, &trace, &mut log)?;
    let summary = Summary { origin: Origin::Inline, times, ..summary };
    Ok(Built { workload, summary, warnings: log.into_warnings() })
}
