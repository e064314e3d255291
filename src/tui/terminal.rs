//! Takes the terminal over, and gives it back however the dashboard ends.

use std::io::{self, IsTerminal, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::terminal::{self, Clear, ClearType};
use crossterm::{cursor, execute, queue, style};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

/// Global, because the panic hook must see it.
static TAKEN: AtomicBool = AtomicBool::new(false);

/// Whether there is a terminal to draw on. False again once it has hung up.
pub fn is_present() -> bool {
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// The terminal in raw mode on its alternate screen, until this is dropped.
pub struct Terminal {
    shown: Buffer,
}

impl Terminal {
    pub fn take() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                give_back();
                report(panic);
            }));
        });
        let mut terminal = Self { shown: Buffer::default() };
        terminal.retake()?;
        Ok(terminal)
    }

    /// Sets the terminal up afresh, as is needed after a shell has had it.
    pub fn retake(&mut self) -> io::Result<()> {
        give_back();
        terminal::enable_raw_mode()?;
        TAKEN.store(true, Ordering::SeqCst);
        self.invalidate();
        execute!(
            io::stdout(),
            terminal::EnterAlternateScreen,
            terminal::DisableLineWrap,
            EnableMouseCapture,
            EnableBracketedPaste,
            cursor::Hide,
        )
    }

    /// Makes the next frame a whole one.
    pub fn invalidate(&mut self) {
        self.shown = Buffer::default();
    }

    /// Asks for the background colour. The answer, if one comes, arrives among the keys.
    pub fn ask_background(&self) -> io::Result<()> {
        execute!(io::stdout(), style::Print("\x1b]11;?\x1b\\"))
    }

    pub fn area(&self) -> io::Result<Rect> {
        terminal::size().map(|(columns, rows)| Rect::new(0, 0, columns, rows))
    }

    /// Sends what differs from the last frame, in one write.
    pub fn show(&mut self, frame: Buffer) -> io::Result<()> {
        if !TAKEN.load(Ordering::SeqCst) {
            return Err(io::Error::other("the dashboard stopped after an internal error"));
        }
        if frame == self.shown {
            return Ok(());
        }
        let mut bytes = Vec::new();
        queue!(bytes, terminal::BeginSynchronizedUpdate)?;
        if frame.area != self.shown.area {
            self.shown = Buffer::empty(frame.area);
            queue!(bytes, Clear(ClearType::All))?;
        }
        CrosstermBackend::new(&mut bytes).draw(self.shown.diff(&frame).into_iter())?;
        queue!(bytes, terminal::EndSynchronizedUpdate)?;
        self.shown = frame;
        let mut stdout = io::stdout().lock();
        stdout.write_all(&bytes).and_then(|()| stdout.flush())
    }

    /// Does what ctrl-z does outside raw mode, and returns once the job is continued.
    pub fn suspend(&mut self) -> io::Result<()> {
        give_back();
        #[cfg(unix)]
        rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
        self.retake()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

/// Errors are ignored: they mean that the terminal is gone, and needs no restoring.
fn give_back() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(
            io::stdout(),
            DisableBracketedPaste,
            DisableMouseCapture,
            terminal::EnableLineWrap,
            terminal::LeaveAlternateScreen,
            cursor::Show,
        );
        let _ = terminal::disable_raw_mode();
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// Runs itself again in a pseudo-terminal, where it takes the terminal and panics.
    #[test]
    fn a_panic_is_reported_on_the_restored_screen() {
        const IN_TERMINAL: &str = "KVSCOPE_TEST_IN_TERMINAL";
        if std::env::var_os(IN_TERMINAL).is_some() {
            std::mem::forget(Terminal::take().unwrap());
            panic!("on purpose");
        }
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let cooked = pty.master.get_termios();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "a_panic_is_reported_on_the_restored_screen"]);
        command.env(IN_TERMINAL, "1");
        command.env("RUST_BACKTRACE", "0");
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut output = Vec::new();
        pty.master.try_clone_reader().unwrap().read_to_end(&mut output).unwrap();
        assert!(!child.wait().unwrap().success());

        let mut parser = vt100::Parser::new(100.try_into().unwrap(), 200.try_into().unwrap(), 0);
        parser.process(&output);
        assert!(String::from_utf8_lossy(&output).contains("\x1b[?1049h"));
        assert!(!parser.screen().alternate_screen() && !parser.screen().hide_cursor());
        assert!(parser.screen().contents().contains("on purpose"));
        assert_eq!(pty.master.get_termios(), cooked);
    }
}
