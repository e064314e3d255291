//! A row for each worker: its figures, each beside its recent history.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::base::text::{DASH, duration, number, percent, plural, width};
use crate::cluster::WorkerStatus;
use crate::event::WorkerState;
use crate::live::{Sample, Side};
use crate::tui::action::{Action, Arrange, Select};
use crate::tui::state::WorkerSort;
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::view::vocabulary::{self, ACTIVE, CACHED, changed, counted};
use crate::tui::widget::chart::{Stroke, round_up};
use crate::tui::widget::rect::{Cut, cells, first_visible};
use crate::tui::widget::table::{self, Cell, Column, Table};
use crate::tui::widget::{Canvas, bar, format, sparkline};

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Figure(WorkerSort),
    History(Trend),
    Group,
    Server,
    State,
    KvBar,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Trend {
    Queue,
    InFlight,
    Kv,
    Preemptions,
}

impl Trend {
    /// None if the metrics did not say.
    pub fn of(self, sample: Sample) -> Option<f64> {
        let (value, is_unknown) = match self {
            Self::Queue => (sample.queue.into(), sample.unknown.queue),
            Self::InFlight => (sample.in_flight.into(), sample.unknown.in_flight),
            Self::Kv => (sample.kv_active.into(), sample.unknown.kv),
            Self::Preemptions => (sample.preemptions.into(), sample.unknown.preemptions),
        };
        (!is_unknown).then_some(value)
    }

    pub fn ink(self) -> Ink {
        [Ink::Queue, Ink::Accent, Ink::Active, Ink::Warning][self as usize]
    }

    /// One scale for all of `workers`, so that their rows compare.
    pub fn top(self, side: &Side, workers: &[u32], width: u16) -> f64 {
        let recent = |&worker: &u32| side.history.of(worker).rev().take(usize::from(2 * width));
        let most = workers.iter().flat_map(recent).filter_map(|it| self.of(it)).fold(0.0, f64::max);
        if self == Self::Kv { 1.0 } else { round_up(most.max(2.0)) }
    }

    pub fn draw(self, canvas: &mut Canvas, area: Rect, side: &Side, worker: u32, top: f64) {
        let shares = side.history.of(worker).rev().map(|sample| Some(self.of(sample)? / top));
        // Before a simulation there was nothing. Before the first scrape, nothing is known.
        let shares = shares.chain(std::iter::repeat(side.real.is_none().then_some(0.0)));
        // A level that is usually high is a line, since filled rows would merge into a slab.
        let is_level = matches!(self, Self::Kv | Self::InFlight) && area.height < 3;
        let stroke = if is_level { Stroke::Solid } else { Stroke::Filled };
        let ink = |share| if self == Self::Kv { self.ink().or_alarm(share) } else { self.ink() };
        sparkline::draw(canvas, area, shares, stroke, ink);
    }
}

fn columns(side: &Side) -> Vec<Column<Key>> {
    use {Key::*, WorkerSort::*};
    let is_unusual = |w: &WorkerStatus| w.state != WorkerState::Active || w.slowdown != 1.0;
    let id_width = cells(side.workers.len().saturating_sub(1).to_string().len() + 1);
    let trend = |trend| Column::text(History(trend), "", 5).growing(2).drop_order(4);
    let mut columns = vec![Column::text(Figure(Id), "", id_width)];
    columns.extend((side.groups.len() > 1).then_some(Column::text(Group, "pool", 7).drop_order(1)));
    let labels = side.real.iter().flat_map(|real| &real.engines).map(|it| width(&it.label));
    let server_width = labels.max().filter(|&it| it > 0).map(|it| cells(it.clamp(6, 22)));
    columns.extend(server_width.map(|it| Column::text(Server, "server", it).drop_order(2)));
    columns
        .extend(side.present_workers().any(is_unusual).then_some(Column::text(State, "state", 9)));
    columns.extend([
        Column::number(Figure(Queue), "queue", 6),
        trend(Trend::Queue).drop_order(3),
        Column::number(Figure(InFlight), "in flight", 10).drop_order(1),
        trend(Trend::InFlight),
        Column::text(KvBar, "KV blocks", 10).growing(2).drop_order(2),
        Column::number(Figure(Kv), "used", 5),
        trend(Trend::Kv).drop_order(5),
        Column::number(Figure(Preemptions), "preempt", 8).drop_order(1),
        trend(Trend::Preemptions).growing(1),
    ]);
    columns
}

/// The figures that come only once the histories have room.
const EXTRAS: [Column<Key>; 3] = [
    Column::number(Key::Figure(WorkerSort::Busy), "busy", 6).drop_order(6),
    Column::number(Key::Figure(WorkerSort::Hit), "hit", 5).drop_order(6),
    Column::number(Key::Figure(WorkerSort::Recomputed), "recomputed", 11).drop_order(7),
];

