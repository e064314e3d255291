//! An engine's flags as facts, whether a command, a `--config` file or a log gave them.
//!
//! The value of a flag that is not read here is never kept, so no key or token gets further.

mod parse;
mod sglang;
mod vllm;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::describe::{UNKNOWN, word};
use super::facts::*;
use super::model;
use super::notes::{Notes, Topic};
use crate::launch::{Form, GIB, KEYS, Row};
use crate::scenario::EngineKind;

/// A flag that has a word beginning like one of these bears on scheduling or on the cache.
const BEARING: &str = "sched prefill decode batch cache kv queue parallel spec offload graph cudagraph \
    eager lora priority preempt retract radix overlap watermark dbo eplb a2a all2all mamba sliding swa \
    stream running prefix compil optimization disagg deterministic dcp cp pp hicache lmcache hisparse \
    chunk ubatch slots";
/// Unless it has one of these too.
const HARMLESS: &str = "log logging metrics report port address addr events hash mm trace timeout dir \
    tokenizer ib usage outlines loading checksum executor debug profile";

pub struct Flags {
    engine: EngineKind,
    source: String,
    /// By the usual spelling of each.
    given: BTreeMap<String, Given>,
    /// They are every setting as the server resolved it, and not what somebody asked for.
    pub are_resolved: bool,
    /// The host memory that the environment gives LMCache.
    pub lmcache_gib: Option<f64>,
    /// What its container or service is called.
    pub site_name: Option<String>,
}

struct Given {
    value: Value,
    source: String,
}

/// Short, and unlike a key or a token, so that a note may repeat it.
pub fn is_plain_word(text: &str) -> bool {
    let is_plain =
        |part: &str| part.len() <= 16 && part.chars().all(|it| it.is_ascii_alphanumeric());
    !text.is_empty() && text.len() <= 60 && text.split(['-', '_', '.']).all(is_plain)
}

/// `0.10.2` for `v0.10.2-cu128`.
pub fn release(tag: &str) -> Option<String> {
    let tag = tag.trim_start_matches('v');
    let numbers = tag.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    let numbers: Vec<_> = numbers.split('.').filter(|it| !it.is_empty()).take(3).collect();
    (numbers.len() > 1 && numbers.concat().len() < 9).then(|| numbers.join("."))
}

/// The engine whose `--config` this document would be.
pub fn config_engine(document: &Value) -> Option<EngineKind> {
    let scalars = document.as_object()?.iter().filter(|(_, value)| word(value).is_some());
    let flags: Vec<_> = scalars.map(|(key, _)| format!("--{}", key.replace('_', "-"))).collect();
    let known = |engine: &EngineKind| {
        let spellings = KEYS.iter().flat_map(|row| row.spellings(*engine));
        spellings.filter(|it| flags.iter().any(|flag| flag == it)).count()
    };
    // Many files have a `model`, and nothing else of a server's.
    let least = if flags.len() > 1 && flags.contains(&"--model".into()) { 2 } else { 1 };
    [EngineKind::Sglang, EngineKind::Vllm]
        .into_iter()
        .max_by_key(known)
        .filter(|it| known(it) >= least)
}

/// With vLLM's suffixes: `k m g t` are powers of 1,000, and `K M G T` of 1,024.
fn number(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let text = text.trim().replace('_', "");
    let power = |letters: &str| letters.chars().position(|letter| text.ends_with(letter));
    let (digits, scale) = match (power("kmgt"), power("KMGT")) {
        (Some(power), _) => (&text[..text.len() - 1], 1000_f64.powi(power as i32 + 1)),
        (_, Some(power)) => (&text[..text.len() - 1], 1024_f64.powi(power as i32 + 1)),
        _ => return text.parse().ok().filter(|it: &f64| it.is_finite()),
    };
    digits.parse::<f64>().ok().map(|it| (it * scale).round()).filter(|it| it.is_finite())
}

impl Flags {
    pub fn new(engine: EngineKind, source: &str) -> Self {
        let (given, lmcache_gib, site_name) = Default::default();
        Self { engine, source: source.into(), given, are_resolved: false, lmcache_gib, site_name }
    }

    /// A dotted flag is a key of a JSON one.
    fn get(&self, flag: &str) -> &Value {
        let (flag, path) = flag.split_once('.').unwrap_or((flag, ""));
        let value = self.given.get(flag).map_or(&Value::Null, |given| &given.value);
        path.split_terminator('.').fold(value, |value, key| &value[key])
    }

    fn text(&self, flag: &str) -> Option<&str> {
        self.get(flag).as_str()
    }

    fn is_on(&self, flag: &str) -> bool {
        *self.get(flag) == true
    }

    fn origin(&self, flag: &str) -> String {
        let given = self.given.get(flag.split('.').next().unwrap_or(flag));
        format!("{}: {flag}", given.map_or(&self.source, |given| &given.source))
    }

    /// None if only running the command would tell.
    pub fn port(&self) -> Option<(bool, u32)> {
        let is_whole = ["--nnodes", "--headless"].iter().all(|flag| self.get(flag).is_null());
        let port =
            if self.get("--port").is_null() { Some(0.0) } else { number(self.get("--port")) };
        Some((self.engine == EngineKind::Vllm, port? as u32)).filter(|_| is_whole)
    }

    pub fn config_path(&self) -> Option<String> {
        self.text("--config").map(String::from)
    }

