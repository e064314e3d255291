//! Recent history in a table cell.

use ratatui::layout::Rect;

use super::Canvas;
use super::dots::Dots;
use crate::tui::theme::Ink;

/// Draws `values`, newest first, two to a cell from the right, on a scale up to `top`.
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
    let mut dots = Dots::new(area);
    (0..dots.width()).for_each(|x| dots.set(x, 0, Ink::Faint));
    // Where there are dots to spare, the highest stays clear, so that rows do not run together.
    let highest = dots.level(1.0) - usize::from(area.height > 1);
    for (x, value) in (0..dots.width()).rev().zip(values).filter(|(_, value)| *value > 0.0) {
        let level = ((value / top).min(1.0) * highest as f64).round() as usize;
        (0..=level).for_each(|y| dots.set(x, y, ink));
    }
    dots.draw(canvas);
}
