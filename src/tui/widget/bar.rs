//! A bar made of parts, each with a glyph of its own so that colour is never all that tells them apart.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::Canvas;
use super::rect::Cut;
use crate::tui::theme::Ink;

/// How one kind of thing is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Swatch(pub char, pub Ink);

pub const EMPTY: Swatch = Swatch('·', Ink::Faint);

impl Swatch {
    pub fn span(self) -> Span<'static> {
        self.0.to_string().fg(self.1)
    }
}

/// Draws `parts` from the left, on a scale on which `whole` fills the area.
pub fn stacked(canvas: &mut Canvas, mut area: Rect, parts: &[(Swatch, f64)], whole: f64) {
    let width = f64::from(area.width);
    let (mut sum, mut drawn) = (0.0, 0);
    let mut parts = parts.iter().filter(|part| part.1 > 0.0).peekable();
    while let Some(&(Swatch(glyph, ink), amount)) = parts.next() {
        sum += amount;
        // Any amount above zero gets at least one cell.
        let end = ((sum / whole * width).round() as u16).max(parts.peek().is_none().into());
        canvas.fill(area.cut_left(end.saturating_sub(drawn)), glyph, ink);
        drawn = end;
    }
}

/// [`stacked`], over a track that shows the room left.
pub fn meter(canvas: &mut Canvas, area: Rect, parts: &[(Swatch, f64)], whole: f64) {
    canvas.fill(area, EMPTY.0, EMPTY.1);
    stacked(canvas, area, parts, whole);
}

pub fn legend<S: AsRef<str>>(entries: impl IntoIterator<Item = (Swatch, S)>) -> Line<'static> {
    let mut line = Line::default();
    for (swatch, name) in entries {
        let gap = if line.spans.is_empty() { "" } else { "  " };
        line.extend([gap.into(), swatch.span(), format!(" {}", name.as_ref()).fg(Ink::Dim)]);
    }
    line
}
