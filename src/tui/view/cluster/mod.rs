//! The Cluster view. The workers and the events come first; the rest gets what room is left.

mod heat_map;
mod pools;
mod tiers;
mod transfers;
pub mod workers;

use ratatui::layout::Rect;

use super::layout::{Layout, Panel};
use super::{charts, log};
use crate::event::Role;
use crate::tui::widget::rect::{self, Cut, cells};

/// From this width on, the heat map stands beside the table and not in its place.
const WIDE: u16 = 150;
const LEAST_SYSTEM_WIDTH: u16 = 38;

const WORKERS: Panel = Panel("Workers", |canvas, area, scene| {
    workers::draw(canvas, area, scene, "Workers", scene.state.side)
});
const HEAT_MAP: Panel = Panel("Heat map", heat_map::draw);
const POOLS: Panel = Panel("Pools", |canvas, area, scene| pools::draw(canvas, area, scene.side));
const TIERS: Panel = Panel("KV tiers", |canvas, area, scene| tiers::draw(canvas, area, scene.side));
const TRANSFERS: Panel =
    Panel("Transfers", |canvas, area, scene| transfers::draw(canvas, area, scene.side));

pub fn arrange(layout: &mut Layout, mut area: Rect) {
    let (state, side, height) = (layout.scene.state, layout.scene.side, area.height);
    let has_map = state.workers.shows_heat_map(side) && layout.wants(HEAT_MAP);
    let has_table = (!has_map || area.width >= WIDE) && layout.wants(WORKERS);
    let (system, system_height) = system_panels(layout, area);
    let (has_charts, has_log) = (layout.wants(charts::PANEL), layout.wants(log::PANEL));
    let least_log = if height >= 18 { 4 } else { 3 } * u16::from(has_log);

    let count = cells(side.present_workers().count());
    let row_height =
        if count * 2 + 3 + system_height <= height / 2 && height >= 28 { 2 } else { 1 };
    let most = if has_charts { height * 5 / 9 } else { height };
    let wanted = match (has_table, has_map) {
        (false, false) => 0,
        _ if !has_charts && !has_log => height,
        (true, _) => (count * row_height + 3).min(most).max(count.min(8) + 3),
        (false, true) => heat_map::height(count.into(), area.width).min(most),
    };
    let kept = if height >= 12 { least_log + system_height } else { 0 };
    let mut top = area.cut_top(wanted.min(height.saturating_sub(kept)));
    let map_width = if has_table { 76 * u16::from(has_map) } else { top.width };
    let map = top.cut_right(map_width);
    layout.put(WORKERS, top);
    layout.put(HEAT_MAP, map);

    let strip = area.cut_top(system_height);
    for (place, panel) in rect::across(strip, cells(system.len())).zip(system) {
        layout.put(panel, place);
    }

    let for_log = (area.height * 3 / 10).max(height / 5).max(least_log) * u16::from(has_log);
    let for_charts = area.height.saturating_sub(for_log);
    if has_charts && for_charts >= charts::LEAST_HEIGHT {
        layout.put(charts::PANEL, area.cut_top(for_charts));
    }
    layout.put(log::PANEL, area);
}

/// The panels for what this cluster has beyond workers, as many as fit, and their height.
fn system_panels(layout: &mut Layout, area: Rect) -> (Vec<Panel>, u16) {
    let side = layout.scene.side;
    let has_pools = side.groups.len() > 1 || side.setup.scenario.cluster.autoscaler.is_some();
    let is_split = side.groups.iter().any(|group| group.role == Role::Prefill);
    let mut panels = vec![
        (POOLS, has_pools, side.groups.len() + 3),
        (TIERS, !side.tiers.is_empty(), side.tiers.len() + 4),
        (TRANSFERS, is_split, if area.height >= 36 { 8 } else { 5 }),
    ];
    panels.retain(|&(panel, applies, _)| applies && layout.wants(panel));
    let room = if area.height >= 13 { usize::from(area.width / LEAST_SYSTEM_WIDTH) } else { 0 };
    // The table already names each worker's pool.
    if panels.len() > room && panels[0].0.0 == POOLS.0 {
        panels.remove(0);
    }
    panels.truncate(room);
    let height = panels.iter().map(|panel| cells(panel.2)).max().unwrap_or(0);
    (panels.into_iter().map(|panel| panel.0).collect(), height.min(area.height * 2 / 5))
}
