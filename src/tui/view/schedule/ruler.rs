//! Where each column of the schedule lies on screen, and the scale above them.

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::base::text::count;
use crate::base::time::{Nanos, SECOND};
use crate::live::schedule::{Axis, Schedule};
use crate::tui::action::{Action, Select};
use crate::tui::state::ScheduleLayout;
use crate::tui::theme::Ink;
use crate::tui::widget::rect::{Cut, cells};
use crate::tui::widget::{Canvas, format};

/// The least room between two labels of the scale.
const LABEL_SPACING: u64 = 14;

pub struct Ruler {
    layout: ScheduleLayout,
    /// The columns on screen, as indexes into a row's cells.
    pub shown: Range<usize>,
    /// Where each of them starts within the plot, and then where the last ends.
    edges: Vec<u16>,
}

/// A row of the picture: what it is, its cells, and a note.
pub struct Parts {
    pub label: Rect,
    pub plot: Rect,
    pub note: Rect,
}

impl Ruler {
    /// As many of the last columns as fit, or else those from `wanted` on.
    pub fn new(canvas: &Canvas, widths: &[u16], wanted: Option<usize>) -> Self {
        let layout = ScheduleLayout::new(canvas.buffer.area.width);
        let fitting = |widths: &mut dyn Iterator<Item = &u16>| {
            let mut room = Some(layout.plot);
            widths
                .take_while(|&&it| {
                    room = room.and_then(|room| room.checked_sub(it));
                    room.is_some()
                })
                .count()
        };
        let first =
            (widths.len() - fitting(&mut widths.iter().rev())).min(wanted.unwrap_or(usize::MAX));
        let shown = first..first + fitting(&mut widths[first..].iter());
        let mut edges = vec![0];
        for width in &widths[shown.clone()] {
            edges.push(edges[edges.len() - 1] + width);
        }
        Self { layout, shown, edges }
    }

    pub fn split(&self, mut row: Rect) -> Parts {
        let (label, plot) = (row.cut_left(self.layout.label), row.cut_left(self.layout.plot));
        Parts { label: Rect { width: label.width.saturating_sub(1), ..label }, plot, note: row }
    }

    /// The part of `plot` that a column has, if it is on screen.
    pub fn column(&self, mut plot: Rect, index: usize) -> Option<Rect> {
        let edges = self.edges.get(index.checked_sub(self.shown.start)?..)?.first_chunk::<2>()?;
        plot.cut_left(edges[0]);
        Some(plot.cut_left(edges[1] - edges[0])).filter(|area| !area.is_empty())
    }

    pub fn columns(&self, plot: Rect) -> impl Iterator<Item = (usize, Rect)> {
        self.shown.clone().filter_map(move |index| Some((index, self.column(plot, index)?)))
    }

    /// Labels columns of one cell, at round times or numbers of passes. A click selects a column.
    pub fn draw(&self, canvas: &mut Canvas, row: Rect, schedule: &Schedule) {
        let (Parts { label, plot, .. }, grid) = (self.split(row), schedule.grid);
        let is_time = grid.axis == Axis::Time;
        canvas.text(label, (if is_time { "time" } else { "pass" }).fg(Ink::Dim));
        for (index, area) in self.columns(plot) {
            canvas.on_click(area, Action::Select(Select::Column(schedule.first + index as u64)));
        }
        if grid.axis == Axis::Spelled {
            return;
        }
        let (every, start) = (round_above(grid.step * LABEL_SPACING), schedule.first * grid.step);
        for value in (start.div_ceil(every)..).map(|multiple| multiple.saturating_mul(every)) {
            let value = if is_time { value } else { value.max(1) };
            let column = if is_time { value / grid.step } else { grid.of_pass(value) };
            let Some(offset) = column.checked_sub(schedule.first) else { continue };
            let text = if is_time { time(value, every) } else { count(value) };
            let mut rest = plot;
            rest.cut_left(cells(offset as usize));
            if canvas.append(&mut rest, vec!["│".fg(Ink::Faint), text.fg(Ink::Dim)]).is_none() {
                break;
            }
        }
    }
}

/// The next of 1, 2, 5, 10, 20 and so on.
fn round_above(least: u64) -> u64 {
    let power = 10_u64.pow(least.max(1).ilog10());
    let steps = [1, 2, 5].map(|digit| power.saturating_mul(digit));
    steps.into_iter().find(|&step| step >= least).unwrap_or(power.saturating_mul(10))
}

/// With just the decimals that tell labels `every` apart.
fn time(time: Nanos, every: Nanos) -> String {
    let decimals = 9_u32.saturating_sub(every.ilog10()) as usize;
    let fraction = format!(".{:09}", time % SECOND);
    let fraction = if decimals == 0 { "" } else { &fraction[..=decimals] };
    match time / SECOND {
        seconds @ ..60 => format!("{seconds}{fraction} s"),
        _ => format!("{}{fraction}", format::whole_clock(time)),
    }
}
