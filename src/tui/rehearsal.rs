//! The dashboard with no terminal, thread or clock, for tests and benchmarks.

use std::time::Duration;

use crossterm::event::Event;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::action::Effect;
use super::state::State;
use super::theme::{Background, Depth, Theme};
use super::{source, update, view};
use crate::input::{InputError, Settings};
use crate::live::{Command, Options, Session, Snapshot};

/// A session and a screen that move only when told to.
pub struct Rehearsal {
    pub(super) session: Session,
    pub(super) snapshot: Snapshot,
    pub(super) state: State,
    pub(super) theme: Theme,
    pub(super) area: Rect,
    /// Those that only a driver could carry out.
    pub(super) effects: Vec<Effect>,
}

impl Rehearsal {
    /// Starts a built-in scenario or a file, with overrides, on a screen of this size.
    pub fn open(name: &str, set: &[&str], columns: u16, rows: u16) -> Result<Self, InputError> {
        let overrides: Vec<_> = set.iter().map(|&assignment| assignment.into()).collect();
        let subject = source::subject(&Settings::open(name.as_ref(), &overrides)?, &mut |_| {})?;
        let mut rehearsal = Self {
            session: Session::new(subject, None, &Options::default()),
            snapshot: Snapshot::default(),
            state: State::default(),
            theme: Theme { depth: Depth::True, background: Some(Background::Dark), ascii: false },
            area: Rect::new(0, 0, columns, rows),
            effects: Vec::new(),
        };
        rehearsal.settle();
        Ok(rehearsal)
    }

    /// Lets this much real time pass. The next frame shows it.
    pub fn play(&mut self, real: Duration) {
        self.session.play(real);
    }

    /// Handles a key or a click to its end.
    pub fn input(&mut self, event: Event) {
        for effect in update::on_input(&mut self.state, &self.snapshot, event) {
            match effect {
                Effect::Send(command) => self.session.perform(command),
                other => self.effects.push(other),
            }
        }
        self.settle();
    }

    /// Takes a snapshot, and draws it.
    pub fn frame(&mut self) -> Buffer {
        self.snapshot = self.session.snapshot();
        update::on_snapshot(&mut self.state, &self.snapshot);
        let mut canvas = view::draw(&self.state, &self.snapshot, self.area);
        self.theme.apply(&mut canvas.buffer);
        self.state.regions = canvas.regions;
        canvas.buffer
    }

    /// Goes on until the snapshot is the one that the state calls for. A cue takes a second round.
    pub(super) fn settle(&mut self) {
        for _ in 0..2 {
            self.session.perform(Command::Focus(self.state.focus(&self.snapshot)));
            self.frame();
        }
    }
}
