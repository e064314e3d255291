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
use crate::tui::widget::chart::NO_DATA;
use crate::tui::widget::rect::{Cut, cells};
use crate::tui::widget::{Canvas, format};

const EIGHTHS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// From the lowest value on screen to the highest.
const HEAT: [Ink; 7] =
    [Ink::Cached, Ink::Accent, Ink::Active, Ink::Decode, Ink::Good, Ink::Queue, Ink::Warning];
const LABEL_WIDTH: u16 = 6;
/// The borders, and the selected worker's row.
const FRAME_HEIGHT: u16 = 3;

/// The largest cells with which every worker fits, and the workers that share one if none do.
#[derive(Clone, Copy)]
struct Grid {
    width: u16,
    height: u16,
    columns: usize,
    per_cell: usize,
}

impl Grid {
    fn new(workers: usize, room: Rect) -> Self {
        let per_cell = workers.div_ceil((room.area() as usize).max(1)).max(1);
        let sizes =
            (1..=4).flat_map(|height| (height..=4 * height + 2).map(move |width| (width, height)));
        let fits = |&(width, height): &(u16, u16)| {
            usize::from(room.width / width) * usize::from(room.height / height) * per_cell
                >= workers
        };
        let (width, height) =
            sizes.filter(fits).max_by_key(|(width, height)| width * height).unwrap_or((1, 1));
        Self { width, height, columns: usize::from(room.width / width).max(1), per_cell }
    }
}

/// What it needs to give every worker a cell.
pub fn height(workers: usize, width: u16) -> u16 {
    let room = Rect::new(0, 0, width.saturating_sub(4 + LABEL_WIDTH).max(1), 8);
    let columns = Grid::new(workers, room).columns;
    cells(workers.div_ceil(columns)).max(4) + FRAME_HEIGHT
}

pub fn draw(canvas: &mut Canvas, area: Rect, Scene { state, side, .. }: Scene) {
    let figure =
        if state.workers.sort == WorkerSort::Id { WorkerSort::Kv } else { state.workers.sort };
    let workers: Vec<_> = side.present_workers().collect();
    let values = workers.iter().filter_map(|worker| figure.of(side, worker));
    let most = values.clone().fold(0.0, f64::max);
    let least = values.fold(most, f64::min);
    let show = if figure.is_share() { percent } else { format::compact };
    let mut note = vec![format!("{} ", show(least)).into()];
    note.extend(EIGHTHS.into_iter().zip(HEAT).map(|(glyph, ink)| glyph.to_string().fg(ink)));
    note.push(format!(" {}   S next figure", show(most)).into());
    let mut inside = canvas.panel(area, &format!("Heat map: {}", figure.name()), note);
    if let Some(worker) = side.workers.get(state.worker as usize) {
        details(canvas, inside.cut_bottom(1), side, worker);
    }

    let mut labels = inside.cut_left(LABEL_WIDTH);
    let Grid { width, height, columns, per_cell } = Grid::new(workers.len(), inside);
    if per_cell > 1 {
        canvas.footnote(
            area,
            format!("a cell is the highest of {per_cell} workers").fg(Ink::Dim).into(),
        );
    }
    // With no table beside it, the arrow keys move here.
    if area.x == 0 {
        canvas.regions.grid_columns = columns * per_cell;
    }
    // A worker that is down shows before any figure.
    let value = |worker: &WorkerStatus| match worker.state {
        WorkerState::Failed => f64::INFINITY,
        _ => figure.of(side, worker).unwrap_or(-1.0),
    };
    for workers in workers.chunks(columns * per_cell) {
        let mut row = inside.cut_top(height);
        canvas
            .text(labels.cut_top(height).cut_bottom(1), format!("w{}", workers[0].id).fg(Ink::Dim));
        for group in workers.chunks(per_cell) {
            let Some(&worker) = group.iter().max_by(|a, b| value(a).total_cmp(&value(b))) else {
                continue;
            };
            let mut cell = row.cut_left(width);
            canvas
                .on_click(cell, Action::Select(Select::Worker { side: state.side, id: worker.id }));
            cell.cut_right(u16::from(width > 2));
            // If all are alike, they are all low or all high.
            let heat = if most > least {
                (value(worker) - least) / (most - least)
            } else {
                f64::from(most > 0.0)
            };
            if side.real.is_some() && !(0.0..f64::INFINITY).contains(&value(worker)) {
                let ink =
                    if worker.state == WorkerState::Failed { Ink::Trouble } else { Ink::Faint };
                canvas.fill(cell, NO_DATA, ink);
            } else {
                draw_cell(canvas, cell, worker, heat, value(worker) <= 0.0);
            }
            if group.iter().any(|worker| worker.id == state.worker) {
                canvas.text(cell.cut_bottom(1), "◆".reset().bold());
            }
        }
    }
}

/// Filled from the bottom, but for the last eighth, which keeps the rows apart.
fn draw_cell(canvas: &mut Canvas, mut cell: Rect, worker: &WorkerStatus, heat: f64, is_zero: bool) {
    let heat = heat.clamp(0.0, 1.0);
    let ink = HEAT[(heat * (HEAT.len() - 1) as f64).round() as usize];
    let eighths = 1 + (heat * (f64::from(cell.height) * 8.0 - 2.0)).round() as usize;
    match worker.state {
        WorkerState::Failed => canvas.fill(cell, '✗', Ink::Trouble),
        WorkerState::Starting => canvas.fill(cell.cut_bottom(1), '○', Ink::Accent),
        _ if is_zero => canvas.fill(cell.cut_bottom(1), '·', Ink::Faint),
        _ => (0..eighths).step_by(8).for_each(|below| {
            canvas.fill(cell.cut_bottom(1), EIGHTHS[(eighths - below).min(8) - 1], ink);
        }),
    }
}

fn details(canvas: &mut Canvas, row: Rect, side: &Side, worker: &WorkerStatus) {
    let mut spans = vec![format!("◆ w{} ", worker.id).bold(), workers::state(side, worker)];
    spans.extend(side.real_engine(worker.id).map(|it| format!(" {}", it.label).fg(Ink::Dim)));
    for figure in &WorkerSort::ALL[1..5] {
        spans.push("  ".into());
        spans.extend(fact(figure.name(), workers::figure(side, worker, *figure)));
    }
    canvas.text(row, spans);
}
