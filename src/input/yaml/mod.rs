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
    /// Where the dotted `key` is written, or else the nearest section around it.
    pub fn origin_of(&self, key: &str) -> Option<Origin> {
        let (child, rest) = match &self.value {
            // A name may itself hold dots, so the key is not simply split at them.
            Value::Map(entries) => entries.iter().find_map(|(name, child)| {
                let rest = key.strip_prefix(&**name)?;
                Some((child, if rest.is_empty() { rest } else { rest.strip_prefix('.')? }))
            })?,
            Value::List(items) => {
                let (position, rest) = key.split_once('.').unwrap_or((key, ""));
                (items.get(position.parse::<usize>().ok()?)?, rest)
            }
            _ => return None,
        };
        child.origin_of(rest).or(Some(child.origin))
    }
}
