//! The Worker view: one worker's requests, its last pass and its KV cache.

mod kv_map;
mod pass;
mod radix_tree;
mod ranks;
mod residents;
mod summary;

use ratatui::layout::Rect;

use super::{Scene, log};
use crate::tui::state;
use crate::tui::widget::Canvas;
use crate::tui::widget::rect::{Cut, cells};

pub fn draw(canvas: &mut Canvas, mut area: Rect, scene: Scene) {
    let Scene { state, side, .. } = scene;
    let Some(detail) = &side.worker else { return };
    let Some(worker) = side.workers.get(detail.id as usize) else { return };
    // The pass and the cache shown are those of the selected request's rank.
    let selected = state::residents(detail).find(|(_, it)| Some(it.id) == state.request);
    let shown = selected.map_or(0, |(rank, _)| rank);
    let is_tall = area.height >= 28;

    if is_tall {
        summary::draw(canvas, area.cut_top(6), side, worker);
    }
    let Some(rank) = detail.ranks.get(shown) else {
        let inside = canvas.panel(area, &format!("Worker w{}", worker.id), "← → other workers");
        return canvas.text_centred(inside, super::cluster::workers::state(worker));
    };
    pass::draw(canvas, area.cut_top(5), side, detail, rank);

    // On a wide screen the events need only the left, and the cache gets all the height.
    let log_height = if area.height >= 12 { (area.height / 3).max(4) } else { 0 };
    let right_width = if area.width >= 70 { area.width / 3 } else { 0 };
    let beside_log = (area.width >= 120).then(|| area.cut_right(right_width));
    log::draw(canvas, area.cut_bottom(log_height), scene);
    let mut right = beside_log.unwrap_or_else(|| area.cut_right(right_width));
    if detail.ranks.len() > 1 {
        let height = cells(detail.ranks.len() + 3).min(right.height * 3 / 5);
        ranks::draw(canvas, right.cut_top(height), &detail.ranks, shown);
    }
    if !rank.tree.is_empty() {
        // Where only one of them fits, the tree says more than the map.
        let height = if right.height < 12 { right.height } else { right.height * 3 / 5 };
        radix_tree::draw(canvas, right.cut_bottom(height), &rank.tree);
    }
    kv_map::draw(canvas, right, rank, state.request.map(|id| (id, detail.label(id))));
    residents::draw(canvas, area, scene, detail);
}
