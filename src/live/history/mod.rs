//! Charts and logs of a run so far.
//!
//! A history is a pure function of the run's position, and its size is bounded, so a checkpoint
//! simply holds one. That is why a point reached backwards shows what it showed going forwards,
//! however many checkpoints have been dropped since.

mod chart;
mod entry;
mod in_flight;
mod words;
mod workers;

use std::collections::VecDeque;

pub use self::chart::{Chart, MOST_BUCKETS, Point};
use self::chart::{Flows, Levels, Series, WHOLE};
pub use self::entry::{Entry, What};
use self::in_flight::InFlight;
pub use self::in_flight::Start;
pub use self::words::describe_event;
pub use self::workers::{Sample, Unknown, WorkerHistory};
use super::{DecisionRow, TimelineMark, Topic};
use crate::base::time::{Nanos, SECOND};
use crate::cluster::{Simulation, WorkerStatus};
use crate::event::{Event, Fact, Role, WorkerState};
use crate::kv::KvUsage;
use crate::report::Rules;
use crate::router::Decision;
use crate::workload::RequestId;

pub const RECENT_TICKS: usize = 120;
const LOG_LINES: usize = 1024;
const DECISIONS: usize = 512;

#[derive(Clone, Debug)]
pub struct History {
    series: Series,
    pub workers: WorkerHistory,
    /// Each worker's count when the tick began.
    preemptions: Vec<u64>,
    /// The tick in progress. Its token counts are filled in when it closes.
    open: Flows,
    /// Of the closed ticks.
    output_tokens: u64,
    pub misses: u64,
    pub in_flight: InFlight,
    /// The latest entries, and the latest that are not routine, each with its number.
    pub log: VecDeque<(u64, Entry)>,
    pub notable: VecDeque<(u64, Entry)>,
    pub entries_written: u64,
    pub decisions: VecDeque<DecisionRow>,
}

impl DecisionRow {
    /// With no label yet: that is looked up only for those shown.
    pub(super) fn new(at: Nanos, request: RequestId, role: Role, decision: &Decision) -> Self {
        let Decision { prompt_blocks, chosen, reason, metrics_age, .. } = *decision;
        Self { at, request, label: String::new(), role, prompt_blocks, chosen, reason, metrics_age }
    }
}

fn push_within<T>(ring: &mut VecDeque<T>, limit: usize, item: T) {
    if ring.len() == limit {
        ring.pop_front();
    }
    ring.push_back(item);
}

/// A second, halved until the run spans 240 ticks and its starting speed shows four a second.
fn tick_for(simulation: &Simulation) -> Nanos {
    let span = simulation.last_arrival().filter(|&last| last > 0).unwrap_or(60 * SECOND);
    let speed = simulation.setup().scenario.dashboard.speed.unwrap_or(f64::INFINITY);
    let most = (span.max(15 * SECOND) / 240).min((speed * SECOND as f64 / 4.0) as Nanos);
    (0..9).map(|halvings| SECOND >> halvings).find(|&tick| tick <= most).unwrap_or(SECOND >> 9)
}

impl History {
    pub fn new(simulation: &Simulation) -> Self {
        let tick = tick_for(simulation);
        Self {
            series: Series::new(tick),
            workers: WorkerHistory::new(tick),
            preemptions: Vec::new(),
            open: Flows::default(),
            output_tokens: 0,
            misses: 0,
            in_flight: InFlight::default(),
            log: VecDeque::new(),
            notable: VecDeque::new(),
            entries_written: 0,
            decisions: VecDeque::new(),
        }
    }

    pub fn tick(&self) -> Nanos {
        self.workers.tick
    }

    /// When the tick in progress began.
    pub fn tick_start(&self) -> Nanos {
        self.series.end()
    }

