//! A scenario as a plain file.

use std::path::{Component, Path, PathBuf};

use anyhow::Context;
use serde::Deserialize;
use serde_json::Value;

use super::files;
use crate::scenario::Scenario;

/// A file that, saved in `folder`, loads back as `scenario` with `version: 1`. It has only the keys
/// that say something.
pub fn to_yaml(scenario: &Scenario, folder: &Path) -> anyhow::Result<String> {
    let mut scenario = Scenario { version: Some(1), ..scenario.clone() };
    let folder = Path::new(".").join(folder);
    let folder = folder.canonicalize().or_else(|_| std::path::absolute(&folder))?;
    for (key, path) in files::named_in(&mut scenario) {
        let file = path.canonicalize().ok().filter(|file| file.is_file());
        let file = file.with_context(|| {
            format!("{key}: {} is not a file that can be read again", path.display())
        })?;
        *path = relative(&file, &folder);
    }
    let mut tree = serde_json::to_value(&scenario)?;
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

fn drop_nulls(tree: &mut Value) {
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
