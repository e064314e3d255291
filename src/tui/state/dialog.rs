//! What lies over the view and takes the keys: the help, a menu or a question.

use std::path::PathBuf;
use std::sync::Arc;

use super::{ScenarioKey, Setting, State};
use crate::input::BUILTINS;
use crate::live::Snapshot;
use crate::live::real::refusal;
use crate::tui::action::{Action, Document, Effect};
use crate::tui::keys;
use crate::tui::widget::Shown;

const EXAMPLE_BREAKPOINTS: [(&str, &str); 8] = [
    ("queue > 20", "a worker's queue passes 20"),
    ("kv > 95%", "a worker's KV cache is nearly full"),
    ("ttft > 2s", "a first token takes over 2 s"),
    ("preempt", "any preemption"),
    ("worker 0 preempt", "a preemption on one worker"),
    ("evict", "cached blocks are evicted"),
    ("reject", "a request is rejected"),
    ("miss", "a request misses the objective"),
];

#[derive(Clone, Debug)]
pub enum Overlay {
    Help {
        scroll: usize,
    },
    Menu(Menu),
    Prompt(Prompt),
    /// Asks before something is lost.
    Confirm {
        title: &'static str,
        text: String,
        then: Effect,
    },
}

#[derive(Clone, Debug)]
pub struct Menu {
    pub kind: MenuKind,
    /// While there is one, keys type into it.
    pub query: Option<String>,
    pub selected: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MenuKind {
    Palette,
    /// With the files in the working directory that could be opened.
    Scenarios(Vec<String>),
    Breakpoints,
    WhatIf(Arc<[ScenarioKey]>),
    Panels,
    /// Its entries are the fixes.
    Advice,
}

impl MenuKind {
    pub fn is_searched(&self) -> bool {
        !matches!(self, Self::Panels | Self::Advice)
    }
}

pub struct Entry {
    pub title: String,
    pub detail: String,
    /// Shown while it is selected.
    pub help: String,
    pub choice: Choice,
}

pub enum Choice {
    Do(Action),
    Load(PathBuf),
    AddBreakpoint(String),
    RemoveBreakpoint(usize),
    Change(Setting),
    Key(ScenarioKey),
    /// `key=value`, typed whole.
    Assign(String),
    Panel(&'static str),
    Fix(usize),
}

impl Menu {
    /// Those that match the query, after any that the query itself makes.
    pub fn entries(&self, state: &State, snapshot: &Snapshot) -> Vec<Entry> {
        let query = self.query.as_deref().unwrap_or_default().trim();
        let words = query.to_lowercase();
        let mut entries = self.all_entries(state, snapshot);
        let has_words =
            |text: String| words.split_whitespace().all(|word| text.to_lowercase().contains(word));
        entries.retain(|it| has_words(format!("{} {} {}", it.title, it.detail, it.help)));
        // The scenario's keys come after the usual what-ifs, and a match in the help after others.
        entries.sort_by_cached_key(|it| {
            let is_key = matches!(it.choice, Choice::Key(_));
            let is_in_help = !has_words(format!("{} {}", it.title, it.detail));
            (
                is_key,
                is_in_help,
                is_key && it.title != query,
                !it.title.to_lowercase().starts_with(&words),
            )
        });
        if !query.is_empty() && entries.first().is_none_or(|first| first.title != query) {
            match self.kind {
                MenuKind::Breakpoints => {
                    entries.insert(0, entry(query, "add", Choice::AddBreakpoint(query.into())));
                }
                MenuKind::Scenarios(_) => {
                    entries.push(entry(query, "open this path", Choice::Load(query.into())));
                }
                MenuKind::WhatIf(_) if query.contains('=') => {
                    entries.insert(0, entry(query, "set this", Choice::Assign(query.into())));
                }
                _ => {}
            }
        }
        entries
    }

    /// Extends the query as far as the keys that start with it agree, or else to the selected key.
    pub fn complete(&mut self, entries: &[Entry]) {
        let typed = self.query.as_deref().unwrap_or_default();
        let is_key = |entry: &&Entry| matches!(entry.choice, Choice::Key(_));
        let keys = entries.iter().filter(is_key).map(|entry| &*entry.title);
        let shared = keys
            .filter(|key| key.starts_with(typed))
            .reduce(|a, b| &a[..a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count()]);
        let selected = entries.iter().skip(self.selected).find(is_key).map(|entry| &*entry.title);
        if let Some(key) =
            shared.filter(|it| it.len() > typed.len() && self.selected == 0).or(selected)
        {
            (self.query, self.selected) = (Some(key.into()), 0);
        }
    }

