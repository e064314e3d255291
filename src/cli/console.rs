//! Results go to stdout; warnings and progress to stderr. Nothing here panics on a closed pipe,
//! as `println!` would, and no text from a file can command the terminal.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::base::text::{plural, sanitize_lines};
use crate::sizing::search::Effort;

/// Prints `text` and a line end.
pub fn print(text: impl Display) -> io::Result<()> {
    print_verbatim(&sanitize_lines(&text.to_string()))
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print_verbatim(&crate::export::json::pretty(value)?)
}

/// The same on one line.
pub fn print_json_line(value: &impl Serialize) -> io::Result<()> {
    print_verbatim(&crate::export::json::compact(value)?)
}

fn print_verbatim(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{text}")
        .and_then(|()| stdout.flush())
        .map_err(|error| io::Error::new(error.kind(), format!("cannot write the output: {error}")))
}

/// A line on stderr.
pub fn note(text: impl Display) {
    // With stderr gone, there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "{}", sanitize_lines(&text.to_string()));
}

pub fn warn(warnings: impl IntoIterator<Item = impl Display>) {
    for warning in warnings {
        note(format_args!("warning: {warning}"));
    }
}

/// A bar on stderr, if that is a terminal. It clears itself when dropped.
pub fn progress_bar(doing: &'static str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} [{bar:32}] {percent:>3}% {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .progress_chars("=> ");
    ProgressBar::new(length)
        .with_style(style)
        .with_prefix(doing)
        .with_finish(ProgressFinish::AndClear)
}

/// Does `search` behind a bar that follows its `effort`.
pub fn watch_search<T>(effort: &Effort, search: impl FnOnce() -> T) -> T {
    let (searching, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let bar = progress_bar("", 1);
            while ended.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                let stage = effort.stage();
                bar.set_prefix(stage.name);
                bar.set_length(stage.steps.max(1) as u64);
                bar.set_position(stage.done as u64);
                bar.set_message(plural(effort.runs(), "run"));
            }
        });
        let _until_it_ends = searching;
        search()
    })
}

/// For work of unknown length, like [`progress_bar`].
pub fn spinner(doing: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {spinner} {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_spinner())
        .tick_chars("-\\|/ ");
    let spinner = ProgressBar::new_spinner().with_style(style).with_prefix(doing);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner.with_finish(ProgressFinish::AndClear)
}
