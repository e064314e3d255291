//! What the router knew of each place when it made one decision.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::base::text::{number, plural};
use crate::event::WorkerState;
use crate::live::{DecisionRow, Side};
use crate::router::Candidate;
use crate::scenario::RouterKind;
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::view::vocabulary::{self, CACHED, counted};
use crate::tui::widget::bar::{self, Swatch};
use crate::tui::widget::rect::Cut;
use crate::tui::widget::table::{Cell, Column, Table};
use crate::tui::widget::{Canvas, format};

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Place,
    OverlapBar,
    Overlap,
    Host,
    Disk,
    InFlight,
    Prefill,
    Blocks,
    Cost,
    CostBar,
}

const COLUMNS: [Column<Key>; 10] = [
    Column::text(Key::Place, "", 7),
    Column::text(Key::OverlapBar, "overlap", 7).growing(1).drop_order(3),
    Column::number(Key::Overlap, "blocks", 6),
    Column::number(Key::Host, "host", 5).drop_order(2),
    Column::number(Key::Disk, "disk", 5).drop_order(4),
    Column::number(Key::InFlight, "in flight", 10),
    Column::number(Key::Prefill, "to prefill", 11).drop_order(1),
    Column::number(Key::Blocks, "KV load", 8).drop_order(1),
    Column::number(Key::Cost, "cost", 7),
    Column::text(Key::CostBar, "", 6).growing(1).drop_order(5),
];

pub fn draw(canvas: &mut Canvas, area: Rect, Scene { state, snapshot, side }: Scene) {
    let is_playing = !snapshot.playback.paused;
    let Some((decision, candidates)) = side.router.as_ref().and_then(|it| it.shown.as_ref()) else {
        let inside = canvas.panel(area, "Candidates", "");
        return canvas.placeholder(inside, "no decision yet");
    };
    let title = format!("Candidates for {}", decision.label);
    let note =
        format!("{} at {}", plural(decision.prompt_blocks, "block"), format::clock(decision.at));
    let mut inside = canvas.panel(area, &title, note);
    let has_rivals = side
        .workers
        .iter()
        .filter(|it| it.role == decision.role && it.state == WorkerState::Active)
        .count()
        > 1;
    let remark = if is_playing && candidates.len() == 1 && has_rivals {
        "pause, or select a decision, to see every candidate"
    } else {
        reason(side, decision)
    };
    canvas.text(inside.cut_bottom(1), remark.fg(Ink::Dim));
    let has_tiers = !side.tiers.is_empty();
    let columns =
        COLUMNS.into_iter().filter(|it| has_tiers || !matches!(it.key, Key::Host | Key::Disk));
    let table = Table::new(columns, inside);
    let body = table.header(canvas);

    let mut shown: Vec<&Candidate> = candidates.iter().collect();
    let is_chosen = |candidate: &Candidate| candidate.place == decision.chosen.place;
    if shown.len() > body.height.into() {
        shown.sort_by(|a, b| is_chosen(b).cmp(&is_chosen(a)).then(a.cost.total_cmp(&b.cost)));
    }
    canvas.scroll_bar(area, 0, body.height.into(), shown.len());
    if is_playing && state.request == Some(decision.request) {
        canvas.footnote(area, "selected; esc follows the newest again".fg(Ink::Accent).into());
    }
    let highest_cost = candidates.iter().map(|candidate| candidate.cost).fold(1.0, f64::max);
    for (row, candidate) in body.rows().zip(shown) {
        for cell in table.cells(row) {
            draw_cell(canvas, &cell, side, candidate, decision, highest_cost);
        }
        if is_chosen(candidate) {
            canvas.select(row);
        }
    }
}

fn draw_cell(
    canvas: &mut Canvas,
    cell: &Cell<Key>,
    side: &Side,
    candidate: &Candidate,
    decision: &DecisionRow,
    highest_cost: f64,
) {
    let is_chosen = candidate.place == decision.chosen.place;
    match cell.key {
        Key::Place => {
            let mark = if is_chosen { " ✓" } else { "" }.fg(Ink::Good);
            cell.write(canvas, vec![vocabulary::place(side, candidate.place).bold(), mark]);
        }
        Key::OverlapBar => {
            let parts = [(CACHED, candidate.overlap_blocks.into())];
            bar::meter(canvas, cell.area, &parts, decision.prompt_blocks.into());
        }
        Key::Overlap => cell.write(canvas, counted(candidate.overlap_blocks, Ink::Cached)),
        Key::Host => cell.write(canvas, counted(candidate.host_blocks, Ink::Cached)),
        Key::Disk => cell.write(canvas, counted(candidate.disk_blocks, Ink::Cached)),
        Key::InFlight => cell.write(canvas, format::tally(candidate.in_flight)),
        Key::Prefill => cell.write(canvas, counted(candidate.prefill_tokens, Ink::Prefill)),
        Key::Blocks => cell.write(canvas, counted(candidate.active_blocks, Ink::Active)),
        Key::Cost => cell.write(canvas, number(candidate.cost).bold()),
        Key::CostBar => {
            let swatch = Swatch('━', if is_chosen { Ink::Good } else { Ink::Dim });
            bar::stacked(canvas, cell.area, &[(swatch, candidate.cost)], highest_cost);
        }
    }
}

/// The rule of the router as it was at the time of the decision.
fn reason(side: &Side, decision: &DecisionRow) -> &'static str {
    let Some(pool) = side.setup.groups.iter().find(|it| it.role == decision.role) else {
        return "";
    };
    let mut changes: Vec<_> = side.setup.scenario.events.iter().chain(&side.edits).collect();
    changes.retain(|it| it.at.0 < decision.at && it.group.as_ref().is_none_or(|g| *g == pool.name));
    changes.sort_by_key(|change| change.at);
    let changes = changes.into_iter().filter_map(|change| change.router.as_ref());
    let router = changes.fold(pool.router.clone(), |before, change| change.or(&before));
    let is_warm = router.temperature.is_some_and(|heat| heat > 0.0);
    match router.kind.unwrap_or_default() {
        RouterKind::Kv if is_warm => "kv, with a temperature: a lower cost is likelier to win",
        RouterKind::Kv => "kv: the lowest cost wins; load adds to it, and overlap takes from it",
        RouterKind::LeastLoaded => "least_loaded: the fewest in flight wins, whatever the cost",
        RouterKind::RoundRobin => "round_robin: each worker in turn, whatever the cost",
        RouterKind::Random => "random: any worker, whatever the cost",
    }
}
