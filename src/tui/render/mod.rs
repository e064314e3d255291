//! The dashboard drawn into a file. The frames are those that a terminal would get, and depend on
//! nothing but the scenario and the [`Shot`].

mod cast;
mod film;
mod shapes;
mod svg;

use std::io::Write;
use std::path::Path;

use anyhow::bail;
use crossterm::event::Event;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;

use super::state::State;
use super::theme::{Background, Depth, Theme};
use super::{Appearance, Rehearsal, keys, view};
use crate::base::text::width;
use crate::base::time::{END_OF_TIME, Nanos};
use crate::input::InputError;
use crate::live::{Command, Options, Player, Snapshot, Speed};
use crate::scenario::View;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Svg,
    Cast,
}

impl Format {
    /// By the ending of a file's name.
    pub fn of(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_string_lossy().to_lowercase() {
            "txt" => Some(Self::Text),
            "svg" => Some(Self::Svg),
            "cast" => Some(Self::Cast),
            _ => None,
        }
    }
}

/// What to draw of a run.
#[derive(Clone, Debug)]
pub struct Shot {
    pub columns: u16,
    pub rows: u16,
    /// The time of a frame (default: the end), or where a film begins.
    pub at: Option<Nanos>,
    pub view: Option<View>,
    /// Pressed once it is there, in that view.
    pub keys: String,
    /// Of a film. Giving one makes an SVG move.
    pub speed: Option<Speed>,
    pub appearance: Appearance,
}

pub fn render(
    start: impl FnOnce(&Options) -> anyhow::Result<Box<dyn Player>>,
    shot: &Shot,
    format: Format,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let is_film = format == Format::Cast || shot.speed.is_some();
    // A looping session goes on by itself after a caption pauses it.
    let options = Options { paused: !is_film, looping: is_film, ..Options::default() };
    let mut screen = Rehearsal::new(start(&options)?, Rect::new(0, 0, shot.columns, shot.rows));
    screen.theme = theme(shot.appearance.theme, shot.appearance.ascii);
    if let Some(time) = shot.at.or((!is_film).then_some(END_OF_TIME)) {
        screen.command(Command::Seek(time));
    }
    if let Some(view) = shot.view {
        if screen.snapshot.real().is_some() && !View::available(&screen.snapshot).contains(&view) {
            bail!(InputError::new("metrics can show only the cluster and worker views"));
        }
        screen.state.show(view);
        screen.settle();
    }
    keys::parse(&shot.keys).for_each(|key| screen.input(Event::Key(key)));
    let contents = match format {
        Format::Cast => return cast::write(screen, shot, out),
        Format::Svg if is_film => svg::moving(screen, shot)?,
        Format::Svg => svg::still(&screen.settle(), screen.theme),
        Format::Text => text(&screen.settle()),
    };
    Ok(out.write_all(contents.as_bytes())?)
}

/// A file has every colour, whatever the terminal has.
pub(super) fn theme(background: Option<Background>, ascii: bool) -> Theme {
    Theme { depth: Depth::True, background: background.or(Some(Background::Dark)), ascii }
}

/// What the dashboard shows now, as the contents of the file `path`.
pub(super) fn screen(
    state: &State,
    snapshot: &Snapshot,
    theme: Theme,
    path: &Path,
) -> anyhow::Result<String> {
    let mut frame = view::draw(state, snapshot, state.regions.screen).buffer;
    theme.apply(&mut frame);
    match Format::of(path) {
        Some(Format::Svg) => Ok(svg::still(&frame, theme)),
        Some(Format::Text) => Ok(text(&frame)),
        _ => bail!("a picture's name must end in .svg or .txt"),
    }
}

fn text(frame: &Buffer) -> String {
    let line = |row| glyphs(row).map(|(_, cell)| cell.symbol()).collect::<String>();
    rows(frame).map(|row| line(row).trim_end().to_owned() + "\n").collect()
}

fn rows(frame: &Buffer) -> impl Iterator<Item = &[Cell]> {
    frame.content.chunks(frame.area.width.max(1).into())
}

/// A row's cells with their columns, but for those that a wide glyph covers.
fn glyphs(row: &[Cell]) -> impl Iterator<Item = (usize, &Cell)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (column, cell) = (next, row.get(next)?);
        next += width(cell.symbol()).max(1);
        Some((column, cell))
    })
}

/// The colours of the page and of plain text, which a terminal would supply.
fn paper_and_pen(theme: Theme) -> [&'static str; 2] {
    match theme.background {
        Some(Background::Light) => ["#ffffff", "#24292f"],
        _ => ["#16181f", "#d5dae5"],
    }
}
