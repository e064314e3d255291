//! A sweep's points, cost against latency, from which one is picked to open in the dashboard.

use anyhow::Context;
use crossterm::event::{Event, KeyCode, KeyEventKind, KeyModifiers, MouseEventKind};
use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use tokio::runtime::Runtime;

use super::Appearance;
use super::driver::read_input;
use super::signals::{Signal, Signals};
use super::terminal::{self, Terminal};
use super::theme::{Ink, Theme};
use super::widget::Canvas;
use super::widget::rect::{Cut, cells, first_visible};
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
        let signals = runtime.block_on(async { Signals::listen() })?;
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
        let picked = runtime.block_on(async {
            let mut terminal = Terminal::take().context("cannot set up the terminal")?;
            let mut input = read_input()?;
            loop {
                let mut canvas = screen.draw(terminal.area()?);
                theme.apply(&mut canvas.buffer);
                terminal.show(canvas.buffer)?;
                tokio::select! {
                    biased;
                    signal = signals.next() => match signal {
                        Signal::End => return Ok(None),
                        Signal::Continued => terminal.retake()?,
                    },
                    event = input.recv() => match screen.on(&event.context("the keyboard is gone")??) {
                        Next::Stay => {}
                        Next::Suspend => terminal.suspend()?,
                        Next::Open => return Ok(Some(screen.selected)),
                        Next::Quit => return Ok(None),
                    },
                }
            }
        });
        if terminal::is_present() { picked } else { Ok(None) }
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Next {
    Stay,
    Suspend,
    Open,
    Quit,
}

struct Screen<'a> {
    summary: &'a Summary,
    table: Vec<&'a str>,
    /// The Pareto front, cheapest first.
    front: Vec<usize>,
    selected: usize,
    /// Where each point was last drawn.
    targets: Vec<(Rect, usize)>,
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
        Self { summary, table: table.lines().collect(), front, selected, targets: Vec::new() }
    }

    fn on(&mut self, event: &Event) -> Next {
        let last = self.summary.points.len() - 1;
        let code = match *event {
            Event::Key(key) if key.kind == KeyEventKind::Release => return Next::Stay,
            Event::Key(key) if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return match key.code {
                    KeyCode::Char('c') => Next::Quit,
                    KeyCode::Char('z') => Next::Suspend,
                    _ => Next::Stay,
                };
            }
            Event::Key(key) => key.code,
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => KeyCode::Up,
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => KeyCode::Down,
            Event::Mouse(mouse) if mouse.kind.is_down() => {
                let at = Position::new(mouse.column, mouse.row);
                let target = self.targets.iter().rfind(|(area, _)| area.contains(at));
                self.selected = target.map_or(self.selected, |&(_, point)| point);
                return Next::Stay;
            }
            _ => return Next::Stay,
        };
        self.selected = match code {
            KeyCode::Char('q') | KeyCode::Esc => return Next::Quit,
            KeyCode::Enter if self.summary.points[self.selected].error.is_none() => {
                return Next::Open;
            }
            KeyCode::Up | KeyCode::Char('k') => self.selected.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => (self.selected + 1).min(last),
            KeyCode::Left | KeyCode::Char('h') => self.along_front(-1),
            KeyCode::Right | KeyCode::Char('l') => self.along_front(1),
            KeyCode::Home => 0,
            KeyCode::End => last,
            _ => self.selected,
        };
        Next::Stay
    }

    /// From a point that is off the front, its cheapest.
    fn along_front(&self, step: isize) -> usize {
        let here = self.front.iter().position(|&point| point == self.selected);
        let next = here.map_or(0, |here| here.saturating_add_signed(step));
        self.front.get(next).copied().unwrap_or(self.selected)
    }

    fn draw(&mut self, mut area: Rect) -> Canvas {
        let mut canvas = Canvas::new(area);
        self.targets.clear();
        canvas.text(area.cut_bottom(1), HINTS.fg(Ink::Dim));
        let table = area.cut_bottom((cells(self.table.len()) + 2).min(area.height / 2));
        self.draw_chart(&mut canvas, area);
        self.draw_table(&mut canvas, table);
        canvas
    }

    fn draw_chart(&mut self, canvas: &mut Canvas, area: Rect) {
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
            self.targets.push((cell, dot.point));
        }
    }

    fn draw_table(&mut self, canvas: &mut Canvas, area: Rect) {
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
        for (row, (point, line)) in rows.rows().zip(lines.iter().enumerate().skip(first)) {
            canvas.text(row, format!("{}{line}", if point == self.selected { '▸' } else { ' ' }));
            if point == self.selected {
                canvas.select(row);
            }
            self.targets.push((row, point));
        }
    }
}

#[cfg(test)]
mod tests {
    use crossterm::event::{MouseButton, MouseEvent};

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

        let buffer = screen.draw(Rect::new(0, 0, 80, 24)).buffer;
        let mut dots = buffer.area.positions().skip(80);
        let Position { x: column, y: row } = dots.find(|&at| buffer[at].symbol() == "○").unwrap();
        let (kind, modifiers) = (MouseEventKind::Down(MouseButton::Left), KeyModifiers::NONE);
        screen.on(&Event::Mouse(MouseEvent { kind, column, row, modifiers }));
        assert_eq!(
            (screen.on(&Event::Key(KeyCode::Enter.into())), screen.selected),
            (Next::Open, 1)
        );
    }

    #[test]
    fn nothing_is_drawn_outside_a_screen_of_any_size() {
        let summary = summary_of(&POINTS);
        let table = summary.to_table(&[]).to_string();
        let mut screen = Screen::new(&summary, &table);
        for area in
            (0..20).flat_map(|width| (0..14).map(move |height| Rect::new(0, 0, width, height)))
        {
            screen.draw(area);
            assert!(screen.targets.iter().all(|&(target, _)| area.union(target) == area));
        }
    }
}
