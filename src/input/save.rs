//! A scenario as a plain file.

use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{files, source, timing};
use crate::cluster::Setup;
use crate::event::Role;
use crate::scenario::{
    Choice, EngineSettings, RouterSettings, Scenario, TimingSettings, WorkloadSettings,
};
use crate::timing::{Server, deployment_on};

/// A file that, saved in `folder`, loads back as `scenario`, with its version. It has only the keys
/// that say something.
pub fn to_yaml(scenario: &Scenario, folder: &Path) -> anyhow::Result<String> {
    let mut scenario = Scenario { version: Some(scenario.version()), ..scenario.clone() };
    let mut lost = None;
    files::rewrite(&mut scenario, |_, path| {
        path_from(folder, path).unwrap_or_else(|| lost.insert(path.to_owned()).clone())
    });
    if let Some(path) = lost {
        anyhow::bail!("{} is not a file that a saved scenario could read", source::label(&path));
    }
    tidy(&scenario)
}

/// The way from `folder` to a file. None if `path` is no file.
pub fn path_from(folder: &Path, path: &Path) -> Option<PathBuf> {
    let folder = Path::new(".").join(folder);
    let folder = folder.canonicalize().or_else(|_| std::path::absolute(&folder)).ok()?;
    let file = path.canonicalize().ok().filter(|file| file.is_file() && !source::is_stdin(path))?;
    Some(relative(&file, &folder))
}

/// A part of a scenario on one line, as an override takes it.
pub fn to_flow(part: &impl serde::Serialize) -> String {
    let mut tree = serde_json::to_value(part).unwrap_or_default();
    drop_nulls(&mut tree);
    tree.to_string()
}

/// The settings that a run uses, for people to read: without the workload and the captions.
pub fn resolved_yaml(setup: &Setup) -> anyhow::Result<String> {
    let mut scenario = setup.scenario.clone();
    let WorkloadSettings { speedup, concurrency, .. } = scenario.workload;
    scenario.workload = WorkloadSettings { speedup, concurrency, ..WorkloadSettings::default() };
    (scenario.name, scenario.description, scenario.captions) = Default::default();
    let version = scenario.version();
    if let Some(link) = &mut scenario.cluster.kv_transfer {
        link.shared.get_or_insert(version > 1);
    }
    let server = Server { real_defaults: version > 1, ..Server::default() };
    timing::sections(&mut scenario).into_iter().for_each(|(_, timing)| fill_in(timing, server));

    let cluster = &mut scenario.cluster;
    let mut parts =
        cluster.prefill.iter_mut().chain(&mut cluster.decode).chain(&mut cluster.groups);
    scenario.engine = EngineSettings::default();
    for group in &setup.groups {
        let (engine, workers) = match parts.next() {
            Some(part) => (&mut part.engine, &mut part.workers),
            None => (&mut scenario.engine, &mut cluster.workers),
        };
        (*engine, *workers) = (group.engine.clone(), Some(group.workers));
    }
    let pools = cluster.prefill.iter_mut().chain(&mut cluster.decode);
    scenario.router = RouterSettings::default();
    for (pool, group) in pools.zip(&setup.groups) {
        pool.router = Some(group.router.clone());
    }
    if let Some(group) = setup.groups.iter().find(|group| group.role == Role::Aggregated) {
        scenario.router = group.router.clone();
    }
    tidy(&scenario)
}

fn fill_in(timing: &mut TimingSettings, server: Server) {
    if let Ok(Some(deployment)) = deployment_on(timing, server) {
        timing.model.get_or_insert_with(|| Choice::Named(deployment.model_name.into()));
        timing.gpu.get_or_insert_with(|| Choice::Named(deployment.gpu_name.into()));
        timing.precision = Some(deployment.precision);
    }
    timing.kind.get_or_insert_default();
    timing.tensor_parallel.get_or_insert(1);
}

fn tidy(scenario: &Scenario) -> anyhow::Result<String> {
    let mut tree = serde_json::to_value(scenario)?;
    let defaults = serde_json::to_value(Scenario::default())?;
    if let Some(sections) = tree.as_object_mut() {
        sections.retain(|name, section| *section != defaults[name]);
    }
    drop_nulls(&mut tree);
    drop_blanks(&mut tree);
    Ok(serde_yaml::to_string(&tree)?)
}

/// `file` from `folder`, unless they share only the root. Both are absolute.
fn relative(file: &Path, folder: &Path) -> PathBuf {
    let shared = file.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    if shared <= 1 && folder.parent().is_some() {
        return file.into();
    }
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(file.components().skip(shared)).collect()
}

pub fn drop_nulls(tree: &mut Value) {
    match tree {
        Value::Object(entries) => entries.retain(|_, value| {
            drop_nulls(value);
            !value.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// A blank can matter (`decode: {}`, `enable_prefix_caching: false`), so each key's blanks go only
/// if the scenario stays the same without them.
fn drop_blanks(tree: &mut Value) {
    let meaning = Scenario::deserialize(&*tree).ok();
    let mut keys = Vec::new();
    list_keys(tree, &mut Vec::new(), &mut keys);
    for key in keys {
        let mut trial = tree.clone();
        if drop_blank(&mut trial, &key)
            && Scenario::deserialize(&trial).is_ok_and(|s| Some(s) == meaning)
        {
            *tree = trial;
        }
    }
}

/// Each path once, without list positions, and after the paths inside it.
fn list_keys(tree: &Value, path: &mut Vec<String>, keys: &mut Vec<Vec<String>>) {
    for item in tree.as_array().into_iter().flatten() {
        list_keys(item, path, keys);
    }
    for (name, value) in tree.as_object().into_iter().flatten() {
        path.push(name.clone());
        if *path != ["workload", "requests"] {
            list_keys(value, path, keys);
        }
        if (is_blank(value) || value.is_object()) && !keys.contains(path) {
            keys.push(path.clone());
        }
        path.pop();
    }
}

fn drop_blank(tree: &mut Value, key: &[String]) -> bool {
    match (tree, key) {
        (Value::Array(items), _) => {
            items.iter_mut().fold(false, |any, item| any | drop_blank(item, key))
        }
        (Value::Object(entries), [name]) => {
            entries.get(name).is_some_and(is_blank) && entries.shift_remove(name).is_some()
        }
        (Value::Object(entries), [name, rest @ ..]) => {
            entries.get_mut(name).is_some_and(|value| drop_blank(value, rest))
        }
        _ => false,
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(entries) => entries.is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => *value == false || *value == 0,
    }
}
