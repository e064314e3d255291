//! What an engine says of itself as it starts. Lines are matched by their text, since their
//! prefixes vary and containers add their own.

use serde_json::{Map, Value};

use super::facts::*;
use super::flags::{self, Flags};
use super::literal;
use super::notes::Notes;
use crate::scenario::EngineKind;

const ARGUMENTS: &str = "non-default args: {";
const ENGINE: &str = " LLM engine (v";
const CACHE: &str = "KV cache size: ";
const CHUNKING: &str = "Chunked prefill is enabled with max_num_batched_tokens=";
const SERVER_ARGS: &str = "server_args=";
const POOL: &str = "max_total_num_tokens=";
const MARKS: [&str; 6] = [ARGUMENTS, ENGINE, CACHE, CHUNKING, SERVER_ARGS, POOL];
/// The lines that follow the start.
const SERVING: [&str; 3] = ["Avg prompt throughput: ", "Decode batch", "Prefill batch"];

/// The budget that vLLM's log does not mention.
const QUIET_BUDGET: f64 = 2048.0;

/// A script may quote a log in its comments.
fn lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.lines().filter(|line| !line.trim_start().starts_with('#'))
}

pub fn is_log(text: &str) -> bool {
    let is_printed = |line: &str| !line.contains("grep ");
    lines(text)
        .any(|line| MARKS.iter().chain(&SERVING).any(|it| line.contains(it)) && is_printed(line))
}

/// The lines of the last start.
struct Start<'a> {
    lines: Vec<&'a str>,
    source: &'a str,
}

pub fn read(text: &str, source: &str, notes: &mut Notes) -> Result<Facts, String> {
    let mut start = Start { lines: Vec::new(), source };
    for line in lines(text).rev() {
        start.lines.push(line);
        if line.contains(ARGUMENTS) || line.contains(SERVER_ARGS) {
            break;
        }
    }
    if start.after(SERVER_ARGS).or(start.after(POOL)).is_some() {
        Ok(start.sglang(notes))
    } else if MARKS.iter().any(|mark| start.after(mark).is_some()) {
        Ok(start.vllm(notes))
    } else {
        Err("this log lacks the server's start; give it from its first line".into())
    }
}

/// SGLang's `/server_info`, which has the fields of its log.
pub fn read_server_info(info: &Value, source: &str, notes: &mut Notes) -> Facts {
    let mut facts = sglang_settings(info, source, notes);
    let running = &info["internal_states"][0]["effective_max_running_requests_per_dp"];
    for (key, value) in [(CACHE_TOKENS, &info["max_total_num_tokens"]), (SEQUENCES, running)] {
        if let Some(number) = value.as_f64() {
            facts.set(key, number, source, Trust::Log);
        }
    }
    if let Some(release) = info["version"].as_str().and_then(flags::release) {
        facts.set(RELEASE, release, source, Trust::Log);
    }
    facts
}

fn sglang_settings(settings: &Value, source: &str, notes: &mut Notes) -> Facts {
    let mut flags = Flags::new(EngineKind::Sglang, source);
    flags.are_resolved = true;
    flags.add_settings(settings, source);
    flags.facts(Trust::Log, notes)
}

