//! The keys of a scenario, read from its schema.

use serde_json::Value;

use crate::scenario::Scenario;
use crate::timing::{GPUS, MODELS};

/// Stands for a position in a list.
const POSITION: &str = "#";
/// The items of a longer list are not offered one by one.
const MOST_ITEMS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Key {
    pub name: String,
    pub help: String,
    /// The words that it takes, if it takes any.
    pub choices: Vec<String>,
}

/// A type that holds itself is followed once.
fn of_schema() -> Vec<Key> {
    let schema = schemars::schema_for!(Scenario).to_value();
    let mut walk = Walk { root: &schema, entered: Vec::new(), keys: Vec::new() };
    walk.visit(&schema, "", None);
    walk.keys
}

/// Every dotted key, without list positions.
pub fn all() -> Vec<String> {
    of_schema().into_iter().map(|key| key.name.replace(&format!(".{POSITION}"), "")).collect()
}

/// Every key that an override could name in this scenario, given as JSON: once for each item of a
/// list.
pub fn keys_of(scenario: &Value) -> Vec<Key> {
    let (mut keys, mut pending) = (Vec::new(), of_schema());
    pending.reverse();
    while let Some(key) = pending.pop() {
        let Some((list, rest)) = key.name.split_once(&format!(".{POSITION}")) else {
            keys.push(key);
            continue;
        };
        let items =
            scenario.pointer(&format!("/{}", list.replace('.', "/"))).and_then(Value::as_array);
        let count = items.map(Vec::len).filter(|&count| count <= MOST_ITEMS).unwrap_or(0);
        let item = |index| Key { name: format!("{list}.{index}{rest}"), ..key.clone() };
        pending.extend((0..count).rev().map(item));
    }
    keys
}

/// The shortest dotted key that ends in `name`: where a misplaced key belongs.
pub fn home_of(name: &str) -> Option<String> {
    let homes = all().into_iter().filter(|key| format!(".{key}").ends_with(&format!(".{name}")));
    homes.min_by_key(|key| key.matches('.').count())
}

/// The schema takes any text for these.
fn built_in_names(key: &str) -> Vec<String> {
    match key.rsplit_once("timing.") {
        Some((_, "gpu")) => GPUS.entries().iter().map(|entry| entry.name.clone()).collect(),
        Some((_, "model")) => MODELS.entries().iter().map(|entry| entry.name.clone()).collect(),
        _ => Vec::new(),
    }
}

struct Walk<'a> {
    root: &'a Value,
    entered: Vec<&'a str>,
    keys: Vec<Key>,
}

impl<'a> Walk<'a> {
    /// `owner` is the place in `keys` of the key whose value `schema` describes.
    fn visit(&mut self, schema: &'a Value, prefix: &str, owner: Option<usize>) {
        if let Some(name) = schema["$ref"].as_str().filter(|name| !self.entered.contains(name))
            && let Some(definition) = self.root.pointer(name.trim_start_matches('#'))
        {
            self.entered.push(name);
            self.visit(definition, prefix, owner);
            self.entered.pop();
        }
        if let Some(owner) = owner {
            let listed = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
            let is_switch = schema["type"] == "boolean" || schema["type"][0] == "boolean";
            let words = listed
                .filter_map(Value::as_str)
                .chain(["true", "false"].into_iter().filter(|_| is_switch));
            self.keys[owner].choices.extend(words.map(String::from));
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let help = property["description"].as_str().unwrap_or_default().replace('\n', " ");
            let name_in_full = format!("{prefix}{name}");
            self.keys.push(Key {
                choices: built_in_names(&name_in_full),
                name: name_in_full,
                help,
            });
            self.visit(property, &format!("{prefix}{name}."), Some(self.keys.len() - 1));
        }
        for inner in
            ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten()
        {
            self.visit(inner, prefix, owner);
        }
        if let Some(items) = schema.get("items") {
            self.visit(items, &format!("{prefix}{POSITION}."), None);
        }
    }
}
