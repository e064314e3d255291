//! Below the requests: where each pass is on the GPU, its tokens, and the blocks in use.

use std::sync::Arc;

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::marks::{self, UNSETTLED_TOKEN};
use super::requests::{Sheet, figures};
use super::ruler::Parts;
use crate::base::text::count;
use crate::base::time::Nanos;
use crate::engine::EngineConfig;
use crate::live::schedule::NumberedPass;
use crate::live::schedule::{Axis, Column};
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::widget::Canvas;
use crate::tui::widget::rect::{Cut, cells};

/// They stop short of the row above.
const LEVELS: [char; 6] = ['▁', '▂', '▃', '▄', '▅', '▆'];
/// The rows that the requests keep, and those that they keep beside a pipeline's lanes.
const LEAST_ROWS: u16 = 4;
const LEAST_BESIDE_LANES: u16 = 3;

/// The rows that it takes, given room.
pub fn height(Scene { side, .. }: Scene, sheet: &Sheet) -> u16 {
    let worker = side.workers.get(sheet.table.place.worker as usize);
    let group = worker.and_then(|worker| side.groups.get(worker.group));
    2 + group.map_or(0, |group| cells(lanes(sheet, &group.config)))
}

fn lanes(sheet: &Sheet, config: &EngineConfig) -> usize {
    match sheet.schedule.grid.axis {
        Axis::Spelled if config.depth() == 1 => 0,
        Axis::Passes => 0,
        _ => config.stages as usize,
    }
}

/// Takes its rows from the bottom of `area`. Returns the fewest that it leaves, given room.
pub fn draw(canvas: &mut Canvas, area: &mut Rect, Scene { side, .. }: Scene, sheet: &Sheet) -> u16 {
    let Some(worker) = side.workers.get(sheet.table.place.worker as usize) else { return 0 };
    let Some(group) = side.groups.get(worker.group) else { return 0 };
    let config = &group.config;
    let (axis, stages) = (sheet.schedule.grid.axis, lanes(sheet, config));
    // A pipeline's lanes come before the gauges.
    let least = if stages > 1 { LEAST_BESIDE_LANES } else { LEAST_ROWS };
    let kept = least + if stages > 1 { cells(stages) } else { 0 };
    let mut next_row = || area.cut_bottom((area.height > kept).into());

    let capacity = config.num_blocks;
    let blocks =
        |it: &Column| (it.blocks, Ink::Active.or_alarm(f64::from(it.blocks) / f64::from(capacity)));
    gauge(canvas, next_row(), sheet, ("blocks", capacity), blocks);
    let budget = sheet.table.passes.last().map_or(0, |pass| pass.token_budget);
    gauge(canvas, next_row(), sheet, ("tokens", budget), |it| (it.tokens, ink(it.has_prefill)));

    if stages > 0 {
        let length = |pass: &NumberedPass| {
            (group.timing.stage(&pass.shape, config.stages) as f64 * worker.slowdown) as Nanos
        };
        let visits = visits(&sheet.table.passes, stages, length);
        // Only the first stages are drawn where there is no room for all.
        let lanes = stages.min(area.height.saturating_sub(least).into());
        for (row, stage) in area.cut_bottom(cells(lanes)).rows().zip(0..) {
            let Parts { label, plot, note } = sheet.ruler.split(row);
            let name = if stages > 1 { format!("stage {}", stage + 1) } else { "GPU".into() };
            canvas.text(label, name.fg(Ink::Dim));
            if lanes < stages {
                canvas.text_right(note, format!("of {stages}").fg(Ink::Dim));
            }
            let in_stage = visits.iter().map(|(pass, times)| (*pass, times[stage]));
            match axis {
                Axis::Time => lane(canvas, plot, sheet, in_stage),
                _ => progress(canvas, plot, sheet, side.position.time, in_stage),
            }
        }
    }
    least
}

/// A pass, and when it enters and leaves one stage.
type Visit<'a> = (&'a NumberedPass, (Nanos, Nanos));

