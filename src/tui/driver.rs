//! Joins the dashboard to a session and to files: carries out effects, and takes in snapshots.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use crossterm::event::Event;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use tokio::sync::watch;
use tokio::time::timeout;

use super::action::Effect;
use super::event_loop::{self, App};
use super::files::Files;
use super::signals::Signals;
use super::state::{State, View};
use super::terminal::Terminal;
use super::theme::Theme;
use super::{update, view};
use crate::input::InputError;
use crate::live::{Command, Focus, Handle, Snapshot};

/// How long a frame waits for what it is to show, before it goes without.
const PATIENCE: Duration = Duration::from_millis(40);

struct Driver<'a> {
    handle: &'a Handle,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    snapshot: Arc<Snapshot>,
    state: State,
    /// As last sent.
    focus: Option<Focus>,
    files: Files,
}

pub async fn run(handle: &Handle, theme: Theme, files: Files) -> anyhow::Result<()> {
    let mut signals = Signals::listen(true)?;
    let mut snapshots = handle.snapshots();
    // A small trace with a bad row fails here, before the screen opens.
    let is_settled = |s: &Arc<Snapshot>| !s.sides.is_empty() || s.load_error.is_some();
    drop(timeout(PATIENCE, snapshots.wait_for(is_settled)).await);
    let snapshot = snapshots.borrow().clone();
    let mut driver =
        Driver { handle, snapshots, snapshot, state: State::default(), focus: None, files };
    driver.take_snapshot()?;
    event_loop::run(&mut driver, theme, &mut signals).await
}

impl App for Driver<'_> {
    async fn draw(&mut self, area: Rect) -> anyhow::Result<Buffer> {
        self.catch_up().await?;
        let canvas = view::draw(&self.state, &self.snapshot, area);
        self.state.regions = canvas.regions;
        // The room that a view found decides how much detail it asks for.
        self.send_focus();
        Ok(canvas.buffer)
    }

    fn on_tick(&mut self) -> bool {
        update::on_tick(&mut self.state)
    }

    async fn changed(&mut self) -> anyhow::Result<()> {
        self.snapshots.changed().await.context("the simulation stopped")?;
        Ok(self.take_snapshot()?)
    }

    async fn on_event(&mut self, event: Event, terminal: &mut Terminal) -> anyhow::Result<bool> {
        let place = |state: &State| {
            let selected =
                (state.view == View::Schedule).then_some((state.schedule, state.request));
            (state.view, state.side, state.inspector.is_some(), selected)
        };
        let before = place(&self.state);
        let effects = update::on_input(&mut self.state, &self.snapshot, event);
        for effect in effects {
            if !self.carry_out(effect, terminal)? {
                return Ok(false);
            }
        }
        // A key that was typed ahead acts on what the new view holds.
        if place(&self.state) != before {
            self.catch_up().await?;
        }
        Ok(true)
    }
}

impl Driver<'_> {
    /// False: it is time to end.
    fn carry_out(&mut self, effect: Effect, terminal: &mut Terminal) -> io::Result<bool> {
        match effect {
            Effect::Send(command) => {
                self.send_focus();
                self.handle.send(command);
            }
            Effect::ListFiles => Files::offer(&mut self.state),
            Effect::Load(path) => match self.files.source(&path) {
                Ok(source) => self.handle.open(source),
                Err(error) => self.state.complain(error),
            },
            Effect::Write(document, path, existing) => {
                let reports = || self.handle.reports();
                self.files.write(
                    &mut self.state,
                    &self.snapshot,
                    reports,
                    (document, path, existing),
                );
            }
            Effect::Redraw => terminal.invalidate(),
            Effect::Suspend => terminal.suspend()?,
            Effect::Quit => return Ok(false),
        }
        Ok(true)
    }

    fn take_snapshot(&mut self) -> Result<(), InputError> {
        self.snapshot = self.snapshots.borrow_and_update().clone();
        update::on_snapshot(&mut self.state, &self.snapshot);
        check_loaded(&self.snapshot)
    }

    /// Says whether it had changed.
    fn send_focus(&mut self) -> bool {
        let focus = self.state.focus(&self.snapshot);
        let is_new = self.focus.as_ref() != Some(&focus);
        if is_new {
            self.handle.send(Command::Focus(focus.clone()));
            self.focus = Some(focus);
        }
        is_new
    }

    /// Gives the session a moment to supply the detail that the state now calls for.
    async fn catch_up(&mut self) -> Result<(), InputError> {
        if self.send_focus() && !self.snapshot.sides.is_empty() {
            let answers = |snapshot: &Arc<Snapshot>| Some(&snapshot.focus) == self.focus.as_ref();
            drop(timeout(PATIENCE, self.snapshots.wait_for(answers)).await);
            self.take_snapshot()?;
            self.send_focus();
        }
        Ok(())
    }
}

/// With nothing running, a failed load is bad input and not something to show.
fn check_loaded(snapshot: &Snapshot) -> Result<(), InputError> {
    let failure = snapshot.load_error.as_ref().filter(|_| snapshot.sides.is_empty());
    failure.map_or(Ok(()), |error| Err(InputError::new(error)))
}
