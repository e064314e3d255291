//! YAML as a tree that remembers where each value came from.
//!
//! Scalars stay text until the type that wants them is known, so `name: 2024` is a name and
//! `num_gpu_blocks: 100_000` a number.

mod decode;
mod edit;
mod parse;
mod scalar;

use std::sync::Arc;

pub use decode::decode;
pub use parse::{SyntaxError, parse};

/// Cloning is cheap: aliases and edited copies share their children.
#[derive(Clone, Debug)]
pub struct Node {
    /// For the value of a key, where the key is.
    pub origin: Origin,
    value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// From 1.
    Line(u32),
    /// The position of a `key=value` among the overrides.
    Override(u32),
}

#[derive(Clone, Debug)]
enum Value {
    Null,
    /// Unquoted: it may be a number or a truth value.
    Plain(Arc<str>),
    Quoted(Arc<str>),
    List(Arc<Vec<Node>>),
    Map(Arc<Vec<(Arc<str>, Node)>>),
}

impl Node {
    fn child(&self, name: &str) -> Option<&Node> {
        match &self.value {
            Value::Map(entries) => entries.iter().find(|(key, _)| **key == *name).map(|(_, v)| v),
            Value::List(items) => items.get(name.parse::<usize>().ok()?),
            _ => None,
        }
    }

    /// Where the dotted `key` is written, or else the nearest section around it.
    pub fn origin_of(&self, key: &str) -> Option<Origin> {
        let descent = key.split('.').scan(self, |node, name| {
            *node = node.child(name)?;
            Some(node.origin)
        });
        descent.last()
    }
}
