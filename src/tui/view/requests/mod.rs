//! The Requests view: every request so far, with a waterfall of where its time went.

pub mod inspector;

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::Scene;
use super::vocabulary::{self, ACTIVITIES, counted, phase_swatch};
use crate::base::text::{count, duration, percent};
use crate::live::{ListedRequest, RequestPage, RequestSort, Side};
use crate::tui::action::{Action, Arrange, Select};
use crate::tui::theme::Ink;
use crate::tui::widget::format::{self, or_dash};
use crate::tui::widget::rect::{Cut, cells, first_visible};
use crate::tui::widget::table::{self, Cell, Column, Table};
use crate::tui::widget::{Canvas, bar};

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Label,
    Status,
    Session,
    Class,
    Figure(RequestSort),
    Waterfall,
}

fn columns(page: &RequestPage) -> Vec<Column<Key>> {
    use {Key::*, RequestSort::*};
    let longest_label = page.rows.iter().map(|row| row.record.label().len()).max().unwrap_or(0);
    let mut columns = vec![
        Column::text(Label, "", cells(longest_label).clamp(6, 14)),
        Column::text(Status, "status", 9),
    ];
    if page.rows.iter().any(|row| row.record.turn.is_some()) {
        columns.push(Column::text(Session, "session turn", 12).drop_order(2));
    }
    if page.rows.iter().any(|row| row.class.is_some()) {
        columns.push(Column::text(Class, "class", 11).drop_order(2));
    }
    columns.extend([
        Column::number(Figure(Worker), "worker", 7).drop_order(3),
        Column::number(Figure(Arrival), "arrived", 11).drop_order(6),
        Column::number(Figure(Input), "prompt", 7).drop_order(3),
        Column::number(Figure(Cached), "hit", 5).drop_order(5),
        Column::number(Figure(Output), "output", 7).drop_order(4),
        Column::number(Figure(Preemptions), "preempt", 8).drop_order(7),
        Column::number(Figure(Ttft), "TTFT", 8).drop_order(1),
        Column::number(Figure(Latency), "latency", 8),
        Column::text(Waterfall, " where the time went", 20).growing(1),
    ]);
    columns
}

pub fn draw(canvas: &mut Canvas, area: Rect, Scene { state, side, .. }: Scene) {
    let Some(page) = &side.requests else { return };
    let list = &state.requests;
    let selected = state.request_row(page);
    let place = count(page.total.min(selected + 1) as u64);
    let mut note = vec![format!("{place} of {}", count(page.total as u64)).into()];
    match &page.filter_error {
        Some(error) => note.push(format!("  {error}").fg(Ink::Trouble)),
        None if !list.filter.is_empty() => note.push(format!("  /{}", list.filter).fg(Ink::Accent)),
        None => {}
    }
    let inside = canvas.panel(area, "Requests", note);
    if page.total == 0 {
        let unmatched = "none matches; try preempted, missed, failed, w3, ttft > 2s, or an id";
        let why = if list.filter.is_empty() { "none has arrived yet" } else { unmatched };
        return canvas.placeholder(inside, why);
    }

    // The column that is sorted by must not be dropped.
    let sorted = Key::Figure(list.sort);
    let columns =
        columns(page).into_iter().map(|it| if it.key == sorted { it.drop_order(0) } else { it });
    let table = Table::new(columns, inside);
    let descends = list.reversed == matches!(list.sort, RequestSort::Arrival | RequestSort::Worker);
    let body = table.sortable_header(canvas, Some((sorted, descends)), |key| match key {
        Key::Figure(sort) => Some(Action::Arrange(Arrange::SortRequests(sort))),
        _ => None,
    });
    canvas.regions.page = body.height.into();
    let first = first_visible(selected, page.total, body.height.into());
    let track = Rect { x: area.x, width: area.width, ..body };
    canvas.scroll_thumb(track, first, body.height.into(), page.total);
    canvas.footnote(area, bar::legend(ACTIVITIES));
    let rows = (page.first..).zip(&page.rows).skip(first.saturating_sub(page.first));
    for (row, (place, request)) in body.rows().zip(rows) {
        for cell in table.cells(row) {
            draw_cell(canvas, &cell, side, request, page);
        }
        let click = Action::Select(Select::Request(request.record.id));
        table::selectable(canvas, row, place == selected, click);
    }
}

fn draw_cell(
    canvas: &mut Canvas,
    cell: &Cell<Key>,
    side: &Side,
    row: &ListedRequest,
    page: &RequestPage,
) {
    let record = &row.record;
    let span = match cell.key {
        Key::Label => vocabulary::name(record.id, &record.label()),
        Key::Status => vocabulary::status(row),
        Key::Session => {
            let Some(turn) = &record.turn else { return };
            let mut area = cell.area;
            canvas.text_right(area.cut_right(4), format!("#{}", turn.index + 1));
            canvas.text(area, turn.session.as_ref().fg(Ink::Dim));
            return;
        }
        Key::Class => row.class.as_deref().unwrap_or_default().fg(Ink::Dim),
        Key::Figure(RequestSort::Worker) => {
            or_dash(record.place, |place| vocabulary::place(side, place)).fg(Ink::Dim)
        }
        Key::Figure(RequestSort::Arrival) => format::clock(record.arrival).fg(Ink::Dim),
        Key::Figure(RequestSort::Input) => format::tally(record.input_length).into(),
        Key::Figure(RequestSort::Cached) => {
            let hit = format::share(record.cached_tokens.into(), record.input_length.into());
            or_dash(hit, percent).fg(if record.cached_tokens > 0 { Ink::Cached } else { Ink::Dim })
        }
        Key::Figure(RequestSort::Output) => format::tally(record.output_length).into(),
        Key::Figure(RequestSort::Preemptions) => counted(record.preemptions, Ink::Warning),
        Key::Figure(RequestSort::Ttft) => or_dash(record.ttft(), duration).into(),
        Key::Figure(RequestSort::Latency) => duration(record.latency()).bold(),
        Key::Waterfall => {
            let phases = record.phases.iter();
            let parts: Vec<_> = phases.map(|(it, time)| (phase_swatch(it), time as f64)).collect();
            let mut area = cell.area;
            area.cut_left(1);
            return bar::stacked(canvas, area, &parts, page.longest.max(1) as f64);
        }
    };
    cell.write(canvas, span);
}
