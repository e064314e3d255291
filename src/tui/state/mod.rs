//! What the user has chosen to look at. All else on screen comes from the snapshot.

mod dialog;
mod scenario_keys;
mod schedule;
mod what_if;
mod workers;

use std::ops::Range;

pub use self::dialog::{Choice, Entry, Menu, MenuKind, Overlay, Prompt, Question};
pub use self::scenario_keys::ScenarioKey;
pub use self::schedule::ScheduleLayout;
pub use self::what_if::Setting;
pub use self::workers::{WorkerList, WorkerSort, is_serving};
use super::widget::Regions;
use super::widget::rect::cells;
use crate::base::time::Nanos;
use crate::cluster::Resident;
use crate::event::{Role, Stage};
use crate::live::schedule::{Body, ScheduleQuery};
use crate::live::{
    Focus, LogQuery, RequestPage, RequestQuery, RequestSort, RouterDetail, Side, Snapshot,
    WorkerDetail,
};
pub use crate::scenario::View;
use crate::workload::RequestId;

impl View {
    /// In the order of their tabs.
    pub(super) fn available(snapshot: &Snapshot) -> Vec<Self> {
        if snapshot.real().is_some() {
            return vec![Self::Cluster, Self::Worker];
        }
        let compare = (snapshot.sides.len() > 1).then_some(Self::Compare);
        let always = [Self::Cluster, Self::Worker, Self::Requests, Self::Router, Self::Report];
        always.into_iter().chain(compare).chain([Self::Schedule]).collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct State {
    pub view: View,
    /// The views that `enter` came down from, for `esc` to go back to.
    pub trail: Vec<View>,
    pub side: usize,
    pub worker: u32,
    pub request: Option<RequestId>,
    /// The inspector is open, on this line.
    pub inspector: Option<usize>,
    pub workers: WorkerList,
    pub requests: RequestList,
    pub decisions: DecisionList,
    pub log: Log,
    pub schedule: ScheduleQuery,
    /// Of the Report and Compare views.
    pub scroll: usize,
    pub whole_run: bool,
    /// The time that every chart reads out, in place of its latest.
    pub cursor: Option<Nanos>,
    /// The place of the large chart in their list.
    pub main_chart: usize,
    pub panels: Panels,
    /// The what-ifs that have been written to a file, in words.
    pub saved: Vec<String>,
    pub overlay: Option<Overlay>,
    pub message: Option<Message>,
    /// The text of the banner that `esc` put away.
    pub dismissed: Option<String>,
    /// From the last frame.
    pub regions: Regions,
    pub seen: Seen,
}

/// The cursor follows the selected request; with none selected, it stays on its row.
#[derive(Clone, Debug, Default)]
pub struct RequestList {
    pub row: usize,
    pub sort: RequestSort,
    pub reversed: bool,
    pub filter: String,
}

#[derive(Clone, Debug, Default)]
pub struct DecisionList {
    pub row: usize,
    /// Which of a disaggregated request's two decisions is selected.
    pub role: Option<Role>,
}

#[derive(Clone, Debug, Default)]
pub struct Log {
    /// Lines back from the newest.
    pub scroll: usize,
    /// The user's choice, if they made one.
    pub shows_routine: Option<bool>,
    /// The last move was a step, so every line matters.
    pub stepping: bool,
    pub filter: String,
}

/// By name, so that a panel which two views have is hidden in both.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Panels {
    pub hidden: Vec<&'static str>,
    pub enlarged: Option<&'static str>,
}

/// A line that goes away by itself.
#[derive(Clone, Debug)]
pub struct Message {
    pub text: String,
    pub is_error: bool,
    pub ticks_left: u32,
}

/// What of earlier snapshots has been acted on.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub cue: Option<u64>,
    pub notice: Option<u64>,
    pub sides: usize,
    /// The request that the latest stop selected, if the user had not.
    pub stopped_on: Option<RequestId>,
}

impl State {
    pub fn say(&mut self, text: impl Into<String>) {
        self.message = Some(Message { text: text.into(), is_error: false, ticks_left: 8 });
    }

    pub fn complain(&mut self, text: impl ToString) {
        self.message = Some(Message { text: text.to_string(), is_error: true, ticks_left: 16 });
    }

    pub fn deselect(&mut self) {
        (self.request, self.decisions.role, self.requests.row, self.decisions.row) =
            (None, None, 0, 0);
    }

