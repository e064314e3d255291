//! Recent history in a table cell.

use ratatui::layout::Rect;

use super::Canvas;
use super::chart::Stroke;
use super::dots::Dots;
use crate::tui::theme::Ink;

/// Draws `shares` of its height, newest first, two to a cell from the right. Higher is brighter,
/// and one that is not known is blank.
pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    shares: impl Iterator<Item = Option<f64>>,
    stroke: Stroke,
    ink: impl Fn(f64) -> Ink,
) {
    if area.is_empty() {
        return;
    }
    let mut dots = Dots::new(area);
    let mut peaks = vec![0.0_f64; area.width.into()];
    // The highest dot of a filled one stays clear, so that rows do not run together.
    let highest = dots.level(1.0) - usize::from(stroke == Stroke::Filled);
    for (x, share) in (0..dots.width()).rev().zip(shares) {
        let Some(share) = share.map(|share| share.min(1.0)) else { continue };
        let peak = &mut peaks[x / 2];
        *peak = peak.max(share);
        let level = (share * highest as f64).round() as usize;
        let levels = match stroke {
            Stroke::Filled => 0..=level.max((share > 0.0).into()),
            _ => level..=level,
        };
        levels.for_each(|y| dots.set(x, y, if *peak > 0.0 { ink(*peak) } else { Ink::Faint }));
    }
    dots.draw(canvas);
    canvas.fade(area, |at| 0.25 + peaks[usize::from(at.x - area.x)]);
}
