//! The Report view: the run so far, or all of it once it has ended.

mod figures;
mod findings;

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::layout::{Layout, Panel};
use super::{Scene, charts};
use crate::live::Side;
use crate::report::Report;
use crate::tui::theme::Ink;
use crate::tui::widget::Canvas;
use crate::tui::widget::rect::{self, Cut};

/// A box of figures: its height at a width (0 if it has nothing to say), and how to draw it.
type Section = (fn(&Report, u16) -> u16, fn(&mut Canvas, Rect, &Report, &str));

const SECTIONS: [Section; 5] = [
    (findings::verdict_height, findings::verdict),
    (|_, _| 8, figures::latencies),
    (|report, _| rect::cells(figures::totals_of(report).len().div_ceil(2) + 2), figures::totals),
    (findings::phases_height, findings::phases),
    (figures::classes_height, figures::classes),
];

const FIGURES: Panel = Panel("Figures", draw);

pub fn arrange(layout: &mut Layout, mut area: Rect) {
    let [has_figures, has_charts] = [FIGURES, charts::PANEL].map(|it| layout.wants(it));
    let height: u16 = rows(layout.scene.side, area.width).iter().map(|(height, _)| height).sum();
    layout.put(FIGURES, area.cut_top(height * u16::from(has_figures)));
    if has_charts && area.height >= charts::LEAST_HEIGHT {
        layout.put(charts::PANEL, area);
    }
}

/// The sections that stand side by side at this width, and the height of each such row.
fn rows(side: &Side, width: u16) -> Vec<(u16, Vec<Section>)> {
    let Some(report) = &side.report else { return Vec::new() };
    let [verdict, latencies, totals, phases, classes] = SECTIONS;
    let rows = match width {
        150.. => vec![vec![verdict], vec![latencies, totals], vec![phases, classes]],
        _ => SECTIONS.map(|section| vec![section]).to_vec(),
    };
    let measure = |mut row: Vec<Section>| {
        row.retain(|(height, _)| height(report, width) > 0);
        let each = width / rect::cells(row.len().max(1));
        (row.iter().map(|(height, _)| height(report, each)).max().unwrap_or(0), row)
    };
    rows.into_iter().map(measure).collect()
}

fn draw(canvas: &mut Canvas, mut area: Rect, Scene { state, side, .. }: Scene) {
    let Some(report) = &side.report else { return };
    let (rows, covers) = (rows(side, area.width), super::vocabulary::since(side.headline.since));
    let height = rows.iter().map(|(height, _)| height).sum();
    let has_more = canvas.scrolled((area, area), height, state.scroll, |page, mut rest| {
        for (height, row) in rows {
            let places = rect::across(rest.cut_top(height), rect::cells(row.len()));
            places.zip(row).for_each(|(place, (_, draw))| draw(page, place, report, &covers));
        }
    });
    if has_more {
        canvas.text_right(area.cut_bottom(1), " ↓ more".fg(Ink::Accent));
    }
}
