//! What a session shows: plain data, which views draw without asking anything further.

use std::sync::Arc;

use super::blocks::BlockTables;
use super::real::{Real, RealEngine};
use super::schedule::Schedule;
use super::{Chart, Condition, Focus, Speed, Unknown, WorkerHistory, describe_event};
use crate::base::text::duration;
use crate::base::time::Nanos;
use crate::cluster::{Group, Position, RankStatus, Setup, Tally, TransferStatus, WorkerStatus};
use crate::event::{RequestRecord, Role, Stage, WorkerState};
use crate::input::Settings;
use crate::kv::{KvUsage, TierStatus};
use crate::report::{Explained, Metric, Report};
use crate::router::{Candidate, Reason};
use crate::scenario::{Scenario, ScheduleSettings, TimedEvent, View};
use crate::sizing::advise::{Advice, Fix};
use crate::sizing::search;
use crate::workload::RequestId;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// None until the first load ends; two after a fork or in a comparison.
    pub sides: Vec<Side>,
    /// The focus that this was made for, with `side` and `worker` brought within range.
    pub focus: Focus,
    pub playback: Playback,
    pub timeline: Timeline,
    pub breakpoints: Vec<Condition>,
    /// Why it is paused here, if a breakpoint fired.
    pub stop: Option<Stop>,
    /// The latest caption at or before this point.
    pub caption: Option<CaptionShown>,
    /// The latest request to move the selection. Follow each `serial` once.
    pub cue: Option<Cue>,
    /// The latest message. Show each `serial` for a while.
    pub notice: Option<Notice>,
    /// A scenario is being read. Any earlier one runs on meanwhile.
    pub loading: Option<Loading>,
    /// Why the latest load failed. It stays until one succeeds.
    pub load_error: Option<String>,
    /// Where a server listens.
    pub serving: Option<String>,
    /// An edit was sent to the server, and has not come back as part of its run.
    pub is_edit_pending: bool,
    /// The Compare view counts from here: the edit at which two runs part, once it has happened.
    pub compared_since: Option<Nanos>,
    pub advice: Option<Advising>,
    /// Real servers are still watched behind this simulation.
    pub is_twin: bool,
}

#[derive(Clone, Debug)]
pub enum Advising {
    /// With the runs so far.
    Working(search::Stage, u64),
    Failed(String),
    Done(Arc<Advice>),
}

impl Snapshot {
    /// The focused side.
    pub fn side(&self) -> Option<&Side> {
        self.sides.get(self.focus.side)
    }

    /// Those of the advice, once it has come.
    pub fn fixes(&self) -> &[Fix] {
        if let Some(Advising::Done(advice)) = &self.advice { &advice.fixes } else { &[] }
    }

