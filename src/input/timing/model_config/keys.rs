//! The keys of a config, and which of them have been read.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::Value;

pub type Read<T> = Result<T, String>;

/// A key with one of these words in it plainly bears on a model's size or its cache...
const TELLING: [&str; 29] = [
    "attention",
    "attn",
    "cache",
    "chunk",
    "compress",
    "conv",
    "dim",
    "expert",
    "experts",
    "head",
    "heads",
    "index",
    "indexer",
    "intermediate",
    "kv",
    "latent",
    "layer",
    "layers",
    "linear",
    "lora",
    "mamba",
    "moe",
    "rank",
    "shared",
    "size",
    "sparse",
    "ssm",
    "swa",
    "window",
];
/// ...unless it has one of these too, which speak of training, numerics, routing or drafting.
const HARMLESS: [&str; 32] = [
    "act",
    "activation",
    "aux",
    "bias",
    "bidirectional",
    "dropout",
    "eps",
    "epsilon",
    "func",
    "implementation",
    "init",
    "jitter",
    "kernels",
    "logit",
    "loss",
    "mtp",
    "multiplier",
    "nextn",
    "norm",
    "overlap",
    "renormalize",
    "rope",
    "rotary",
    "router",
    "scale",
    "scaling",
    "score",
    "sink",
    "softcapping",
    "temperature",
    "theta",
    "token",
];
/// These look telling, and change little or nothing.
const NEGLIGIBLE: [&str; 13] = [
    "attn_res_block_size",
    "cache_implementation",
    "chunk_size",
    "ep_size",
    "mamba_chunk_size",
    "num_expert_group",
    "num_hash_layers",
    "sparse_disable_index_value",
    "sparse_local_block",
    "use_cache",
    "use_full_rank_gate",
    "use_head_wise_attn_gate",
    "vocab_size_per_layer_input",
];

pub struct Keys<'a> {
    config: &'a Value,
    /// With a dot before a key of a nested map.
    read: RefCell<BTreeSet<&'static str>>,
    /// Keys that were read, with a value that was not understood.
    puzzling: RefCell<BTreeSet<String>>,
}

impl<'a> Keys<'a> {
    pub fn new(config: &'a Value) -> Self {
        Self { config, read: RefCell::default(), puzzling: RefCell::default() }
    }

    /// None if it is absent or null.
    pub fn get(&self, key: &'static str) -> Option<&'a Value> {
        self.read.borrow_mut().insert(key);
        let value = key.split('.').fold(self.config, |map, name| &map[name]);
        (!value.is_null()).then_some(value)
    }

    pub fn flag(&self, key: &'static str) -> Option<bool> {
        self.get(key)?.as_bool()
    }

    /// None if it is empty.
    pub fn list(&self, key: &'static str) -> Option<&'a [Value]> {
        self.get(key)?.as_array().map(Vec::as_slice).filter(|list| !list.is_empty())
    }

    /// A layer's entry in a list that has one for each layer, if there is such a list.
    pub fn of_layer(&self, key: &'static str, index: usize) -> Read<Option<&'a Value>> {
        let Some(list) = self.list(key) else { return Ok(None) };
        let short = || format!("{key} lists {} layers, and the model has more", list.len());
        list.get(index).map(Some).ok_or_else(short)
    }

    /// Whether a list of layers' numbers has this one, if there is such a list.
    pub fn lists(&self, key: &'static str, number: usize) -> Option<bool> {
        Some(self.list(key)?.iter().any(|listed| listed.as_f64() == Some(number as f64)))
    }

    /// The first of these spellings that is set. Configs write "none" as null or as 0.
    pub fn size(&self, spellings: &[&'static str]) -> Read<Option<u32>> {
        let mut first = None;
        for &key in spellings {
            let value = self.get(key).filter(|value| value.as_f64() != Some(0.0));
            first = first.or(value.map(|value| (key, value)));
        }
        first.map(|(key, value)| whole(key, value)).transpose()
    }

    pub fn required(&self, spellings: &[&'static str]) -> Read<u32> {
        self.size(spellings)?.ok_or_else(|| {
            format!("it has no {}; describe the model under `timing.model` instead", spellings[0])
        })
    }

    pub fn puzzle(&self, key: &str, value: &str) {
        self.puzzling.borrow_mut().insert(format!("{key}: {value}"));
    }

    pub fn not_understood(&self) -> Vec<String> {
        let read = self.read.borrow();
        let mut unread: Vec<String> = self.puzzling.borrow().iter().cloned().collect();
        for (key, value) in self.config.as_object().into_iter().flatten() {
            let prefix = format!("{key}.");
            let is_opened = read.iter().any(|read| read.starts_with(&prefix));
            let inner = value.as_object().filter(|_| is_opened).into_iter().flatten();
            let inner = inner.map(|(name, value)| (format!("{prefix}{name}"), name, value));
            let whole = (!is_opened).then(|| (key.clone(), key, value));
            for (path, name, value) in inner.chain(whole) {
                if !read.contains(path.as_str()) && is_telling(name) && is_set(value) {
                    unread.push(path);
                }
            }
        }
        unread
    }
}

/// `32.0` is whole.
pub fn whole(key: &str, value: &Value) -> Read<u32> {
    let is_count = |size: &f64| size.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(size);
    let size = value.as_f64().filter(is_count);
    size.map(|size| size as u32).ok_or_else(|| format!("{key} is not a whole number"))
}

pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(list) => !list.is_empty(),
        Value::Object(map) => !map.is_empty(),
    }
}

fn is_telling(key: &str) -> bool {
    let has = |words: &[&str]| key.split('_').any(|word| words.contains(&word));
    has(&TELLING) && !has(&HARMLESS) && !NEGLIGIBLE.contains(&key)
}
