//! A sweep's points, cost against latency, from which one is picked to open in the dashboard.

use crossterm::event::Event;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;
use tokio::runtime::Runtime;

use super::action::{Action, Move, Select};
use super::event_loop::{self, App};
use super::signals::Signals;
use super::terminal::Terminal;
use super::theme::{Ink, Theme};
use super::widget::rect::{Cut, cells, first_visible};
use super::widget::{Canvas, Regions};
use super::{Appearance, update};
use crate::base::text::number;
use crate::sizing::sweep::{Chart, Summary};

const HINTS: &str = " ↑↓ point  ←→ along the front  enter open in the dashboard  q quit";

pub struct Picker<'a> {
    screen: Screen<'a>,
    theme: Theme,
    runtime: Runtime,
    /// Kept while a run is open, so that a signal which ends the dashboard ends this too.
    signals: Signals,
}

impl<'a> Picker<'a> {
    /// `table` has a header, then a line for each point.
    pub fn new(
        summary: &'a Summary,
        table: &'a str,
        appearance: Appearance,
    ) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let signals = runtime.block_on(async { Signals::listen(true) })?;
        Ok(Self {
            screen: Screen::new(summary, table),
            theme: appearance.theme(),
            runtime,
            signals,
        })
    }

    /// Has the terminal until a point is chosen, or the user quits.
    pub fn pick(&mut self) -> anyhow::Result<Option<usize>> {
        let Self { screen, theme, runtime, signals } = self;
        runtime.block_on(event_loop::run(screen, *theme, signals))?;
        Ok(screen.opened.take())
    }
}

impl App for Screen<'_> {
    async fn draw(&mut self, area: Rect) -> anyhow::Result<Buffer> {
        Ok(self.frame(area))
    }

    async fn on_event(&mut self, event: Event, terminal: &mut Terminal) -> anyhow::Result<bool> {
        match self.on(&event) {
            Action::Suspend => terminal.suspend()?,
            Action::Quit | Action::Back => return Ok(false),
            Action::Inspect if self.summary.points[self.selected].error.is_none() => {
                self.opened = Some(self.selected);
            }
            _ => {}
        }
        Ok(self.opened.is_none())
    }
}

struct Screen<'a> {
    summary: &'a Summary,
    table: Vec<&'a str>,
    /// The Pareto front, cheapest first.
    front: Vec<usize>,
    selected: usize,
    opened: Option<usize>,
    /// From the last frame.
    regions: Regions,
}

impl<'a> Screen<'a> {
    /// It starts on the cheapest point of the front that meets the objective.
    fn new(summary: &'a Summary, table: &'a str) -> Self {
        let mut front: Vec<usize> =
            (0..summary.points.len()).filter(|&point| summary.points[point].is_pareto).collect();
        let cost = |point| summary.place(point).map_or(0.0, |(cost, _)| cost);
        front.sort_by(|&a, &b| cost(a).total_cmp(&cost(b)));
        let good = front.iter().find(|&&point| summary.points[point].slo_met != Some(false));
        let selected = good.or(front.last()).copied().unwrap_or(0);
        Self {
            summary,
            table: table.lines().collect(),
            front,
            selected,
            opened: None,
            regions: Regions::default(),
        }
    }

    /// Moves the selection, and returns the action for anything else that it calls for.
    fn on(&mut self, event: &Event) -> Action {
        let action = update::action_for(&self.regions, event);
        self.selected = match action {
            Action::Move(Move::Left) => self.along_front(-1),
            Action::Move(Move::Right) => self.along_front(1),
            Action::Move(other) => other.from(self.selected, self.summary.points.len(), 10),
            Action::Select(Select::Line(point)) => point,
            _ => self.selected,
        };
        action
    }

    /// From a point that is off the front, its cheapest.
    fn along_front(&self, step: isize) -> usize {
        let here = self.front.iter().position(|&point| point == self.selected);
        let next = here.map_or(0, |here| here.saturating_add_signed(step));
        self.front.get(next).copied().unwrap_or(self.selected)
    }

    fn frame(&mut self, mut area: Rect) -> Buffer {
        let mut canvas = Canvas::new(area);
        canvas.text(area.cut_bottom(1), HINTS.fg(Ink::Dim));
        let table = area.cut_bottom((cells(self.table.len()) + 2).min(area.height / 2));
        self.draw_chart(&mut canvas, area);
        self.draw_table(&mut canvas, table);
        self.regions = canvas.regions;
        canvas.buffer
    }