/// A pass goes on to the next stage once the pass before has left that.
fn visits(
    passes: &[Arc<NumberedPass>],
    stages: usize,
    length: impl Fn(&NumberedPass) -> Nanos,
) -> Vec<(&NumberedPass, Vec<(Nanos, Nanos)>)> {
    let mut free = vec![0; stages];
    let mut all = Vec::new();
    for pass in passes {
        let whole = (pass.ends - pass.starts) / stages as u64;
        let (length, mut at) =
            (if stages == 1 { whole } else { length(pass).min(whole) }, pass.starts);
        let visit = |(later, free): (u64, &mut Nanos)| {
            let latest = pass.ends - (later + 1) * length;
            let from = if later == 0 { latest } else { at.max(*free).min(latest) };
            (at, *free) = (from + length, from + length);
            (from, at)
        };
        all.push((&**pass, (0..stages as u64).rev().zip(&mut free).map(visit).collect()));
    }
    all
}

fn ink(has_prefill: bool) -> Ink {
    if has_prefill { Ink::Prefill } else { Ink::Decode }
}

fn gauge(
    canvas: &mut Canvas,
    row: Rect,
    sheet: &Sheet,
    (name, limit): (&str, u32),
    read: impl Fn(&Column) -> (u32, Ink),
) {
    let Parts { label, plot, note } = sheet.ruler.split(row);
    canvas.text(label, name.fg(Ink::Dim));
    if limit > 0 {
        canvas.text_right(note, format!("of {}", count(limit)).fg(Ink::Dim));
    }
    for (index, area) in sheet.ruler.columns(plot) {
        let column = &sheet.table.columns[index];
        let (value, ink) = read(column);
        if column.pass.is_none() {
            continue;
        } else if sheet.is_spelled() {
            canvas.text_right(figures(area), marks::figure(value).fg(ink));
        } else {
            let level = (u64::from(value) * 6).div_ceil(limit.max(1).into()).clamp(1, 6);
            canvas.fill(area, LEVELS[level as usize - 1], ink);
        }
    }
}

/// Each pass for as long as it is in the stage, with its number where that fits.
fn lane<'a>(
    canvas: &mut Canvas,
    plot: Rect,
    sheet: &Sheet,
    visits: impl Iterator<Item = Visit<'a>>,
) {
    let (grid, first) = (sheet.schedule.grid, sheet.schedule.first);
    for (pass, (from, to)) in visits {
        let (columns, ink) = (grid.of_times(from, to), ink(pass.shape.prefill_tokens > 0));
        let place = |column: u64| {
            cells(column.saturating_sub(first).min(sheet.ruler.shown.end as u64) as usize)
        };
        let mut rest = plot;
        rest.cut_left(place(columns.start));
        let mut area = rest.cut_left(place(columns.end) - place(columns.start));
        canvas.fill(area, '─', ink);
        if columns.start >= first && to - from >= 2 * grid.step {
            canvas.fill(area.cut_left(1), '├', ink);
        }
        area.cut_right(1);
        if to - from >= 2 * grid.step {
            canvas.append(&mut area, pass.number.to_string().fg(ink));
        }
    }
}

/// For each pass in flight, whether it is through the stage, in it, or yet to come to it.
fn progress<'a>(
    canvas: &mut Canvas,
    plot: Rect,
    sheet: &Sheet,
    now: Nanos,
    visits: impl Iterator<Item = Visit<'a>>,
) {
    for (pass, times) in visits.filter(|(pass, _)| pass.number >= sheet.table.unsettled_from) {
        let index = sheet.schedule.grid.of_pass(pass.number) - sheet.schedule.first;
        let Some(area) = sheet.ruler.column(plot, index as usize) else { continue };
        let mark = match times {
            (from, _) if now < from => UNSETTLED_TOKEN.0.to_string().fg(Ink::Dim),
            (_, to) if now < to => "▶".fg(Ink::Accent),
            _ => "✓".fg(Ink::Dim),
        };
        canvas.text_right(figures(area), mark);
    }
}
