//! Makes one side of a snapshot from a run, with detail only for what is in focus.

mod figures;
mod filter;
mod inspect;
mod requests;
mod router;
mod throttle;

use std::sync::Arc;

pub use self::figures::report;
pub use self::inspect::worst_pass;
use self::router::Decisions;
use self::throttle::{Moment, Throttled};
use super::blocks::BlockTables;
use super::history::{Entry, kv_in_service};
use super::run::Run;
use super::schedule::{Reader, Schedule};
use super::{
    Changes, Focus, Headline, Inspection, LogLine, LogPage, LogQuery, RequestPage, RequestQuery,
    Side, Totals, Transfer, Variant, WorkerDetail,
};
use crate::base::time::Nanos;
use crate::cluster::{RankStatus, Resident, Simulation, WorkerStatus};
use crate::report::{Baseline, Report};
use crate::router::Place;
use crate::scenario::View;
use crate::workload::RequestId;

/// What is remembered from frame to frame. An edit makes all of it stale.
#[derive(Clone, Debug, Default)]
pub struct Details {
    pub before_step: Option<BeforeStep>,
    headline: Throttled<(), Headline>,
    ended: figures::Ended,
    baseline: Option<Arc<Baseline>>,
    report: Throttled<Option<Nanos>, Arc<Report>>,
    requests: Throttled<(RequestQuery, Option<RequestId>), Arc<RequestPage>>,
    inspection: Throttled<RequestId, Option<Arc<Inspection>>>,
    decisions: Decisions,
    pub reader: Reader,
    schedule: Throttled<Focus, Option<Arc<Schedule>>>,
}

/// Enough of a run to tell later what has changed.
#[derive(Clone, Debug)]
pub struct BeforeStep {
    workers: Vec<WorkerStatus>,
    worker: u32,
    residents: Vec<Resident>,
    entries_written: u64,
}

/// What to show of one side.
pub struct Wanted<'a> {
    pub name: String,
    pub variant: &'a Variant,
    pub focus: &'a Focus,
    pub is_focused: bool,
    pub compared_since: Option<Nanos>,
    pub moving: bool,
}

impl Details {
    pub fn side(&mut self, run: &Run, wanted: &Wanted<'_>) -> Side {
        let (simulation, history, focus) = (run.simulation(), &run.state.history, wanted.focus);
        let now = Moment { position: run.position(), moving: wanted.moving && !run.is_over() };
        let shows = |view| wanted.is_focused && focus.view == view;
        let workers: Vec<_> = simulation.workers().collect();
        let worker = shows(View::Worker).then(|| worker_detail(simulation, focus));
        let transfer = |status: crate::cluster::TransferStatus| Transfer {
            label: simulation.label(status.request),
            status,
        };
        let before = self.before_step.as_ref();
        Side {
            name: wanted.name.clone(),
            settings: wanted.variant.subject.settings.clone(),
            overrides: wanted.variant.overrides.clone(),
            setup: Arc::clone(simulation.setup()),
            edits: run.inputs.edits.clone(),
            groups: simulation.groups().to_vec(),
            speedup: simulation.speedup(),
            concurrency: simulation.concurrency(),
            position: now.position,
            passes: simulation.passes(),
            stall: run.state.stall.as_ref().map(ToString::to_string),
            tally: simulation.tally(),
            totals: totals(run, &workers),
            headline: self.headline.get((), now, || figures::headline(run, &mut self.ended)),
            history: history.workers.clone(),
            chart: history.chart(simulation, focus.whole_run),
            transfers: simulation.transfers().into_iter().map(transfer).collect(),
            tiers: simulation.tiers(),
            log: log_page(run, &focus.log, before.map_or(u64::MAX, |was| was.entries_written)),
            changes: before.map(|was| was.changes(&workers, worker.as_ref())).unwrap_or_default(),
            requests: shows(View::Requests).then(|| self.requests(run, focus, now)),
            router: shows(View::Router).then(|| self.decisions.detail(run, focus, now)),
            schedule: shows(View::Schedule).then(|| self.schedule(run, focus, now)).flatten(),
            blocks: (shows(View::Worker) || shows(View::Schedule))
                .then(|| block_tables(run, focus, worker.as_ref()))
                .flatten(),
            inspection: (focus.request.filter(|_| wanted.is_focused && focus.inspecting))
                .and_then(|id| self.inspection(run, id, now)),
            report: match focus.view {
                View::Compare => Some(self.report(run, wanted.compared_since, now)),
                _ => shows(View::Report).then(|| self.report(run, None, now)),
            },
            workers,
            worker,
            real: None,
        }
    }

    fn requests(&mut self, run: &Run, focus: &Focus, now: Moment) -> Arc<RequestPage> {
        self.requests.get((focus.requests.clone(), focus.request), now, || {
            let (page, work) = requests::page(run, &focus.requests, focus.request);
            (Arc::new(page), work)
        })
    }

    fn schedule(&mut self, run: &Run, focus: &Focus, now: Moment) -> Option<Arc<Schedule>> {
        let picture = || self.reader.picture(run, focus);
        if run.tape.is_some() {
            self.schedule.get(focus.clone(), now, picture)
        } else {
            picture().0
        }
    }

    fn inspection(&mut self, run: &Run, id: RequestId, now: Moment) -> Option<Arc<Inspection>> {
        self.inspection.get(id, now, || match inspect::inspect(run, id) {
            Some((inspection, work)) => (Some(Arc::new(inspection)), work),
            None => (None, 0),
        })
    }

