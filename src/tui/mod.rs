//! The dashboard, as state, update and view.
//!
//! ```text
//! key ─► keys ─► Action ─► update ─► State ─┐
//!                            └► Effect ─► driver ◄─► live::Handle
//!                                 Snapshot ─┴─► view ─► theme ─► terminal
//! ```
//!
//! `update` and `view` are pure. Only the driver and what it owns touch the outside.

mod action;
mod driver;
mod event_loop;
mod files;
mod keys;
mod pareto;
mod rehearsal;
mod render;
mod signals;
mod source;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod view;
mod widget;

use std::path::PathBuf;

pub use self::pareto::Picker;
pub use self::rehearsal::Rehearsal;
pub use self::render::{Format, Shot, render};
pub use self::signals::Signals;
pub use self::source::{Recipe, source};
pub use self::terminal::is_present as has_terminal;
use self::theme::{Background, Theme};
pub use self::update::parse_time;
use crate::live::Handle;

/// How to draw, where the terminal cannot be trusted to say.
#[derive(clap::Args, Clone, Copy, Debug, Default)]
pub struct Appearance {
    /// Draw with ASCII characters only
    #[arg(long)]
    ascii: bool,
    /// The terminal's background [default: ask the terminal]
    #[arg(long, value_enum)]
    theme: Option<Background>,
}

impl Appearance {
    fn theme(self) -> Theme {
        let mut theme = Theme::detect(|name| std::env::var(name).ok());
        theme.ascii |= self.ascii;
        theme.background = self.theme.or(theme.background);
        theme
    }
}

/// Shows a session until the user quits. It will not save or export over any of `inputs`.
///
/// It has a runtime of its own, so call it from outside one.
pub fn run(handle: &Handle, appearance: Appearance, inputs: Vec<PathBuf>) -> anyhow::Result<()> {
    let theme = appearance.theme();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(driver::run(handle, theme, files::Files::new(inputs, theme)))
}
