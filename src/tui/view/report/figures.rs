//! The report's tables of figures.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::base::text::{DASH, count, millis, number, percent};
use crate::report::{Report, Stats};
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::since;
use crate::tui::widget::Canvas;
use crate::tui::widget::format::or_dash;
use crate::tui::widget::rect::{self, Cut, cells};
use crate::tui::widget::table::{Column, Table};

/// A name, then figures under these titles.
fn table<const N: usize>(
    canvas: &mut Canvas,
    area: Rect,
    titles: [&'static str; N],
    rows: impl Iterator<Item = (String, [String; N])>,
) {
    let figures = (1..).zip(titles).map(|(key, title)| Column::number(key, title, 9).growing(1));
    let table = Table::new(std::iter::once(Column::text(0, "", 12)).chain(figures), area);
    let body = table.header(canvas);
    for (row, (name, figures)) in body.rows().zip(rows) {
        for cell in table.cells(row) {
            match cell.key {
                0usize => cell.write(canvas, name.as_str().bold()),
                key => cell.write(canvas, &*figures[key - 1]),
            }
        }
    }
}

fn sampled(stats: &Stats, ms: f64) -> String {
    if stats.count > 0 { millis(ms) } else { DASH.into() }
}

pub fn latencies(canvas: &mut Canvas, area: Rect, report: &Report, covers: &str) {
    let inside = canvas.panel(area, "Latency", covers);
    let all = &report.overall;
    let rows = [
        ("TTFT", &all.ttft),
        ("ITL", &report.itl),
        ("TPOT", &all.tpot),
        ("Max gap", &all.max_gap),
        ("E2E", &all.e2e),
    ];
    let rows = rows.into_iter().map(|(name, it)| {
        (name.into(), [it.mean, it.median, it.p90, it.p99, it.max].map(|ms| sampled(it, ms)))
    });
    table(canvas, inside, ["mean", "p50", "p90", "p99", "max"], rows);
}

pub fn totals_of(report: &Report) -> Vec<(&'static str, String)> {
    let (all, tally) = (&report.overall, &report.tally);
    let hit = (all.ttft.count > 0).then_some(all.first_admission_reused_ratio);
    vec![
        ("completed", count(tally.completed)),
        ("rejected", count(tally.rejected)),
        ("failed", count(tally.failed)),
        ("retried", count(tally.retries)),
        ("preemptions", count(report.preemptions)),
        ("prefix hit rate", or_dash(hit, percent)),
        ("requests/s", number(all.request_throughput)),
        ("good requests/s", or_dash(all.goodput, |good| number(good.request_throughput))),
        ("output tokens/s", number(all.output_throughput)),
        ("recomputed tokens", count(report.recomputed_tokens)),
        ("GPU-hours", number(report.gpu_hours)),
        ("last completion", millis(report.duration_ms)),
    ]
}

pub fn totals(canvas: &mut Canvas, area: Rect, report: &Report, covers: &str) {
    let inside = canvas.panel(
        area,
        "Totals",
        if covers == since(0) { covers.into() } else { format!("counts so far; rates {covers}") },
    );
    let totals = totals_of(report);
    for (mut half, totals) in rect::across(inside, 2).zip(totals.chunks(totals.len().div_ceil(2))) {
        for (row, (name, value)) in half.cut_left(30).rows().zip(totals) {
            canvas.text(row, name.fg(Ink::Dim));
            canvas.text_right(row, value.as_str().bold());
        }
    }
}

pub fn classes_height(report: &Report, _width: u16) -> u16 {
    if report.classes.is_empty() { 0 } else { cells(report.classes.len().min(100) + 3) }
}

pub fn classes(canvas: &mut Canvas, area: Rect, report: &Report, covers: &str) {
    let inside = canvas.panel(area, "Classes", covers);
    let rows = report.classes.iter().map(|(name, it)| {
        let [ttft, tpot, e2e] =
            [&it.ttft, &it.tpot, &it.e2e].map(|stats| sampled(stats, stats.p99));
        (name.clone(), [count(it.completed), count(it.rejected + it.failed), ttft, tpot, e2e])
    });
    canvas.scroll_bar(area, 0, inside.height.saturating_sub(1).into(), report.classes.len());
    table(canvas, inside, ["completed", "lost", "TTFT p99", "TPOT p99", "E2E p99"], rows);
}
