//! What surrounds every view.

pub mod banner;
mod header;
mod hints;
pub mod loading;
mod timeline;
mod totals;

use ratatui::layout::{Margin, Rect};

use super::Scene;
use crate::tui::widget::Canvas;
use crate::tui::widget::rect::Cut;

/// Draws around the edge of `area`, and `body` in the rest. On a short screen, rows go one by one.
pub fn draw(canvas: &mut Canvas, mut area: Rect, scene: Scene, body: fn(&mut Canvas, Rect, Scene)) {
    let height = area.height;
    let from = |least: u16| u16::from(height >= least);
    let inset = |row: Rect| row.inner(Margin::new(u16::from(row.width > 30), 0));
    header::status(canvas, inset(area.cut_top(1)), scene);
    header::tabs(canvas, inset(area.cut_top(from(10))), scene);
    area.cut_top(from(44));
    // On a small screen, captions need the second row of figures more.
    let least = if scene.side.setup.scenario.captions.is_empty() { 24 } else { 30 };
    let second_row = if area.width < 180 { from(least) } else { 0 };
    let (totals, hints) = (area.cut_top(from(3) + second_row), area.cut_bottom(from(8)));
    timeline::draw(canvas, inset(area.cut_bottom(from(12))), scene);
    banner::draw(canvas, &mut area, scene);
    body(canvas, area, scene);
    // These two depend on which panels found room.
    totals::draw(canvas, inset(totals), scene);
    hints::draw(canvas, inset(hints), scene);
}