    /// `since` is a time that the run has reached.
    fn report(&mut self, run: &Run, since: Option<Nanos>, now: Moment) -> Arc<Report> {
        if self.baseline.as_ref().map(|baseline| baseline.at) != since {
            self.baseline = since.map(|time| Arc::new(run.baseline(time)));
        }
        let work = 3 * run.recorder.records().len() as u64;
        self.report.get(since, now, || (Arc::new(report(run, self.baseline.as_deref())), work))
    }
}

impl BeforeStep {
    pub fn new(run: &Run, worker: u32) -> Self {
        let simulation = run.simulation();
        let ranks = simulation.ranks(worker, None);
        let mut residents: Vec<_> = ranks.into_iter().flat_map(|rank| rank.requests).collect();
        residents.sort_unstable_by_key(|resident| resident.id);
        let entries_written = run.state.history.entries_written;
        Self { workers: simulation.workers().collect(), worker, residents, entries_written }
    }

    fn changes(&self, workers: &[WorkerStatus], shown: Option<&WorkerDetail>) -> Changes {
        let visible =
            |at: &WorkerStatus| (at.state, at.queue, at.in_flight, at.kv, at.counters.passes);
        let changed = self.workers.iter().zip(workers).filter(|(a, b)| visible(a) != visible(b));
        let is_new = |now: &&Resident| {
            let was = self.residents.binary_search_by_key(&now.id, |was| was.id);
            !was.is_ok_and(|at| self.residents[at] == **now)
        };
        let ranks = shown.iter().filter(|at| at.id == self.worker).flat_map(|at| &at.ranks);
        Changes {
            workers: changed.map(|(was, _)| *was).collect(),
            requests: ranks
                .flat_map(|rank| &rank.requests)
                .filter(is_new)
                .map(|at| at.id)
                .collect(),
        }
    }
}

/// Those of the rank in the Schedule view, or in the Worker view of the selected request's.
fn block_tables(run: &Run, focus: &Focus, worker: Option<&WorkerDetail>) -> Option<BlockTables> {
    let holds = |rank: &&RankStatus| rank.requests.iter().any(|it| Some(it.id) == focus.request);
    let rank = match worker {
        Some(worker) => worker.ranks.iter().find(holds).map_or(0, |rank| rank.place.rank),
        None => focus.schedule.rank.min(run.simulation().worker(focus.worker)?.ranks.max(1) - 1),
    };
    run.state.places.as_ref()?.tables(run.simulation(), Place { worker: focus.worker, rank })
}

fn worker_detail(simulation: &Simulation, focus: &Focus) -> WorkerDetail {
    let ranks = simulation.ranks(focus.worker, focus.request);
    let mentioned = ranks.iter().flat_map(|rank| {
        let scheduled = rank.pass.scheduled.iter().map(|scheduled| scheduled.request);
        let preempted = rank.pass.preempted.iter().map(|preemption| preemption.victim);
        let blocked = rank.pass.blocked.map(|blocked| blocked.request);
        rank.requests
            .iter()
            .map(|resident| resident.id)
            .chain(scheduled)
            .chain(preempted)
            .chain(blocked)
    });
    let specs = &simulation.workload().requests;
    let mut names: Vec<_> =
        mentioned.filter_map(|id| Some((id, specs.get(id.index())?.name.clone()?))).collect();
    names.sort_unstable_by_key(|(id, _)| *id);
    WorkerDetail { id: focus.worker, ranks, names }
}

fn totals(run: &Run, workers: &[WorkerStatus]) -> Totals {
    let (simulation, history) = (run.simulation(), &run.state.history);
    let itl = run.recorder.gaps().latency();
    let sum = |figure: fn(&WorkerStatus) -> u64| workers.iter().map(figure).sum::<u64>();
    Totals {
        queue: sum(|at| at.queue.into()) + simulation.tally().at_router,
        running: sum(|at| at.running.into()),
        kv: kv_in_service(workers),
        preemptions: sum(|at| at.counters.preemptions),
        prompt_tokens: sum(|at| at.counters.prompt_tokens),
        cached_tokens: sum(|at| at.counters.cached_tokens),
        misses: history.misses,
        itl_p99_ms: (itl.count > 0).then_some(itl.p99),
    }
}

/// Entries numbered `fresh_from` or later are fresh.
fn log_page(run: &Run, query: &LogQuery, fresh_from: u64) -> LogPage {
    let (simulation, history) = (run.simulation(), &run.state.history);
    let kept = if query.notable_only { &history.notable } else { &history.log };
    let text = query.filter.trim().to_lowercase();
    let matches = |(_, entry): &&(u64, Entry)| {
        query.worker.is_none_or(|worker| entry.what.is_on(worker))
            && (text.is_empty() || entry.line(simulation).text.to_lowercase().contains(&text))
    };
    // A quiet worker's last events, such as its failure, may be older than all the routine ones.
    let is_filtered = query.worker.is_some() || !text.is_empty();
    let oldest = kept.front().filter(|_| is_filtered).map_or(0, |(number, _)| *number);
    let older = history.notable.iter().take_while(|(number, _)| *number < oldest);
    let older: Vec<_> = older.collect();
    let matching: Vec<_> = older.into_iter().chain(kept).rev().filter(matches).collect();
    let line = |(number, entry): &&(u64, Entry)| LogLine {
        fresh: *number >= fresh_from,
        ..entry.line(simulation)
    };
    let lines = matching.iter().skip(query.rows.start).take(query.rows.len()).map(line).collect();
    LogPage { lines, total: matching.len() }
}
