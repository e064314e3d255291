//! The dashboard with no terminal, thread or clock, for `render`, tests and benchmarks.

use std::time::Duration;

use crossterm::event::Event;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::action::Effect;
use super::state::State;
use super::theme::Theme;
use super::{render, update, view};
use crate::live::{Command, Player, Snapshot};

/// A session and a screen that move only when told to.
pub struct Rehearsal {
    pub(super) session: Box<dyn Player>,
    pub(super) snapshot: Snapshot,
    pub(super) state: State,
    pub(super) theme: Theme,
    pub(super) area: Rect,
    /// Those that only a driver could carry out.
    pub(super) effects: Vec<Effect>,
}

impl Rehearsal {
    pub(super) fn new(session: Box<dyn Player>, area: Rect) -> Self {
        let mut rehearsal = Self {
            session,
            snapshot: Snapshot::default(),
            state: State::default(),
            theme: render::theme(None, false),
            area,
            effects: Vec::new(),
        };
        rehearsal.settle();
        rehearsal
    }

    /// Starts a built-in scenario or a file, with overrides, on a screen of this size.
    #[cfg(any(test, feature = "internals"))]
    pub fn open(name: &str, set: &[&str], columns: u16, rows: u16) -> anyhow::Result<Self> {
        use crate::live::{Options, Session, Subject};
        let overrides: Vec<_> = set.iter().map(|&assignment| assignment.into()).collect();
        let settings = crate::input::Settings::open(name.as_ref(), &overrides)?;
        let subject = Subject::load(&settings, &mut |_| {})?;
        let session = Session::new(subject, None, &Options::default());
        Ok(Self::new(Box::new(session), Rect::new(0, 0, columns, rows)))
    }

    pub(super) fn command(&mut self, command: Command) {
        self.session.perform(command);
        self.settle();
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

    /// Goes on until the snapshot is the one that the state calls for, and returns its frame. A cue
    /// takes a second round, and a view that sizes its detail by the last frame a third.
    pub(super) fn settle(&mut self) -> Buffer {
        let mut frame = Buffer::default();
        for _ in 0..4 {
            let focus = self.state.focus(&self.snapshot);
            self.session.perform(Command::Focus(focus.clone()));
            frame = self.frame();
            if self.state.focus(&self.snapshot) == focus {
                break;
            }
        }
        frame
    }
}
