//! Moving the selection, going down into it, and coming back.

use super::Update;
use crate::live::{Command, Inspection, Side};
use crate::tui::action::{Arrange, Move, Select};
use crate::tui::state::{self, View};
use crate::tui::view::{EVENTS_PANEL, banner};

impl Move {
    /// Where it leads from `place` in a list of `total`.
    pub fn from(self, place: usize, total: usize, page: usize) -> usize {
        let moved = match self {
            Self::Up => place.saturating_sub(1),
            Self::Down => place + 1,
            Self::PageUp => place.saturating_sub(page.max(1)),
            Self::PageDown => place + page.max(1),
            Self::First => 0,
            Self::Last => total,
            Self::Left | Self::Right => place,
        };
        moved.min(total.saturating_sub(1))
    }
}

impl Update<'_> {
    pub(super) fn move_cursor(&mut self, direction: Move) {
        let Some(side) = self.snapshot.side() else { return };
        let state = &mut *self.state;
        let page = state.regions.page;
        if let Some(line) = &mut state.inspector {
            let lines = side.inspection.as_ref().map_or(0, |i| i.phases.len() + i.moments.len());
            *line = direction.from(*line, lines, page);
            return;
        }
        let is_sideways = matches!(direction, Move::Left | Move::Right);
        match state.view {
            _ if state.panels.enlarged == Some(EVENTS_PANEL) => {
                let (total, rows) = (side.log.total, usize::from(state.regions.log.height));
                let oldest = total.saturating_sub(rows);
                state.log.scroll = oldest
                    - direction.from(oldest.saturating_sub(state.log.scroll), oldest + 1, rows);
            }
            View::Cluster if state.regions.grid_columns > 0 => self.move_in_grid(side, direction),
            View::Cluster | View::Requests if is_sideways => {
                self.shift_sort(direction == Move::Right);
            }
            View::Cluster => {
                let order = state.workers.order(side);
                let place = order.iter().position(|worker| worker.id == state.worker).unwrap_or(0);
                let next = order.get(direction.from(place, order.len(), page));
                state.worker = next.map_or(0, |worker| worker.id);
            }
            View::Worker if is_sideways => self.move_in_grid(side, direction),
            View::Worker => self.move_among_residents(side, direction),
            View::Requests => self.move_among_requests(side, direction),
            View::Router => self.move_among_decisions(side, direction),
            View::Schedule => self.move_in_schedule(side, direction),
            View::Compare if is_sideways => self.arrange(Arrange::OtherSide),
            View::Report | View::Compare => {
                state.scroll = direction.from(state.scroll, state.regions.most_scroll + 1, page);
            }
        }
    }

    fn move_in_grid(&mut self, side: &Side, direction: Move) {
        let along = match direction {
            Move::Left => Move::Up,
            Move::Right => Move::Down,
            Move::Up => Move::PageUp,
            Move::Down => Move::PageDown,
            other => other,
        };
        let ids: Vec<_> = side.present_workers().map(|worker| worker.id).collect();
        let place = ids.partition_point(|&id| id < self.state.worker);
        let next = ids.get(along.from(place, ids.len(), self.state.regions.grid_columns));
        self.state.worker = next.copied().unwrap_or(self.state.worker);
    }

    fn move_among_residents(&mut self, side: &Side, direction: Move) {
        let residents = side.worker.iter().flat_map(state::residents);
        let ids: Vec<_> = residents.map(|(_, resident)| resident.id).collect();
        let next = match ids.iter().position(|&id| Some(id) == self.state.request) {
            None if direction == Move::Down => 0,
            place => direction.from(place.unwrap_or(0), ids.len(), self.state.regions.page),
        };
        self.state.request = ids.get(next).copied();
    }

    fn move_among_requests(&mut self, side: &Side, direction: Move) {
        let Some(page) = &side.requests else { return };
        let state = &mut *self.state;
        let row = direction.from(state.request_row(page), page.total, state.regions.page);
        let on_page = row.checked_sub(page.first).and_then(|row| page.rows.get(row));
        state.requests.row = row;
        state.request = on_page.map(|row| row.record.id);
    }

    fn move_among_decisions(&mut self, side: &Side, direction: Move) {
        let Some(router) = &side.router else { return };
        let state = &mut *self.state;
        let row = direction.from(state.decision_row(router), router.total, state.regions.page);
        let on_page = row.checked_sub(router.first).and_then(|row| router.decisions.get(row));
        // At the top, it follows the newest again.
        let chosen = on_page.filter(|_| row > 0);
        state.decisions.row = row;
        state.decisions.role = chosen.map(|decision| decision.role);
        state.request = chosen.map(|decision| decision.request);
    }

    pub(super) fn select(&mut self, thing: Select) {
        let state = &mut *self.state;
        let selection =
            |s: &state::State| (s.side, s.worker, s.request, s.decisions.role, s.inspector);
        let before = selection(state);
        state.decisions.role = None;
        match thing {
            Select::Worker { side, id } => (state.side, state.worker) = (side, id),
            Select::Request(id) => state.request = Some(id),
            Select::Decision(id, role) => {
                (state.request, state.decisions.role) = (Some(id), Some(role));
            }
            Select::Rank(place) => return self.select_rank(place),
            Select::Column(column) => return self.select_column(Some(column)),
            Select::Line(line) => state.inspector = Some(line),
        }
        if selection(state) == before {
            match thing {
                Select::Worker { .. } => self.descend_to(View::Worker),
                Select::Request(_) | Select::Decision(..) => state.inspector = Some(0),
                Select::Line(_) | Select::Rank(_) | Select::Column(_) => self.inspect(),
            }
        }
    }

    pub(super) fn inspect(&mut self) {
        let Some(side) = self.snapshot.side() else { return };
        match (self.state.inspector, self.state.view) {
            (Some(line), _) => side.inspection.iter().for_each(|it| self.jump(it, line)),
            (None, View::Cluster | View::Compare) => self.descend_to(View::Worker),
            (None, View::Schedule) => self.inspect_in_schedule(side),
            (None, View::Report) => self.descend_to(View::Requests),
            (None, View::Worker | View::Requests | View::Router) => {
                let first = side.worker.iter().flat_map(state::residents).next();
                let request = self.state.pointed_request(side).or(first.map(|(_, it)| it.id));
                self.state.request = request;
                self.state.inspector = request.map(|_| 0);
            }
        }
    }

    /// Goes to the time of an inspector's line, and to the worker that had the request then.
    fn jump(&mut self, inspection: &Inspection, line: usize) {
        let phases = inspection.phases.iter().map(|(_, at)| *at);
        let mut times = phases.chain(inspection.moments.iter().map(|moment| moment.at));
        let Some(at) = times.nth(line) else { return };
        let so_far = inspection.moments.iter().filter(|moment| moment.at <= at);
        let worker = so_far.filter_map(|moment| moment.worker).next_back();
        self.send(match inspection.phases.get(line) {
            Some((part, _)) => Command::SeekPhase(inspection.row.record.id, part.phase, at),
            None => Command::Seek(at),
        });
        self.state.inspector = None;
        self.state.worker = worker.unwrap_or(self.state.worker);
        self.descend_to(if worker.is_some() { View::Worker } else { View::Router });
    }

    fn descend_to(&mut self, view: View) {
        if view != self.state.view {
            self.state.trail.retain(|&earlier| earlier != view);
            self.state.trail.push(std::mem::replace(&mut self.state.view, view));
            (self.state.log.scroll, self.state.panels.enlarged) = (0, None);
        }
    }

    /// What `esc` does: it closes, clears or leaves the innermost thing.
    pub(super) fn back(&mut self) {
        let state = &mut *self.state;
        let filter = match state.view {
            View::Requests => &mut state.requests.filter,
            _ => &mut state.log.filter,
        };
        if self.snapshot.playback.searching {
            self.send(Command::Pause);
        } else if state.inspector.is_some() {
            state.inspector = None;
        } else if state.view == View::Schedule && state.schedule.cursor.is_some() {
            state.schedule.cursor = None;
        } else if state.panels.enlarged.is_some() {
            state.panels.enlarged = None;
        } else if !filter.is_empty() {
            filter.clear();
        } else if let Some(view) = state.trail.pop() {
            state.view = view;
        } else if state.request.is_some() {
            state.deselect();
        } else if state.view != View::Cluster {
            state.show(View::Cluster);
        } else if let Some(banner) = banner::current(state, self.snapshot) {
            state.dismissed = Some(banner.text);
        }
    }
}
