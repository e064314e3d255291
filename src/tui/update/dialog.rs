//! Opening the help, the menus and the questions, and what keys do in them.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::Update;
use crate::base::text::sanitize;
use crate::base::time::{Duration, Nanos, SECOND, round_nanos};
use crate::export::atomic::Existing;
use crate::input::BUILTINS;
use crate::live::{Command, Side};
use crate::tui::action::{Action, Dialog, Document, Effect, Explore, Play, Select};
use crate::tui::state::{Choice, Menu, MenuKind, Overlay, Prompt, Question, ScenarioKey, View};

/// Typed text stops growing here, in bytes.
const LONGEST_INPUT: usize = 4096;

impl Update<'_> {
    pub(super) fn open(&mut self, dialog: Dialog) {
        let menu = |kind, types: bool| {
            Overlay::Menu(Menu { kind, query: types.then(String::new), selected: 0 })
        };
        let ask = |question, suggestion: &str| Overlay::Prompt(Prompt::new(question, suggestion));
        let overlay = match dialog {
            Dialog::Help => Overlay::Help { scroll: 0 },
            Dialog::Palette => menu(MenuKind::Palette, true),
            Dialog::Breakpoints => menu(MenuKind::Breakpoints, true),
            Dialog::Scenarios => {
                self.effects.push(Effect::ListFiles);
                let selected = BUILTINS.iter().position(|it| it.name == "tour").unwrap_or(0);
                Overlay::Menu(Menu { kind: MenuKind::Scenarios(Vec::new()), query: None, selected })
            }
            Dialog::WhatIf => {
                if self.snapshot.serving.is_none() {
                    self.send(Command::Pause);
                }
                let keys =
                    self.snapshot.side().map(|side| ScenarioKey::all(side, self.state.worker));
                menu(MenuKind::WhatIf(keys.unwrap_or_default().into()), false)
            }
            Dialog::Advice if self.snapshot.serving.is_some() => {
                return self
                    .state
                    .complain("Advice needs traffic to replay; --record it, and advise on that.");
            }
            Dialog::Advice => {
                self.send(Command::Advise);
                menu(MenuKind::Advice, false)
            }
            Dialog::Panels => {
                self.state.panels.enlarged = None;
                menu(MenuKind::Panels, false)
            }
            Dialog::GoTo => ask(Question::Time, ""),
            Dialog::Speed => ask(Question::Speed, ""),
            Dialog::Filter if matches!(self.state.view, View::Cluster | View::Worker) => {
                ask(Question::LogFilter, &self.state.log.filter)
            }
            Dialog::Filter => {
                self.state.show(View::Requests);
                ask(Question::RequestFilter, &self.state.requests.filter)
            }
            Dialog::Write(document) => {
                // The picture is of the screen as it is now, not once its name has been typed.
                if document == Document::Picture && !self.snapshot.playback.paused {
                    self.send(Command::Pause);
                }
                ask(Question::Path(document), &self.file_name(document))
            }
        };
        self.state.overlay = Some(overlay);
    }

    fn file_name(&self, document: Document) -> String {
        let name = self.snapshot.side().map_or("", |side| &side.name).to_lowercase();
        let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
        let ending = match document {
            Document::Scenario => "what-if.yaml",
            Document::Report => "report.json",
            Document::Picture => "screen.svg",
        };
        let name = words.take(4).chain([ending]).collect::<Vec<_>>().join("-");
        name.replace("what-if-what-if", "what-if")
    }

    /// Says whether the key was text for an overlay.
    pub(super) fn type_key(&mut self, key: KeyEvent) -> bool {
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        let is_confirm = |overlay: &mut Overlay| matches!(overlay, Overlay::Confirm { .. });
        if let Some(Overlay::Confirm { then, .. }) = self.state.overlay.take_if(is_confirm) {
            self.effects.extend((key.code == KeyCode::Char('y')).then_some(then));
            return !is_control;
        }
        if let Some(Overlay::Menu(menu)) = &mut self.state.overlay
            && key.code.as_char().is_some_and(|letter| starts_search(menu, letter))
            && !is_control
        {
            menu.query.get_or_insert_default();
        }
        match key.code {
            KeyCode::Char('u') if is_control => self.edit_text(|text, _| text.clear()),
            KeyCode::Char(c) if !is_control => self.append_text(&c.to_string()),
            KeyCode::Backspace => self.edit_text(|text, _| _ = text.pop()),
            _ => false,
        }
    }

    pub(super) fn type_text(&mut self, text: &str) {
        self.append_text(sanitize(text).trim());
    }

    fn append_text(&mut self, more: &str) -> bool {
        self.edit_text(|text, is_suggestion| {
            if is_suggestion {
                text.clear();
            }
            text.push_str(more);
            text.truncate(text.floor_char_boundary(LONGEST_INPUT));
        })
    }

    fn edit_text(&mut self, edit: impl FnOnce(&mut String, bool)) -> bool {
        let state = &mut *self.state;
        match &mut state.overlay {
            Some(Overlay::Menu(Menu { query: Some(query), selected, .. })) => {
                edit(query, false);
                *selected = 0;
            }
            Some(Overlay::Prompt(prompt)) => {
                edit(&mut prompt.text, std::mem::take(&mut prompt.is_suggestion));
                prompt.error = None;
                // A filter takes effect as it is typed.
                if prompt.question == Question::LogFilter {
                    (state.log.filter, state.log.scroll) = (prompt.text.clone(), 0);
                } else if prompt.question == Question::RequestFilter {
                    state.requests.filter = prompt.text.clone();
                    (state.request, state.requests.row) = (None, 0);
                }
            }
            _ => return false,
        }
        true
    }

    /// Says whether an overlay took the action. One that it has no use for closes it.
    pub(super) fn offer_to_overlay(&mut self, action: Action) -> bool {
        let Some(mut overlay) = self.state.overlay.take() else { return false };
        let regions = &self.state.regions;
        match (&mut overlay, action) {
            (_, Action::Nothing | Action::Redraw | Action::Suspend) => {
                self.state.overlay = Some(overlay);
                return false;
            }
            (Overlay::Prompt(prompt), Action::Back) => {
                match prompt.question {
                    Question::LogFilter => self.state.log.filter.clear(),
                    Question::RequestFilter => self.state.requests.filter.clear(),
                    _ => {}
                }
                return true;
            }
            (_, Action::Back)
            | (Overlay::Help { .. }, Action::Open(Dialog::Help) | Action::Inspect) => return true,
            (Overlay::Help { scroll }, Action::Move(direction)) => {
                *scroll = direction.from(*scroll, regions.most_scroll + 1, regions.page);
            }
            (Overlay::Menu(menu), Action::Move(direction)) => {
                let total = menu.entries(self.state, self.snapshot).len();
                menu.selected = direction.from(menu.selected, total, regions.page);
            }
            (Overlay::Menu(menu @ Menu { kind: MenuKind::WhatIf(_), .. }), Action::NextView) => {
                menu.complete(&menu.entries(self.state, self.snapshot));
            }
            (Overlay::Prompt(prompt), Action::NextView) => prompt.complete(),
            (Overlay::Menu(Menu { kind: MenuKind::Panels, .. }), Action::Open(Dialog::Panels)) => {
                return true;
            }
            (
                Overlay::Menu(menu @ Menu { kind: MenuKind::Panels, .. }),
                Action::Play(Play::TogglePause),
            ) => {
                if let Some(&(name, _)) = regions.panels.get(menu.selected) {
                    self.explore(Explore::Hide(name));
                }
            }
            (Overlay::Menu(menu), Action::Open(Dialog::Filter)) if menu.kind.is_searched() => {
                menu.query = Some(String::new())
            }
            (Overlay::Menu(menu), Action::Inspect) => return self.choose(menu, menu.selected),
            (Overlay::Menu(menu), Action::Select(Select::Line(line))) => {
                return self.choose(menu, line);
            }
            (Overlay::Prompt(prompt), Action::Inspect) => match self.answer(prompt) {
                Ok(()) => return true,
                Err(error) => prompt.error = Some(error),
            },
            (Overlay::Prompt(prompt), Action::Move(_)) => prompt.is_suggestion = false,
            _ => return false,
        }
        self.state.overlay = Some(overlay);
        true
    }

    fn choose(&mut self, menu: &Menu, line: usize) -> bool {
        let chosen = menu.entries(self.state, self.snapshot).into_iter().nth(line);
        match chosen.map(|entry| entry.choice) {
            Some(Choice::Do(action)) => self.perform(action),
            Some(Choice::Load(path)) => {
                self.forget_selection();
                self.ask_before_losing(None, Effect::Load(path));
            }
            Some(Choice::AddBreakpoint(text)) => match text.parse() {
                Ok(condition) => {
                    self.state.say(format!("Breakpoint set: {condition}. Press c to run to it."));
                    self.send(Command::AddBreakpoint(condition));
                }
                Err(error) => {
                    self.state.complain(error);
                    self.state.overlay = Some(Overlay::Menu(menu.clone()));
                }
            },
            Some(Choice::RemoveBreakpoint(index)) => self.send(Command::RemoveBreakpoint(index)),
            Some(Choice::Change(setting)) => {
                let value = setting.value.clone();
                self.state.overlay =
                    Some(Overlay::Prompt(Prompt::new(Question::Value(setting), value)));
            }
            Some(Choice::Key(key)) => {
                let value = key.value.clone();
                self.state.overlay = Some(Overlay::Prompt(Prompt::new(Question::Key(key), value)));
            }
            Some(Choice::Assign(assignment)) => self.send(Command::Set(assignment)),
            Some(Choice::Fix(index)) => {
                // The side that was advised on stays. A fix that was being tried is no loss.
                let is_fix = |side: &Side| {
                    self.snapshot.fixes().iter().any(|it| side.overrides.ends_with(&it.set))
                };
                match self
                    .snapshot
                    .sides
                    .last()
                    .is_some_and(|side| is_fix(side) && side.edits.is_empty())
                {
                    true => self.send(Command::TryFix(index)),
                    false => self.ask_before_losing(
                        self.snapshot.side(),
                        Effect::Send(Command::TryFix(index)),
                    ),
                }
            }
            None if menu.kind == MenuKind::Advice => {
                self.state.overlay = Some(Overlay::Menu(menu.clone()))
            }
            Some(Choice::Panel(name)) => self.explore(Explore::Enlarge(name)),
            None => {}
        }
        true
    }

    fn answer(&mut self, prompt: &Prompt) -> Result<(), String> {
        let text = prompt.text.trim();
        match &prompt.question {
            Question::Time => {
                self.send(Command::Seek(parse_time(text, self.snapshot.playback.now)?))
            }
            Question::Speed => self.send(Command::SetSpeed(text.parse()?)),
            Question::Value(setting) => self.send(Command::Edit(Box::new(setting.event(text)?))),
            Question::Key(_) if text.is_empty() => {
                return Err("give a value, or null for the default".into());
            }
            Question::Key(it) => self.send(Command::Set(format!("{}={text}", it.key.name))),
            Question::Path(_) if text.is_empty() => return Err("give the file a name".into()),
            Question::Path(document) => {
                self.effects.push(Effect::Write(*document, text.into(), Existing::Keep));
            }
            Question::RequestFilter | Question::LogFilter => {}
        }
        Ok(())
    }
}

