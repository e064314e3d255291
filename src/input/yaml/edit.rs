//! Overrides: `dotted.key=value`.

use std::sync::Arc;

use super::parse::MAX_DEPTH;
use super::{Node, Origin, Value, parse};
use crate::base::text::plural;

/// The names of one key. An override under any of them replaces what is written under another.
const SYNONYMS: [&[&str]; 5] = [
    &["tpot_ms", "itl_ms"],
    &["max_num_seqs", "max_running_requests"],
    &["block_size", "page_size"],
    &["kind", "backend", "engine_type"],
    &["pipeline_parallel", "pipeline_parallel_size", "pp_size"],
];

impl Node {
    /// Applies `dotted.key=value`, where the value is YAML and replaces what was there. Missing
    /// sections are made; a list position one past the end appends. An error is a sentence.
    pub fn assign(&mut self, assignment: &str, origin: Origin) -> Result<(), String> {
        let (key, text) = assignment.split_once('=').unwrap_or_default();
        let names: Vec<&str> = key.trim().split('.').collect();
        if names.contains(&"") || names.len() > MAX_DEPTH {
            return Err("write it as key=value, like cluster.workers=4".into());
        }
        let mut value = value_of(text.trim())?;
        value.stamp(origin);
        let mut node = self;
        for name in names {
            node = node.entry(name, origin)?;
        }
        *node = value;
        Ok(())
    }

    /// Where the section `within` has a list at `first`, moves all but its first item to the front
    /// of the list at `rest`.
    pub fn split_list(&mut self, within: &[&str], first: &str, rest: &str) -> Result<(), String> {
        let section = within.iter().try_fold(&*self, |node, name| node.child(name));
        let Some(Node { origin, value: Value::List(items) }) =
            section.and_then(|node| node.child(first)).cloned()
        else {
            return Ok(());
        };
        let section = within.iter().try_fold(self, |node, name| node.entry(name, origin))?;
        let (head, tail) = items.split_first().ok_or("the list is empty")?;
        *section.entry(first, origin)? = head.clone();
        let more = section.entry(rest, origin)?;
        more.value = Value::List(match &more.value {
            Value::List(given) => [tail, given].concat().into(),
            Value::Null => tail.to_vec().into(),
            _ => return Err(format!("{rest} must be a list too")),
        });
        Ok(())
    }

    fn child(&self, name: &str) -> Option<&Node> {
        let Value::Map(entries) = &self.value else { return None };
        entries.iter().find(|(key, _)| **key == *name).map(|(_, node)| node)
    }

    fn entry(&mut self, name: &str, origin: Origin) -> Result<&mut Node, String> {
        let vacant = Node { origin, value: Value::Null };
        if matches!(self.value, Value::Null) {
            let is_position = name.parse::<usize>().is_ok();
            self.value =
                if is_position { Value::List(Arc::default()) } else { Value::Map(Arc::default()) };
        }
        match &mut self.value {
            Value::Map(entries) => {
                let entries = Arc::make_mut(entries);
                entries.retain(|(key, _)| !is_other_name(key, name));
                let position = entries.iter().position(|(key, _)| **key == *name);
                let position = position.unwrap_or_else(|| {
                    entries.push((name.into(), vacant));
                    entries.len() - 1
                });
                Ok(&mut entries[position].1)
            }
            Value::List(items) => {
                let items = Arc::make_mut(items);
                let position =
                    name.parse::<usize>().ok().filter(|position| *position <= items.len());
                let position = position.ok_or_else(|| {
                    let length = plural(items.len() as u64, "item");
                    format!("`{name}` is not a position in a list of {length}; the first is 0")
                })?;
                if position == items.len() {
                    items.push(vacant);
                }
                Ok(&mut items[position])
            }
            _ => Err(format!("what comes before `{name}` is a single value, not a section")),
        }
    }

    fn stamp(&mut self, origin: Origin) {
        self.origin = origin;
        match &mut self.value {
            Value::List(items) => {
                Arc::make_mut(items).iter_mut().for_each(|item| item.stamp(origin))
            }
            Value::Map(entries) => {
                Arc::make_mut(entries).iter_mut().for_each(|(_, value)| value.stamp(origin));
            }
            _ => {}
        }
    }
}

fn is_other_name(key: &str, name: &str) -> bool {
    key != name && SYNONYMS.iter().any(|names| names.contains(&key) && names.contains(&name))
}

/// Only brackets and quotes start YAML syntax, so that `name=Run #2: more` is all one name.
fn value_of(text: &str) -> Result<Node, String> {
    match text.chars().next() {
        None => Err("the value is missing; write null to remove a key".into()),
        Some(first) if "[{\"'".contains(first) || ["null", "~"].contains(&text) => {
            parse(text).map_err(|error| error.message)
        }
        Some(_) => Ok(Node { origin: Origin::Line(1), value: Value::Plain(text.into()) }),
    }
}