    /// If it shows real servers.
    pub fn real(&self) -> Option<&Real> {
        self.side()?.real.as_ref()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Playback {
    /// The clock that the sides share. One that has ended stays behind it.
    pub now: Nanos,
    pub paused: bool,
    pub speed: Speed,
    /// A seek or a search is under way.
    pub searching: bool,
    /// Every side has ended.
    pub finished: bool,
    /// In a server: this is the past, and serving goes on in the present.
    pub looking_back: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    /// The earliest time that can be reached: 0, but in a server.
    pub start: Nanos,
    /// The furthest time visited.
    pub visited: Nanos,
    /// The end of the run if it is known, or else a guess that is at least `visited`.
    pub end: Nanos,
    pub end_is_known: bool,
    /// Those of the focused side, in time order.
    pub marks: Vec<TimelineMark>,
    pub history_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimelineMark {
    pub at: Nanos,
    pub kind: MarkKind,
}

/// From the least important to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MarkKind {
    /// An objective was missed, or a request was rejected or failed.
    Miss,
    Preemption,
    /// A scenario event or an edit.
    Event,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stop {
    pub condition: Condition,
    /// What happened, in plain words.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CaptionShown {
    pub text: String,
    /// Counted from 1, in the order shown.
    pub number: usize,
    pub of: usize,
    pub chapter: Option<Chapter>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chapter {
    pub title: String,
    pub number: usize,
    pub of: usize,
}

/// What a stop, a caption or a fork wants selected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cue {
    pub serial: u64,
    pub view: Option<View>,
    pub side: Option<usize>,
    pub worker: Option<u32>,
    pub request: Option<RequestId>,
    /// With no `request`, none is to stay selected.
    pub deselects: bool,
    pub schedule: Option<ScheduleSettings>,
}

impl Cue {
    /// One that does what this does, and then what `later` does.
    pub(super) fn then(self, later: Self) -> Self {
        Self {
            serial: later.serial,
            view: later.view.or(self.view),
            side: later.side.or(self.side),
            worker: later.worker.or(self.worker),
            request: later.request.or(self.request.filter(|_| !later.deselects)),
            deselects: self.deselects || later.deselects,
            schedule: later.schedule.or(self.schedule),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub serial: u64,
    pub text: String,
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Loading {
    pub name: String,
    /// From 0 to 1, once known.
    pub fraction: Option<f64>,
}

/// One run, at the present point.
#[derive(Clone, Debug)]
pub struct Side {
    /// Beside another run of the same scenario, it says what differs.
    pub name: String,
    /// As loaded, without edits.
    pub setup: Arc<Setup>,
    /// What it was loaded from. A server has none.
    pub settings: Option<Arc<Settings>>,
    /// The keys that were changed for this run from its start, each as `key=value`.
    pub overrides: Vec<String>,
    /// All that were made, those ahead of this point too.
    pub edits: Vec<TimedEvent>,
    /// These three are the settings in force, edits included.
    pub groups: Vec<Group>,
    pub speedup: f64,
    pub concurrency: Option<u32>,
    pub position: Position,
    /// Passes started so far.
    pub passes: u64,
    /// The run cannot go on, and why.
    pub stall: Option<String>,
    pub tally: Tally,
    pub totals: Totals,
    pub headline: Headline,
    /// Every worker there has ever been, by id.
    pub workers: Vec<WorkerStatus>,
    pub history: WorkerHistory,
    pub chart: Chart,
    pub transfers: Vec<Transfer>,
    pub tiers: Vec<TierStatus>,
    pub log: LogPage,
    /// Empty unless the last move was a step.
    pub changes: Changes,
    /// These are for the focused side, each in its own view.
    pub worker: Option<WorkerDetail>,
    pub requests: Option<Arc<RequestPage>>,
    pub router: Option<RouterDetail>,
    pub schedule: Option<Arc<Schedule>>,
    /// Only for a small pool.
    pub blocks: Option<BlockTables>,
    pub inspection: Option<Arc<Inspection>>,
    /// In the Report and Compare views. While a long run plays it lags a little.
    pub report: Option<Arc<Report>>,
    /// It shows real servers, and has nothing that only a simulation could know.
    pub real: Option<Real>,
}

impl Side {
    pub fn real_engine(&self, worker: u32) -> Option<&RealEngine> {
        self.real.as_ref()?.engines.get(worker as usize)
    }

    pub fn unknown_of(&self, worker: u32) -> Unknown {
        self.real_engine(worker).map(|engine| engine.unknown).unwrap_or_default()
    }

    /// All that the user has changed, in words.
    pub fn what_ifs(&self) -> impl Iterator<Item = String> {
        let edit =
            |edit: &TimedEvent| format!("{} at {}", describe_event(edit), duration(edit.at.0));
        self.overrides.iter().cloned().chain(self.edits.iter().map(edit))
    }

    /// The workers that have not been removed.
    pub fn present_workers(&self) -> impl DoubleEndedIterator<Item = &WorkerStatus> + Clone {
        self.workers.iter().filter(|worker| worker.state != WorkerState::Removed)
    }

    /// The scenario that replays this run, edits included.
    pub fn edited_scenario(&self) -> Scenario {
        let mut scenario = self.setup.scenario.clone();
        scenario.events.extend_from_slice(&self.edits);
        scenario
    }
}

/// Sums over the workers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    /// Waiting at the workers and at the router.
    pub queue: u64,
    pub running: u64,
    pub kv: KvUsage,
    pub preemptions: u64,
    /// At first admissions.
    pub prompt_tokens: u64,
    pub cached_tokens: u64,
    /// Completed requests that missed the objective.
    pub misses: u64,
    /// Since the warm-up.
    pub itl_p99_ms: Option<f64>,
}

/// Figures over every request. While a long run plays they lag a little.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Headline {
    /// The end of the warm-up, or as far back as a server remembers.
    pub since: Nanos,
    pub ttft_p99_ms: Option<f64>,
    pub hit: Option<f64>,
    /// If the objective bounds TTFT.
    pub objective: Option<ObjectiveGauge>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantiles {
    pub p50_ms: f64,
    pub p99_ms: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ObjectiveGauge {
    pub bound_ms: f64,
    /// Those whose first token came after the bound, is overdue, or will never come.
    pub late_share: f64,
    pub met: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub label: String,
    pub status: TransferStatus,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogPage {
    /// Newest first.
    pub lines: Vec<LogLine>,
    /// How many lines match, of those kept.
    pub total: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LogLine {
    pub at: Nanos,
    pub topic: Topic,
    pub worker: Option<u32>,
    pub request: Option<RequestId>,
    /// Of `request`.
    pub label: Option<String>,
    /// Whole, the worker included: `w1 preempted r731: r702 needed 1 block, 0 free; ...`.
    pub text: String,
    /// The last step wrote it.
    pub fresh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Routine,
    Blocked,
    Preemption,
    /// A miss, a rejection, a failed request or a failed worker.
    Trouble,
    /// Scaling, a scenario event or an edit.
    Cluster,
}

/// What the last step changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    /// Each worker whose queue, requests, KV, passes or state changed, as it was before. By id.
    pub workers: Vec<WorkerStatus>,
    /// Requests on the focused worker that came, moved on or changed stage.
    pub requests: Vec<RequestId>,
}

impl Changes {
    /// That worker before the step, if it changed.
    pub fn before(&self, worker: u32) -> Option<&WorkerStatus> {
        self.workers.binary_search_by_key(&worker, |was| was.id).ok().map(|at| &self.workers[at])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct WorkerDetail {
    pub id: u32,
    pub ranks: Vec<RankStatus>,
    /// Sorted by id. Only requests that have names of their own.
    pub(super) names: Vec<(RequestId, Arc<str>)>,
}

impl WorkerDetail {
    /// The label of any request that `ranks` mentions.
    pub fn label(&self, id: RequestId) -> String {
        let found = self.names.binary_search_by_key(&id, |(id, _)| *id).ok();
        id.label(found.map(|at| &*self.names[at].1))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RequestPage {
    /// The place of `rows[0]` in the whole list.
    pub first: usize,
    pub rows: Vec<ListedRequest>,
    /// How many match the filter.
    pub total: usize,
    /// The place of the selected request in the whole list.
    pub selected: Option<usize>,
    /// The longest latency among those that match, to scale a waterfall.
    pub longest: Nanos,
    /// The filter could not be read, and is ignored.
    pub filter_error: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ListedRequest {
    pub record: RequestRecord,
    /// None once it has ended.
    pub stage: Option<Stage>,
    pub class: Option<String>,
    pub missed: Option<Metric>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inspection {
    pub row: ListedRequest,
    /// They add up to its latency. Each comes with the time to jump to, where it first shows.
    pub phases: Vec<(Explained, Nanos)>,
    /// Its life in order, without gaps.
    pub stages: Vec<StageSpan>,
    /// All that happened to it, oldest first. `Command::Seek(at)` jumps there.
    pub moments: Vec<LogLine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StageSpan {
    pub stage: Stage,
    pub from: Nanos,
    pub to: Nanos,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RouterDetail {
    /// The place of `decisions[0]` among those kept, counted from the newest.
    pub first: usize,
    /// Newest first.
    pub decisions: Vec<DecisionRow>,
    pub total: usize,
    /// The selected request's latest decision, or else the newest of all, with every candidate.
    pub shown: Option<(DecisionRow, Arc<[Candidate]>)>,
    /// One for each pool.
    pub skew: Vec<Skew>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DecisionRow {
    pub at: Nanos,
    pub request: RequestId,
    pub label: String,
    pub role: Role,
    pub prompt_blocks: u32,
    pub chosen: Candidate,
    pub reason: Reason,
    pub metrics_age: Option<Nanos>,
}

/// The largest figure of a pool's active workers over their mean: 1 is even.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Skew {
    pub role: Role,
    pub routed: f64,
    pub in_flight: f64,
    pub prefill_tokens: f64,
    pub kv: f64,
}
