//! A scenario that has been read and checked, and what it becomes once its traffic is loaded.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::source::{self, InputKind, Pipe};
use super::yaml::{self, Node, Origin, SyntaxError};
use super::{InputError, files, pinned, timing, traffic};
use crate::base::text::{sanitize, truncate};
use crate::cluster::Setup;
use crate::condition::check_conditions;
use crate::scenario::{Invalid, Scenario, TimingSettings};
use crate::trace::{Built, Summary, WorkloadError, recognize};
use crate::workload::Workload;

/// What a trace is replayed on when it is given in place of a scenario.
const TRACE_CLUSTER: &str = "{version: 2, cluster: {workers: 8}, router: {kind: kv}}";

/// A checked scenario, which still knows where each of its keys was written.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Its paths lead from the working directory.
    pub scenario: Scenario,
    /// The scenario with its defaults resolved.
    pub setup: Arc<Setup>,
    /// Each says where it comes from.
    pub warnings: Vec<String>,
    /// The YAML file, if there is one.
    pub path: Option<PathBuf>,
    document: Document,
}

/// A scenario's traffic.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub workload: Arc<Workload>,
    pub summary: Summary,
    /// Those of the settings, then those of the workload.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
struct Document {
    root: Node,
    /// The file or built-in scenario, as messages name it.
    label: String,
    /// False for the scenario made up around a trace, whose lines nobody can see.
    has_lines: bool,
    overrides: Vec<String>,
    pipe: Option<Pipe>,
}

impl Settings {
    /// `source` is a YAML file, a built-in scenario, a trace file, or `-` for stdin. Each override
    /// is `dotted.key=value`.
    pub fn open(source: &Path, overrides: &[String]) -> Result<Self, InputError> {
        let label = source::label(source);
        match InputKind::find(source)? {
            InputKind::Scenario { text, file } => {
                let document = Document::parse(&text, label.clone());
                document.and_then(|document| document.settle(file, overrides)).map_err(|error| {
                    let what =
                        recognize(&text).filter(|_| !source::looks_like_scenario(text.as_bytes()));
                    what.map_or(error, |what| InputError::new(format!("{label}: {what}")))
                })
            }
            InputKind::Trace(pipe) => Document::around_trace(source, pipe)?.settle(None, overrides),
        }
    }

    /// Several files of one trace, as a shell lists them for `shards/*`; or with no `more`, any source.
    pub fn open_all(
        source: &Path,
        more: &[PathBuf],
        overrides: &[String],
    ) -> Result<Self, InputError> {
        let Some(second) = more.first() else { return Self::open(source, overrides) };
        let InputKind::Trace(pipe) = InputKind::find(source)? else {
            return Err(InputError::new(format!(
                "{} is a scenario, and cannot be followed by {}; only a trace comes in several files",
                source.display(),
                second.display()
            )));
        };
        let mut document = Document::around_trace(source, pipe)?;
        let paths = serde_json::Value::from_iter(more.iter().map(|path| path.to_string_lossy()));
        let assignment = format!("workload.trace.more_paths={paths}");
        document.root.assign(&assignment, Origin::Line(1)).map_err(InputError::new)?;
        document.settle(None, overrides)
    }

    /// From the text of a scenario, whose paths lead from the working directory.
    pub fn parse(text: &str, overrides: &[String]) -> Result<Self, InputError> {
        Document::parse(text, "scenario".into())?.settle(None, overrides)
    }

    /// These settings with more overrides. The scenario file is not read again.
    pub fn with(&self, overrides: &[String]) -> Result<Self, InputError> {
        self.document.clone().settle(self.path.clone(), overrides)
    }

    /// Its `name`, or else that of its file; safe to print.
    pub fn title(&self) -> String {
        sanitize(self.scenario.name.as_ref().unwrap_or(&self.document.label)).into()
    }

    /// Adds the file and line, or the override, that the key comes from.
    pub fn locate(&self, invalid: &Invalid) -> InputError {
        self.document.locate(invalid)
    }

    /// The scenario file and every file that it names.
    pub fn input_files(&self) -> Vec<PathBuf> {
        files::named_in(&self.scenario).into_iter().chain(self.path.clone()).collect()
    }

    /// Reads or generates the traffic. `progress` hears the share done, from 0 to 1.
    pub fn load(&self, progress: &mut dyn FnMut(f64)) -> Result<Loaded, InputError> {
        let built = traffic::build(&self.scenario, self.document.pipe.as_ref(), progress);
        let Built { workload, summary, warnings } = built.map_err(|error| match error {
            WorkloadError::Setting(invalid) => self.locate(&invalid),
            error => InputError::new(error),
        })?;
        let unknown = traffic::unknown_classes(&self.scenario, &workload);
        let unknown = unknown.iter().filter(|_| !self.scenario.workload.is_empty());
        let unknown = unknown.map(|invalid| self.locate(invalid).to_string());
        // Requests that are written out in a scenario name their workers on purpose.
        let pinned =
            self.setup.scenario.workload.trace.as_ref().and(traffic::pinned_rows(&workload));
        let warnings = warnings
            .into_iter()
            .chain(pinned)
            .chain(traffic::unused_drafts(&self.setup, &workload));
        Ok(Loaded {
            workload: workload.into(),
            summary,
            warnings: self.warnings.iter().cloned().chain(warnings).chain(unknown).collect(),
        })
    }

