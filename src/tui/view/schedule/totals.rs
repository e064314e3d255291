//! Below the requests: where each pass is on the GPU, its tokens, and the blocks in use.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::marks::{self, UNSETTLED_TOKEN};
use super::requests::{Sheet, figures};
use super::ruler::Parts;
use crate::base::text::count;
use crate::base::time::Nanos;
use crate::live::schedule::NumberedPass;
use crate::live::schedule::{Axis, Column};
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::widget::Canvas;
use crate::tui::widget::rect::{Cut, cells};

/// They stop short of the row above.
const LEVELS: [char; 6] = ['▁', '▂', '▃', '▄', '▅', '▆'];
/// The rows that the requests keep.
const LEAST_ROWS: u16 = 3;

/// Takes its rows from the bottom of `area`.
pub fn draw(canvas: &mut Canvas, area: &mut Rect, Scene { side, .. }: Scene, sheet: &Sheet) {
    let Some(worker) = side.workers.get(sheet.table.place.worker as usize) else { return };
    let Some(config) = side.groups.get(worker.group).map(|group| &group.config) else { return };
    let mut next_row = || area.cut_bottom((area.height > LEAST_ROWS).into());

    let capacity = config.num_blocks;
    let blocks =
        |it: &Column| (it.blocks, Ink::Active.or_alarm(f64::from(it.blocks) / f64::from(capacity)));
    gauge(canvas, next_row(), sheet, ("blocks", capacity), blocks);
    let budget = sheet.table.passes.last().map_or(0, |pass| pass.token_budget);
    gauge(canvas, next_row(), sheet, ("tokens", budget), |it| (it.tokens, ink(it.has_prefill)));

    let (axis, stages) = (sheet.schedule.grid.axis, 1);
    if axis == Axis::Time || (axis == Axis::Spelled && sheet.table.overlaps) {
        for stage in (0..stages).rev() {
            let Parts { label, plot, .. } = sheet.ruler.split(next_row());
            let name = if stages > 1 { format!("stage {}", stage + 1) } else { "GPU".into() };
            canvas.text(label, name.fg(Ink::Dim));
            let times = |pass: &NumberedPass| in_stage(pass, stage, stages);
            match axis {
                Axis::Time => lane(canvas, plot, sheet, times),
                _ => progress(canvas, plot, sheet, side.position.time, times),
            }
        }
    }
}

/// When a pass enters a stage, and leaves it. The stages take equal shares of its time.
fn in_stage(pass: &NumberedPass, stage: u32, stages: u32) -> (Nanos, Nanos) {
    let share = (pass.ends - pass.starts) / u64::from(stages);
    let from = pass.starts + share * u64::from(stage);
    (from, if stage + 1 == stages { pass.ends } else { from + share })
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
fn lane(
    canvas: &mut Canvas,
    plot: Rect,
    sheet: &Sheet,
    times: impl Fn(&NumberedPass) -> (Nanos, Nanos),
) {
    let (grid, first) = (sheet.schedule.grid, sheet.schedule.first);
    for pass in &sheet.table.passes {
        let (from, to) = times(pass);
        let (columns, ink) = (grid.of_times(from, to), ink(pass.shape.prefill_tokens > 0));
        let place = |column: u64| {
            cells(column.saturating_sub(first).min(sheet.ruler.shown.end as u64) as usize)
        };
        let mut rest = plot;
        rest.cut_left(place(columns.start));
        let mut area = rest.cut_left(place(columns.end) - place(columns.start));
        canvas.fill(area, '─', ink);
        if columns.start >= first && to - from >= grid.step {
            canvas.fill(area.cut_left(1), '├', ink);
        }
        area.cut_right(1);
        canvas.append(&mut area, pass.number.to_string().fg(ink));
    }
}

/// For each pass in flight, whether it is through the stage, in it, or yet to come to it.
fn progress(
    canvas: &mut Canvas,
    plot: Rect,
    sheet: &Sheet,
    now: Nanos,
    times: impl Fn(&NumberedPass) -> (Nanos, Nanos),
) {
    for (index, area) in sheet.ruler.columns(plot) {
        let pass = sheet.table.columns[index].pass.as_ref();
        let Some(pass) = pass.filter(|pass| pass.number >= sheet.table.unsettled_from) else {
            continue;
        };
        let mark = match times(pass) {
            (from, _) if now < from => UNSETTLED_TOKEN.0.to_string().fg(Ink::Dim),
            (_, to) if now < to => "▶".fg(Ink::Accent),
            _ => "✓".fg(Ink::Dim),
        };
        canvas.text_right(figures(area), mark);
    }
}
