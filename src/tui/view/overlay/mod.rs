//! What is drawn over the view.

mod advice;
mod glossary;
mod help;
mod menu;
mod prompt;

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::live::Snapshot;
use crate::tui::state::{MenuKind, Message, Overlay, State};
use crate::tui::theme::Ink;
use crate::tui::widget::rect::{Cut, cells};
use crate::tui::widget::{Canvas, format};

pub fn draw(canvas: &mut Canvas, screen: Rect, state: &State, snapshot: &Snapshot) {
    // The first row stays in sight.
    let mut area = screen;
    area.cut_top(1);
    match &state.overlay {
        Some(Overlay::Help { scroll }) => help::draw(canvas, area, snapshot, *scroll),
        Some(Overlay::Menu(it)) if it.kind == MenuKind::Advice => {
            advice::draw(canvas, area, snapshot, it.selected)
        }
        Some(Overlay::Menu(it)) => menu::draw(canvas, area, it, &it.entries(state, snapshot)),
        Some(Overlay::Prompt(it)) => prompt::draw(canvas, area, it),
        Some(Overlay::Confirm { title, text, .. }) => prompt::confirm(canvas, area, title, text),
        None => {}
    }
    if let Some(it) = &state.message {
        message(canvas, area, it);
    }
}

/// In place of the hints.
fn message(canvas: &mut Canvas, mut area: Rect, Message { text, is_error, .. }: &Message) {
    let lines = format::wrap(text, area.width.saturating_sub(4));
    let mut place = area.cut_bottom(cells(lines.len()).min(area.height.div_ceil(3)));
    canvas.clear(place);
    let (mark, ink) = if *is_error { (" ✗", Ink::Trouble) } else { (" ›", Ink::Accent) };
    canvas.text(place.cut_left(3), mark.fg(ink).bold());
    canvas.lines(place, lines.into_iter().map(|line| line.fg(ink).into()));
}