    pub fn observe(&mut self, at: Nanos, event: &Event<'_>, rules: &Rules) {
        match *event {
            Event::TokenGaps { gaps, requests } => {
                return self.open.itl.add_all(gaps, requests.into());
            }
            Event::Fact(Fact::Evicted { .. }) => return,
            Event::Fact(Fact::FirstToken { ttft, .. }) => self.open.ttft.add(ttft, 1),
            Event::Fact(Fact::Preempted { .. }) => {
                self.open.preemptions += 1;
                self.open.first_preemption.get_or_insert(at);
            }
            Event::Routed { request, role, decision } => {
                let routing = DecisionRow::new(at, request, role, decision);
                push_within(&mut self.decisions, DECISIONS, routing);
            }
            _ => {}
        }
        self.in_flight.observe(at, event);
        if let Some(what) = What::of(event, rules) {
            self.write(Entry { at, what });
        }
    }

    fn write(&mut self, entry: Entry) {
        if let What::Ended { missed, .. } = entry.what
            && entry.what.topic() == Topic::Trouble
        {
            self.misses += u64::from(missed.is_some());
            self.open.first_miss.get_or_insert(entry.at);
        }
        if entry.what.is_notable() {
            push_within(&mut self.notable, LOG_LINES, (self.entries_written, entry.clone()));
        }
        push_within(&mut self.log, LOG_LINES, (self.entries_written, entry));
        self.entries_written += 1;
    }

    /// Closes the ticks up to the present, which ends one. If they are several, no step fell in
    /// any of them.
    pub fn close_ticks(&mut self, simulation: &Simulation) {
        let ticks = (simulation.now() - self.tick_start()) / self.tick();
        let workers: Vec<_> = simulation.workers().collect();
        self.preemptions.resize(workers.len(), 0);
        let row = workers.iter().zip(&mut self.preemptions).map(|(it, was)| Sample::new(it, was));
        self.workers.push(&row.collect(), ticks);
        let (levels, tokens) = measure(simulation, &workers);
        self.open.output_tokens = tokens - std::mem::replace(&mut self.output_tokens, tokens);
        self.series.close(ticks, &self.open, levels);
        self.open = Flows::default();
    }

    /// The closed ticks; once the run is over, what there was of the last one too.
    pub fn chart(&self, simulation: &Simulation, whole_run: bool) -> Chart {
        let mut chart = if whole_run { self.series.whole() } else { self.series.recent() };
        let (now, length) = (simulation.now(), simulation.now() - self.tick_start());
        if simulation.is_finished() && length > 0 {
            let (levels, tokens) = measure(simulation, &simulation.workers().collect::<Vec<_>>());
            let flows = Flows { output_tokens: tokens - self.output_tokens, ..self.open.clone() };
            chart.points.push(chart::point(now, length, &flows, levels));
            chart.to = now;
        }
        chart
    }

    /// The first preemption and the first miss in each bucket of the run.
    pub fn marks(&self) -> impl Iterator<Item = TimelineMark> {
        self.series.marks().chain(self.open.marks())
    }

    /// An upper bound, since it counts in full what it shares with its clones.
    pub fn size_in_bytes(&self) -> usize {
        self.series.size_in_bytes()
            + self.workers.size_in_bytes()
            + size_of_val(&*self.preemptions)
            + self.in_flight.size_in_bytes()
            + (self.log.len() + self.notable.len()) * size_of::<(u64, Entry)>()
            + self.decisions.len() * size_of::<DecisionRow>()
    }
}

/// The cluster's levels now, and the output tokens of the run so far.
fn measure(simulation: &Simulation, workers: &[WorkerStatus]) -> (Levels, u64) {
    let (tally, sum) =
        (simulation.tally(), |of: fn(&WorkerStatus) -> u64| workers.iter().map(of).sum::<u64>());
    let levels = Levels {
        ticks: 1,
        queue: sum(|it| it.queue.into()) + tally.at_router,
        in_flight: tally.in_flight,
        kv: (kv_in_service(workers).occupancy() * WHOLE) as u64,
        workers: sum(|it| (it.state == WorkerState::Active).into()),
    };
    (levels, sum(|it| it.counters.output_tokens))
}

pub fn kv_in_service(workers: &[WorkerStatus]) -> KvUsage {
    let serves =
        |it: &&WorkerStatus| matches!(it.state, WorkerState::Active | WorkerState::Draining);
    workers.iter().filter(serves).map(|it| it.kv).sum()
}
