//! A row for each rank of the cluster, and a line for each handoff between two.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::ruler::{Parts, Ruler};
use super::{legend, scale};
use crate::base::text::{count, percent};
use crate::live::schedule::{Fleet, Lane, Load, Schedule};
use crate::tui::action::{Action, Select};
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::view::vocabulary::{self, DECODE, PREFILL, SET_BACK};
use crate::tui::widget::Canvas;
use crate::tui::widget::bar::Swatch;
use crate::tui::widget::rect::{Cut, cells};

const SOME_PREFILL: Swatch = Swatch('▪', Ink::Prefill);
const DOWN: Swatch = Swatch('·', Ink::Trouble);
const HANDOFF: Swatch = Swatch('▾', Ink::Shared);
const NAMES: [(Swatch, &str); 6] = [
    (PREFILL, "prefill"),
    (SOME_PREFILL, "some prefill"),
    (DECODE, "decode"),
    (HANDOFF, "handoff"),
    (SET_BACK, "preempts"),
    (DOWN, "not up"),
];
/// The borders, the scale, and a row for a long legend.
const CHROME: u16 = 4;

/// With a free row above each lane.
pub fn height(lanes: usize) -> u16 {
    CHROME + 2 * cells(lanes)
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: Scene, schedule: &Schedule, fleet: &Fleet) {
    let Fleet { lanes, first, total } = fleet;
    let mut title = "Schedule of the cluster".to_owned();
    if lanes.len() < *total {
        let [from, to, total] = [first + 1, first + lanes.len(), *total].map(|it| count(it as u64));
        title = format!("Schedule: rows {from} to {to} of {total}");
    }
    let mut inside = canvas.panel(area, &title, scale(schedule.grid));
    canvas.regions.page = area.height.saturating_sub(CHROME).into();
    let loads = || lanes.iter().flat_map(|lane| &lane.loads);
    let is_used = |(wanted, _): &(Swatch, &str)| match *wanted {
        HANDOFF => loads().any(|load| load.received.is_some()),
        wanted => loads().any(|load| swatch(load) == Some(wanted)),
    };
    legend(canvas, area, &mut inside, &NAMES.into_iter().filter(is_used).collect::<Vec<_>>());

    let columns = lanes.first().map_or(0, |lane| lane.loads.len());
    let ruler = Ruler::new(canvas, &vec![1; columns], None);
    let header = inside.cut_top(1);
    ruler.draw(canvas, header, schedule);
    canvas.text_right(ruler.split(header).note, "busy".fg(Ink::Dim));
    let pitch = if 2 * total <= inside.height.into() { 2 } else { 1 };
    let whole = ruler.split(Rect { y: header.y, height: inside.height + 1, ..inside }).plot;
    let rows: Vec<_> =
        lanes.iter().map(|lane| (inside.cut_top(pitch).cut_bottom(1), lane)).collect();
    let rows: Vec<_> = rows.into_iter().filter(|(row, _)| !row.is_empty()).collect();

    draw_handoffs(canvas, &ruler, &rows);
    for &(row, lane) in &rows {
        draw_lane(canvas, &ruler, row, lane, scene, schedule);
        for (index, cell) in ruler.columns(ruler.split(row).plot) {
            if let Some(request) = lane.loads[index].received {
                canvas.put(cell.x, cell.y + 1 - pitch, HANDOFF.0, Ink::of_request(request));
            }
        }
    }
    let cursor = scene.snapshot.focus.schedule.cursor.and_then(|at| at.checked_sub(schedule.first));
    if let Some(column) = cursor.and_then(|index| ruler.column(whole, index as usize)) {
        canvas.select(column);
        canvas.put(column.x, column.y, '▾', Ink::Accent);
    }
}

fn swatch(load: &Load) -> Option<Swatch> {
    match *load {
        Load { preempts: true, .. } => Some(SET_BACK),
        Load { prefill: 0, decode: 0, is_down, .. } => is_down.then_some(DOWN),
        Load { prefill: 0, .. } => Some(DECODE),
        Load { prefill, decode, .. } => {
            Some(if prefill >= decode { PREFILL } else { SOME_PREFILL })
        }
    }
}

fn draw_lane(
    canvas: &mut Canvas,
    ruler: &Ruler,
    row: Rect,
    lane: &Lane,
    scene: Scene,
    schedule: &Schedule,
) {
    let (Scene { state, side, .. }, Parts { label, plot, note }) = (scene, ruler.split(row));
    canvas.text(label, vocabulary::place(side, lane.place));
    for (index, cell) in ruler.columns(plot) {
        if let Some(Swatch(glyph, ink)) = swatch(&lane.loads[index]) {
            canvas.put(cell.x, cell.y, glyph, ink);
        }
    }
    let busy: f64 = lane.loads.iter().map(|load| (load.prefill + load.decode) as f64).sum();
    let shown = side.position.time.saturating_sub(schedule.first * schedule.grid.step);
    canvas.text_right(note, percent(busy / shown as f64).fg(Ink::Dim));
    canvas.on_click(row, Action::Select(Select::Rank(lane.place)));
    if (state.worker, state.schedule.rank) == (lane.place.worker, lane.place.rank) {
        canvas.select(row);
        canvas.put(row.x - 1, row.y, '▸', Ink::Accent);
    }
}

/// Where they are so many that lines would hide all else, only their arrows are drawn.
fn draw_handoffs(canvas: &mut Canvas, ruler: &Ruler, rows: &[(Rect, &Lane)]) {
    let sent = || {
        rows.iter().flat_map(|&(row, lane)| {
            let cells = ruler.columns(ruler.split(row).plot);
            cells.filter_map(move |(index, cell)| Some((cell, lane.loads[index].sent?)))
        })
    };
    if sent().count() * 2 > usize::from(canvas.buffer.area.width) {
        return;
    }
    for (from, (request, to)) in sent() {
        let Some((row, _)) = rows.iter().find(|(_, lane)| lane.place == to) else { continue };
        for y in from.y.min(row.y) + 1..from.y.max(row.y) {
            canvas.put(from.x, y, '│', Ink::of_request(request));
        }
    }
}
