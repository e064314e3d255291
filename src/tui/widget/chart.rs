//! Lines over time, in braille dots, with both axes and their units.

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::dots::Dots;
use super::rect::{Cut, cells};
use super::{Canvas, format};
use crate::base::time::{MILLISECOND, Nanos, SECOND};
use crate::tui::action::{Action, Explore};
use crate::tui::theme::Ink;

/// Stands where nothing is known.
pub const NO_DATA: char = '░';

/// How a line is drawn, so that two differ without colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stroke {
    Solid,
    Dotted,
    /// Filled with every second row of dots, so that a filled one shows inside it.
    Hatched,
    Filled,
}

pub struct Series {
    pub name: &'static str,
    pub ink: Ink,
    pub stroke: Stroke,
    /// In time order.
    pub points: Vec<(Nanos, f64)>,
    /// The latest value, or the one at the cursor.
    pub reading: Option<f64>,
}

pub struct Chart {
    pub title: &'static str,
    /// Writes a value with its unit.
    pub unit: fn(f64) -> String,
    pub span: Range<Nanos>,
    /// Later ones are drawn over earlier ones.
    pub series: Vec<Series>,
    /// The axis reaches at least this.
    pub least_top: f64,
    /// A level to stay under.
    pub limit: Option<f64>,
    /// It is a share of something that runs out.
    pub has_alarms: bool,
    /// The time that the readings are of, like `last 1 s`.
    pub covers: String,
    pub cursor: Option<Nanos>,
    /// If given, a point stands for this much time before it, and no line bridges a longer one.
    pub point_length: Option<Nanos>,
    /// The times of which nothing is known.
    pub gaps: Vec<Range<Nanos>>,
    /// Goes before each reading: `~` for an estimate.
    pub qualifier: &'static str,
}

impl Series {
    fn is_area(&self) -> bool {
        matches!(self.stroke, Stroke::Hatched | Stroke::Filled)
    }
}

impl Chart {
    pub fn draw(&self, canvas: &mut Canvas, area: Rect) {
        let mut plot = canvas.panel(area, self.title, self.legend(area.width));
        let values = self.series.iter().flat_map(|series| &series.points).map(|point| point.1);
        let top = round_up(values.fold(self.least_top, f64::max));
        let label_width = cells((self.unit)(top).len().max((self.unit)(top / 2.0).len()));
        if plot.height < 2 || plot.width < label_width + 2 {
            return;
        }
        // The labels may use the panel's margin, and the times stand in its lower border.
        plot = Rect { x: plot.x - 1, width: plot.width + 1, ..plot };
        let axis = plot.cut_left(label_width + 1);
        self.value_axis(canvas, axis, top);
        self.time_axis(canvas, Rect { y: plot.bottom(), height: 1, ..plot });

        let mut dots = Dots::new(plot);
        let limit = self.limit.filter(|&limit| limit <= top).map(|limit| Rect {
            y: plot.bottom() - 1 - cells(dots.level(limit / top) / 4),
            height: 1,
            ..plot
        });
        limit.into_iter().for_each(|row| canvas.fill(row, '╌', Ink::Faint));
        for series in &self.series {
            let is_joined = |a: &(Nanos, f64), b: &(Nanos, f64)| {
                self.point_length.is_none_or(|length| b.0 - a.0 <= length)
            };
            for run in series.points.chunk_by(is_joined) {
                self.trace(&mut dots, series, run, top);
            }
        }
        dots.draw(canvas);
        if self.series.iter().all(Series::is_area) {
            canvas.fade(plot, |at| {
                (f64::from(plot.bottom() - at.y) + 1.0) / (f64::from(plot.height) + 1.0)
            });
        }
        self.draw_gaps(canvas, plot);
        self.draw_cursor(canvas, plot);
        let label = " objective";
        if let Some(place) = limit.map(|mut row| row.cut_right(cells(label.len())))
            && place.positions().all(|at| canvas.buffer[at].symbol() == "╌")
        {
            canvas.text(place, label.fg(Ink::Dim));
        }
    }

