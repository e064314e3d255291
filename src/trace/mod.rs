//! Builds the [`Workload`] that a scenario describes. It opens no files itself.

mod error;
mod summary;

use std::io::{self, Read};

pub use self::error::WorkloadError;
use self::summary::Origin;
pub use self::summary::Summary;
use crate::scenario::{Invalid, WorkloadSettings};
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
    _open: &mut Open<'_>,
) -> Result<Built, WorkloadError> {
    settings.validate()?;
    if let Some(synthetic) = &settings.synthetic {
        let workload = synthetic::generate(synthetic, seed)?;
        let summary = Summary { origin: Origin::Synthetic, ..Summary::default() };
        return Ok(Built { workload, summary, warnings: Vec::new() });
    }
    if settings.is_empty() {
        return Ok(Built::default());
    }
    Err(Invalid::new("workload", "only synthetic traffic can be built so far").into())
}
