//! The dashboard's loop. It sleeps until a key, a snapshot or a signal comes, then draws once.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use crossterm::event::Event;
use tokio::sync::{mpsc, watch};
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::action::Effect;
use super::files::Files;
use super::signals::{Signal, Signals};
use super::state::State;
use super::terminal::{self, Terminal};
use super::theme::{AnswerFilter, Filtered, Theme};
use super::{update, view};
use crate::input::InputError;
use crate::live::{Command, Focus, Handle, Snapshot};

/// Ages messages, and notices a terminal that went without a signal.
const TICK: Duration = Duration::from_millis(500);
/// How long a frame waits for what it is to show, before it goes without.
const PATIENCE: Duration = Duration::from_millis(40);

pub struct Driver<'a> {
    handle: &'a Handle,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    snapshot: Arc<Snapshot>,
    state: State,
    /// As last sent.
    focus: Option<Focus>,
    files: Files,
    terminal: Terminal,
    theme: Theme,
    answers: AnswerFilter,
    is_over: bool,
}

pub async fn run(handle: &Handle, theme: Theme, files: Files) -> anyhow::Result<()> {
    let mut signals = Signals::listen()?;
    let mut snapshots = handle.snapshots();
    // A small trace with a bad row fails here, before the screen opens.
    let is_settled = |s: &Arc<Snapshot>| !s.sides.is_empty() || s.load_error.is_some();
    drop(timeout(PATIENCE, snapshots.wait_for(is_settled)).await);
    let snapshot = snapshots.borrow().clone();
    check_loaded(&snapshot)?;

    let terminal = Terminal::take().context("cannot set up the terminal")?;
    if theme.wants_background() {
        terminal.ask_background()?;
    }
    let mut driver = Driver {
        handle,
        snapshots,
        snapshot,
        state: State::default(),
        focus: None,
        files,
        terminal,
        theme,
        answers: AnswerFilter::default(),
        is_over: false,
    };
    let outcome = driver.serve(&mut read_input()?, &mut signals).await;
    if terminal::is_present() { outcome } else { Ok(()) }
}

impl Driver<'_> {
    async fn serve(&mut self, input: &mut Input, signals: &mut Signals) -> anyhow::Result<()> {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.take_snapshot()?;
        while !self.is_over {
            if input.is_empty() {
                self.catch_up().await?;
                self.draw()?;
            }
            loop {
                tokio::select! {
                    biased;
                    signal = signals.next() => self.on_signal(signal)?,
                    event = input.recv() => {
                        self.on_event(event.context("the keyboard is gone")??).await?;
                    }
                    _ = ticks.tick() => {
                        self.is_over = !terminal::is_present();
                        if !update::on_tick(&mut self.state) && !self.is_over {
                            continue;
                        }
                    }
                    changed = self.snapshots.changed() => {
                        changed.context("the simulation stopped")?;
                        self.take_snapshot()?;
                    }
                }
                break;
            }
        }
        Ok(())
    }

    fn on_signal(&mut self, signal: Signal) -> io::Result<()> {
        match signal {
            Signal::End => self.is_over = true,
            Signal::Continued => self.terminal.retake()?,
        }
        Ok(())
    }

    async fn on_event(&mut self, event: Event) -> anyhow::Result<()> {
        if let Event::Key(key) = event {
            match self.answers.feed(key) {
                Filtered::Key => {}
                Filtered::Swallowed => return Ok(()),
                Filtered::Answer(background) => {
                    self.theme.background = Some(background);
                    return Ok(());
                }
            }
        }
        let place = |state: &State| (state.view, state.side, state.inspector.is_some());
        let before = place(&self.state);
        let effects = update::on_input(&mut self.state, &self.snapshot, event);
        for effect in effects {
            self.carry_out(effect)?;
        }
        // A key that was typed ahead acts on what the new view holds.
        if place(&self.state) != before {
            self.catch_up().await?;
        }
        Ok(())
    }

    fn carry_out(&mut self, effect: Effect) -> io::Result<()> {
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
            Effect::Redraw => self.terminal.invalidate(),
            Effect::Suspend => self.terminal.suspend()?,
            Effect::Quit => self.is_over = true,
        }
        Ok(())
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

    fn draw(&mut self) -> io::Result<()> {
        let mut canvas = view::draw(&self.state, &self.snapshot, self.terminal.area()?);
        self.theme.apply(&mut canvas.buffer);
        self.state.regions = canvas.regions;
        self.terminal.show(canvas.buffer)
    }
}

/// With nothing running, a failed load is bad input and not something to show.
fn check_loaded(snapshot: &Snapshot) -> Result<(), InputError> {
    let failure = snapshot.load_error.as_ref().filter(|_| snapshot.sides.is_empty());
    failure.map_or(Ok(()), |error| Err(InputError::new(error)))
}

type Input = mpsc::UnboundedReceiver<io::Result<Event>>;

/// Reads the terminal on a thread of its own, which ends soon after the receiver is dropped.
pub fn read_input() -> io::Result<Input> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::Builder::new().name("input".into()).spawn(move || {
        while !sender.is_closed() {
            let ready = crossterm::event::poll(TICK);
            if ready.as_ref().is_ok_and(|&ready| !ready) || sender.is_closed() {
                continue;
            }
            let event = ready.and_then(|_| crossterm::event::read());
            let failed = event.is_err();
            if sender.send(event).is_err() || failed {
                break;
            }
        }
    })?;
    Ok(receiver)
}
