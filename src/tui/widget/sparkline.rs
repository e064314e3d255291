//! Recent history in a table cell.

use ratatui::layout::Rect;

use super::Canvas;
use crate::tui::theme::Ink;

const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Draws `values`, newest first, from the right, on a scale up to `top`. The last eighth stays clear, so
/// that rows do not run together.
pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    values: impl Iterator<Item = f64>,
    top: f64,
    ink: Ink,
) {
    if area.is_empty() {
        return;
    }
    let steps = f64::from(area.height * 8 - 2);
    let floor = area.bottom() - 1;
    canvas.fill(Rect { y: floor, height: 1, ..area }, LEVELS[0], Ink::Faint);
    let columns = (area.left()..area.right()).rev();
    for (x, value) in columns.zip(values).filter(|(_, value)| *value > 0.0) {
        let eighths = 1 + ((value / top).min(1.0) * steps).round() as usize;
        for (y, below) in (area.y..=floor).rev().zip((0..eighths).step_by(8)) {
            canvas.put(x, y, LEVELS[(eighths - below).min(8) - 1], ink);
        }
    }
}
