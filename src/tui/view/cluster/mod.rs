//! The Cluster view. The workers and the events come first; the rest gets what room is left.

mod heat_map;
mod pools;
mod tiers;
mod transfers;
pub mod workers;

use ratatui::layout::Rect;

use super::{Scene, charts, log};
use crate::event::Role;
use crate::live::Side;
use crate::tui::widget::Canvas;
use crate::tui::widget::rect::{self, Cut, cells};

/// From this width on, the heat map stands beside the table and not in its place.
const WIDE: u16 = 150;
const LEAST_LOG_HEIGHT: u16 = 4;

type Panel = fn(&mut Canvas, Rect, &Side);

pub fn draw(canvas: &mut Canvas, mut area: Rect, scene: Scene) {
    let Scene { state, side, .. } = scene;
    let height = area.height;
    let (panels, system_height) = system_panels(side, area);
    let has_map = state.workers.shows_heat_map(side);
    let map_width = if area.width >= WIDE { 76 } else { area.width };

    let count = cells(side.workers.len());
    let row_height =
        if count * 2 + 3 + system_height <= height / 2 && height >= 28 { 2 } else { 1 };
    let wanted = match has_map && area.width < WIDE {
        true => heat_map::height(side, map_width),
        false => (count * row_height + 3).min(height * 5 / 9).max(count.min(8) + 3),
    };
    let kept = if height >= 12 { LEAST_LOG_HEIGHT + system_height } else { 0 };
    let mut top = area.cut_top(wanted.min(height.saturating_sub(kept)));
    if has_map {
        heat_map::draw(canvas, top.cut_right(map_width), scene, area.width < WIDE);
    }
    workers::draw(canvas, top, scene, "Workers", state.side, row_height);

    let strip = area.cut_top(system_height);
    for (place, panel) in rect::across(strip, cells(panels.len())).zip(panels) {
        panel(canvas, place, side);
    }

    let for_charts =
        area.height.saturating_sub((area.height * 3 / 10).max(height / 5).max(LEAST_LOG_HEIGHT));
    if for_charts >= charts::LEAST_HEIGHT {
        charts::draw(canvas, area.cut_top(for_charts), side);
    }
    log::draw(canvas, area, scene);
}

/// The panels for what this cluster has beyond workers, and their height.
fn system_panels(side: &Side, area: Rect) -> (Vec<Panel>, u16) {
    let is_split = side.groups.iter().any(|group| group.role == Role::Prefill);
    let scenario = &side.setup.scenario;
    let has_pools = side.groups.len() > 1 || scenario.cluster.autoscaler.is_some();
    let mut panels: Vec<(Panel, usize)> = Vec::new();
    if has_pools {
        panels.push((pools::draw, side.groups.len() + 3));
    }
    if !side.tiers.is_empty() {
        panels.push((tiers::draw, side.tiers.len() + 4));
    }
    if is_split {
        panels.push((transfers::draw, if area.height >= 36 { 8 } else { 5 }));
    }
    // The table already names each worker's pool.
    if panels.len() > usize::from(area.width / 38) && has_pools {
        panels.remove(0);
    }
    panels.truncate(if area.height >= 14 { usize::from(area.width / 38) } else { 0 });
    let height = panels.iter().map(|panel| cells(panel.1)).max().unwrap_or(0);
    (panels.into_iter().map(|panel| panel.0).collect(), height.min(area.height * 2 / 5))
}
