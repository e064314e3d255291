//! The Compare view: two runs on one clock, with shared axes and a table of differences.

use std::cmp::Ordering;

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::Scene;
use super::charts::{self, ChartKind};
use super::cluster::workers;
use super::layout::{Layout, Panel};
use super::vocabulary::{SIDES, since, verdict_mark};
use crate::base::text::millis;
use crate::base::time::Nanos;
use crate::export::comparison::{Difference, differences};
use crate::live::{Side, describe_event};
use crate::report::{Report, Stats};
use crate::tui::theme::Ink;
use crate::tui::widget::chart::{Chart, Stroke};
use crate::tui::widget::rect::{self, Cut, cells};
use crate::tui::widget::table::{Column, Table};
use crate::tui::widget::{Canvas, format};

const WORKERS: Panel = Panel("Workers", |canvas, area, scene| {
    for (index, (place, side)) in rect::across(area, 2).zip(&scene.snapshot.sides).enumerate() {
        let title = format!("{}: {}", SIDES[index].0, side.name);
        workers::draw(canvas, place, Scene { side, ..scene }, &title, index);
    }
});
const DIFFERENCES: Panel = Panel("Differences", table);
const EDITS: Panel = Panel("Edits", edits);
const CHARTS: Panel = Panel(charts::CHARTS_PANEL, |canvas, area, scene| {
    if let [a, b] = &scene.snapshot.sides[..] {
        charts::draw(canvas, area, scene, |kind| overlaid(kind, [a, b], scene.state.cursor));
    }
});

pub fn arrange(layout: &mut Layout, mut area: Rect) {
    let [has_workers, has_table, has_charts, has_edits] =
        [WORKERS, DIFFERENCES, CHARTS, EDITS].map(|it| layout.wants(it));
    let sides = layout.scene.snapshot.sides.iter();
    let count = cells(sides.map(|side| side.present_workers().count()).max().unwrap_or(0));
    let tall = if count * 2 + 3 <= area.height / 3 && area.height >= 30 { 2 } else { 1 };
    let height = match has_table || has_charts || has_edits {
        true => (count * tall + 3)
            .min(area.height * 2 / 5)
            .max((count + 3).min(9).min(area.height.saturating_sub(8))),
        false => area.height,
    };
    layout.put(WORKERS, area.cut_top(height * u16::from(has_workers)));

    let width = if area.width >= 74 && has_charts { 48 } else { area.width };
    let mut left = area.cut_left(width * u16::from(has_table || has_edits));
    let for_edits = if has_table { left.height.saturating_sub(20) } else { left.height };
    if has_edits && for_edits >= 3 {
        layout.put(EDITS, left.cut_bottom(for_edits));
    }
    layout.put(DIFFERENCES, left);
    if area.height >= charts::LEAST_HEIGHT {
        layout.put(CHARTS, area);
    }
}

/// The main line of each side, on the same axes.
fn overlaid(kind: ChartKind, sides: [&Side; 2], cursor: Option<Nanos>) -> Chart {
    let [mut first, mut second] = sides.map(|side| kind.chart(side, cursor));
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

/// TTFT counts from the first token, so it can have a verdict in mid-run.
fn first_tokens(reports: [&Report; 2], sides: [&Side; 2]) -> [Difference; 2] {
    let row = |name, of: fn(Stats) -> f64| {
        let values = reports.map(|it| Some(it.overall.ttft).filter(|it| it.count > 0).map(of));
        let mut row = Difference::new(name, values, millis, Ordering::Less);
        // A side with a longer queue only looks faster: its slow requests are not counted yet.
        let queue = |is_b: bool| sides[usize::from(is_b)].totals.queue;
        row.b_is_better.take_if(|is_b| queue(*is_b) > queue(!*is_b));
        row
    };
    [row("TTFT p50", |ttft| ttft.median), row("TTFT p99", |ttft| ttft.p99)]
}

fn table(canvas: &mut Canvas, area: Rect, Scene { state, snapshot, .. }: Scene) {
    let [first, second] = &snapshot.sides[..] else { return };
    let (Some(a), Some(b)) = (&first.report, &second.report) else { return };
    let is_unfinished = a.tally.in_flight + b.tally.in_flight > 0;
    let covers = match snapshot.compared_since {
        Some(time) => format!("{}, where they part", since(time)),
        None => since(first.headline.since),
    };
    let inside = canvas.panel(area, "Differences", covers);
    let columns = [
        Column::text(0, "", 14),
        Column::number(1, "A", 8).growing(1),
        Column::number(2, "B", 8).growing(1),
        Column::number(3, "change", 9).growing(1),
    ];
    let table = Table::new(columns, inside);
    let body = table.header(canvas);
    let mut rows = differences(a, b);
    for live in first_tokens([a, b], [first, second]).into_iter().filter(|_| is_unfinished) {
        if let Some(row) = rows.iter_mut().find(|row| row.name == live.name) {
            *row = live;
        }
    }
    canvas.regions.most_scroll = rows.len().saturating_sub(body.height.into());
    let scroll = state.scroll.min(canvas.regions.most_scroll);
    canvas.scroll_bar(area, scroll, body.height.into(), rows.len());
    for (row, it) in body.rows().zip(&rows[scroll..]) {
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

fn edits(canvas: &mut Canvas, area: Rect, Scene { snapshot, .. }: Scene) {
    let inside = canvas.panel(area, "Edits", "");
    let mut lines = Vec::new();
    for (side, (letter, ink)) in snapshot.sides.iter().zip(SIDES) {
        lines.extend(side.overrides.iter().map(|it| {
            vec![letter.fg(ink).bold(), " from the start ".fg(Ink::Dim), it.as_str().into()].into()
        }));
        lines.extend(side.edits.iter().map(|edit| {
            let time = format!(" {} ", format::clock(edit.at.0));
            vec![letter.fg(ink).bold(), time.fg(Ink::Dim), describe_event(edit).into()].into()
        }));
    }
    if lines.is_empty() {
        canvas.placeholder(inside, "w changes the selected side");
    }
    canvas.scroll_bar(area, 0, inside.height.into(), lines.len());
    canvas.lines(inside, lines);
}
