//! A program in a pseudo-terminal, and the screen that a user would see.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{BINARY, Sandbox};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    child: Box<dyn Child + Send + Sync>,
    parser: vt100::Parser,
    /// The terminal's settings before the program had it.
    cooked: String,
    /// All that the program has written.
    pub bytes: Vec<u8>,
}

/// A command for a 256-colour terminal, in the sandbox.
pub fn command(sandbox: &Sandbox, program: &str, arguments: &str) -> CommandBuilder {
    let mut command = CommandBuilder::new(program);
    command.args(arguments.split_whitespace());
    command.cwd(sandbox.path(""));
    command.env("TERM", "xterm-256color");
    for name in ["NO_COLOR", "COLORTERM", "COLORFGBG"] {
        command.env_remove(name);
    }
    command
}

/// The parser needs room for a wide character.
fn length(cells: u16) -> NonZeroU16 {
    NonZeroU16::new(cells.max(2)).expect("above zero")
}

impl Pty {
    pub fn kvscope(sandbox: &Sandbox, arguments: &str) -> Self {
        Self::spawn(command(sandbox, BINARY, arguments))
    }

    /// At 80x24.
    pub fn spawn(command: CommandBuilder) -> Self {
        let pair = native_pty_system().openpty(PtySize::default()).expect("a pseudo-terminal");
        let cooked = format!("{:?}", pair.master.get_termios());
        let child = pair.slave.spawn_command(command).expect("the program starts");
        let mut reader = pair.master.try_clone_reader().expect("its output");
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = reader.read(&mut chunk) {
                _ = sender.send(chunk[..length].to_vec());
            }
        });
        let keyboard = pair.master.take_writer().expect("its input");
        let parser = vt100::Parser::new(length(24), length(80), 0);
        Self { master: pair.master, keyboard, output, child, parser, cooked, bytes: Vec::new() }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).expect("the keys are taken");
        self
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.parser.screen_mut().set_size(length(rows), length(cols));
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).expect("a new size");
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        let id = self.child.process_id().and_then(|id| Pid::from_raw(id as i32));
        kill_process(id.expect("a process id"), signal).expect("the signal is sent");
        self
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    /// Waits for `words` to be on the screen.
    #[track_caller]
    pub fn shows(&mut self, words: &str) -> &mut Self {
        self.until(words, |screen| screen.contents().contains(words))
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&vt100::Screen) -> bool) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self.screen()) {
            assert!(self.read(deadline), "never saw {what:?}:\n{}", self.screen().contents());
        }
        self
    }

    fn read(&mut self, deadline: Instant) -> bool {
        let left = deadline.checked_duration_since(Instant::now());
        let Some(chunk) = left.and_then(|left| self.output.recv_timeout(left).ok()) else {
            return false;
        };
        self.parser.process(&chunk);
        self.bytes.extend(chunk);
        true
    }

    /// Waits for the program to end with this status, leaving the terminal as it found it.
    #[track_caller]
    pub fn ends(&mut self, status: u32) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while self.read(deadline) {}
        let screen = self.parser.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor(), "{}", screen.contents());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(format!("{:?}", self.master.get_termios()), self.cooked);
        assert_eq!(
            self.child.wait().expect("it ends").exit_code(),
            status,
            "{}",
            screen.contents()
        );
        self
    }

    /// What it wrote after giving the screen back.
    pub fn farewell(&self) -> String {
        let written = String::from_utf8_lossy(&self.bytes);
        written.rsplit("\x1b[?1049l").next().unwrap_or_default().into()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            _ = self.child.kill();
        }
    }
}
