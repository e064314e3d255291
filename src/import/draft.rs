//! A scenario as dotted keys, each with where its value came from, and as commented YAML.

use std::fmt::Write;
use std::path::Path;

use serde_json::Value;

use super::facts::{Fact, Facts, Trust};
use crate::base::text::{sanitize, truncate, width};
use crate::input::yaml::{self, Origin};
use crate::input::{InputError, Settings, path_from};

const ORDER: [&str; 12] = [
    "version", "name", "seed", "cluster", "prefill", "decode", "router", "engine", "kind", "model",
    "gpu", "timing",
];
const COMMENT_COLUMN: usize = 40;
const SET: &str = "--set";

#[derive(Clone, Default)]
pub struct Draft(pub Facts);

/// What `--set` says, key by key.
#[derive(Default)]
pub struct Overrides(Vec<(String, Value)>);

impl Overrides {
    pub fn parse(assignments: &[String]) -> Result<Self, InputError> {
        let mut overrides = Vec::new();
        for assignment in assignments {
            let refuse =
                |why| InputError::new(format!("{SET} {}: {why}", truncate(assignment, 80)));
            let (key, text) = assignment.split_once('=').unwrap_or_default();
            let is_key = !key.trim().split('.').any(str::is_empty);
            let mut tree = yaml::parse("{}").map_err(|error| refuse(error.message))?;
            let alone = if is_key { format!("value={text}") } else { String::new() };
            tree.assign(&alone, Origin::Line(1)).map_err(refuse)?;
            let mut tree: Value = yaml::decode(&tree).map_err(|error| refuse(error.message))?;
            match (key.trim(), tree["value"].take()) {
                (section @ ("timing" | "engine" | "cluster" | "router"), Value::Object(keys)) => {
                    overrides
                        .extend(keys.into_iter().map(|(key, it)| (format!("{section}.{key}"), it)));
                }
                (key, value) => overrides.push((key.into(), value)),
            }
        }
        Ok(Self(overrides))
    }

    /// Whether one sets this key, a key inside it, or a section around it.
    pub fn touch(&self, key: &str) -> bool {
        self.0.iter().any(|(set, _)| is_within(set, key) || is_within(key, set))
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.0.iter().rfind(|(set, _)| set == key)?.1.as_f64()
    }

    /// Not roofline, or a roofline with constants of its own.
    pub fn give_pass_times(&self) -> bool {
        self.drop_model() || self.touch("timing.calibration")
    }

    /// The timing is of a kind that knows no model or GPU.
    pub fn drop_model(&self) -> bool {
        let kind = self.0.iter().rfind(|(key, _)| key == "timing.kind");
        kind.is_some_and(|(_, kind)| !kind.is_null() && kind != "roofline")
    }

    pub fn replace_traffic(&self) -> bool {
        let wholes = [
            "workload",
            "workload.trace",
            "workload.trace.path",
            "workload.requests",
            "workload.synthetic",
        ];
        self.0.iter().any(|(key, _)| wholes.contains(&&**key))
    }

    /// Sets those that `is_wanted` accepts.
    pub fn apply(&self, facts: &mut Facts, is_wanted: impl Fn(&str) -> bool) {
        for (key, value) in self.0.iter().filter(|(key, _)| is_wanted(key)) {
            while let Some(outer) =
                facts.0.keys().find(|it| *it != key && is_within(key, it)).cloned()
            {
                open_up(facts, &outer);
            }
            facts.0.retain(|known, _| !is_within(known, key));
            if !value.is_null() {
                facts.set(key, value.clone(), SET, Trust::Set);
            }
        }
    }
}

