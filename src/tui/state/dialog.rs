//! What lies over the view and takes the keys: the help, a menu or a question.

use std::path::PathBuf;

use super::{Setting, State};
use crate::input::BUILTINS;
use crate::live::Snapshot;
use crate::tui::action::{Action, Document};
use crate::tui::keys;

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
    /// Asks before writing over a file.
    Replace(Document, PathBuf),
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
    WhatIf,
}

pub struct Entry {
    pub title: String,
    pub detail: String,
    pub choice: Choice,
}

pub enum Choice {
    Do(Action),
    Load(PathBuf),
    AddBreakpoint(String),
    RemoveBreakpoint(usize),
    Change(Setting),
}

impl Menu {
    /// Those that match the query, after any that the query itself makes.
    pub fn entries(&self, state: &State, snapshot: &Snapshot) -> Vec<Entry> {
        let query = self.query.as_deref().unwrap_or_default().trim();
        let words = query.to_lowercase();
        let mut entries = self.all_entries(state, snapshot);
        entries.retain(|entry| {
            let text = format!("{} {}", entry.title, entry.detail).to_lowercase();
            words.split_whitespace().all(|word| text.contains(word))
        });
        entries.sort_by_key(|entry| !entry.title.to_lowercase().starts_with(&words));
        if !query.is_empty() && entries.first().is_none_or(|first| first.title != query) {
            match self.kind {
                MenuKind::Breakpoints => {
                    entries.insert(0, entry(query, "add", Choice::AddBreakpoint(query.into())));
                }
                MenuKind::Scenarios(_) => {
                    entries.push(entry(query, "open this path", Choice::Load(query.into())));
                }
                MenuKind::Palette | MenuKind::WhatIf => {}
            }
        }
        entries
    }

    fn all_entries(&self, state: &State, snapshot: &Snapshot) -> Vec<Entry> {
        match &self.kind {
            MenuKind::Palette => keys::bindings()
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
                let examples = EXAMPLE_BREAKPOINTS
                    .map(|(text, about)| entry(text, about, Choice::AddBreakpoint(text.into())));
                set.chain(examples).collect()
            }
            MenuKind::WhatIf => {
                let Some(side) = snapshot.side() else { return Vec::new() };
                let request = state.pointed_request(side).map(|id| super::label(side, id));
                let turn = |setting: Setting| {
                    entry(&setting.title, &setting.value, Choice::Change(setting.clone()))
                };
                Setting::all(side, state.worker, request).into_iter().map(turn).collect()
            }
        }
    }
}

fn entry(title: &str, detail: &str, choice: Choice) -> Entry {
    Entry { title: title.into(), detail: detail.into(), choice }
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
    Path(Document),
}

impl Prompt {
    pub fn new(question: Question, suggestion: impl Into<String>) -> Self {
        Self { question, text: suggestion.into(), is_suggestion: true, error: None }
    }
}
