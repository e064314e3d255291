//! The loop of whatever has the terminal. It sleeps until a key, a signal or a change comes, then
//! draws once.

use std::io;
use std::time::Duration;

use anyhow::Context;
use crossterm::event::Event;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};

use super::signals::{Signal, Signals};
use super::terminal::{self, Terminal};
use super::theme::{AnswerFilter, Filtered, Theme};

/// Ages messages, and notices a terminal that went without a signal.
const TICK: Duration = Duration::from_millis(500);

pub trait App {
    async fn draw(&mut self, area: Rect) -> anyhow::Result<Buffer>;

    /// False: it is time to end.
    async fn on_event(&mut self, event: Event, terminal: &mut Terminal) -> anyhow::Result<bool>;

    /// Says whether there is something new to draw.
    fn on_tick(&mut self) -> bool {
        false
    }

    /// Returns once there is something new to draw. It is dropped when anything else comes first.
    async fn changed(&mut self) -> anyhow::Result<()> {
        std::future::pending().await
    }
}

/// Has the terminal until `app` ends, a signal ends it, or the terminal goes away.
pub async fn run(app: &mut impl App, theme: Theme, signals: &mut Signals) -> anyhow::Result<()> {
    let terminal = Terminal::take().context("cannot set up the terminal")?;
    let outcome = serve(app, terminal, theme, signals).await;
    if terminal::is_present() { outcome } else { Ok(()) }
}

async fn serve(
    app: &mut impl App,
    mut terminal: Terminal,
    mut theme: Theme,
    signals: &mut Signals,
) -> anyhow::Result<()> {
    if theme.wants_background() {
        terminal.ask_background()?;
    }
    let (mut input, mut answers, mut ticks) =
        (read_input()?, AnswerFilter::default(), interval(TICK));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut is_stale = true;
    loop {
        if is_stale && input.is_empty() {
            let mut frame = app.draw(terminal.area()?).await?;
            theme.apply(&mut frame);
            terminal.show(frame)?;
        }
        is_stale = true;
        tokio::select! {
            biased;
            signal = signals.next() => match signal {
                Signal::End => return Ok(()),
                Signal::Continued => terminal.retake()?,
            },
            event = input.recv() => {
                let event = event.context("the keyboard is gone")??;
                match event.as_key_event().map_or(Filtered::Key, |key| answers.feed(key)) {
                    Filtered::Answer(background) => theme.background = Some(background),
                    Filtered::Key if !app.on_event(event, &mut terminal).await? => return Ok(()),
                    Filtered::Key | Filtered::Swallowed => {}
                }
            }
            _ = ticks.tick() => {
                if !terminal::is_present() {
                    return Ok(());
                }
                is_stale = app.on_tick();
            }
            changed = app.changed() => changed?,
        }
    }
}

/// Reads the terminal on a thread of its own, which ends soon after the receiver is dropped.
fn read_input() -> io::Result<mpsc::UnboundedReceiver<io::Result<Event>>> {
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
