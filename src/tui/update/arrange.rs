//! Sorting, zooming and the like.

use super::{Update, cycle};
use crate::live::RequestSort;
use crate::tui::action::Arrange;
use crate::tui::state::{View, WorkerSort};

/// In the order of their columns.
const REQUEST_SORTS: [RequestSort; 8] = [
    RequestSort::Worker,
    RequestSort::Arrival,
    RequestSort::Input,
    RequestSort::Cached,
    RequestSort::Output,
    RequestSort::Preemptions,
    RequestSort::Ttft,
    RequestSort::Latency,
];

impl Update<'_> {
    pub(super) fn arrange(&mut self, arrange: Arrange) {
        let Some(side) = self.snapshot.side() else { return };
        let state = &mut *self.state;
        match arrange {
            Arrange::NextSort => self.shift_sort(true),
            Arrange::Reverse if state.view == View::Requests => {
                let sort = state.requests.sort;
                self.arrange(Arrange::SortRequests(sort));
            }
            Arrange::Reverse => state.workers.reversed ^= true,
            Arrange::SortWorkers(sort) => {
                state.workers.reversed = sort == state.workers.sort && !state.workers.reversed;
                state.workers.sort = sort;
            }
            Arrange::SortRequests(sort) => {
                state.requests.reversed = sort == state.requests.sort && !state.requests.reversed;
                state.requests.sort = sort;
                (state.request, state.requests.row, state.inspector) = (None, 0, None);
            }
            Arrange::HeatMap => state.workers.heat_map = Some(!state.workers.shows_heat_map(side)),
            Arrange::WholeRun => {
                (state.whole_run, state.schedule.cursor) = (!state.whole_run, None)
            }
            Arrange::AllEvents => {
                state.log.shows_routine = Some(!state.shows_routine(side));
                state.log.scroll = 0;
            }
            Arrange::OlderEvents => {
                let oldest = side.log.total.saturating_sub(state.regions.log.height.into());
                state.log.scroll = (state.log.scroll + 1).min(oldest);
            }
            Arrange::NewerEvents => state.log.scroll = state.log.scroll.saturating_sub(1),
            Arrange::OtherSide => state.side = (state.side + 1) % self.snapshot.sides.len(),
        }
    }

    pub(super) fn shift_sort(&mut self, forwards: bool) {
        self.arrange(if self.state.view == View::Requests {
            Arrange::SortRequests(cycle(&REQUEST_SORTS, self.state.requests.sort, forwards))
        } else {
            let mut sorts = WorkerSort::ALL.to_vec();
            sorts.retain(|sort| self.snapshot.side().is_none_or(|side| sort.is_in(side)));
            Arrange::SortWorkers(cycle(&sorts, self.state.workers.sort, forwards))
        });
    }
}
