//! One cell for each worker, filled by the figure that the table is sorted by.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::workers;
use crate::base::text::percent;
use crate::cluster::WorkerStatus;
use crate::event::WorkerState;
use crate::live::Side;
use crate::tui::action::{Action, Select};
use crate::tui::state::WorkerSort;
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::view::vocabulary::fact;
use crate::tui::widget::chart::round_up;
use crate::tui::widget::rect::{Cut, cells, first_visible};
use crate::tui::widget::{Canvas, format};

const EIGHTHS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const LABEL_WIDTH: u16 = 6;

/// Workers in a row: a power of two, so that a row's first id is easy to count from.
fn columns(workers: usize, width: u16) -> usize {
    let most = 1 << width.saturating_sub(LABEL_WIDTH).max(1).ilog2();
    (2 * workers.isqrt()).next_power_of_two().max(8).min(most)
}

/// What it needs to show every worker.
pub fn height(side: &Side, width: u16) -> u16 {
    let workers = side.workers.len();
    cells(workers.div_ceil(columns(workers, width.saturating_sub(4)))) + 3
}

/// `leads`: there is no table beside it, so the arrow keys move here.
pub fn draw(canvas: &mut Canvas, area: Rect, Scene { state, side, .. }: Scene, leads: bool) {
    let figure =
        if state.workers.sort == WorkerSort::Id { WorkerSort::Kv } else { state.workers.sort };
    let most = side.workers.iter().filter_map(|worker| figure.of(worker)).fold(0.0, f64::max);
    let top =
        if figure.is_share() { round_up(most.max(0.1)).min(1.0) } else { round_up(most.max(4.0)) };
    let scale = if figure.is_share() { percent(top) } else { format::compact(top) };
    let note = format!("0 ·▁▃▅▇ {scale}   S next figure");
    let mut inside = canvas.panel(area, &format!("Heat map: {}", figure.name()), note);
    if let Some(worker) = side.workers.get(state.worker as usize) {
        details(canvas, inside.cut_bottom(1), side, worker);
    }

    let columns = columns(side.workers.len(), inside.width);
    canvas.regions.grid_columns = if leads { columns } else { 0 };
    let rows = side.workers.len().div_ceil(columns);
    let first = first_visible(state.worker as usize / columns, rows, inside.height.into());
    let width = (inside.width.saturating_sub(LABEL_WIDTH) / cells(columns)).max(1);
    let height = (inside.height / cells(rows).max(1)).clamp(1, 4);
    for workers in side.workers.chunks(columns).skip(first).take(inside.height.into()) {
        let mut row = inside.cut_top(height);
        canvas.text(
            row.cut_left(LABEL_WIDTH).cut_bottom(1),
            format!("w{}", workers[0].id).fg(Ink::Dim),
        );
        for worker in workers {
            let mut cell = row.cut_left(width);
            canvas
                .on_click(cell, Action::Select(Select::Worker { side: state.side, id: worker.id }));
            cell.cut_right(u16::from(width > 1));
            draw_cell(canvas, cell, worker, figure, top);
            if worker.id == state.worker {
                canvas.text(cell.cut_bottom(1), "◆".reset().bold());
            }
        }
    }
}

/// Filled from the bottom, but for the last eighth, which keeps the rows apart.
fn draw_cell(
    canvas: &mut Canvas,
    mut cell: Rect,
    worker: &WorkerStatus,
    figure: WorkerSort,
    top: f64,
) {
    let value = figure.of(worker).unwrap_or(0.0);
    let ink = match figure {
        WorkerSort::Kv => Ink::Active.or_alarm(value),
        WorkerSort::Queue => Ink::Queue,
        WorkerSort::Preemptions | WorkerSort::Recomputed => Ink::Warning,
        WorkerSort::Hit => Ink::Cached,
        _ => Ink::Accent,
    };
    let eighths = ((value / top).min(1.0) * (f64::from(cell.height) * 8.0 - 1.0)).ceil() as usize;
    match worker.state {
        WorkerState::Failed => canvas.fill(cell, '✗', Ink::Trouble),
        WorkerState::Starting => canvas.fill(cell.cut_bottom(1), '○', Ink::Accent),
        WorkerState::Removed => {}
        _ if eighths == 0 => canvas.fill(cell.cut_bottom(1), '·', Ink::Faint),
        _ => (0..eighths).step_by(8).for_each(|below| {
            canvas.fill(cell.cut_bottom(1), EIGHTHS[(eighths - below).min(8) - 1], ink);
        }),
    }
}

fn details(canvas: &mut Canvas, row: Rect, side: &Side, worker: &WorkerStatus) {
    let mut spans = vec![format!("◆ w{} ", worker.id).bold(), workers::state(worker)];
    for figure in &WorkerSort::ALL[1..5] {
        spans.push("  ".into());
        spans.extend(fact(figure.name(), workers::figure(side, worker, *figure)));
    }
    canvas.text(row, spans);
}