    /// Each series with its reading and the time that this covers, or as much of that as fits.
    fn legend(&self, width: u16) -> Line<'static> {
        let name = |series: &Series| {
            let key = match series.stroke {
                _ if self.series.len() == 1 => "",
                Stroke::Solid => "⠒⠒ ",
                Stroke::Dotted => "⠄⠄ ",
                Stroke::Hatched => "⣒⣒ ",
                Stroke::Filled => "⣿⣿ ",
            };
            format!("{key}{}", series.name).fg(series.ink)
        };
        let reading = |series: &Series| {
            format::or_dash(series.reading, |it| format!("{}{}", self.qualifier, (self.unit)(it)))
                .reset()
        };
        let covers = || std::iter::once(Span::from(format!("{}:", self.covers)));
        let all = || self.series.iter().flat_map(|series| [name(series), reading(series)]);
        let main = self.series.last();
        let main = || {
            main.into_iter()
                .flat_map(|it| [it.name.fg(it.ink), reading(it)])
                .skip((self.series.len() == 1).into())
        };
        // Short of room, the large chart or the row above the panels says just what time it is.
        let brief = || self.cursor.is_none().then(|| Span::from("latest")).into_iter();
        let choices: [Vec<_>; 5] = [
            covers().chain(all()).collect(),
            if self.series.len() > 1 {
                brief().chain(all()).collect()
            } else {
                covers().chain(main()).collect()
            },
            covers().chain(main()).collect(),
            brief().chain(main()).collect(),
            self.series.iter().map(name).collect(),
        ];
        let spaced = |spans: Vec<Span<'static>>| {
            Line::from_iter(spans.into_iter().flat_map(|span| [" ".into(), span]).skip(1))
        };
        let fits = |line: &Line| line.width() + self.title.len() + 7 <= usize::from(width);
        choices.into_iter().map(spaced).find(fits).unwrap_or_default()
    }

    /// However short, a gap takes a column.
    fn draw_gaps(&self, canvas: &mut Canvas, plot: Rect) {
        for gap in self.gaps.iter().filter(|gap| gap.end > self.span.start) {
            let [left, right] =
                [gap.start, gap.end].map(|it| cells(self.column(it, plot.width.into())));
            let place = Rect { x: plot.x + left, width: (right - left).max(1), ..plot };
            canvas.fill(place, NO_DATA, Ink::Faint);
            let label = " no data ";
            if usize::from(place.width) >= label.len() {
                canvas.placeholder(place, label);
            }
        }
    }

    /// A click on a column puts the cursor there.
    fn draw_cursor(&self, canvas: &mut Canvas, plot: Rect) {
        for (column, place) in (0..).zip(plot.columns()) {
            let share = (f64::from(column) + 0.5) / f64::from(plot.width);
            let time = self.span.start + (share * self.length() as f64) as Nanos;
            canvas.on_click(place, Action::Explore(Explore::ClickChart(time)));
        }
        let Some(time) = self.cursor else { return };
        let line =
            Rect { x: plot.x + cells(self.column(time, plot.width.into())), width: 1, ..plot };
        for at in line.positions() {
            if canvas.buffer[at].symbol() == " " || at.y == plot.y {
                canvas.put(at.x, at.y, if at.y == plot.y { '▾' } else { '│' }, Ink::Accent);
            }
        }
        canvas.select(line);
    }

    fn value_axis(&self, canvas: &mut Canvas, mut area: Rect, top: f64) {
        let rule = area.cut_right(1);
        canvas.fill(rule, '│', Ink::Faint);
        let last = area.height - 1;
        let middle = (area.height >= 5).then_some((last / 2, top / 2.0));
        for (row, value) in [(0, top), (last, 0.0)].into_iter().chain(middle) {
            let y = area.y + row;
            let label = if value > 0.0 { (self.unit)(value) } else { "0".into() };
            canvas.text_right(Rect { y, ..area }, label.fg(Ink::Dim));
            canvas.put(rule.x, y, '┤', Ink::Faint);
        }
    }

    fn time_axis(&self, canvas: &mut Canvas, area: Rect) {
        let step = time_step(self.length() / Nanos::from((area.width / 9).max(1)));
        for time in (self.span.start.next_multiple_of(step)..self.span.end).step_by(step as usize) {
            let label = match step {
                SECOND.. => format::whole_clock(time),
                _ => format::clock(time).trim_start_matches("00:").to_owned(),
            };
            let mut place = Rect { x: area.x - 1, width: area.width + 2, ..area };
            place.cut_left(cells(self.column(time, usize::from(area.width))));
            canvas.append(&mut place, format!(" {label} ").fg(Ink::Dim));
        }
    }

    fn length(&self) -> Nanos {
        self.span.end.saturating_sub(self.span.start).max(1)
    }

    fn column(&self, time: Nanos, columns: usize) -> usize {
        let share = time.saturating_sub(self.span.start) as f64 / self.length() as f64;
        ((share * columns as f64) as usize).min(columns - 1)
    }

    fn trace(&self, dots: &mut Dots, series: &Series, points: &[(Nanos, f64)], top: f64) {
        // Where points share a column, the highest is the one that matters.
        let mut peaks: Vec<(usize, usize)> = Vec::new();
        let start = self.point_length.zip(points.first());
        let start = start.map(|(length, &(time, value))| (time.saturating_sub(length), value));
        for &(time, value) in start.iter().chain(points) {
            let (x, y) = (self.column(time, dots.width()), dots.level(value / top));
            match peaks.last_mut() {
                Some(last) if last.0 == x => last.1 = last.1.max(y),
                _ => peaks.push((x, y)),
            }
        }
        let Some(&(mut from)) = peaks.first() else { return };
        let mut previous = from.1;
        // For each row of cells, from the lowest: an area takes on the alarms that it rises past.
        let rows = dots.level(1.0) / 4 + 1;
        let ink = |row: usize| match (row as f64 + 0.5) / rows as f64 * top {
            value if series.is_area() && self.has_alarms => series.ink.or_alarm(value),
            _ => series.ink,
        };
        let inks: Vec<_> = (0..rows).map(ink).collect();
        for to in peaks {
            for x in (from.0 + 1).min(to.0)..=to.0 {
                let progress = (x - from.0) as f64 / (to.0 - from.0).max(1) as f64;
                let y = (from.1 as f64 + progress * (to.1 as f64 - from.1 as f64)).round() as usize;
                let edge = y.min(previous + 1)..y.max(previous.saturating_sub(1)) + 1;
                let is_drawn = |&level: &usize| match series.stroke {
                    Stroke::Solid => edge.contains(&level),
                    Stroke::Dotted => edge.contains(&level) && (x + level).is_multiple_of(2),
                    Stroke::Hatched => level == y || (level < y && level.is_multiple_of(2)),
                    Stroke::Filled => level <= y,
                };
                (0..edge.end)
                    .filter(is_drawn)
                    .for_each(|level| dots.set(x, level, inks[level / 4]));
                previous = y;
            }
            from = to;
        }
    }
}

