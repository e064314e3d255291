//! What the figures mean: the objective, the bottleneck, and where a request's time goes.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use crate::base::text::{millis, percent};
use crate::export::summary;
use crate::report::{Report, phase_title};
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::{fact, phase_swatch, verdict_mark};
use crate::tui::widget::rect::{Cut, cells};
use crate::tui::widget::{Canvas, bar, format};

fn verdict_lines(report: &Report, width: u16) -> Vec<Line<'_>> {
    let mut lines: Vec<Line<'_>> = Vec::new();
    if let Some(caveat) = summary::unfinished(report) {
        lines.push(caveat.fg(Ink::Dim).into());
    }
    match &report.bottleneck {
        Some(it) => {
            let setting = fact("  governed by", it.setting.as_str().fg(Ink::Accent));
            lines.push([it.name.fg(Ink::Queue).bold()].into_iter().chain(setting).collect());
            let finding = format::wrap(&it.finding(), width.saturating_sub(4));
            lines.extend(finding.into_iter().map(Line::from));
        }
        None => lines.push("no request has completed".fg(Ink::Dim).into()),
    }
    let verdicts = report.verdicts.iter().map(|verdict| {
        if verdict.met && report.tally.in_flight > 0 {
            let figure = summary::against_bound(verdict);
            return vec![format!("? objective, so far: {figure}").fg(Ink::Dim)];
        }
        let has_losses =
            report.tally.rejected + report.tally.failed > 0 && verdict.measured_ms.is_finite();
        let caveat = if has_losses { ", with lost requests as the slowest" } else { "" };
        vec![
            verdict_mark(verdict.met),
            format!(" objective {}{caveat}", summary::verdict(verdict)).into(),
        ]
    });
    lines.extend(verdicts.map(Line::from));
    lines
}

pub fn verdict_height(report: &Report, width: u16) -> u16 {
    cells(verdict_lines(report, width).len() + 2)
}

pub fn verdict(canvas: &mut Canvas, area: Rect, report: &Report, covers: &str) {
    let inside = canvas.panel(area, "Bottleneck", covers);
    canvas.lines(inside, verdict_lines(report, area.width));
}

pub fn phases_height(report: &Report, _width: u16) -> u16 {
    if report.phases.is_empty() { 0 } else { cells(report.phases.len() + 2) }
}

pub fn phases(canvas: &mut Canvas, area: Rect, report: &Report, covers: &str) {
    let inside =
        canvas.panel(area, "Where the time goes", format!("the mean of those ended, {covers}"));
    let whole: f64 = report.phases.iter().map(|(_, ms)| ms).sum();
    for (mut row, &(phase, ms)) in inside.rows().zip(&report.phases) {
        let swatch = phase_swatch(phase);
        canvas.text(row.cut_left(22), phase_title(phase).fg(swatch.1));
        canvas.text_right(row.cut_left(10), millis(ms));
        canvas.text_right(row.cut_left(7), percent(ms / whole).fg(Ink::Dim));
        row.cut_left(2);
        bar::meter(canvas, row, &[(swatch, ms)], whole);
    }
}
