//! A row for each data-parallel rank of a worker.

use ratatui::layout::Rect;

use crate::base::text::percent;
use crate::cluster::RankStatus;
use crate::tui::action::{Action, Select};
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::{counted, kv_bar};
use crate::tui::widget::Canvas;
use crate::tui::widget::rect::first_visible;
use crate::tui::widget::table::{self, Column, Table};

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Rank,
    Requests,
    Tokens,
    KvBar,
    Kv,
}

const COLUMNS: [Column<Key>; 5] = [
    Column::text(Key::Rank, "", 2),
    Column::number(Key::Requests, "requests", 8),
    Column::number(Key::Tokens, "pass tokens", 11).drop_order(2),
    Column::text(Key::KvBar, "KV", 6).growing(1).drop_order(1),
    Column::number(Key::Kv, "", 5),
];

pub fn draw(canvas: &mut Canvas, area: Rect, ranks: &[RankStatus], shown: usize) {
    let table = Table::new(COLUMNS, canvas.panel(area, "Ranks", ""));
    let body = table.header(canvas);
    let first = first_visible(shown, ranks.len(), body.height.into());
    canvas.scroll_bar(area, first, body.height.into(), ranks.len());
    for (row, (index, rank)) in body.rows().zip(ranks.iter().enumerate().skip(first)) {
        let tokens: u64 = rank.pass.scheduled.iter().map(|step| u64::from(step.tokens)).sum();
        for cell in table.cells(row) {
            match cell.key {
                Key::Rank => cell.write(canvas, index.to_string()),
                Key::Requests => cell.write(canvas, rank.requests.len().to_string()),
                Key::Tokens => cell.write(canvas, counted(tokens, Ink::Prefill)),
                Key::KvBar => kv_bar(canvas, cell.area, rank.kv),
                Key::Kv => cell.write(canvas, percent(rank.kv.occupancy())),
            }
        }
        let first_request = rank.requests.first().map(|request| Select::Request(request.id));
        let click = first_request.map_or(Action::Nothing, Action::Select);
        table::selectable(canvas, row, index == shown, click);
    }
}
