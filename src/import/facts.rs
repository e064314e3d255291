//! What the sources say of a server, each value with where it came from.

use std::collections::BTreeMap;

use serde_json::Value;

use super::model;
use super::notes::{Notes, Topic};
use crate::base::text::truncate;
use crate::scenario::EngineKind;

// A key with a dot is the scenario's. These others are turned into such keys once all are known.
pub const RELEASE: &str = "the release";
pub const ROLE: &str = "the role";
pub const REPLICAS: &str = "the number of servers";
/// How many commands make up one server.
pub const NODES: &str = "the number of nodes";
pub const SERVED_NAME: &str = "the served model's name";
pub const GPU_LABEL: &str = "the GPU";
/// As the engine states it: with vLLM's reserved block.
pub const CACHE_TOKENS: &str = "the KV cache's tokens";
pub const HOST_BYTES: &str = "the host's bytes of KV";
pub const HOST_RATIO: &str = "the host's KV over the GPU's";
/// vLLM's, which counts running requests too.
pub const REQUEST_LIMIT: &str = "the limit on requests in flight";
pub const SCHEDULED_TOKENS: &str = "the limit on scheduled tokens";
pub const ACTIVE_SEQUENCES: &str = "the limit on active sequences";
pub const THROUGHPUT_MODE: &str = "throughput mode";
pub const BATCHED_EXPERTS: &str = "a batched all-to-all";
pub const FIXED_CACHE: &str = "a cache that does not extend";
pub const DP_ATTENTION: &str = "DP attention";
pub const API_SERVERS: &str = "the number of API servers";
pub const BALANCER: &str = "the balancer of its engines";
/// vLLM's default budget, where the log shows that it had it. It tells the GPU's class.
pub const DEFAULT_BUDGET: &str = "the default token budget";
/// The source lists every flag that the server was given.
pub const ALL_FLAGS: &str = "all flags";
/// The parameters of the model, by the memory that it took.
pub const WEIGHT_GIB: &str = "the weights on a GPU";

pub const RUNNING_PLATEAU: &str = "the most requests seen running";
pub const OFFLOAD: &str = "the host tier's policy";

pub const ACCEPT_RATES: &str = "engine.speculative.accept_rates";
pub const KIND: &str = "engine.kind";
pub const MODEL: &str = "timing.model";
pub const GPU: &str = "timing.gpu";
pub const ENGINES: &str = "engine.dp_size";
pub const SEQUENCES: &str = "engine.max_num_seqs";
pub const BUDGET: &str = "engine.max_num_batched_tokens";
pub const CONTEXT: &str = "engine.max_model_len";
pub const BLOCK_SIZE: &str = "engine.block_size";
pub const DRAFTS: &str = "engine.speculative.draft_tokens";

/// From the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// A default, an assumption or an inference. It gives way in silence.
    Implied,
    Benchmark,
    Command,
    Log,
    Metrics,
    Set,
}

#[derive(Clone, Debug)]
pub struct Fact {
    pub value: Value,
    pub origin: String,
    pub trust: Trust,
}

#[derive(Clone, Debug, Default)]
pub struct Facts(pub BTreeMap<String, Fact>);

impl Facts {
    /// Replaces what was there.
    pub fn set(&mut self, key: &str, value: impl Into<Value>, origin: impl ToString, trust: Trust) {
        let value = match value.into() {
            Value::Number(it) if it.as_f64().is_some_and(is_whole) => {
                (it.as_f64().unwrap_or_default() as i64).into()
            }
            value => value,
        };
        self.0.insert(key.into(), Fact { value, origin: origin.to_string(), trust });
    }

    /// Only where nothing else is known.
    pub fn imply(&mut self, key: &str, value: impl Into<Value>, origin: impl ToString) {
        if !self.has(key) {
            self.set(key, value, origin, Trust::Implied);
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn value(&self, key: &str) -> &Value {
        self.0.get(key).map_or(&Value::Null, |fact| &fact.value)
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.value(key).as_f64()
    }

    /// 1 if it is not known.
    pub fn count(&self, key: &str) -> f64 {
        self.number(key).unwrap_or(1.0).max(1.0)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.value(key).as_str()
    }

    pub fn origin(&self, key: &str) -> String {
        self.0.get(key).map(|fact| fact.origin.clone()).unwrap_or_default()
    }

    pub fn remove(&mut self, key: &str) -> Option<Fact> {
        self.0.remove(key)
    }

    pub fn engine(&self) -> EngineKind {
        if self.text(KIND) == Some("sglang") { EngineKind::Sglang } else { EngineKind::Vllm }
    }

    /// Takes the more trusted of each pair, or else the one already here.
    pub fn merge(&mut self, other: Self, notes: &mut Notes) {
        for (key, new) in other.0 {
            let Some(known) = self.0.get_mut(&key) else {
                self.0.insert(key, new);
                continue;
            };
            let other = if new.trust > known.trust { std::mem::replace(known, new) } else { new };
            if other.trust > Trust::Implied && !agree(&key, &known.value, &other.value) {
                let (taken, left) = (known.told(), other.told());
                notes.add(Topic::Disagreement, format!("{key}: took {taken}, not {left}"));
            }
        }
    }
}

impl Fact {
    /// Like `128 (start.sh: --max-num-seqs)`.
    pub fn told(&self) -> String {
        let value = self.value.as_str().map_or(self.value.to_string(), String::from);
        format!("{} ({})", truncate(&value, 80), self.origin)
    }
}

fn is_whole(number: f64) -> bool {
    number.fract() == 0.0 && number.abs() < 1e15
}

pub fn agree(key: &str, one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::String(one), Value::String(other)) if key == MODEL || key == SERVED_NAME => {
            model::is_same(one, other)
        }
        (Value::Number(one), Value::Number(other)) => one.as_f64() == other.as_f64(),
        _ => one == other,
    }
}
