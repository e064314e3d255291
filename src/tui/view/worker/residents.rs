//! The running and waiting requests, with their progress.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::base::text::{count, duration};
use crate::cluster::{RankStatus, Resident};
use crate::live::{Side, WorkerDetail};
use crate::tui::action::{Action, Select};
use crate::tui::state;
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::view::vocabulary::{self, CACHED, DECODE, PREFILL, changed, counted};
use crate::tui::widget::rect::{Cut, cells, first_visible};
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
    Column::number(Key::Rank, "rank", 4).drop_order(1),
    Column::text(Key::Stage, "stage", 9),
    Column::text(Key::PromptBar, "prompt", 6).growing(2),
    Column::number(Key::Prompt, "", 6).drop_order(3),
    Column::text(Key::OutputBar, "output", 6).growing(4),
    Column::number(Key::Output, "", 9).drop_order(2),
    Column::number(Key::Pass, "pass", 6).drop_order(1),
    Column::number(Key::Blocks, "blocks", 7).drop_order(4),
    Column::number(Key::Preemptions, "preempt", 8).drop_order(6),
    Column::number(Key::Age, "age", 8).drop_order(5),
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

    let mut listed = 0;
    for (mut window, part) in windows(canvas, body, &residents) {
        let selected = part.iter().position(|(_, it)| Some(it.id) == state.request);
        let first = first_visible(selected.unwrap_or(0), part.len(), window.height.into());
        let rows = part.len().min(window.height.into());
        canvas.scroll_thumb(
            Rect { x: area.x, width: area.width, ..window },
            first,
            rows,
            part.len(),
        );
        listed += rows;
        for &(rank, resident) in part[first..].iter().take(window.height.into()) {
            let row = window.cut_top(1);
            for cell in table.cells(row) {
                draw_cell(canvas, &cell, side, worker, &worker.ranks[rank], resident);
            }
            let click = Action::Select(Select::Request(resident.id));
            table::selectable(canvas, row, Some(resident.id) == state.request, click);
        }
    }
    if listed < residents.len() {
        let [listed, all] = [listed, residents.len()].map(|it| count(it as u64));
        canvas.footnote(area, format!("{listed} of {all}").fg(Ink::Accent).into());
    }
}

type Listed<'a> = &'a [(usize, &'a Resident)];

/// A list too long for `body` is split, so that the head of the queue stays in sight.
fn windows<'a>(canvas: &mut Canvas, mut body: Rect, all: Listed<'a>) -> Vec<(Rect, Listed<'a>)> {
    let (running, queue) = all.split_at(all.partition_point(|(_, it)| !state::is_queued(it)));
    if all.len() <= body.height.into() || queue.is_empty() || body.height < 5 {
        return vec![(body, all)];
    }
    let spare = body.height.saturating_sub(cells(running.len()) + 1);
    let lower = body.cut_bottom(cells(queue.len()).min(spare.max(body.height / 3)));
    let rule = body.cut_bottom(1);
    canvas.fill(rule, '╌', Ink::Faint);
    canvas.text(rule, format!("queue of {} ", count(queue.len() as u64)).fg(Ink::Queue));
    vec![(body, running), (lower, queue)]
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
            cell.write(
                canvas,
                changed(vocabulary::name(request.id, &worker.label(request.id)), is_changed),
            );
        }
        Key::Rank => cell.write(canvas, rank.place.rank.to_string().fg(Ink::Dim)),
        Key::Stage => cell.write(canvas, vocabulary::stage_span(request.stage)),
        Key::PromptBar => {
            let computed = request.computed.min(request.input_length);
            let cached = request.cached_tokens.min(computed);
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
