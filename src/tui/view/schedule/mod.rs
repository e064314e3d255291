//! The Schedule view: who ran in which pass and why, or what each worker computed and when.

mod decisions;
mod marks;
mod requests;
mod ruler;
mod totals;
mod workers;

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::layout::{Layout, Panel};
use super::log;
use super::worker::{BLOCK_TABLES, block_tables};
use crate::base::text::{count, duration, percent};
use crate::live::schedule::{Axis, Body, Grid};
use crate::tui::widget::Canvas;
use crate::tui::widget::bar::{self, Swatch};
use crate::tui::widget::rect::Cut;

/// The rows that the picture keeps, before a small pool's blocks get any.
const LEAST_HEIGHT: u16 = 11;

const SCHEDULE: Panel = Panel("Schedule", |canvas, area, scene| {
    let Some(schedule) = &scene.side.schedule else { return };
    match &schedule.body {
        Body::Reading(share) => {
            let inside = canvas.panel(area, "Schedule", "");
            canvas.placeholder(inside, &format!("replaying the run so far: {}", percent(*share)));
        }
        Body::Requests(table) => requests::draw(canvas, area, scene, schedule, table),
        Body::Workers(fleet) => workers::draw(canvas, area, scene, schedule, fleet),
    }
});
const DECISIONS: Panel = Panel("Pass", |canvas, area, scene| {
    if let Some(Body::Requests(table)) = scene.side.schedule.as_ref().map(|it| &it.body) {
        decisions::draw(canvas, area, scene, table);
    }
});

pub fn arrange(layout: &mut Layout, mut area: Rect) {
    let Some(schedule) = &layout.scene.side.schedule else { return };
    let blocks =
        layout.scene.side.blocks.as_ref().filter(|_| matches!(schedule.body, Body::Requests(_)));
    // A small pool has few requests, which need few rows, and each has a decision of its own.
    let share = if blocks.is_some() { 4 } else { 5 };
    let below = (area.height / share + 1).clamp(5, 10).min(area.height / 2);
    let (lower, needed) = match &schedule.body {
        Body::Reading(_) => (None, area.height),
        Body::Requests(_) => (Some(DECISIONS), area.height),
        Body::Workers(fleet) => (Some(log::PANEL), workers::height(fleet.total)),
    };
    let has_schedule = layout.wants(SCHEDULE);
    let lower = lower.filter(|&panel| layout.wants(panel));
    let height = if lower.is_some() { needed.min(area.height - below) } else { area.height };
    let mut upper = area.cut_top(height * u16::from(has_schedule));
    if let Some(blocks) = blocks.filter(|_| layout.wants(BLOCK_TABLES)) {
        let (from, kept) =
            if has_schedule { (&mut upper, LEAST_HEIGHT) } else { (&mut area, below) };
        let most = from.height.saturating_sub(kept).min(from.height / 2);
        layout.put(BLOCK_TABLES, from.cut_bottom(block_tables::height(blocks, from.width, most)));
    }
    layout.put(SCHEDULE, upper);
    lower.into_iter().for_each(|panel| layout.put(panel, area));
}

fn scale(grid: Grid) -> String {
    match (grid.axis, grid.step) {
        (Axis::Time, step) => format!("width is time: {} a column", duration(step)),
        (_, 1) => "a column for each pass".into(),
        (_, step) => format!("{} passes a column", count(step)),
    }
}

/// Explains the marks in the lower border of `panel`, and where that is short, on the row above.
fn legend(canvas: &mut Canvas, panel: Rect, inside: &mut Rect, mut entries: &[(Swatch, &str)]) {
    let line = |entries: &[(Swatch, &str)]| -> Line { bar::legend(entries.iter().copied()) };
    let fits =
        |count: &usize| line(&entries[entries.len() - count..]).width() <= inside.width.into();
    let in_border = (0..=entries.len()).rfind(fits).unwrap_or(0);
    if let Some(first) = entries.split_off(..entries.len() - in_border).filter(|it| !it.is_empty())
    {
        canvas.text_right(inside.cut_bottom(1), line(first));
    }
    if !entries.is_empty() {
        canvas.footnote(panel, line(entries));
    }
}
