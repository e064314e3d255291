//! The spellings that the engines' argument parsers accept.

use serde_json::Value;

use super::{Flags, Given, is_plain_word, sglang, vllm};
use crate::import::describe::UNKNOWN;
use crate::import::notes::{Notes, Topic};
use crate::launch::{Form, KEYS};
use crate::scenario::EngineKind;
use crate::timing::MODELS;

/// A flag that is read, by its spellings, the usual one first.
#[derive(Clone, Copy)]
pub enum Known {
    Switch(&'static str),
    Valued(&'static str),
}

const OF_BOTH: &[Known] = &[
    Known::Valued("--config"),
    Known::Valued("--port"),
    Known::Valued("--host"),
    Known::Valued("--dtype"),
    Known::Valued("--device"),
    Known::Valued("--served-model-name"),
    Known::Valued("--nnodes -n"),
    Known::Valued("--node-rank -r"),
    Known::Valued("--disaggregation-mode"),
    Known::Switch("--trust-remote-code"),
];

/// Short forms of flags that are only named.
const SHORT: [(&str, &str); 3] = [
    ("-dcp", "--decode-context-parallel-size"),
    ("-pcp", "--prefill-context-parallel-size"),
    ("-cc", "--compilation-config"),
];

/// Each spelling, with the usual one and whether it is a switch.
fn spellings(engine: EngineKind) -> impl Iterator<Item = (&'static str, &'static str, bool)> {
    let in_table = KEYS.iter().flat_map(move |row| {
        let usual = row.flag(engine).filter(|flag| !flag.contains('.'));
        row.spellings(engine).filter_map(move |it| Some((it, usual?, row.form == Form::Switch)))
    });
    let own = if engine == EngineKind::Sglang { sglang::FLAGS } else { vllm::FLAGS };
    in_table.chain(own.iter().chain(OF_BOTH).flat_map(|&known| {
        let (Known::Switch(names) | Known::Valued(names)) = known;
        let usual = names.split(' ').next().unwrap_or(names);
        names.split(' ').map(move |name| (name, usual, matches!(known, Known::Switch(_))))
    }))
}

pub fn is_read(engine: EngineKind, flag: &str) -> bool {
    spellings(engine).any(|(_, usual, _)| usual == flag)
}

/// A flag by its usual spelling.
struct Spelt {
    name: String,
    /// None if it is not one that is read.
    is_switch: Option<bool>,
    is_negated: bool,
}

/// The only flag that begins like `name` will do, if it `may_be_short`.
fn look_up(engine: EngineKind, name: &str, may_be_short: bool) -> Spelt {
    let name = name.replace('_', "-");
    let (name, mut is_negated) = name
        .strip_prefix("--no-")
        .map_or((name.clone(), false), |rest| (format!("--{rest}"), true));
    let exactly = |name: &str| spellings(engine).find(|known| known.0 == name);
    let by_beginning = || {
        let mut longer = spellings(engine).filter(|known| known.0.starts_with(&name));
        let first =
            longer.next().filter(|_| may_be_short && name.starts_with("--") && name.len() > 4);
        first.filter(|first| longer.all(|other| other.1 == first.1))
    };
    let opposite = || {
        let known = exactly(&name.replacen("--disable-", "--enable-", 1));
        is_negated ^= known.is_some();
        known
    };
    match exactly(&name).or_else(by_beginning).or_else(opposite) {
        Some((_, usual, is_switch)) => {
            Spelt { name: usual.into(), is_switch: Some(is_switch), is_negated }
        }
        None => {
            let long = SHORT.iter().find(|(short, _)| *short == name).map(|(_, long)| *long);
            let long = long
                .or((name.starts_with("-O") && name != "-O2").then_some("--optimization-level"));
            Spelt { name: long.map_or(name, String::from), is_switch: None, is_negated }
        }
    }
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-') && word.trim_start_matches('-').starts_with(char::is_alphabetic)
}

fn truth(word: &str) -> Option<bool> {
    word.to_lowercase().parse().ok()
}

fn typed(text: &str) -> Value {
    let json = || serde_json::from_str(&text.replace('\'', "\"")).ok();
    text.trim_start().starts_with('{').then(json).flatten().unwrap_or(text.into())
}

impl Flags {
    /// The last repeat wins. Dotted keys merge with each other, and replace a whole value.
    pub fn parse(engine: EngineKind, words: &[String], source: &str, notes: &mut Notes) -> Self {
        let (mut flags, mut dotted) = (Self::new(engine, source), Self::new(engine, source));
        let words = split_pairs(words);
        let mut loose = Vec::new();
        for run in words.chunk_by(|_, next| !is_flag(next)) {
            let Some((flag, rest)) = run.split_first().filter(|(flag, _)| is_flag(flag)) else {
                loose.extend(run);
                continue;
            };
            let (name, path) = flag.split_once('.').unwrap_or((flag, ""));
            let mut spelt = look_up(engine, name, true);
            if spelt.is_switch.is_none() && ["--tp", "--pp", "--dp", "--ep"].contains(&name) {
                let text =
                    format!("{source}: vLLM refuses {name}, which is read as {}", &name[1..]);
                notes.add(Topic::Remark, text);
                spelt = look_up(engine, &name[1..], false);
            }
            let stated = rest.first().and_then(|word| truth(word));
            let (value, taken) = match spelt.is_switch {
                Some(false) => (typed(rest.first().unwrap_or(&"")), rest.len().min(1)),
                Some(true) => {
                    ((stated.unwrap_or(true) != spelt.is_negated).into(), stated.iter().len())
                }
                None => ((stated.unwrap_or(true) != spelt.is_negated).into(), rest.len()),
            };
            if spelt.name != "--served-model-name" {
                loose.extend(&rest[taken..]);
            }
            // After a flag that is not known here, a word may be its secret value.
            loose.extend(
                rest[..taken]
                    .iter()
                    .filter(|it| spelt.is_switch.is_none() && MODELS.find(it).is_some()),
            );
            if path.is_empty() || spelt.is_switch.is_none() {
                flags.insert(spelt.name, value, source);
            } else {
                dotted.insert_key(spelt.name, path, value);
            }
        }
        flags.given.append(&mut dotted.given);
        flags.take_loose(&loose, notes);
        flags
    }

    /// The first word that belongs to no flag is the model.
    fn take_loose(&mut self, loose: &[&&str], notes: &mut Notes) {
        let flag = if self.engine == EngineKind::Sglang { "--model-path" } else { "--model" };
        let source = self.source.clone();
        let is_model = !loose.is_empty() && self.get(flag).is_null();
        if is_model {
            self.insert(flag.into(), (*loose[0]).into(), &source);
        }
        if loose[usize::from(is_model)..].iter().any(|word| word.contains(UNKNOWN)) {
            notes.unused(&source, "arguments from a variable that the file does not set");
        }
    }

    fn insert(&mut self, flag: String, value: Value, source: &str) {
        self.given.insert(flag, Given { value, source: source.into() });
    }

    fn insert_key(&mut self, flag: String, path: &str, value: Value) {
        let source = self.source.clone();
        let mut place =
            &mut self.given.entry(flag).or_insert(Given { value: Value::Null, source }).value;
        for key in path.split('.').take(8) {
            if !place.is_object() {
                *place = Value::Null;
            }
            place = &mut place[key.replace('-', "_")];
        }
        *place = value;
    }

    /// Fills the gaps from a `--config` file, of which the engines drop a key that is false.
    pub fn add_config(&mut self, config: &Value, source: &str) {
        let mut config = config.as_object().cloned().unwrap_or_default();
        config.retain(|_, value| *value != false);
        self.add_settings(&config.into(), source);
    }

    /// Fills the gaps from an object whose keys are flags without their dashes.
    pub fn add_settings(&mut self, settings: &Value, source: &str) {
        let settings = settings.as_object().into_iter().flatten();
        for (key, value) in settings.filter(|(key, value)| !value.is_null() && is_plain_word(key)) {
            let spelt = look_up(self.engine, &format!("--{key}"), false);
            let stated = value.as_bool().or(value.as_str().and_then(truth));
            let value = match spelt.is_switch {
                Some(false) => value.as_str().map_or(value.clone(), typed),
                _ => (stated.unwrap_or(!self.are_resolved) != spelt.is_negated).into(),
            };
            self.given.entry(spelt.name).or_insert(Given { value, source: source.into() });
        }
    }
}

/// `--flag=value` as two words. So is `--flag value` in one item of a list.
fn split_pairs(words: &[String]) -> Vec<&str> {
    let words = words.iter().map(|word| word.trim()).filter(|word| !word.is_empty());
    let pairs = words.map(|word| match word.split_once(['=', ' ']).filter(|_| is_flag(word)) {
        Some((flag, value)) => [Some(flag), Some(value.trim())],
        None => [Some(word), None],
    });
    pairs.flatten().flatten().collect()
}