    /// For the commands that have no traffic but the scenario's.
    pub fn require_workload(&self) -> Result<(), InputError> {
        if self.scenario.workload.is_empty() {
            let message = "there is no traffic; give one of trace, synthetic and requests";
            return Err(self.locate(&Invalid::new("workload", message)));
        }
        Ok(())
    }
}

impl Document {
    fn parse(text: &str, label: String) -> Result<Self, InputError> {
        let root = yaml::parse(text).map_err(|SyntaxError { line, message }| {
            InputError::new(format!("{label}, line {line}: {message}"))
        })?;
        Ok(Self { root, label, has_lines: true, overrides: Vec::new(), pipe: None })
    }

    fn around_trace(trace: &Path, pipe: Option<Pipe>) -> Result<Self, InputError> {
        let mut document = Self::parse(TRACE_CLUSTER, source::label(trace))?;
        let path = trace.to_str().ok_or_else(|| {
            InputError::new(format!("{}: the file's name is not UTF-8; rename it", document.label))
        })?;
        let name = source::label(trace.file_name().map_or(trace, Path::new));
        for (key, text) in [("workload.trace.path", path), ("name", &name)] {
            let assignment = format!("{key}={}", serde_json::Value::from(text));
            document.root.assign(&assignment, Origin::Line(1)).map_err(InputError::new)?;
        }
        Ok(Self { has_lines: false, pipe, ..document })
    }

    fn settle(
        mut self,
        path: Option<PathBuf>,
        overrides: &[String],
    ) -> Result<Settings, InputError> {
        for assignment in overrides {
            let origin = Origin::Override(self.overrides.len() as u32);
            self.overrides.push(assignment.clone());
            let assigned = self.root.assign(assignment, origin);
            assigned.map_err(|message| {
                InputError::new(format!("{}: {message}", self.place(Some(origin))))
            })?;
        }
        let (setup, assumed) =
            self.setup(path.as_deref()).map_err(|invalid| self.locate(&invalid))?;
        let scenario = setup.scenario.clone();
        let unused = scenario
            .unused_keys()
            .into_iter()
            .chain(assumed)
            .chain(pinned::warnings(&scenario, &self.overrides))
            .map(|key| self.locate(&key).to_string());
        let others = setup.warnings.iter().map(|warning| format!("{}: {warning}", self.label));
        let warnings = unused.chain(others).collect();
        Ok(Settings { scenario, setup: setup.into(), warnings, path, document: self })
    }

    /// With what was assumed of the files that it names.
    fn setup(&self, file: Option<&Path>) -> Result<(Setup, Vec<Invalid>), Invalid> {
        let mut root = self.root.clone();
        root.split_list(&["workload", "trace"], "path", "more_paths")
            .map_err(|why| Invalid::new("workload.trace.path", why))?;
        let mut scenario: Scenario = yaml::decode(&root)?;
        // The workers assumed for a bare trace give way to pools or groups.
        let cluster = &mut scenario.cluster;
        let is_assumed = !self.has_lines && !self.is_overridden("cluster.workers");
        if is_assumed
            && (cluster.prefill.is_some() || cluster.decode.is_some() || !cluster.groups.is_empty())
        {
            cluster.workers = None;
        }
        let folder = file.and_then(Path::parent).unwrap_or(Path::new(""));
        files::rewrite(&mut scenario, |key, path| {
            // A path on the command line was most likely completed by the shell.
            let is_typed = matches!(root.origin_of(key), Some(Origin::Override(_)));
            if source::is_stdin(path) || is_typed && path.exists() {
                path.into()
            } else {
                folder.join(path)
            }
        });
        inherit_timing(&mut scenario);
        scenario.validate()?;
        check_conditions(&scenario)?;
        let assumed = timing::read_files(&mut scenario)?;
        for (section, timing) in timing::sections(&mut scenario) {
            let within =
                |inner: Invalid| Invalid::new(format!("{section}.{}", inner.key), inner.message);
            crate::timing::deployment(timing).map_err(within)?;
        }
        Ok((Setup::new(&scenario)?, assumed))
    }

    fn is_overridden(&self, key: &str) -> bool {
        matches!(self.root.origin_of(key), Some(Origin::Override(_)))
    }

    fn locate(&self, Invalid { key, message }: &Invalid) -> InputError {
        let place = self.place(self.root.origin_of(key));
        InputError::new(match key.as_str() {
            "" => format!("{place}: {message}"),
            key => format!("{place}: {key}: {message}"),
        })
    }

    fn place(&self, origin: Option<Origin>) -> String {
        match origin {
            Some(Origin::Override(index)) => {
                format!("--set {}", truncate(&self.overrides[index as usize], 80))
            }
            Some(Origin::Line(line)) if self.has_lines => format!("{}, line {line}", self.label),
            _ => self.label.clone(),
        }
    }
}

/// A group's `timing` overrides keys of the top-level one, unless it is of another kind.
fn inherit_timing(scenario: &mut Scenario) {
    // The request overhead is the cluster's alone.
    let top = TimingSettings { request_overhead_ms: None, ..scenario.timing.clone() };
    for (_, timing) in timing::sections(scenario) {
        if timing.kind.is_none_or(|kind| kind == top.kind.unwrap_or_default()) {
            *timing = timing.or(&top);
        }
    }
}
