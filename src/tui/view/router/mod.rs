//! The Router view: its decisions, the candidates of one of them, and how even the result is.

mod candidates;
mod decisions;
mod skew;

use ratatui::layout::Rect;

use super::Scene;
use super::charts;
use crate::tui::widget::Canvas;
use crate::tui::widget::rect::{Cut, cells};

pub fn draw(canvas: &mut Canvas, mut area: Rect, scene: Scene) {
    let side = scene.side;
    let Some(router) = &side.router else { return };
    if area.height >= 12 {
        skew::draw(canvas, area.cut_top(cells(router.skew.len()) + 2), side, &router.skew);
    }
    let list = if area.width >= 130 { area.cut_left(area.width / 3) } else { Rect::default() };
    let is_playing = !scene.snapshot.playback.paused;
    let count = router.shown.as_ref().map_or(1, |(_, candidates)| candidates.len());
    let most = if list.is_empty() { area.height * 3 / 5 } else { area.height };
    candidates::draw(canvas, area.cut_top(cells(count + 4).min(most)), side, router, is_playing);
    if list.is_empty() {
        return decisions::draw(canvas, area, scene, router);
    }
    decisions::draw(canvas, list, scene, router);
    if area.height >= 7 {
        let height =
            cells(side.workers.len()).saturating_add(skew::SPREAD_FRAME).min(area.height * 3 / 5);
        skew::spread(canvas, area.cut_top(height), side);
    }
    charts::draw(canvas, area, side);
}
