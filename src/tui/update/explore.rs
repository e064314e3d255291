//! The time cursor, the choice of the large chart, and enlarging and hiding panels.

use super::Update;
use crate::base::time::Nanos;
use crate::live::Command;
use crate::tui::action::{Action, Explore, Move};
use crate::tui::state::View;
use crate::tui::view::{CHARTS_PANEL, chart_count};
use crate::tui::widget::Shown;

/// The points that a page key moves the cursor by.
const PAGE: usize = 10;

impl Update<'_> {
    pub(super) fn explore(&mut self, explore: Explore) {
        let state = &mut *self.state;
        match explore {
            Explore::ToggleCursor if state.cursor.is_some() => state.cursor = None,
            Explore::ToggleCursor => {
                self.show_charts();
                self.place_cursor(Nanos::MAX);
            }
            Explore::ClickChart(time) => {
                let before = state.cursor;
                self.place_cursor(time);
                if self.state.cursor == before {
                    self.go_to_cursor();
                }
            }
            Explore::DragCursor(time) => self.place_cursor(time),
            Explore::NextChart => {
                self.show_charts();
                self.shift_chart(1);
            }
            Explore::MainChart(place) => state.main_chart = place,
            Explore::EnlargeNext => {
                let all = state.regions.panels.iter().filter(|(_, shown)| *shown != Shown::Hidden);
                let mut names = all.map(|&(name, _)| name);
                state.panels.enlarged = match state.panels.enlarged {
                    Some(now) => names.skip_while(|&name| name != now).nth(1),
                    None => names.next(),
                };
            }
            Explore::Enlarge(name) => {
                state.panels.hidden.retain(|&hidden| hidden != name);
                state.panels.enlarged = (state.panels.enlarged != Some(name)).then_some(name);
            }
            Explore::Hide(name) => {
                let hidden = &mut state.panels.hidden;
                match hidden.iter().position(|&hidden| hidden == name) {
                    Some(place) => _ = hidden.remove(place),
                    None => hidden.push(name),
                }
                state.panels.enlarged = None;
            }
        }
    }

    /// Says whether the cursor took the action. It has the arrows while it can be seen.
    pub(super) fn offer_to_cursor(&mut self, action: Action) -> bool {
        let (Some(cursor), Some(side)) = (self.state.cursor, self.snapshot.side()) else {
            return false;
        };
        if !self.state.regions.shows(CHARTS_PANEL) {
            self.state.cursor = None;
            return false;
        }
        match action {
            Action::Back => self.state.cursor = None,
            Action::Inspect => self.go_to_cursor(),
            Action::Move(Move::Up) => self.shift_chart(-1),
            Action::Move(Move::Down) => self.shift_chart(1),
            Action::Move(direction) => {
                let (points, place) = (&side.chart.points, side.chart.nearest(cursor).unwrap_or(0));
                let along = match direction {
                    Move::Left => Move::Up,
                    Move::Right => Move::Down,
                    other => other,
                };
                // Past the left edge of the recent past lies the rest of the run.
                self.state.whole_run |= place == 0 && along == Move::Up && side.chart.from > 0;
                self.state.cursor =
                    points.get(along.from(place, points.len(), PAGE)).map(|point| point.at);
            }
            _ => return false,
        }
        true
    }

    fn place_cursor(&mut self, time: Nanos) {
        let chart = self.snapshot.side().map(|side| &side.chart);
        self.state.cursor = chart.and_then(|chart| Some(chart.points[chart.nearest(time)?].at));
        if self.state.cursor.is_none() {
            self.state.say("The charts are empty so far.");
        }
    }

    fn go_to_cursor(&mut self) {
        let Some(cursor) = self.state.cursor.take() else { return };
        let chart = self.snapshot.side().map(|side| &side.chart);
        let shown = chart.and_then(|chart| Some(chart.points[chart.nearest(cursor)?].at));
        self.send(Command::Seek(shown.unwrap_or(cursor)));
    }

    fn shift_chart(&mut self, by: isize) {
        let count = chart_count(self.snapshot);
        self.state.main_chart =
            (self.state.main_chart % count + count).saturating_add_signed(by) % count;
    }

    /// Where the charts are not on screen, they get all of it.
    fn show_charts(&mut self) {
        let state = &mut *self.state;
        if !state.regions.shows(CHARTS_PANEL) {
            if !state.regions.panels.iter().any(|&(name, _)| name == CHARTS_PANEL) {
                state.show(if self.snapshot.sides.len() > 1 {
                    View::Compare
                } else {
                    View::Cluster
                });
            }
            self.explore(Explore::Enlarge(CHARTS_PANEL));
        }
    }
}
