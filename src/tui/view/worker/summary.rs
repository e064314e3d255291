//! A worker's figures over their recent history.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::base::text::{duration, number};
use crate::tui::state::WorkerSort;
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::view::cluster::workers::{self, Trend};
use crate::tui::view::vocabulary::{self, fact, keyword};
use crate::tui::widget::rect::{self, Cut};
use crate::tui::widget::{Canvas, format};

const TRENDS: [(WorkerSort, Trend); 4] = [
    (WorkerSort::Queue, Trend::Queue),
    (WorkerSort::InFlight, Trend::InFlight),
    (WorkerSort::Kv, Trend::Kv),
    (WorkerSort::Preemptions, Trend::Preemptions),
];

pub fn draw(canvas: &mut Canvas, area: Rect, Scene { snapshot, side, .. }: Scene) {
    let Some(worker) = side.workers.get(snapshot.focus.worker as usize) else { return };
    let figure = |figure: WorkerSort| fact(figure.name(), workers::figure(side, worker, figure));
    let totals = [WorkerSort::Busy, WorkerSort::Hit, WorkerSort::Recomputed].into_iter();
    let mut facts: Vec<_> = totals.filter(|it| it.is_in(side)).map(figure).collect();
    facts[0].insert(0, "so far ".fg(Ink::Accent));
    let counters = &worker.counters;
    let per_step = format::share(counters.decode_tokens, counters.decode_steps);
    facts.extend(per_step.filter(|&n| n > 1.0).map(|n| fact("tokens a decode", number(n))));
    let engine = side.groups.get(worker.group).map(|group| keyword(group.engine.kind) + " ");
    facts.insert(0, vec![engine.unwrap_or_default().fg(Ink::Dim), workers::state(side, worker)]);
    let inside =
        canvas.panel(area, &format!("Worker w{}", worker.id), vocabulary::in_a_row(&facts));
    let trends = format!("trends {} a cell", duration(2 * side.history.tick));
    canvas.footnote(area, trends.fg(Ink::Dim).into());

    for (mut place, (sort, trend)) in rect::across(inside, 4).zip(TRENDS) {
        place.cut_right(if trend == Trend::Preemptions { 0 } else { 3 });
        canvas.text(place.cut_top(1), figure(sort));
        trend.draw(canvas, place, side, worker.id, trend.top(side, &[worker.id], place.width));
    }
}