fn is_within(key: &str, section: &str) -> bool {
    key.strip_prefix(section).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Replaces a fact with one for each of its parts.
fn open_up(facts: &mut Facts, key: &str) {
    let Some(Fact { value, origin, trust }) = facts.remove(key) else { return };
    let parts: Vec<(String, Value)> = match value {
        Value::Object(entries) => entries.into_iter().collect(),
        Value::Array(items) => {
            items.into_iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect()
        }
        _ => Vec::new(),
    };
    for (name, part) in parts {
        facts.set(&format!("{key}.{name}"), part, &origin, trust);
    }
}

/// A message about a draft, whose lines nobody can see.
pub fn without_place(message: &str) -> &str {
    let place = message.split_once(": ").filter(|(place, _)| place.starts_with("scenario"));
    place.map_or(message, |(_, rest)| rest)
}

impl Draft {
    pub fn put(&mut self, key: &str, value: impl Into<Value>, origin: impl ToString) {
        self.0.set(key, value, origin, Trust::Implied);
    }

    pub fn clear(&mut self, section: &str) {
        self.0.0.retain(|key, _| !is_within(key, section));
    }

    pub fn obey(&mut self, overrides: &Overrides) {
        overrides.apply(&mut self.0, |_| true);
    }

    /// Its paths lead from the working directory.
    pub fn settings(&self) -> Result<Settings, InputError> {
        Settings::parse(&self.to_yaml(), &[])
            .map_err(|error| InputError::new(without_place(&error.to_string())))
    }

    /// With its paths leading from `folder`.
    pub fn moved_to(&self, folder: &Path) -> Self {
        let mut moved = self.clone();
        open_up_traffic(&mut moved.0);
        for (key, fact) in &mut moved.0.0 {
            let names_file = ["timing.path", "timing.model"].iter().any(|end| key.ends_with(end))
                || key == "workload.trace.path" && fact.trust == Trust::Set;
            let file =
                fact.value.as_str().map(Path::new).filter(|path| names_file && path.is_file());
            if let Some(path) = file.and_then(|file| path_from(folder, file)) {
                fact.value = path.to_string_lossy().into();
            }
        }
        moved
    }

    pub fn to_yaml(&self) -> String {
        let mut facts: Vec<_> =
            self.0.0.iter().map(|(key, it)| (Vec::from_iter(key.split('.')), it)).collect();
        facts.sort_by_cached_key(|(path, _)| Vec::from_iter(path.iter().map(|name| rank(name))));
        let (mut text, mut open) = (String::new(), &[][..]);
        for (path, fact) in &facts {
            let (name, sections) = path.split_last().unwrap_or((&"", &[]));
            let shared = sections.iter().zip(open).take_while(|(one, other)| one == other).count();
            for (depth, section) in sections.iter().enumerate().skip(shared) {
                _ = writeln!(text, "{}", heading(depth, section));
            }
            open = sections;
            let (head, indent) = (heading(sections.len(), name), "  ".repeat(path.len()));
            let (line, rows) =
                match fact.value.as_array().filter(|it| it.iter().any(Value::is_object)) {
                    Some(rows) => (head, &rows[..]),
                    None => (format!("{head} {}", flow(&fact.value)), &[][..]),
                };
            let gap = " ".repeat(COMMENT_COLUMN.saturating_sub(width(&line)).max(2));
            _ = writeln!(text, "{line}{gap}# {}", sanitize(&fact.origin));
            rows.iter().for_each(|row| _ = writeln!(text, "{indent}- {}", flow(row)));
        }
        text
    }
}

/// A trace's path may have been set inside a whole section.
fn open_up_traffic(facts: &mut Facts) {
    open_up(facts, "workload");
    open_up(facts, "workload.trace");
}

/// Positions in a list go by number, the well-known keys first, and the others by name.
fn rank(name: &str) -> (usize, String) {
    let known = ORDER.iter().position(|known| *known == name).unwrap_or(ORDER.len());
    (name.parse().unwrap_or(known), name.into())
}

fn heading(depth: usize, name: &str) -> String {
    let indent = "  ".repeat(depth);
    match name.parse::<usize>() {
        Ok(_) => format!("{indent}-"),
        Err(_) => format!("{indent}{}:", flow(&name.into())),
    }
}

/// On one line, with quotes only where YAML needs them.
fn flow(value: &Value) -> String {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", list(items.iter().map(flow).collect())),
        Value::Object(entries) => {
            let entry = |(key, value): (&String, &Value)| {
                format!("{}: {}", flow(&key.as_str().into()), flow(value))
            };
            format!("{{{}}}", list(entries.iter().map(entry).collect()))
        }
        Value::String(text) if is_plain(text) => text.clone(),
        Value::String(text) => Value::from(sanitize(text)).to_string(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        _ => value.to_string(),
    }
}

fn is_plain(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '.')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && serde_yaml::from_str::<String>(text).is_ok_and(|read| read == text)
        && serde_yaml::from_str::<Value>(text).is_ok_and(|read| read.is_string())
}