impl Start<'_> {
    /// The rest of the last line that has `mark`.
    fn after(&self, mark: &str) -> Option<&str> {
        self.lines.iter().find_map(|line| Some(line.split_once(mark)?.1))
    }

    fn number_after(&self, mark: &str) -> Option<f64> {
        let rest = self.after(mark)?;
        let digits = rest.split(|c: char| !c.is_ascii_digit() && c != ',' && c != '.').next()?;
        digits.trim_end_matches('.').replace(',', "").parse().ok()
    }

    /// Sets `key` to the number after the first of these marks that the log has.
    fn take(&self, facts: &mut Facts, key: &str, what: &str, marks: &[&str]) {
        if let Some(number) = marks.iter().find_map(|mark| self.number_after(mark)) {
            facts.set(key, number, format!("{}: {what}", self.source), Trust::Log);
        }
    }

    fn sglang(&self, notes: &mut Notes) -> Facts {
        let listed = self.after(SERVER_ARGS).and_then(|rest| rest.split_once(['(', '{']));
        let settings = literal::fields(listed.unwrap_or_default().1).0;
        let mut facts = sglang_settings(&settings, self.source, notes);
        let pool = literal::fields(&format!("{POOL}{}", self.after(POOL).unwrap_or_default())).0;
        for (key, field) in [
            (CACHE_TOKENS, "max_total_num_tokens"),
            ("engine.chunked_prefill_size", "chunked_prefill_size"),
            ("engine.max_prefill_tokens", "max_prefill_tokens"),
            (CONTEXT, "context_len"),
            (SEQUENCES, "max_running_requests"),
        ] {
            // Some releases print the running limit of all the ranks together.
            let is_divided = key == SEQUENCES && facts.has(DP_ATTENTION) && facts.has(key);
            if let Some(number) = pool[field].as_f64().filter(|_| !is_divided) {
                facts.set(key, number, format!("{}: {field}", self.source), Trust::Log);
            }
        }
        let weights = self.after("Load weight end.").and_then(|it| it.split_once("mem usage="));
        if let Some(gib) = weights.and_then(|(_, it)| it.split(' ').next()?.parse::<f64>().ok()) {
            facts.imply(WEIGHT_GIB, gib, self.source);
        }
        facts
    }

    fn vllm(&self, notes: &mut Notes) -> Facts {
        let (source, mut flags) = (self.source, Flags::new(EngineKind::Vllm, self.source));
        let (arguments, has_all) = literal::fields(self.after(ARGUMENTS).unwrap_or_default());
        flags.add_settings(&arguments, source);
        flags.add_settings(&self.engine_config(), source);
        let mut facts = flags.facts(Trust::Log, notes);
        let has_default_budget = has_all && !facts.has(BUDGET);
        if has_all {
            facts.set(ALL_FLAGS, true, source, Trust::Implied);
        }
        if let Some(release) = self.after(ENGINE).and_then(flags::release) {
            facts.set(RELEASE, release, source, Trust::Log);
        }
        let contexts = ["Maximum concurrency for ", "max_seq_len=", "Using max model len "];
        self.take(&mut facts, CONTEXT, "max model len", &contexts);
        self.take(&mut facts, CACHE_TOKENS, "GPU KV cache size", &[CACHE]);
        self.take(&mut facts, BUDGET, "max_num_batched_tokens", &[CHUNKING]);
        let sizes = ["Setting attention block size to ", "Setting kv cache block size to "];
        self.take(&mut facts, BLOCK_SIZE, "block size", &sizes);
        self.take(&mut facts, WEIGHT_GIB, "model loading", &["Model loading took "]);
        if self.after("Asynchronous scheduling is enabled").is_some() {
            facts.set("engine.async_scheduling", true, source, Trust::Log);
        }
        let is_chunked = *facts.value("engine.enable_chunked_prefill") != false;
        let quiet = facts.has(CACHE_TOKENS).then_some(QUIET_BUDGET);
        if let Some(budget) =
            facts.number(BUDGET).or(quiet).filter(|_| has_default_budget && is_chunked)
        {
            facts.imply(DEFAULT_BUDGET, budget, source);
        }
        facts
    }

    /// The settings that the engine lists, under the names of their flags.
    fn engine_config(&self) -> Value {
        const LISTED: [&str; 12] = [
            "model",
            "served_model_name",
            "speculative_config",
            "quantization",
            "kv_cache_dtype",
            "tensor_parallel_size",
            "pipeline_parallel_size",
            "data_parallel_size",
            "enable_prefix_caching",
            "enable_chunked_prefill",
            "chunked_prefill_enabled",
            "enforce_eager",
        ];
        let listed = self.after(ENGINE).and_then(|rest| rest.split_once("with config: "));
        let config = literal::fields(listed.unwrap_or_default().1).0;
        // Each engine of a dense model may take itself for the only one.
        let is_telling =
            |key: &&&str| **key != "data_parallel_size" || config[**key].as_f64() > Some(1.0);
        let flag = |key: &str| key.replace("chunked_prefill_enabled", "enable_chunked_prefill");
        let listed = LISTED.iter().filter(is_telling).filter(|key| !config[**key].is_null());
        listed.map(|key| (flag(key), config[key].clone())).collect::<Map<_, _>>().into()
    }
}
