//! The Compare view: two runs on one clock, with shared axes and a table of differences.

use std::cmp::Ordering;

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::Scene;
use super::charts::{self, ChartKind};
use super::cluster::workers;
use super::vocabulary::{SIDES, verdict_mark};
use crate::base::text::millis;
use crate::export::comparison::{Difference, differences};
use crate::live::{Quantiles, Side, describe_event};
use crate::tui::theme::Ink;
use crate::tui::widget::chart::{Chart, Stroke};
use crate::tui::widget::rect::{self, Cut, cells};
use crate::tui::widget::table::{Column, Table};
use crate::tui::widget::{Canvas, format};

pub fn draw(canvas: &mut Canvas, mut area: Rect, scene: Scene) {
    let [a, b] = &scene.snapshot.sides[..] else { return };
    let count = cells(a.workers.len().max(b.workers.len()));
    let tall = if count * 2 + 3 <= area.height / 3 && area.height >= 30 { 2 } else { 1 };
    let top = area.cut_top((count * tall + 3).min(area.height * 2 / 5));
    for (index, (place, side)) in rect::across(top, 2).zip([a, b]).enumerate() {
        let title = format!("{}: {}", SIDES[index].0, side.name);
        workers::draw(canvas, place, Scene { side, ..scene }, &title, index, tall);
    }

    let mut left = area.cut_left(if area.width >= 74 { 48 } else { area.width });
    if left.height >= 22 {
        edits(canvas, left.cut_bottom(left.height - 19), [a, b]);
    }
    table(canvas, left, [a, b], scene.state.scroll);
    let kinds = ChartKind::shown_for(&scene.snapshot.sides);
    charts::grid(canvas, area, kinds.into_iter().map(|kind| overlaid(kind, a, b)));
}

/// The main line of each side, on the same axes.
fn overlaid(kind: ChartKind, a: &Side, b: &Side) -> Chart {
    let (mut first, mut second) = (kind.chart(a), kind.chart(b));
    let lines = [first.series.pop(), second.series.pop()].into_iter().flatten();
    let styles = SIDES.into_iter().zip([Stroke::Dotted, Stroke::Solid]);
    first.series.clear();
    for (mut line, ((name, ink), stroke)) in lines.zip(styles) {
        (line.name, line.ink, line.stroke) = (name, ink, stroke);
        first.series.push(line);
    }
    let title = match kind {
        ChartKind::Ttft => "TTFT p99",
        ChartKind::Itl => "ITL p99",
        ChartKind::Requests => "Queued",
        _ => first.title,
    };
    let span = first.span.start.min(second.span.start)..first.span.end.max(second.span.end);
    Chart { title, span, ..first }
}

/// A report counts a request when it ends. In mid-run, every first token so far tells more.
fn first_tokens(sides: [&Side; 2]) -> [Difference; 2] {
    let row = |name, of: fn(Quantiles) -> f64| {
        let values = sides.map(|side| side.totals.ttft.map(of));
        let mut row = Difference::new(name, values, millis, Ordering::Less);
        // A side with a longer queue only looks faster: its slow requests are not counted yet.
        let queue = |is_b: bool| sides[usize::from(is_b)].totals.queue;
        row.b_is_better.take_if(|is_b| queue(*is_b) > queue(!*is_b));
        row
    };
    [row("TTFT p50", |ttft| ttft.p50_ms), row("TTFT p99", |ttft| ttft.p99_ms)]
}

fn table(canvas: &mut Canvas, area: Rect, sides: [&Side; 2], scroll: usize) {
    let [Some(a), Some(b)] = sides.map(|side| side.report.as_ref()) else { return };
    let is_unfinished = a.tally.in_flight + b.tally.in_flight > 0;
    let scope = if is_unfinished { "from A to B, so far" } else { "from A to B" };
    let inside = canvas.panel(area, "Differences", scope);
    let columns = [
        Column::text(0, "", 14),
        Column::number(1, "A", 8).growing(1),
        Column::number(2, "B", 8).growing(1),
        Column::number(3, "change", 9).growing(1),
    ];
    let table = Table::new(columns, inside);
    let body = table.header(canvas);
    let mut rows = differences(a, b);
    for live in first_tokens(sides).into_iter().filter(|_| is_unfinished) {
        if let Some(row) = rows.iter_mut().find(|row| row.name == live.name) {
            *row = live;
        }
    }
    canvas.regions.most_scroll = rows.len().saturating_sub(body.height.into());
    for (row, it) in body.rows().zip(&rows[scroll.min(canvas.regions.most_scroll)..]) {
        for cell in table.cells(row) {
            match (cell.key, it.b_is_better.map(verdict_mark)) {
                (0, _) => cell.write(canvas, it.name.fg(Ink::Dim)),
                (1, _) => cell.write(canvas, it.a.as_str().fg(SIDES[0].1)),
                (2, _) => cell.write(canvas, it.b.as_str().fg(SIDES[1].1)),
                (_, Some(mark)) => cell.write(canvas, vec![format!("{} ", it.change).bold(), mark]),
                (_, None) => cell.write(canvas, format!("{}  ", it.change).fg(Ink::Dim)),
            }
        }
    }
}

fn edits(canvas: &mut Canvas, area: Rect, sides: [&Side; 2]) {
    let inside = canvas.panel(area, "Edits", "");
    let mut lines = Vec::new();
    for (side, (letter, ink)) in sides.into_iter().zip(SIDES) {
        lines.extend(side.edits.iter().map(|edit| {
            let time = format!(" {} ", format::clock(edit.at.0));
            vec![letter.fg(ink).bold(), time.fg(Ink::Dim), describe_event(edit).into()].into()
        }));
    }
    if lines.is_empty() {
        canvas.placeholder(inside, "w changes the selected side");
    }
    canvas.lines(inside, lines);
}
