//! How evenly the router has spread the load, and what it holds back.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::base::text::number;
use crate::event::Role;
use crate::live::Side;
use crate::tui::state::WorkerSort;
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::view::cluster::workers;
use crate::tui::view::vocabulary::{self, fact};
use crate::tui::widget::bar::{self, Swatch};
use crate::tui::widget::table::{Column, Table};
use crate::tui::widget::{Canvas, format};

/// A worker with this many times the mean is worth a look.
const UNEVEN: f64 = 1.5;
/// The rows of [`spread`] that hold no worker: its borders and its header.
pub const SPREAD_FRAME: u16 = 3;

pub fn draw(canvas: &mut Canvas, area: Rect, Scene { side, .. }: Scene) {
    let Some(pools) = side.router.as_ref().map(|router| &router.skew) else { return };
    let (held, most) = (side.tally.at_router, side.tally.max_at_router);
    let note = format!("router queue {held}, at most {most}");
    let inside = canvas.panel(area, "Skew: the busiest over the mean", note);
    for (row, pool) in inside.rows().zip(pools) {
        let figures = [
            ("routed", pool.routed),
            ("prefill", pool.prefill_tokens),
            ("in flight", pool.in_flight),
            ("KV", pool.kv),
        ];
        let mut facts = Vec::from(figures.map(|(name, skew)| {
            let ink = if skew >= UNEVEN { Ink::Warning } else { Ink::Good };
            fact(name, format!("{}×", number(skew)).fg(ink))
        }));
        facts[0].insert(0, "so far ".fg(Ink::Accent));
        facts[2].insert(0, "now ".fg(Ink::Accent));
        if pool.role != Role::Aggregated {
            facts.insert(0, vec![vocabulary::role(pool.role)]);
        }
        canvas.text(row, vocabulary::in_a_row(&facts));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Figure(WorkerSort),
    Routed,
    RoutedBar,
    Prefilled,
    PrefilledBar,
}

const COLUMNS: [Column<Key>; 6] = [
    Column::text(Key::Figure(WorkerSort::Id), "", 5),
    Column::number(Key::Routed, "routed", 7),
    Column::text(Key::RoutedBar, "", 6).growing(1),
    Column::number(Key::Prefilled, "tokens prefilled", 17),
    Column::text(Key::PrefilledBar, "", 6).growing(1),
    Column::number(Key::Figure(WorkerSort::Hit), "hit", 6),
];

/// What each worker has been given; of too many, those given most.
pub fn spread(canvas: &mut Canvas, area: Rect, side: &Side) {
    let mut workers: Vec<_> = side.present_workers().collect();
    let room = usize::from(area.height.saturating_sub(SPREAD_FRAME));
    let mut note = "";
    if workers.len() > room {
        workers.sort_by_key(|worker| std::cmp::Reverse(worker.counters.routed));
        note = "those given most";
    }
    let table = Table::new(COLUMNS, canvas.panel(area, "Spread so far", note));
    let body = table.header(canvas);
    canvas.scroll_bar(area, 0, room, workers.len());
    let counters = || side.present_workers().map(|worker| worker.counters);
    let most_routed = counters().map(|it| it.routed).max().unwrap_or(0) as f64;
    let most_prefilled = counters().map(|it| it.prefill_tokens).max().unwrap_or(0) as f64;
    for (row, worker) in body.rows().zip(workers) {
        let (routed, prefilled) = (worker.counters.routed, worker.counters.prefill_tokens);
        for cell in table.cells(row) {
            match cell.key {
                Key::Figure(figure) => cell.write(canvas, workers::figure(side, worker, figure)),
                Key::Routed => cell.write(canvas, format::tally(routed)),
                Key::RoutedBar => {
                    let parts = [(Swatch('■', Ink::Accent), routed as f64)];
                    bar::meter(canvas, cell.area, &parts, most_routed);
                }
                Key::Prefilled => cell.write(canvas, format::tally(prefilled)),
                Key::PrefilledBar => {
                    let parts = [(vocabulary::PREFILL, prefilled as f64)];
                    bar::meter(canvas, cell.area, &parts, most_prefilled);
                }
            }
        }
    }
}
