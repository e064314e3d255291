//! A row for each request of one rank.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::marks::{self, Piece, TOKEN, Used};
use super::ruler::{Parts, Ruler};
use super::{legend, scale, totals};
use crate::base::text::{count, plural};
use crate::live::schedule::{Act, Axis, Cell, Folded, Row, Schedule, Timetable};
use crate::tui::action::{Action, Select};
use crate::tui::state::is_serving;
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::view::vocabulary::{self, DECODE, PREFILL, WAITING};
use crate::tui::widget::Canvas;
use crate::tui::widget::bar::Swatch;
use crate::tui::widget::rect::{Cut, cells};

/// For each column, a mark and how many folded requests it stands for.
type Band<'a> = &'a dyn Fn(usize) -> (Swatch, u32);

/// What the rows of one picture have in common.
pub struct Sheet<'a> {
    pub schedule: &'a Schedule,
    pub table: &'a Timetable,
    pub ruler: Ruler,
    /// Passes are too narrow for their tokens to be drawn one by one.
    as_bars: bool,
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: Scene, schedule: &Schedule, table: &Timetable) {
    let mut title = format!("Schedule of {}", vocabulary::place(scene.side, table.place));
    let worker = scene.side.workers.get(table.place.worker as usize);
    if let Some(worker) = worker.filter(|worker| !is_serving(worker)) {
        title += &format!(" ({})", worker.state.key());
    }
    if let Some(folded) = &table.folded {
        let all = plural((table.rows.len() + folded.requests) as u64, "request");
        title += &format!(": {} of {all}", table.rows.len());
    }
    let mut inside = canvas.panel(area, &title, scale(schedule.grid));
    if table.passes.is_empty() && table.rows.is_empty() && table.folded.is_none() {
        let why =
            if table.selected.is_some() { "idle for all of this time" } else { "no pass yet" };
        canvas.regions.page = inside.height.saturating_sub(3).into();
        return canvas.placeholder(inside, why);
    }
    let cursor = scene.snapshot.focus.schedule.cursor;
    let cursor = cursor.and_then(|column| column.checked_sub(schedule.first)).map(|it| it as usize);
    let sheet = Sheet::new(canvas, schedule, table, cursor);
    let rows: Vec<_> = table.rows.iter().filter(|row| sheet.shows(row)).collect();

    // The marks are known only once they are drawn, and the legend may need a row.
    let mut used = Used::default();
    sheet.draw_rows(&mut Canvas::new(Rect::ZERO), inside, &rows, 1, scene, &mut used);
    let before = inside.height;
    legend(canvas, area, &mut inside, &used.legend());
    // Where it could, the next snapshot leaves it one, or rows and legend would chase each other.
    let reserved = u16::from(inside.height == before && area.width < 110);

    let header = inside.cut_top(1);
    // With a handful of requests in all, rows are spaced out, and the totals stay near them.
    let roomy = cells(scene.side.tally.expected as usize) * 2 + 1 + totals::height(scene, &sheet);
    let is_roomy = roomy <= inside.height;
    inside.height = inside.height.min(if is_roomy { roomy } else { u16::MAX });
    let plot = sheet.ruler.split(Rect { y: header.y, height: inside.height + 1, ..inside }).plot;
    let least = totals::draw(canvas, &mut inside, scene, &sheet);
    canvas.regions.page =
        inside.height.saturating_sub(reserved).max(inside.height.min(least)).into();
    inside.cut_top(is_roomy.into());
    sheet.draw_rows(canvas, inside, &rows, 1 + u16::from(is_roomy), scene, &mut used);
    sheet.draw_header(canvas, header, plot, cursor);
}

impl<'a> Sheet<'a> {
    fn new(
        canvas: &Canvas,
        schedule: &'a Schedule,
        table: &'a Timetable,
        cursor: Option<usize>,
    ) -> Self {
        let least = if canvas.buffer.area.width >= 110 { 6 } else { 4 };
        let width = |index| match schedule.grid.axis {
            Axis::Spelled => cells(widest(schedule, table, index) + 1).max(least),
            _ => 1,
        };
        // The last column is that of the next pass, and shows only if somebody waits for it.
        let is_blank = |cells: &[Cell]| cells.last().is_none_or(|cell| *cell == Cell::default());
        let is_spare = table.columns.last().is_some_and(|column| column.pass.is_none())
            && table.rows.iter().all(|row| is_blank(&row.cells));
        let widths: Vec<_> = (0..table.columns.len() - usize::from(is_spare)).map(width).collect();
        let as_bars = match schedule.grid.axis {
            Axis::Time => {
                let shortest = table.passes.iter().map(|pass| pass.ends - pass.starts).min();
                shortest.is_some_and(|length| length < 2 * schedule.grid.step)
            }
            _ => schedule.grid.step > 1,
        };
        Self { schedule, table, ruler: Ruler::new(canvas, &widths, cursor), as_bars }
    }

    pub fn is_spelled(&self) -> bool {
        self.schedule.grid.axis == Axis::Spelled
    }

    fn shows(&self, row: &Row) -> bool {
        row.cells[self.ruler.shown.clone()].iter().any(|cell| *cell != Cell::default())
    }

