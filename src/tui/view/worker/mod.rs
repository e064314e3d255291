//! The Worker view: one worker's requests, its last pass and its KV cache.

mod block_cards;
pub mod block_tables;
mod groups;
mod in_flight;
mod kv_map;
mod pass;
mod radix_tree;
mod ranks;
mod residents;
mod server;
mod summary;

use ratatui::layout::Rect;

use super::cluster::workers;
use super::layout::{Layout, Panel};
use super::{Scene, log};
use crate::cluster::RankStatus;
use crate::engine::EngineConfig;
use crate::event::WorkerState;
use crate::live::WorkerDetail;
use crate::tui::state;
use crate::tui::widget::Canvas;
use crate::tui::widget::rect::{Cut, cells};

/// The rows that the list of requests keeps beside block tables.
const LEAST_LIST_HEIGHT: u16 = 5;

const SUMMARY: Panel = Panel("Summary", summary::draw);
const DOWN: Panel = Panel("State", down);
const PASS: Panel = Panel("Last pass", |canvas, area, scene| {
    shown(scene)
        .into_iter()
        .for_each(|(detail, _, rank)| pass::draw(canvas, area, scene.side, detail, rank));
});
const IN_FLIGHT: Panel = Panel("Passes in flight", |canvas, area, scene| {
    let (Some((.., rank)), Some(config)) = (shown(scene), config(scene)) else { return };
    in_flight::draw(canvas, area, rank, config, scene.side.position.time);
});
const GROUPS: Panel = Panel("Cache groups", |canvas, area, scene| {
    shown(scene).into_iter().for_each(|(.., rank)| groups::draw(canvas, area, rank));
});
const REQUESTS: Panel = Panel("Requests", |canvas, area, scene| {
    shown(scene).into_iter().for_each(|(detail, ..)| residents::draw(canvas, area, scene, detail));
});
const KV_BLOCKS: Panel = Panel("KV blocks", |canvas, area, scene| {
    let Some((detail, _, rank)) = shown(scene) else { return };
    kv_map::draw(canvas, area, rank, scene.state.request.map(|id| (id, detail.label(id))));
});
/// Enlarged on a screen that is too small for them, they give way to the map.
pub const BLOCK_TABLES: Panel =
    Panel(KV_BLOCKS.0, |canvas, area, scene| match &scene.side.blocks {
        Some(blocks) if block_tables::height(blocks, area.width, area.height) > 0 => {
            block_tables::draw(canvas, area, scene, blocks);
        }
        _ => KV_BLOCKS.1(canvas, area, scene),
    });
const RADIX_TREE: Panel = Panel("Radix tree", |canvas, area, scene| {
    shown(scene).into_iter().for_each(|(.., rank)| radix_tree::draw(canvas, area, &rank.tree));
});
const RANKS: Panel = Panel("Ranks", |canvas, area, scene| {
    shown(scene)
        .into_iter()
        .for_each(|(detail, index, _)| ranks::draw(canvas, area, &detail.ranks, index));
});

/// The worker, and the rank whose pass and cache are shown: that of the selected request.
fn shown(Scene { state, side, .. }: Scene<'_>) -> Option<(&WorkerDetail, usize, &RankStatus)> {
    let detail = side.worker.as_ref()?;
    let selected = state::residents(detail).find(|(_, it)| Some(it.id) == state.request);
    let index = selected.map_or(0, |(rank, _)| rank);
    side.workers.get(detail.id as usize).filter(|worker| state::is_serving(worker))?;
    Some((detail, index, detail.ranks.get(index)?))
}

fn config(Scene { side, .. }: Scene<'_>) -> Option<&EngineConfig> {
    let worker = side.workers.get(side.worker.as_ref()?.id as usize)?;
    Some(&side.groups.get(worker.group)?.config)
}

