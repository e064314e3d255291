//! The library's entry point. It is small because all of it must keep working.

use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

use crate::cluster::{Setup, Simulation};
use crate::export::requests::{self, RequestRow};
use crate::export::summary::Summary;
use crate::input::{InputError, Settings};
use crate::report::{self, Recorder};
use crate::router::PlacementPolicy;

/// Why a scenario could not be read or run.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A bad scenario or trace. The text names the file, line and key.
    #[error("{0}")]
    Input(String),
    /// Requests remained and nothing could happen. The text names who waits for what.
    #[error("{0}")]
    Stall(String),
}

fn bad_input(error: InputError) -> Error {
    Error::Input(error.to_string())
}

/// A cluster and its traffic, checked and ready to run.
#[derive(Clone, Debug)]
pub struct Scenario {
    settings: Settings,
    policy: Option<Arc<dyn PlacementPolicy>>,
}

impl Scenario {
    /// Opens what the command line takes: a YAML file, a built-in scenario or a trace.
    pub fn open(source: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self {
            settings: Settings::open(source.as_ref(), &[]).map_err(bad_input)?,
            policy: None,
        })
    }

    /// Reads YAML text. Its paths lead from the working directory.
    pub fn from_yaml(text: &str) -> Result<Self, Error> {
        Ok(Self { settings: Settings::parse(text, &[]).map_err(bad_input)?, policy: None })
    }

    /// A copy with one dotted key changed, as `--set key=value` does. To change keys that are
    /// valid only together, set their section: `with("timing", "{kind: constant, pass_ms: 2}")`.
    pub fn with(&self, key: &str, value: impl Display) -> Result<Self, Error> {
        let settings = self.settings.with(&[format!("{key}={value}")]).map_err(bad_input)?;
        Ok(Self { settings, policy: self.policy.clone() })
    }

    /// A copy whose requests go where `policy` says, whatever `router.kind` is.
    #[must_use]
    pub fn with_policy(&self, policy: impl PlacementPolicy + 'static) -> Self {
        Self { settings: self.settings.clone(), policy: Some(Arc::new(policy)) }
    }

    /// Loads the traffic and runs to the end. The same scenario always gives the same report.
    pub fn run(&self) -> Result<Report, Error> {
        let settings = &self.settings;
        settings.require_workload().map_err(bad_input)?;
        let mut setup = Setup::clone(&settings.setup);
        setup.policy = self.policy.clone();
        let loaded = settings.load(&mut |_| {}).map_err(bad_input)?;
        let mut simulation = Simulation::new(setup.into(), loaded.workload);
        let mut recorder = Recorder::new(&simulation);
        simulation.run(&mut recorder).map_err(|stall| Error::Stall(stall.to_string()))?;
        let figures = report::Report::new(&simulation, &recorder);
        Ok(Report {
            title: settings.title(),
            warnings: loaded
                .warnings
                .into_iter()
                .chain(report::shortened(recorder.records()))
                .collect(),
            json: figures.to_json().into(),
            figures,
            simulation,
            recorder,
        })
    }
}

/// The result of a run. It displays as the table that `kvscope run` prints.
pub struct Report {
    title: String,
    warnings: Vec<String>,
    figures: report::Report,
    json: serde_json::Value,
    simulation: Simulation,
    recorder: Recorder,
}

impl Report {
    /// The number under a key of `kvscope run --json`, such as `p99_ttft_ms`.
    pub fn get(&self, key: &str) -> Option<f64> {
        self.json.get(key)?.as_f64()
    }

    /// The object that `kvscope run --json` prints.
    pub fn to_json(&self) -> String {
        format!("{:#}", self.json)
    }

    /// Whether the scenario's `slo` was met, if it has one.
    pub fn meets_slo(&self) -> Option<bool> {
        self.figures.meets_objective()
    }

    /// Every request, in order of arrival.
    pub fn requests(&self) -> impl Iterator<Item = RequestRow> + '_ {
        requests::rows(self.recorder.records(), &self.simulation)
    }

    /// What was left out or assumed in reading the scenario and its trace.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Summary { title: &self.title, report: &self.figures }.fmt(f)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Report({})", self.json)
    }
}
