//! The files that a scenario names.

use std::path::{Path, PathBuf};

use super::source::is_stdin;
use super::{shards, timing};
use crate::scenario::Scenario;

/// Replaces each path in the scenario with what `change` makes of its key and itself.
pub fn rewrite(scenario: &mut Scenario, mut change: impl FnMut(&str, &Path) -> PathBuf) {
    let mut change_text = |key: String, path: &mut String| {
        *path = change(&key, Path::new(path)).to_string_lossy().into();
    };
    if let Some(trace) = &mut scenario.workload.trace {
        change_text("workload.trace.path".into(), &mut trace.path);
        for (index, path) in trace.more_paths.iter_mut().enumerate() {
            change_text(format!("workload.trace.more_paths.{index}"), path);
        }
    }
    for (section, timing) in timing::sections(scenario) {
        if let Some((key, path)) = timing.path_mut() {
            *path = change(&format!("{section}.{key}"), path);
        }
    }
}

/// The files that the scenario reads. Standard input may be one too.
pub fn named_in(scenario: &Scenario) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let mut scenario = scenario.clone();
    // A folder that cannot be listed is refused when it is loaded.
    let _ = scenario.workload.trace.as_mut().map(shards::expand);
    rewrite(&mut scenario, |_, path| {
        paths.push(if is_stdin(path) { "/dev/stdin".into() } else { path.into() });
        path.into()
    });
    paths
}
