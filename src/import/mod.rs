//! A real server's twin: a scenario made from its launch description, log, metrics and benchmarks.
//!
//! ```text
//! sources ─► facts of each server ─ cluster, engine ─► a draft ─ traffic, fit ─► the twin
//! ```

mod cluster;
mod describe;
mod draft;
mod engine;
mod facts;
mod fit;
mod flags;
mod lengths;
mod literal;
mod log;
mod model;
mod notes;
mod seen;
mod sources;
mod traffic;

use std::path::Path;

use self::draft::{Draft, Overrides};
pub use self::fit::Likeness;
pub use self::notes::{Notes, Topic};
pub use self::seen::Seen;
pub use self::sources::Sources;
use self::traffic::Traffic;
use crate::input::{InputError, Settings};

pub struct Twin {
    draft: Draft,
    /// A benchmark's requests, as the CSV that the scenario names.
    pub requests: Option<String>,
    pub notes: Notes,
    /// None if nothing was measured.
    pub likeness: Option<Likeness>,
}

impl Twin {
    /// Each of `set` is `dotted.key=value`, and outranks every source. `requests_file` is what the
    /// scenario calls the file of a benchmark's requests, which is to lie beside it.
    pub fn new(
        mut sources: Sources,
        set: &[String],
        requests_file: &str,
    ) -> Result<Self, InputError> {
        let overrides = Overrides::parse(set)?;
        let mut notes = std::mem::take(&mut sources.notes);
        let (mut draft, servers) = cluster::draft(&sources, &overrides, &mut notes)?;
        let server = draft.settings()?;
        let (mut requests, mut likeness) = (None, None);
        match Traffic::of(sources, servers, &server.setup, &mut notes) {
            Some(mut traffic) => {
                likeness = fit::fit(&mut traffic, &mut draft, &overrides, &mut notes)?;
                requests = traffic.write(&mut draft, requests_file);
            }
            None => traffic::assume(&mut draft, &server.setup, &mut notes),
        }
        if overrides.replace_traffic() {
            draft.clear("workload");
            requests = None;
        }
        draft.obey(&overrides);
        notes.settle(|key| overrides.touch(key));
        for warning in draft.settings()?.warnings {
            notes.add(Topic::Remark, draft::without_place(&warning));
        }
        Ok(Self { draft, requests, notes, likeness })
    }

    /// The text of a scenario that is saved in `folder`.
    pub fn to_yaml(&self, folder: &Path) -> String {
        self.draft.moved_to(folder).to_yaml()
    }

    pub fn settings(&self) -> Result<Settings, InputError> {
        self.draft.settings()
    }
}
