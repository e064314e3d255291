//! The running and waiting requests, with their progress.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::base::text::{count, duration};
use crate::cluster::{RankStatus, Resident};
use crate::event::Stage;
use crate::live::{Side, WorkerDetail};
use crate::tui::action::{Action, Select};
use crate::tui::state;
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::view::vocabulary::{self, CACHED, DECODE, PREFILL, changed, counted};
use crate::tui::widget::rect::first_visible;
use crate::tui::widget::table::{self, Cell, Column, Table};
use crate::tui::widget::{Canvas, bar, format};

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Label,
    Rank,
    Stage,
    PromptBar,
    Prompt,
    OutputBar,
    Output,
    Pass,
    Blocks,
    Preemptions,
    Age,
}

const COLUMNS: [Column<Key>; 11] = [
    Column::text(Key::Label, "", 6).growing(1),
    Column::number(Key::Rank, "rank", 4).luxury(1),
    Column::text(Key::Stage, "stage", 9),
    Column::text(Key::PromptBar, "prompt", 6).growing(4),
    Column::number(Key::Prompt, "", 6).luxury(3),
    Column::text(Key::OutputBar, "output", 6).growing(4),
    Column::number(Key::Output, "", 9).luxury(2),
    Column::number(Key::Pass, "pass", 6).luxury(1),
    Column::number(Key::Blocks, "blocks", 6).luxury(4),
    Column::number(Key::Preemptions, "preempt", 7).luxury(6),
    Column::number(Key::Age, "age", 8).luxury(5),
];

pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    Scene { state, side, .. }: Scene,
    worker: &WorkerDetail,
) {
    let residents: Vec<_> = state::residents(worker).collect();
    let status = side.workers.get(worker.id as usize);
    let note = status.map(|it| format!("{} running, {} waiting", it.running, it.queue));
    let inside = canvas.panel(area, "Requests", note.unwrap_or_default());
    if residents.is_empty() {
        return canvas.placeholder(inside, "idle");
    }
    let columns = COLUMNS.into_iter().filter(|it| it.key != Key::Rank || worker.ranks.len() > 1);
    let table = Table::new(columns, inside);
    let body = table.header(canvas);
    canvas.regions.page = body.height.into();

    let selected = residents.iter().position(|(_, it)| Some(it.id) == state.request);
    let first = first_visible(selected.unwrap_or(0), residents.len(), body.height.into());
    for (row, &(rank, resident)) in body.rows().zip(&residents[first..]) {
        for cell in table.cells(row) {
            draw_cell(canvas, &cell, side, worker, &worker.ranks[rank], resident);
        }
        let click = Action::Select(Select::Request(resident.id));
        table::selectable(canvas, row, Some(resident.id) == state.request, click);
    }
}

fn draw_cell(
    canvas: &mut Canvas,
    cell: &Cell<Key>,
    side: &Side,
    worker: &WorkerDetail,
    rank: &RankStatus,
    request: &Resident,
) {
    match cell.key {
        Key::Label => {
            let is_changed = side.changes.requests.contains(&request.id);
            cell.write(canvas, changed(worker.label(request.id).into(), is_changed));
        }
        Key::Rank => cell.write(canvas, rank.place.rank.to_string().fg(Ink::Dim)),
        Key::Stage => cell.write(canvas, vocabulary::stage_span(request.stage)),
        Key::PromptBar => {
            let computed = request.computed.min(request.input_length);
            let is_queued = matches!(request.stage, Stage::Waiting | Stage::Preempted);
            let cached = if is_queued { 0 } else { request.cached_tokens.min(computed) };
            let parts = [(CACHED, cached.into()), (PREFILL, (computed - cached).into())];
            bar::meter(canvas, cell.area, &parts, request.input_length.into());
        }
        Key::Prompt => cell.write(canvas, format::tally(request.input_length).fg(Ink::Dim)),
        Key::OutputBar => {
            let parts = [(DECODE, request.generated.into())];
            bar::meter(canvas, cell.area, &parts, request.requested_output_length.into());
        }
        Key::Output => {
            let of = format!("/{}", request.requested_output_length).fg(Ink::Dim);
            cell.write(canvas, vec![request.generated.to_string().into(), of]);
        }
        Key::Pass => {
            if let Some(step) = rank.pass.scheduled.iter().find(|it| it.request == request.id) {
                let ink = if step.is_decode { Ink::Decode } else { Ink::Prefill };
                cell.write(canvas, format!("+{}", count(step.tokens)).fg(ink));
            }
        }
        Key::Blocks => cell.write(canvas, counted(request.blocks, Ink::Active)),
        Key::Preemptions => cell.write(canvas, counted(request.preemptions, Ink::Warning)),
        Key::Age => {
            let age = side.position.time.saturating_sub(request.arrival);
            cell.write(canvas, duration(age).fg(Ink::Dim));
        }
    }
}
