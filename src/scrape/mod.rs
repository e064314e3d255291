//! What real servers say of themselves: the Prometheus metrics of vLLM and SGLang.
//!
//! ```text
//! URL ── endpoint ─┐
//!                  ├─► lines ─ sample, names, parse ─► a Reading of each engine
//! file ── file ────┘
//! ```
//!
//! Both engines, and their older names, give the same figures. What a scrape does not hold is
//! `None`, never 0.

mod endpoint;
mod figures;
mod file;
mod histogram;
mod names;
mod parse;
mod reading;
mod recorder;
mod sample;
#[cfg(test)]
mod tests;

pub use endpoint::{Endpoint, is_url};
pub use figures::{Counter, Figures, Gauge, Measure};
pub use file::{MOST_SOURCES, ScrapeFile, looks_like_scrapes};
pub use histogram::Histogram;
pub use reading::{EngineReading, Reading};
pub use recorder::Recorder;

/// One attempt to read a server.
#[derive(Clone, Debug, PartialEq)]
pub struct Scrape {
    /// In Unix seconds. A file without `# scrape` lines does not say.
    pub at: Option<f64>,
    /// Which server, in a file that holds several.
    pub source: Option<String>,
    /// Or why there is none.
    pub reading: Result<Reading, String>,
}
