//! Joins the dashboard to a session and to files: carries out effects, and takes in snapshots.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use super::action::Effect;
use super::event_loop::{self, App};
use super::files::Files;
use super::signals::Signals;
use super::state::State;
use super::terminal::Terminal;
use super::theme::Theme;
use super::{update, view};
use crate::input::InputError;
use crate::live::{Command, Focus, Handle, Snapshot};

/// How long a frame waits for what it is to show, before it goes without.
const PATIENCE: Duration = Duration::from_millis(40);
/// The same for a key, which must not act on a stale snapshot unless the session is stuck.
const KEY_PATIENCE: Duration = Duration::from_secs(5);

struct Driver<'a> {
    handle: &'a Handle,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    snapshot: Arc<Snapshot>,
    state: State,
    /// As last sent.
    focus: Option<Focus>,
    /// A command has been sent that the snapshot may not reflect.
    is_behind: bool,
    /// Answers once it does.
    published: Option<oneshot::Receiver<()>>,
    /// The layout has changed since the last frame, whose regions keys rely on.
    is_undrawn: bool,
    files: Files,
}

pub async fn run(handle: &Handle, theme: Theme, files: Files) -> anyhow::Result<()> {
    let mut signals = Signals::listen(true)?;
    let mut snapshots = handle.snapshots();
    // A small trace with a bad row fails here, before the screen opens.
    let is_settled = |s: &Arc<Snapshot>| !s.sides.is_empty() || s.load_error.is_some();
    drop(timeout(PATIENCE, snapshots.wait_for(is_settled)).await);
    let snapshot = snapshots.borrow().clone();
    let mut driver = Driver {
        handle,
        snapshots,
        snapshot,
        state: State::default(),
        focus: None,
        is_behind: false,
        published: None,
        is_undrawn: true,
        files,
    };
    driver.take_snapshot()?;
    event_loop::run(&mut driver, theme, &mut signals).await
}

impl App for Driver<'_> {
    async fn draw(&mut self, area: Rect) -> anyhow::Result<Buffer> {
        self.catch_up(PATIENCE).await?;
        let frame = self.frame(area);
        // The room that a view found decides how much detail it asks for.
        self.send_focus();
        Ok(frame)
    }

    fn on_tick(&mut self) -> bool {
        update::on_tick(&mut self.state)
    }

    async fn changed(&mut self) -> anyhow::Result<()> {
        self.snapshots.changed().await.context("the simulation stopped")?;
        Ok(self.take_snapshot()?)
    }

    async fn on_event(&mut self, event: Event, terminal: &mut Terminal) -> anyhow::Result<bool> {
        // What a key does depends on the run as the keys before it left it, however fast they came.
        let is_idle = matches!(event, Event::Mouse(mouse) if mouse.kind == MouseEventKind::Moved);
        let is_interrupt =
            event == Event::Key(KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL));
        if !is_idle && !is_interrupt {
            self.catch_up(KEY_PATIENCE).await?;
            if self.is_undrawn {
                self.frame(terminal.area()?);
                self.catch_up(KEY_PATIENCE).await?;
            }
        }
        let layout = |it: &State| (it.view, it.inspector.is_some(), it.panels.clone());
        let before = layout(&self.state);
        for effect in update::on_input(&mut self.state, &self.snapshot, event) {
            if matches!(effect, Effect::Write(..)) {
                self.await_edits().await?;
            }
            if !self.carry_out(effect, terminal)? {
                return Ok(false);
            }
        }
        self.is_undrawn |= layout(&self.state) != before;
        Ok(true)
    }
}

impl Driver<'_> {
    /// False: it is time to end.
    fn carry_out(&mut self, effect: Effect, terminal: &mut Terminal) -> io::Result<bool> {
        match effect {
            Effect::Send(command) => {
                self.send_focus();
                self.send(command);
            }
            Effect::ListFiles => Files::offer(&mut self.state),
            Effect::Load(path) => match self.files.source(&path) {
                Ok(source) => {
                    self.state.saved.clear();
                    self.handle.open(source);
                }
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

    fn frame(&mut self, area: Rect) -> Buffer {
        let canvas = view::draw(&self.state, &self.snapshot, area);
        (self.state.regions, self.is_undrawn) = (canvas.regions, false);
        canvas.buffer
    }

    fn send(&mut self, command: Command) {
        self.handle.send(command);
        (self.is_behind, self.published) = (true, None);
    }

    fn send_focus(&mut self) {
        let focus = self.state.focus(&self.snapshot);
        if self.focus.as_ref() != Some(&focus) {
            self.send(Command::Focus(focus.clone()));
            self.focus = Some(focus);
        }
    }

    /// Waits for a snapshot that reflects every command, with the detail that the state calls for.
    /// A cue in the first can call for a second.
    async fn catch_up(&mut self, patience: Duration) -> Result<(), InputError> {
        for _ in 0..2 {
            self.send_focus();
            if !self.is_behind {
                break;
            }
            let published = self.published.get_or_insert_with(|| self.handle.publish());
            if timeout(patience, published).await.is_err() {
                break;
            }
            (self.is_behind, self.published) = (false, None);
            self.take_snapshot()?;
        }
        Ok(())
    }

    /// A server's edits are part of its run only once they have come back from it.
    async fn await_edits(&mut self) -> Result<(), InputError> {
        drop(timeout(KEY_PATIENCE, self.snapshots.wait_for(|it| !it.is_edit_pending)).await);
        self.take_snapshot()
    }
}

/// With nothing running, a failed load is bad input and not something to show.
fn check_loaded(snapshot: &Snapshot) -> Result<(), InputError> {
    let failure = snapshot.load_error.as_ref().filter(|_| snapshot.sides.is_empty());
    failure.map_or(Ok(()), |error| Err(InputError::new(error)))
}