    fn draw_chart(&self, canvas: &mut Canvas, area: Rect) {
        let labels = Chart::new(self.summary, 1, 1);
        let legend = Line::from_iter([
            "●".fg(Ink::Good),
            " Pareto front  ✗ on it, but misses the slo  ○ beaten".into(),
        ]);
        let mut plot = canvas.panel(area, &labels.title, "");
        canvas.footnote(area, legend);
        let mut below = plot.cut_bottom(1);
        let margin = cells(labels.latency_range.iter().map(String::len).max().unwrap_or(0));
        let mut beside = plot.cut_left(margin);
        canvas.fill(plot.cut_left(1), '│', Ink::Faint);
        below.cut_left(margin + 1);
        let ([low, high], [left, right]) = (labels.latency_range, labels.cost_range);
        canvas.text_right(beside.cut_top(1), high.fg(Ink::Dim));
        canvas.text_right(beside.cut_bottom(1), low.fg(Ink::Dim));
        canvas.text(below, left.fg(Ink::Dim));
        canvas.text_right(below, right.fg(Ink::Dim));
        if plot.is_empty() {
            return;
        }
        let mut dots = Chart::new(self.summary, plot.width, plot.height).dots;
        dots.sort_by_key(|dot| dot.point == self.selected);
        for dot in dots {
            let (glyph, ink) = match (dot.is_pareto, self.summary.points[dot.point].slo_met) {
                _ if dot.point == self.selected => ('■', Ink::Accent),
                (true, Some(false)) => ('✗', Ink::Trouble),
                (true, _) => ('●', Ink::Good),
                (false, _) => ('○', Ink::Dim),
            };
            let cell = Rect::new(plot.x + dot.column, plot.y + dot.row, 1, 1);
            canvas.put(cell.x, cell.y, glyph, ink);
            canvas.on_click(cell, Action::Select(Select::Line(dot.point)));
        }
    }

    fn draw_table(&self, canvas: &mut Canvas, area: Rect) {
        let Some((header, lines)) = self.table.split_first() else { return };
        // A narrow screen cuts the table short, so the chosen point's figures are given here too.
        let Summary { cost, latency, .. } = self.summary;
        let note =
            self.summary.place(self.selected).map_or("this one served nothing".into(), |at| {
                format!("{cost} {}  {latency} {}", number(at.0), number(at.1))
            });
        let mut rows = canvas.panel(area, "Points", note);
        canvas.text(rows.cut_top(1), format!(" {header}").fg(Ink::Dim));
        let first = first_visible(self.selected, lines.len(), rows.height.into());
        canvas.scroll_bar(area, first, rows.height.into(), lines.len());
        for (row, (point, line)) in rows.rows().zip(lines.iter().enumerate().skip(first)) {
            canvas.text(row, format!("{}{line}", if point == self.selected { '▸' } else { ' ' }));
            if point == self.selected {
                canvas.select(row);
            }
            canvas.on_click(row, Action::Select(Select::Line(point)));
        }
    }
}

#[cfg(test)]
mod tests {
    use crossterm::event::{KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

    use super::*;
    use crate::sizing::sweep::summary_of;

    const POINTS: [(f64, f64, u32); 3] = [(2.0, 50.0, 0), (3.0, 60.0, 0), (1.0, 90.0, 0)];

    #[test]
    fn keys_and_clicks_move_the_selection() {
        let summary = summary_of(&POINTS);
        let table = summary.to_table(&[]).to_string();
        let mut screen = Screen::new(&summary, &table);
        let keys = [KeyCode::Left, KeyCode::Right, KeyCode::Right, KeyCode::Down, KeyCode::Left];
        let visited = keys.map(|key| (screen.on(&Event::Key(key.into())), screen.selected).1);
        assert_eq!(visited, [2, 0, 0, 1, 2]);

        let buffer = screen.frame(Rect::new(0, 0, 80, 24));
        let mut dots = buffer.area.positions().skip(80);
        let (column, row) = dots.find(|&at| buffer[at].symbol() == "○").unwrap().into();
        let (kind, modifiers) = (MouseEventKind::Down(MouseButton::Left), KeyModifiers::NONE);
        screen.on(&Event::Mouse(MouseEvent { kind, column, row, modifiers }));
        assert_eq!(screen.selected, 1);
    }

    #[test]
    fn nothing_is_drawn_outside_a_screen_of_any_size() {
        let summary = summary_of(&POINTS);
        let table = summary.to_table(&[]).to_string();
        let mut screen = Screen::new(&summary, &table);
        for area in
            (0..20).flat_map(|width| (0..14).map(move |height| Rect::new(0, 0, width, height)))
        {
            assert_eq!(screen.frame(area).area, area);
            let mut outside = Rect::new(0, 0, 21, 15).positions().filter(|&at| !area.contains(at));
            assert!(outside.all(|at| screen.regions.action_at(at).is_none()));
        }
    }
}