/// `index` is that of the scene's side.
pub fn draw(canvas: &mut Canvas, area: Rect, scene: Scene, title: &str, index: usize) {
    let Scene { state, side, .. } = scene;
    let order = state.workers.order(side);
    // Two runs have rows of one height.
    let most = scene.snapshot.sides.iter().map(|it| it.present_workers().count()).max();
    let tall = (area.height.saturating_sub(3) / cells(most.unwrap_or(1)).max(1)).clamp(1, 4);
    let room = usize::from(area.height.saturating_sub(3) / tall);
    let selected = order.iter().position(|worker| worker.id == state.worker).unwrap_or(0);
    let first = first_visible(selected, order.len(), room);
    let visible = &order[first..order.len().min(first + room)];

    let note = match side.real {
        Some(_) => bar::legend([(ACTIVE, "active"), (bar::EMPTY, "cached or free")]),
        None => bar::legend([(ACTIVE, "active"), (CACHED, "cached"), (bar::EMPTY, "free")]),
    };
    let has_room = width(title) + note.width() + 7 <= area.width.into();
    let inside = canvas.panel(area, title, if has_room { note } else { Line::default() });
    canvas.scroll_bar(area, first, visible.len(), order.len());
    let gone = (side.workers.len() - order.len()) as u64;
    let notes = [
        (gone > 0).then(|| format!("{} removed", plural(gone, "worker"))),
        Some("counts so far".into()),
        (area.width >= 70).then(|| format!("trends {} a cell", duration(2 * side.history.tick))),
    ];
    canvas.footnote(
        area,
        notes.into_iter().flatten().collect::<Vec<_>>().join(" · ").fg(Ink::Dim).into(),
    );
    let is_known = |it: &Column<Key>| matches!(it.key, Key::Figure(figure) if figure.is_in(side));
    let extras =
        EXTRAS.into_iter().filter(is_known).take(usize::from(inside.width.saturating_sub(80) / 10));
    let table = Table::new(columns(side).into_iter().chain(extras), inside);
    let sorted = Some((Key::Figure(state.workers.sort), !state.workers.reversed));
    let sorted = sorted.filter(|_| state.workers.sort != WorkerSort::Id);
    let mut body = table.sortable_header(canvas, sorted, |key| match key {
        Key::Figure(sort) => Some(Action::Arrange(Arrange::SortWorkers(sort))),
        _ => None,
    });
    (canvas.regions.page, canvas.regions.grid_columns) = (room, 0);

    // Two runs share a scale too.
    let ids: Vec<_> = visible.iter().map(|worker| worker.id).collect();
    let top = |cell: Cell<Key>| match cell.key {
        Key::History(trend) => {
            let tops = scene.snapshot.sides.iter().map(|it| trend.top(it, &ids, cell.area.width));
            tops.fold(0.0, f64::max)
        }
        _ => 0.0,
    };
    let tops: Vec<f64> = table.cells(body).map(top).collect();
    for worker in visible {
        let row = body.cut_top(tall);
        for (cell, &top) in table.cells(row).zip(&tops) {
            draw_cell(canvas, &cell, side, worker, top);
        }
        let is_selected = worker.id == state.worker && index == state.side;
        let click = Action::Select(Select::Worker { side: index, id: worker.id });
        table::selectable(canvas, row, is_selected, click);
    }
}

fn draw_cell(canvas: &mut Canvas, cell: &Cell<Key>, side: &Side, worker: &WorkerStatus, top: f64) {
    match cell.key {
        Key::Figure(figure) => cell.write(canvas, self::figure(side, worker, figure)),
        Key::History(trend) => trend.draw(canvas, cell.area, side, worker.id, top),
        Key::Group => {
            let name = side.groups.get(worker.group).map(vocabulary::group_name);
            cell.write(canvas, Line::from_iter(name));
        }
        Key::Server => {
            let label = side.real_engine(worker.id).map_or("", |engine| &engine.label);
            cell.write(canvas, format::tail(label, cell.area.width).fg(Ink::Dim));
        }
        Key::State => cell.write(canvas, state(side, worker)),
        Key::KvBar if WorkerSort::Kv.of(side, worker).is_some() => {
            vocabulary::kv_bar(canvas, cell.baseline(), worker.kv)
        }
        Key::KvBar => {}
    }
}

pub fn state(side: &Side, worker: &WorkerStatus) -> Span<'static> {
    // A server that does not answer may well be serving.
    if side.real.is_some() && worker.state == WorkerState::Failed {
        return "no data".fg(Ink::Trouble).bold();
    }
    if worker.state == WorkerState::Active && worker.slowdown != 1.0 {
        return format!("slow {}×", number(worker.slowdown)).fg(Ink::Warning);
    }
    vocabulary::worker_state(worker.state)
}

/// One of a worker's figures, standing out if the last step changed it.
pub fn figure(side: &Side, worker: &WorkerStatus, figure: WorkerSort) -> Span<'static> {
    let value = figure.of(side, worker);
    let span = match figure {
        WorkerSort::Id => format!("w{}", worker.id).bold(),
        _ if value.is_none() => DASH.fg(Ink::Dim),
        WorkerSort::Queue => counted(worker.queue, Ink::Queue),
        WorkerSort::InFlight => format::tally(worker.in_flight).into(),
        WorkerSort::Kv => {
            let used = worker.kv.occupancy();
            percent(used).fg(Ink::Active.or_alarm(used))
        }
        WorkerSort::Preemptions => counted(worker.counters.preemptions, Ink::Warning),
        WorkerSort::Busy => format::or_dash(value, percent).into(),
        WorkerSort::Hit => format::or_dash(value, percent).fg(Ink::Cached),
        WorkerSort::Recomputed => counted(worker.counters.recomputed_tokens, Ink::Warning),
    };
    let differs = |before: &WorkerStatus| match figure {
        WorkerSort::Id => true,
        WorkerSort::Busy => false,
        _ => figure.of(side, before) != value,
    };
    changed(span, side.changes.before(worker.id).is_some_and(differs))
}