    /// Numbers the passes, and lights the selected one.
    fn draw_header(&self, canvas: &mut Canvas, header: Rect, plot: Rect, cursor: Option<usize>) {
        self.ruler.draw(canvas, header, self.schedule);
        let selected = self.table.selected.as_ref().map(|(pass, _)| pass.number);
        for (index, mut area) in self.ruler.columns(plot) {
            let number = self.table.columns[index].pass.as_ref().map(|pass| pass.number);
            let is_selected = number.is_some() && number == selected;
            if self.is_spelled() {
                let number = number_of(self.schedule, index);
                let number =
                    if is_selected { number.fg(Ink::Accent).bold() } else { number.fg(Ink::Dim) };
                canvas.text_right(figures(area), number);
            } else if cursor == Some(index) {
                canvas.put(area.x, area.y, '▾', Ink::Accent);
            }
            if cursor == Some(index) || is_selected && (self.is_spelled() || cursor.is_some()) {
                canvas.select(area);
                canvas.on_click(area.cut_top(1), Action::Inspect);
            }
        }
    }

    fn draw_rows(
        &self,
        canvas: &mut Canvas,
        mut area: Rect,
        rows: &[&Row],
        pitch: u16,
        scene: Scene,
        used: &mut Used,
    ) {
        if let Some(folded) = &self.table.folded {
            self.draw_bands(canvas, &mut area, folded, used);
        }
        for row in rows {
            let line = area.cut_top(pitch).cut_top(1);
            let Parts { label, plot, .. } = self.ruler.split(line);
            canvas.text(label, vocabulary::name(row.request, &row.label));
            self.draw_cells(canvas, plot, &row.cells, used);
            canvas.on_click(line, Action::Select(Select::Request(row.request)));
            if scene.state.request == Some(row.request) && !line.is_empty() {
                canvas.select(line);
                canvas.put(line.x - 1, line.y, '▸', Ink::Accent);
            }
        }
    }

    fn draw_cells(&self, canvas: &mut Canvas, plot: Rect, row: &[Cell], used: &mut Used) {
        for (index, area) in self.ruler.columns(plot) {
            let cell = row[index];
            let is_line = matches!(cell.act, Act::Waiting | Act::Moving);
            if self.is_spelled() && !is_line {
                canvas.text_right(figures(area), marks::spans(&marks::spelled(cell), used));
            } else if let Some(swatch) = marks::narrow(cell, self.as_bars) {
                canvas.fill(area, used.note(swatch).0, swatch.1);
            }
            if let Some(swatch) = cell.ending.map(marks::of_ending) {
                let x = area.right() - u16::from(self.is_spelled());
                canvas.put(x, area.y, used.note(swatch).0, swatch.1);
            }
        }
    }

    fn draw_bands(&self, canvas: &mut Canvas, area: &mut Rect, folded: &Folded, used: &mut Used) {
        let decode = if self.as_bars { DECODE } else { TOKEN };
        let running = |index: usize| match (folded.decoding[index], folded.prefilling[index]) {
            (0, prefilling) => (PREFILL, prefilling),
            (decoding, _) => (decode, decoding),
        };
        let waiting = |index: usize| (WAITING, folded.waiting[index]);
        let bands: [(&str, Band); 2] = [("+waiting", &waiting), ("+running", &running)];
        for (name, band) in bands {
            let most = self.ruler.shown.clone().map(|index| band(index).1).max().unwrap_or(0);
            if most == 0 {
                continue;
            }
            let Parts { label, plot, note } = self.ruler.split(area.cut_bottom(1));
            canvas.text(label, name.fg(Ink::Dim));
            canvas.text_right(note, format!("≤ {}", count(most)).fg(Ink::Dim));
            for (index, area) in self.ruler.columns(plot) {
                match band(index) {
                    (_, 0) => {}
                    (swatch, requests) if self.is_spelled() => {
                        let piece: Piece = (swatch, marks::figure(requests));
                        canvas.text_right(figures(area), marks::spans(&[piece], used));
                    }
                    (swatch, _) => canvas.fill(area, used.note(swatch).0, swatch.1),
                }
            }
        }
    }
}

/// A spelled column without its last cell, which is kept for the mark of an ending.
pub fn figures(mut column: Rect) -> Rect {
    column.cut_right(1);
    column
}

fn number_of(schedule: &Schedule, index: usize) -> String {
    (schedule.first + index as u64 + 1).to_string()
}

/// The most cells that anything in a spelled column takes.
fn widest(schedule: &Schedule, table: &Timetable, index: usize) -> usize {
    let column = &table.columns[index];
    let cells = table
        .rows
        .iter()
        .map(|row| row.cells[index])
        .filter(|it| it.tokens > 1 || it.cached > 0 || it.drafts > 0);
    let bands = table.folded.iter().flat_map(|it| [&it.prefilling, &it.decoding, &it.waiting]);
    let bands = bands.map(|band| 1 + marks::figure(band[index]).len());
    let figures = [column.tokens, column.blocks].map(|figure| marks::figure(figure).len());
    let marks = cells.map(|cell| 1 + marks::width(&marks::spelled(cell)));
    marks.chain(bands).chain(figures).fold(number_of(schedule, index).len(), usize::max)
}
