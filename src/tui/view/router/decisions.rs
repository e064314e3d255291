//! Where each request was sent, the newest first.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::scores;
use crate::base::text::count;
use crate::router::Score;
use crate::tui::action::{Action, Select};
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::view::vocabulary::{self, CACHED, name};
use crate::tui::widget::rect::first_visible;
use crate::tui::widget::table::{self, Column, Table};
use crate::tui::widget::{Canvas, bar, format};

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Time,
    Request,
    Pool,
    Place,
    OverlapBar,
    Overlap,
    Why,
    Cost,
    Score,
}

const COLUMNS: [Column<Key>; 9] = [
    Column::text(Key::Time, "", 11).drop_order(1),
    Column::text(Key::Request, "request", 8).growing(1),
    Column::text(Key::Pool, "pool", 7),
    Column::text(Key::Place, "to", 6),
    Column::text(Key::OverlapBar, "overlap", 7).growing(4).drop_order(3),
    Column::number(Key::Overlap, "blocks", 9).drop_order(2),
    Column::text(Key::Why, "why", 13).drop_order(2),
    Column::number(Key::Cost, "cost", 7).drop_order(2),
    Column::number(Key::Score, "score", 7).drop_order(2),
];

pub fn draw(canvas: &mut Canvas, area: Rect, Scene { state, side, .. }: Scene) {
    let Some(router) = &side.router else { return };
    let made: u64 = side.workers.iter().map(|worker| worker.counters.routed).sum();
    let latest = if made > router.total as u64 { "the latest " } else { "" };
    let inside = canvas.panel(area, "Decisions", format!("{latest}{}", count(router.total as u64)));
    let has_scores = router.decisions.iter().any(|it| it.chosen.score != Score::Cost);
    let columns = COLUMNS.into_iter().filter(|it| match it.key {
        Key::Pool => router.skew.len() > 1,
        Key::Why => router.decisions.iter().any(|it| scores::why(it.reason).is_some()),
        Key::Cost => !has_scores,
        Key::Score => has_scores,
        _ => true,
    });
    let table = Table::new(columns, inside);
    let body = table.header(canvas);
    canvas.regions.page = body.height.into();

    let selected = state.decision_row(router);
    let first = first_visible(selected, router.total, body.height.into());
    canvas.scroll_bar(area, first, body.height.into(), router.total);
    let rows = router.decisions.iter().skip(first.saturating_sub(router.first));
    let shown = router.shown.as_ref().map(|(decision, _)| decision);
    for (row, decision) in body.rows().zip(rows) {
        let (chosen, blocks) = (decision.chosen, decision.prompt_blocks);
        for cell in table.cells(row) {
            match cell.key {
                Key::Time => cell.write(canvas, format::clock(decision.at).fg(Ink::Dim)),
                Key::Request => cell.write(canvas, name(decision.request, &decision.label)),
                Key::Pool => cell.write(canvas, vocabulary::role(decision.role)),
                Key::Place => cell.write(canvas, vocabulary::place(side, chosen.place).bold()),
                Key::OverlapBar => {
                    let parts = [(CACHED, chosen.overlap_blocks.into())];
                    bar::meter(canvas, cell.area, &parts, blocks.into());
                }
                Key::Overlap => {
                    let of = format!("/{}", count(blocks)).fg(Ink::Dim);
                    cell.write(canvas, vec![count(chosen.overlap_blocks).into(), of]);
                }
                Key::Why => {
                    cell.write(canvas, scores::why(decision.reason).unwrap_or("").fg(Ink::Dim))
                }
                Key::Cost | Key::Score => cell.write(canvas, scores::figure_text(&chosen)),
            }
        }
        let click = Action::Select(Select::Decision(decision.request, decision.role));
        table::selectable(
            canvas,
            row,
            shown.is_some_and(|it| {
                (it.request, it.at, it.role) == (decision.request, decision.at, decision.role)
            }),
            click,
        );
    }
}
