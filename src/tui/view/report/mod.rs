//! The Report view: the run so far, or all of it once it has ended.

mod figures;
mod findings;

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::{Scene, charts};
use crate::report::Report;
use crate::tui::theme::Ink;
use crate::tui::widget::Canvas;
use crate::tui::widget::rect::{self, Cut};

/// A panel: its height at a width (0 if it has nothing to say), and how to draw it.
type Section = (fn(&Report, u16) -> u16, fn(&mut Canvas, Rect, &Report));

const SECTIONS: [Section; 5] = [
    (findings::verdict_height, findings::verdict),
    (|_, _| 7, figures::latencies),
    (|report, _| rect::cells(figures::totals_of(report).len().div_ceil(2) + 2), figures::totals),
    (findings::phases_height, findings::phases),
    (figures::classes_height, figures::classes),
];

pub fn draw(canvas: &mut Canvas, mut area: Rect, Scene { state, side, .. }: Scene) {
    let Some(report) = &side.report else { return };
    let [verdict, latencies, totals, phases, classes] = SECTIONS;
    let rows = match area.width {
        150.. => vec![vec![verdict], vec![latencies, totals], vec![phases, classes]],
        _ => SECTIONS.map(|section| vec![section]).to_vec(),
    };
    let width = area.width;
    let measure = |mut row: Vec<Section>| {
        row.retain(|(height, _)| height(report, width) > 0);
        let each = width / rect::cells(row.len().max(1));
        (row.iter().map(|(height, _)| height(report, each)).max().unwrap_or(0), row)
    };
    let rows: Vec<_> = rows.into_iter().map(measure).collect();
    let height = rows.iter().map(|(height, _)| height).sum();
    let mut window = area.cut_top(height);
    let has_more = canvas.scrolled(window, height, state.scroll, |page, mut rest| {
        for (height, row) in rows {
            let places = rect::across(rest.cut_top(height), rect::cells(row.len()));
            places.zip(row).for_each(|(place, (_, draw))| draw(page, place, report));
        }
    });
    if has_more {
        canvas.text_right(window.cut_bottom(1), " ↓ more".fg(Ink::Accent));
    }
    charts::draw(canvas, area, side);
}