pub fn arrange(layout: &mut Layout, mut area: Rect) {
    if layout.scene.side.real.is_some() {
        return server::arrange(layout, area);
    }
    let Some((detail, _, rank)) = shown(layout.scene) else {
        let [has_state, has_log] = [DOWN, log::PANEL].map(|it| layout.wants(it));
        layout
            .put(DOWN, area.cut_top(if has_log { 4 * u16::from(has_state) } else { area.height }));
        return layout.put(log::PANEL, area);
    };
    let [has_list, mut has_map] = [REQUESTS, BLOCK_TABLES].map(|it| layout.wants(it));
    let has_tree = !rank.tree.is_empty() && layout.wants(RADIX_TREE);
    let has_ranks = detail.ranks.len() > 1 && layout.wants(RANKS);
    let has_groups = !rank.groups.is_empty() && layout.wants(GROUPS);
    let [has_pass, has_log, has_summary] = [PASS, log::PANEL, SUMMARY].map(|it| layout.wants(it));
    if has_summary && (area.height >= 27 || !has_list) {
        layout.put(SUMMARY, area.cut_top(6));
    }
    let flying = config(layout.scene).map_or(0, |config| in_flight::height(config, area.height));
    if flying > 0 && layout.wants(IN_FLIGHT) {
        layout.put(IN_FLIGHT, area.cut_top(flying));
    }
    layout.put(PASS, area.cut_top(5 * u16::from(has_pass)));

    // A small pool has its block tables right across, in place of the map.
    let most = match area.height {
        height if height < 11 || !has_list => height,
        height => (height - LEAST_LIST_HEIGHT).min(height * 2 / 3),
    };
    let blocks = layout.scene.side.blocks.as_ref().filter(|_| has_map);
    if let height @ 1.. = blocks.map_or(0, |it| block_tables::height(it, area.width, most)) {
        let height = if area.height - height < LEAST_LIST_HEIGHT { area.height } else { height };
        layout.put(BLOCK_TABLES, area.cut_top(height));
        has_map = false;
    }

    // On a wide screen the events need only the left, and the cache gets all the height.
    let has_right = has_map || has_tree || has_ranks || has_groups;
    let log_height = match area.height {
        _ if !has_log => 0,
        height if !has_list && (!has_right || area.width >= 120) => height,
        height @ 11.. => (height / 3).max(4),
        _ => 0,
    };
    let right_width = match area.width {
        _ if !has_right => 0,
        width if !has_list && (!has_log || width < 120) => width,
        width @ 70.. => width / 3,
        _ => 0,
    };
    let beside_log = (area.width >= 120).then(|| area.cut_right(right_width));
    layout.put(log::PANEL, area.cut_bottom(log_height));
    let mut right = beside_log.unwrap_or_else(|| area.cut_right(right_width));
    if has_ranks {
        let height = cells(detail.ranks.len() + 3).min(right.height * 3 / 5);
        layout.put(RANKS, right.cut_top(height));
    }
    if has_groups {
        let height = cells(rank.groups.len() + 3).min((right.height / 2).max(5));
        layout.put(GROUPS, right.cut_top(height));
    }
    if has_tree {
        // Where only one of them fits, the tree says more than the map.
        let height =
            if right.height < 12 || !has_map { right.height } else { right.height * 3 / 5 };
        layout.put(RADIX_TREE, right.cut_bottom(height));
    }
    layout.put(KV_BLOCKS, right);
    layout.put(REQUESTS, area);
}

/// A worker that is not serving has no pass, requests or cache to show.
fn down(canvas: &mut Canvas, area: Rect, Scene { state, side, .. }: Scene) {
    let Some(worker) = side.workers.get(state.worker as usize) else { return };
    let mut inside = canvas.panel(area, &format!("Worker w{}", worker.id), "← → other workers");
    canvas.text_centred(inside.cut_top(inside.height / 2), workers::state(side, worker));
    let meaning = match worker.state {
        WorkerState::Failed => "it runs nothing, and its cache is lost; w can recover it",
        WorkerState::Starting => "it takes requests once it is up",
        _ => "it finished its requests, and is gone",
    };
    canvas.placeholder(inside.cut_top(1), meaning);
}
