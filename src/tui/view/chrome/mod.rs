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

/// Draws around the edge of `area`, and leaves the rest. On a short screen, rows go one by one.
pub fn draw(canvas: &mut Canvas, area: &mut Rect, scene: Scene) {
    let height = area.height;
    let from = |least: u16| u16::from(height >= least);
    let inset = |row: Rect| row.inner(Margin::new(u16::from(row.width > 30), 0));
    header::status(canvas, inset(area.cut_top(1)), scene);
    header::tabs(canvas, inset(area.cut_top(from(10))), scene);
    area.cut_top(from(44));
    totals::draw(canvas, inset(area.cut_top(from(3))), scene);
    hints::draw(canvas, inset(area.cut_bottom(from(8))), scene);
    timeline::draw(canvas, inset(area.cut_bottom(from(12))), scene.snapshot);
    banner::draw(canvas, area, scene);
}