/// In a list, a letter starts a search unless it is a key for moving or quitting.
fn starts_search(menu: &Menu, letter: char) -> bool {
    match letter {
        _ if !menu.kind.is_searched() => false,
        'j' => false,
        // The list of scenarios opens on the tour, not at its top.
        'k' => menu.selected <= usize::from(matches!(menu.kind, MenuKind::Scenarios(_))),
        // It is the start of `queue`, and quitting would lose the edits.
        'q' => matches!(menu.kind, MenuKind::WhatIf(_)),
        _ => letter.is_alphabetic(),
    }
}

/// Reads `90`, `1:30.5` or `1m 30s`; after `+` or `-`, counted from `now`.
pub fn parse_time(text: &str, now: Nanos) -> Result<Nanos, String> {
    let length = text.trim_start_matches(['+', '-']);
    let seconds = length.split(':').try_fold(0.0, |sum, part| {
        part.trim()
            .parse::<f64>()
            .ok()
            .filter(|n| n.is_finite() && *n >= 0.0)
            .map(|n| sum * 60.0 + n)
    });
    let time = (seconds.map(|seconds| round_nanos(seconds * SECOND as f64)))
        .or_else(|| length.parse::<Duration>().ok().map(|duration| duration.0))
        .ok_or("that is not a time; try 42.5, 1:30, 2m or -5s")?;
    Ok(match text.chars().next() {
        Some('+') => now + time,
        Some('-') => now.saturating_sub(time),
        _ => time,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_the_screen_writes_them() {
        let cases = [("90", 90.0), ("01:30.5", 90.5), ("1:00:00", 3600.0), ("2m", 120.0)];
        for (text, seconds) in cases.into_iter().chain([("+5s", 15.0), ("-1m", 0.0)]) {
            assert_eq!(parse_time(text, 10 * SECOND), Ok((seconds * 1e9) as Nanos), "{text}");
        }
        for text in ["", "soon", "nan", "1:-2", "1::2"] {
            assert!(parse_time(text, 0).is_err(), "{text}");
        }
    }
}