    fn all_entries(&self, state: &State, snapshot: &Snapshot) -> Vec<Entry> {
        match &self.kind {
            MenuKind::Palette => keys::offered(keys::bindings(), snapshot)
                .map(|binding| entry(binding.help, binding.keys, Choice::Do(binding.action)))
                .collect(),
            MenuKind::Scenarios(files) => {
                let builtins = BUILTINS.iter().map(|builtin| (builtin.name, builtin.lesson()));
                let all = builtins.chain(files.iter().map(|file| (&**file, "in this folder")));
                all.map(|(name, about)| entry(name, about, Choice::Load(name.into()))).collect()
            }
            MenuKind::Breakpoints => {
                let set = snapshot.breakpoints.iter().enumerate().map(|(index, condition)| {
                    let title = format!("● {condition}");
                    entry(&title, "set; enter removes it", Choice::RemoveBreakpoint(index))
                });
                let can_fire = |(text, _): &(&str, &str)| {
                    snapshot.real().is_none() || text.parse().is_ok_and(|it| refusal(&it).is_none())
                };
                let examples = EXAMPLE_BREAKPOINTS
                    .into_iter()
                    .filter(can_fire)
                    .map(|(text, about)| entry(text, about, Choice::AddBreakpoint(text.into())));
                set.chain(examples).collect()
            }
            MenuKind::Advice => {
                let fixes = snapshot.fixes().iter().enumerate();
                fixes
                    .map(|(index, fix)| {
                        entry(&fix.title, &fix.label(index + 1), Choice::Fix(index))
                    })
                    .collect()
            }
            MenuKind::Panels => {
                let panel = |&(name, shown): &(&'static str, Shown)| {
                    let status = match shown {
                        Shown::Hidden => "hidden",
                        Shown::NoRoom => "no room",
                        Shown::Yes => "shown",
                    };
                    entry(name, status, Choice::Panel(name))
                };
                state.regions.panels.iter().map(panel).collect()
            }
            MenuKind::WhatIf(keys) => {
                let Some(side) = snapshot.side() else { return Vec::new() };
                let request = state.pointed_request(side).map(|id| super::label(side, id));
                let change = |setting: Setting| {
                    entry(&setting.title, &setting.value, Choice::Change(setting.clone()))
                };
                let key = |it: &ScenarioKey| Entry {
                    help: it.key.help.clone(),
                    ..entry(&it.key.name, &it.value, Choice::Key(it.clone()))
                };
                let usual = Setting::all(side, state.worker, request).into_iter().map(change);
                usual.chain(keys.iter().map(key)).collect()
            }
        }
    }
}

fn entry(title: &str, detail: &str, choice: Choice) -> Entry {
    Entry { title: title.into(), detail: detail.into(), help: String::new(), choice }
}

/// A line to type.
#[derive(Clone, Debug)]
pub struct Prompt {
    pub question: Question,
    pub text: String,
    /// The text was offered, and typing replaces it.
    pub is_suggestion: bool,
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    Time,
    Speed,
    RequestFilter,
    LogFilter,
    Value(Setting),
    Key(ScenarioKey),
    Path(Document),
}

impl Prompt {
    /// Takes the first of a key's words that starts with the text, or the one after it.
    pub fn complete(&mut self) {
        let Question::Key(ScenarioKey { key, .. }) = &self.question else { return };
        let next = match key.choices.iter().position(|word| *word == self.text) {
            Some(place) => key.choices.get((place + 1) % key.choices.len()),
            None => key.choices.iter().find(|word| word.starts_with(&self.text)),
        };
        if let Some(word) = next {
            (self.text, self.is_suggestion, self.error) = (word.clone(), true, None);
        }
    }

    pub fn new(question: Question, suggestion: impl Into<String>) -> Self {
        Self { question, text: suggestion.into(), is_suggestion: true, error: None }
    }
}