/// The next round number, so that an axis moves seldom and its middle is round too.
pub fn round_up(value: f64) -> f64 {
    let value = if value > 0.0 && value.is_finite() { value } else { 1.0 };
    let decade = 10f64.powf(value.log10().floor());
    let tops = [1.0, if decade >= 100.0 { 1.5 } else { 1.0 }, 2.0, 3.0, 4.0, 6.0, 8.0]
        .map(|factor| factor * decade);
    tops.into_iter().find(|&top| top >= value).unwrap_or(10.0 * decade)
}

/// The first round length of time that is at least `least`.
fn time_step(least: Nanos) -> Nanos {
    let millis = [1, 2, 5, 10, 20, 50, 100, 200, 500].map(|count| count * MILLISECOND);
    let seconds = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].map(|count| count * SECOND);
    let round = millis.into_iter().chain(seconds).find(|&step| step >= least);
    round.unwrap_or_else(|| least.next_multiple_of(3600 * SECOND))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_end_on_round_numbers() {
        let values = [0.0, 0.07, 1.0, 410.0, 8001.0, f64::NAN];
        assert_eq!(values.map(round_up), [1.0, 0.08, 1.0, 600.0, 10_000.0, 1.0]);
        assert_eq!([0, 7 * SECOND].map(time_step), [MILLISECOND, 10 * SECOND]);
    }
}
