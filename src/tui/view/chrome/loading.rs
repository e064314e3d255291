//! The screen before the first scenario has been read.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::base::text::percent;
use crate::live::Snapshot;
use crate::tui::theme::Ink;
use crate::tui::widget::Canvas;
use crate::tui::widget::bar::{self, Swatch};
use crate::tui::widget::rect::{Cut, centred};

pub fn draw(canvas: &mut Canvas, area: Rect, snapshot: &Snapshot) {
    let loading = snapshot.loading.as_ref();
    let done = loading.and_then(|loading| loading.fraction).unwrap_or(0.0);
    let mut inside = canvas.panel(centred(area, 60, 4), "kvscope", "q quits");
    let name = loading.map_or("", |loading| &loading.name);
    canvas.text(inside.cut_top(1), vec!["loading ".fg(Ink::Dim), name.bold()]);
    canvas.text_right(inside.cut_right(6), percent(done));
    bar::meter(canvas, inside, &[(Swatch('■', Ink::Accent), done)], 1.0);
}