    /// What the next snapshot should hold detail for.
    pub fn focus(&self, snapshot: &Snapshot) -> Focus {
        let RequestList { row, sort, reversed, filter } = self.requests.clone();
        Focus {
            view: self.view,
            side: self.side,
            worker: self.worker,
            request: self.request,
            role: self.decisions.role,
            inspecting: self.inspector.is_some(),
            whole_run: self.whole_run || self.view == View::Report,
            schedule: match self.view {
                View::Schedule => ScheduleQuery {
                    width: ScheduleLayout::new(self.regions.screen.width).plot,
                    height: cells(self.regions.page),
                    ..self.schedule
                },
                _ => ScheduleQuery::default(),
            },
            log: LogQuery {
                rows: self.log.scroll..self.log.scroll + self.screenful(),
                notable_only: !snapshot.side().is_none_or(|side| self.shows_routine(side)),
                worker: (self.view == View::Worker).then_some(self.worker),
                filter: self.log.filter.clone(),
            },
            requests: RequestQuery { rows: self.rows_around(row), sort, reversed, filter },
            decisions: self.rows_around(self.decisions.row),
        }
    }

    /// Steps are then by that worker's passes.
    pub fn shows_one_worker(&self) -> bool {
        self.view == View::Worker || (self.view == View::Schedule && !self.schedule.all_workers)
    }

    fn screenful(&self) -> usize {
        self.regions.page.max(self.regions.log.height.into()).max(40)
    }

    fn rows_around(&self, row: usize) -> Range<usize> {
        row.saturating_sub(self.screenful())..row + self.screenful() + 1
    }

    /// Unless the user chose, routine events are hidden once anything notable has happened.
    pub fn shows_routine(&self, side: &Side) -> bool {
        let notable =
            side.totals.preemptions + side.totals.misses + side.tally.rejected + side.tally.failed;
        let is_close_look = self.log.stepping || !self.log.filter.is_empty();
        self.log.shows_routine.unwrap_or(notable == 0 || is_close_look || self.view == View::Worker)
    }

    /// The cursor's place in the whole list.
    pub fn request_row(&self, page: &RequestPage) -> usize {
        let on_page = page.rows.iter().position(|row| Some(row.record.id) == self.request);
        let found = on_page.map(|row| page.first + row).or(self.request.and(page.selected));
        found.unwrap_or(self.requests.row).min(page.total.saturating_sub(1))
    }

    /// The cursor's place among the decisions, counted from the newest.
    pub fn decision_row(&self, router: &RouterDetail) -> usize {
        let found = router.decisions.iter().position(|row| {
            Some(row.request) == self.request && self.decisions.role.is_none_or(|r| r == row.role)
        });
        let row = found.map_or(self.decisions.row, |row| router.first + row);
        row.min(router.total.saturating_sub(1))
    }

    /// The request under the cursor, or else the one selected elsewhere.
    pub fn pointed_request(&self, side: &Side) -> Option<RequestId> {
        let pointed = match self.view {
            _ if self.inspector.is_some() => None,
            View::Requests => side.requests.as_ref().and_then(|page| {
                Some(page.rows.get(self.request_row(page).checked_sub(page.first)?)?.record.id)
            }),
            View::Router => side.router.as_ref().and_then(|r| Some(r.shown.as_ref()?.0.request)),
            _ => None,
        };
        pointed.or(self.request)
    }
}

/// A worker's requests as its view lists them, each with its rank: the queued ones last.
pub fn residents(worker: &WorkerDetail) -> impl Iterator<Item = (usize, &Resident)> {
    let all = || {
        let ranks = worker.ranks.iter().enumerate();
        ranks.flat_map(|(index, rank)| rank.requests.iter().map(move |resident| (index, resident)))
    };
    all().filter(|(_, it)| !is_queued(it)).chain(all().filter(|(_, it)| is_queued(it)))
}

pub fn is_queued(resident: &Resident) -> bool {
    match resident.stage {
        Stage::Waiting | Stage::Preempted => true,
        stage => stage == Stage::Retry && resident.blocks == 0,
    }
}

/// The id by which a breakpoint or a scenario event names a request.
pub fn label(side: &Side, id: RequestId) -> String {
    let inspected = side.inspection.iter().map(|inspection| &inspection.row);
    let mut rows = inspected.chain(side.requests.iter().flat_map(|page| &page.rows));
    let mut decisions = side.router.iter().flat_map(|router| &router.decisions);
    (rows.find(|row| row.record.id == id).map(|row| row.record.label()))
        .or_else(|| decisions.find(|row| row.request == id).map(|row| row.label.clone()))
        .or_else(|| match &side.schedule.as_ref()?.body {
            Body::Requests(table) => {
                Some(table.rows.iter().find(|row| row.request == id)?.label.clone())
            }
            _ => None,
        })
        .or_else(|| side.worker.as_ref().map(|worker| worker.label(id)))
        .unwrap_or_else(|| id.label(None))
}
