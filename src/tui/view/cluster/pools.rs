//! A row for each group of workers: how many it has, how many are coming or going, and its load.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use crate::base::text::percent;
use crate::cluster::WorkerStatus;
use crate::event::WorkerState::{Active, Draining, Failed, Starting};
use crate::kv::KvUsage;
use crate::live::Side;
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::{self, counted, keyword};
use crate::tui::widget::table::{Column, Table};
use crate::tui::widget::{Canvas, format};

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Name,
    Engine,
    Workers,
    Changing,
    Queue,
    InFlight,
    KvBar,
    Kv,
}

const COLUMNS: [Column<Key>; 8] = [
    Column::text(Key::Name, "", 8),
    Column::text(Key::Engine, "engine", 6).drop_order(4),
    Column::number(Key::Workers, "workers", 7),
    Column::text(Key::Changing, "", 11).drop_order(2),
    Column::number(Key::Queue, "queue", 5),
    Column::number(Key::InFlight, "in flight", 10).drop_order(1),
    Column::text(Key::KvBar, "", 4).growing(1).drop_order(3),
    Column::number(Key::Kv, "KV", 5),
];

pub fn draw(canvas: &mut Canvas, area: Rect, side: &Side) {
    let scaler = side.setup.scenario.cluster.autoscaler.as_ref().map(|scaler| {
        let (metric, least) = (keyword(Some(scaler.metric)), scaler.min.unwrap_or(1));
        format!("autoscaler: {metric} {} each, {least}–{} workers", scaler.target, scaler.max)
    });
    let table = Table::new(COLUMNS, canvas.panel(area, "Pools", scaler.unwrap_or_default()));
    let body = table.header(canvas);
    canvas.scroll_bar(area, 0, body.height.into(), side.groups.len());
    for (row, (index, group)) in body.rows().zip(side.groups.iter().enumerate()) {
        let members = || side.workers.iter().filter(|worker| worker.group == index);
        let sum =
            |figure: fn(&WorkerStatus) -> u32| members().map(figure).map(u64::from).sum::<u64>();
        let in_state = |state| members().filter(|worker| worker.state == state).count();
        let kv: KvUsage = members().filter(|w| w.state == Active).map(|worker| worker.kv).sum();
        for cell in table.cells(row) {
            match cell.key {
                Key::Name => cell.write(canvas, vocabulary::group_name(group).bold()),
                Key::Engine => cell.write(canvas, keyword(group.engine.kind).fg(Ink::Dim)),
                Key::Workers => cell.write(canvas, in_state(Active).to_string()),
                Key::Changing => {
                    let state = [Failed, Starting, Draining].into_iter().find(|&s| in_state(s) > 0);
                    let spans = state.map(|state| {
                        [format!("+{} ", in_state(state)).into(), vocabulary::worker_state(state)]
                    });
                    cell.write(canvas, Line::from_iter(spans.into_iter().flatten()));
                }
                Key::Queue => cell.write(canvas, counted(sum(|w| w.queue), Ink::Queue)),
                Key::InFlight => cell.write(canvas, format::tally(sum(|w| w.in_flight))),
                Key::KvBar => vocabulary::kv_bar(canvas, cell.area, kv),
                Key::Kv => cell.write(canvas, percent(kv.occupancy()).fg(Ink::Active)),
            }
        }
    }
}