    pub fn facts(&self, trust: Trust, notes: &mut Notes) -> Facts {
        let mut reader = Reader { flags: self, facts: Facts::default(), trust, notes };
        reader.facts.set(KIND, json!(self.engine), &self.source, trust);
        KEYS.iter().for_each(|row| reader.read_row(row));
        reader.name_model();
        reader.copy("--nnodes", NODES);
        match self.engine {
            EngineKind::Sglang => reader.sglang_rules(),
            _ => reader.vllm_rules(),
        }
        if let Some(role @ ("prefill" | "decode")) = self.text("--disaggregation-mode") {
            reader.set(ROLE, role, "--disaggregation-mode");
        }
        reader.name_the_rest();
        reader.facts
    }
}

struct Reader<'a> {
    flags: &'a Flags,
    facts: Facts,
    trust: Trust,
    notes: &'a mut Notes,
}

impl Reader<'_> {
    fn set(&mut self, key: &str, value: impl Into<Value>, flag: &str) {
        self.facts.set(key, value, self.flags.origin(flag), self.trust);
    }

    /// With a note if the flag has something else.
    fn number(&mut self, flag: &str, key: &str) -> Option<f64> {
        let value = Some(self.flags.get(flag)).filter(|value| !value.is_null())?;
        let number = number(value);
        if number.is_none() {
            self.cannot_read(flag, key, "is not a number");
        }
        number
    }

    fn cannot_read(&mut self, flag: &str, key: &str, why: &str) {
        let is_variable = self.flags.text(flag).is_some_and(|text| text.contains(UNKNOWN));
        let why =
            if is_variable { "comes from a variable that the file does not set" } else { why };
        let text = format!("{} {why}", self.flags.origin(flag));
        match key.contains('.') {
            true => self.notes.assume(text + ", so it has its default", format!("{key}=VALUE")),
            false => self.notes.add(Topic::Unused, text),
        }
    }

    fn copy(&mut self, flag: &str, key: &str) {
        if let Some(number) = self.number(flag, key) {
            self.set(key, number, flag);
        }
    }

    /// Names the flag, and its value if that is a plain word.
    fn unmodelled(&mut self, flag: &str) {
        let value = word(self.flags.get(flag)).filter(|it| it != "true" && is_plain_word(it));
        let value = value.map(|value| format!(" {value}")).unwrap_or_default();
        self.notes.add(Topic::Unmodelled, self.flags.origin(flag) + &value);
    }

    fn read_row(&mut self, row: &Row) {
        let Some(flag) = row.flag(self.flags.engine) else { return };
        let given = self.flags.get(flag);
        // The most that fits, or no limit: either is what a scenario does without the key.
        let is_open = row.key == CONTEXT && (given == "auto" || number(given) == Some(-1.0));
        if given.is_null() || is_open {
            return;
        }
        let value = match row.form {
            Form::Number => self.number(flag, row.key).map(Value::from),
            Form::OneMore => self.number(flag, row.key).map(|number| (number - 1.0).into()),
            Form::Bytes => self.number(flag, row.key).map(|bytes| (bytes / GIB).into()),
            Form::Switch => Some(((*given == true) != flag.starts_with("--disable-")).into()),
            Form::Text | Form::Words(_) if given.as_str().is_none_or(|it| it.contains(UNKNOWN)) => {
                return self.cannot_read(flag, row.key, "has no value");
            }
            Form::Text => Some(given.clone()),
            Form::Words(words) => match words.iter().find(|(word, _)| given == word) {
                Some((_, ours)) => Some((*ours).into()),
                None => return self.unmodelled(flag),
            },
        };
        if let Some(value) = value {
            self.set(row.key, value, flag);
        }
    }

    /// A path is kept whole, since its `config.json` may be at hand.
    fn name_model(&mut self) {
        let Some(fact) = self.facts.0.get_mut(MODEL) else { return };
        let given = fact.value.as_str().unwrap_or_default().to_owned();
        if !given.starts_with('/') {
            fact.value = model::name_of(&given).into();
        }
        fact.origin = fact.origin.trim_end_matches(": --model").into();
        let served = self.flags.get("--served-model-name");
        let served = served.as_str().or(served[0].as_str()).unwrap_or(&given);
        if !served.contains(UNKNOWN) {
            self.facts.set(SERVED_NAME, model::name_of(served), &self.flags.source, self.trust);
        }
    }

    /// The flags that nothing here reads, and that a schedule would feel.
    fn name_the_rest(&mut self) {
        let flags = self.flags;
        for (flag, given) in
            flags.given.iter().filter(|(flag, _)| !parse::is_read(flags.engine, flag))
        {
            let words = || flag.split('-').filter(|word| !word.is_empty());
            let bears = words()
                .any(|word| BEARING.split_whitespace().any(|it| word.starts_with(it)))
                || flag.starts_with("--max-num-");
            let is_harmless = words().any(|word| HARMLESS.split_whitespace().any(|it| word == it));
            // Among all of a server's settings, only a switch shows that somebody changed it.
            let is_switch = flag.starts_with("--enable-") || flag.starts_with("--disable-");
            let is_asked = given.value == true && (!flags.are_resolved || is_switch);
            if bears && !is_harmless && is_asked && is_plain_word(flag) {
                self.unmodelled(flag);
            }
        }
    }
}
