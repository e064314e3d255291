//! What keys do in the Schedule view.

use super::Update;
use crate::live::schedule::{Body, Column, Schedule};
use crate::live::{Command, Side};
use crate::router::Place;
use crate::tui::action::{Move, Scale};
use crate::tui::state::View;

/// One can zoom out this far even while all of the run so far fits.
const ALWAYS_WITHIN_REACH: i8 = 6;

impl Update<'_> {
    pub(super) fn rescale(&mut self, scale: Scale) {
        let shown = self.snapshot.side().and_then(|side| side.schedule.as_deref());
        let state = &mut *self.state;
        if state.view != View::Schedule || state.inspector.is_some() {
            state.show(View::Schedule);
        }
        let query = &mut state.schedule;
        if let Some(shown) = shown.filter(|_| state.whole_run) {
            query.zoom = shown.zoom;
        }
        let widest = shown.map_or(0, |shown| shown.whole_zoom).max(ALWAYS_WITHIN_REACH);
        match scale {
            Scale::In => query.zoom = (query.zoom - 1).max(query.closest_zoom()),
            Scale::Out => query.zoom = (query.zoom + 1).min(widest.max(query.zoom)),
            Scale::Time if query.all_workers => {
                return state
                    .say("Workers do not share their passes, so here width is always time.");
            }
            Scale::Time => (query.by_time, query.zoom) = (!query.by_time, 0),
            Scale::Workers => query.all_workers ^= true,
        }
        query.cursor = None;
        state.whole_run &= !matches!(scale, Scale::In | Scale::Out);
    }

    pub(super) fn move_in_schedule(&mut self, side: &Side, direction: Move) {
        let Some(schedule) = side.schedule.as_deref() else { return };
        let state = &mut *self.state;
        match (&schedule.body, direction) {
            (Body::Reading(_), _) => {}
            (_, Move::Left | Move::Right) => self.move_across(schedule, direction == Move::Right),
            (Body::Requests(table), Move::Up) => state.request = table.neighbours[0],
            (Body::Requests(table), Move::Down) => state.request = table.neighbours[1],
            (Body::Requests(table), Move::First | Move::PageUp) => {
                state.request = table.rows.first().map(|row| row.request);
            }
            (Body::Requests(table), _) => state.request = table.rows.last().map(|row| row.request),
            (Body::Workers(fleet), Move::Up | Move::Down) => {
                let at = (state.worker, state.schedule.rank);
                let row = fleet.lanes.partition_point(|it| (it.place.worker, it.place.rank) < at);
                if let Some(lane) = fleet.lanes.get(direction.from(row, fleet.lanes.len(), 1)) {
                    (state.worker, state.schedule.rank) = (lane.place.worker, lane.place.rank);
                }
            }
            (Body::Workers(_), _) => {
                let worker =
                    direction.from(state.worker as usize, side.workers.len(), state.regions.page);
                (state.worker, state.schedule.rank) = (worker as u32, 0);
            }
        }
    }

    /// To the pass before or after. Past the latest, the selection follows the run again.
    fn move_across(&mut self, schedule: &Schedule, forwards: bool) {
        let stops: Vec<u64> = match &schedule.body {
            Body::Requests(table) => {
                let number = |column: &Column| column.pass.as_ref().map(|pass| pass.number);
                let mut passes: Vec<_> =
                    (schedule.first..).zip(table.columns.iter().map(number)).collect();
                passes.dedup_by_key(|(_, number)| *number);
                passes.into_iter().filter_map(|(column, number)| number.map(|_| column)).collect()
            }
            Body::Workers(fleet) => (schedule.first..)
                .take(fleet.lanes.first().map_or(0, |it| it.loads.len()))
                .collect(),
            Body::Reading(_) => return,
        };
        let Some(&latest) = stops.last() else { return };
        let at = self.state.schedule.cursor.unwrap_or(latest);
        let next = match forwards {
            true => stops.iter().find(|&&column| column > at && column < latest),
            false => stops.iter().rfind(|&&column| column < at).or(stops.first()),
        };
        self.select_column(next.copied());
    }

    /// A click on the selected row goes down into it.
    pub(super) fn select_rank(&mut self, place: Place) {
        let state = &mut *self.state;
        if (state.worker, state.schedule.rank) == (place.worker, place.rank) {
            return self.rescale(Scale::Workers);
        }
        (state.worker, state.schedule.rank) = (place.worker, place.rank);
    }

    /// The picture must hold still under a cursor.
    pub(super) fn select_column(&mut self, column: Option<u64>) {
        self.state.schedule.cursor = column;
        if column.is_some() && !self.snapshot.playback.paused {
            self.send(Command::Pause);
        }
    }

    /// Goes to the selected column's moment, or else down into the selected row.
    pub(super) fn inspect_in_schedule(&mut self, side: &Side) {
        let Some(schedule) = side.schedule.as_deref() else { return };
        match (&schedule.body, self.state.schedule.cursor.take()) {
            (Body::Requests(table), Some(_)) if let Some((pass, _)) = &table.selected => {
                self.send(Command::Seek(pass.formed));
            }
            (Body::Requests(table), _) => {
                let request = self.state.request.or(table.rows.last().map(|row| row.request));
                (self.state.request, self.state.inspector) = (request, request.map(|_| 0));
            }
            (Body::Workers(_), Some(column)) => {
                self.send(Command::Seek(column * schedule.grid.step))
            }
            (Body::Workers(_), None) => self.rescale(Scale::Workers),
            (Body::Reading(_), _) => {}
        }
    }
}
