//! The tape of one rank: its passes, and each request's part in them as runs of equal columns.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::grid::Progress;
use super::{Act, Axis, Cell, Column, Ending, Grid, NumberedPass};
use crate::base::time::Nanos;
use crate::cluster::{Resident, Simulation};
use crate::engine::{Pass, Preemption, Scheduled};
use crate::event::{Event, Fact, Outcome, Stage, WorkerState};
use crate::router::Place;
use crate::workload::RequestId;

#[derive(Clone, Debug)]
pub struct RequestTape {
    pub(super) place: Place,
    pub(super) grid: Grid,
    /// The number of the latest pass formed.
    formed: u64,
    /// When that starts. Each rank of a worker reports its part of a pass.
    latest_start: Option<Nanos>,
    preempted_since: Vec<Preemption>,
    pub(super) in_flight: VecDeque<Arc<NumberedPass>>,
    /// The pass that ended last.
    pub(super) ended: Option<Arc<NumberedPass>>,
    /// The passes that have ended. Those within one column are merged.
    pub(super) settled: VecDeque<(Range<u64>, Column)>,
    pub(super) lives: BTreeMap<RequestId, Life>,
    /// Nothing that ends before this column is kept.
    forgotten_to: u64,
}

/// One request on the rank.
#[derive(Clone, Debug, Default)]
pub(super) struct Life {
    /// What shows where it has no mark, each from its column on.
    pub states: Vec<(u64, Act)>,
    /// They may overlap.
    pub marks: Vec<(Range<u64>, Cell)>,
    /// The latest pass when it was first preempted.
    preempted_after: Option<u64>,
    /// Its KV is on its way to a decode worker.
    is_leaving: bool,
}

impl Life {
    /// Whether it was preempted before `pass`, so that a prefill there is a recomputation.
    pub fn has_returned_by(&self, pass: &NumberedPass) -> bool {
        self.preempted_after.is_some_and(|number| number < pass.number)
    }

    fn state(&self) -> Act {
        self.states.last().map_or(Act::Absent, |state| state.1)
    }

    fn enter(&mut self, column: u64, state: Act) {
        while self.states.pop_if(|last| last.0 >= column).is_some() {}
        if self.state() != state {
            self.states.push((column, state));
        }
    }

    fn mark(&mut self, columns: Range<u64>, cell: Cell) {
        // A token and the wait for it alternate, so the run to extend may be the last but one.
        let mut recent = self.marks.iter_mut().rev().take(2);
        match recent
            .find(|(run, same)| *same == cell && (run.start..=run.end).contains(&columns.start))
        {
            Some((run, _)) => run.end = run.end.max(columns.end),
            None => self.marks.push((columns, cell)),
        }
    }

    fn forget_before(&mut self, column: u64) {
        self.marks.retain(|(run, _)| run.end > column);
        let begun = self.states.partition_point(|state| state.0 <= column);
        self.states.drain(..begun.saturating_sub(1));
    }
}

impl RequestTape {
    pub fn new(simulation: &Simulation, place: Place, grid: Grid) -> Self {
        let rank = simulation.ranks(place.worker, None).into_iter().find(|it| it.place == place);
        let residents = rank.map(|rank| rank.requests).unwrap_or_default();
        let formed = simulation.worker(place.worker).map_or(0, |worker| worker.counters.passes);
        let numbered = (1..=formed).rev().zip(simulation.passes_in_flight(place).rev());
        let ours = numbered.filter(|(_, pass)| !pass.scheduled.is_empty());
        let mut in_flight: Vec<_> =
            ours.map(|(number, pass)| NumberedPass { number, pass: pass.clone() }).collect();
        in_flight.reverse();
        let sending: Vec<_> =
            simulation.transfers().into_iter().filter(|it| it.from == place).collect();
        let life = |resident: &Resident| Life {
            states: vec![(0, first_state(resident))],
            marks: Vec::new(),
            preempted_after: (resident.preemptions > 0).then_some(0),
            is_leaving: sending.iter().any(|transfer| transfer.request == resident.id),
        };
        Self {
            place,
            grid,
            formed,
            latest_start: simulation.passes_in_flight(place).next_back().map(|pass| pass.starts),
            in_flight: in_flight.into_iter().map(Arc::new).collect(),
            ended: None,
            preempted_since: Vec::new(),
            settled: VecDeque::new(),
            lives: residents.iter().map(|resident| (resident.id, life(resident))).collect(),
            forgotten_to: 0,
        }
    }

    /// The number of the oldest pass in flight.
    pub(super) fn unsettled_from(&self) -> u64 {
        self.in_flight.front().map_or(u64::MAX, |pass| pass.number)
    }

    pub(super) fn next_column(&self, time: Nanos) -> u64 {
        self.grid.next(Progress { passes: self.formed, time })
    }

    pub fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        let (here, next) = (self.place, self.next_column(at));
        match *event {
            // An empty pass has no column, so its preemptions are told with the next.
            Event::PassFormed { place, pass } if pass.scheduled.is_empty() => {
                self.preempted_since.extend(pass.preempted.iter().filter(|_| place == here));
            }
            Event::PassFormed { place, pass } if place.worker == here.worker => {
                self.formed +=
                    u64::from(self.latest_start.replace(pass.starts) != Some(pass.starts));
                if place == here {
                    let mut pass = pass.clone();
                    pass.preempted.splice(..0, self.preempted_since.drain(..));
                    self.in_flight.push_back(Arc::new(NumberedPass { number: self.formed, pass }));
                }
            }
            Event::PassEnded { place, pass } if place == here => self.settle(pass, next),
            Event::Routed { request, decision, .. } if decision.chosen.place == here => {
                self.lives.entry(request).or_default().enter(next, Act::Waiting);
            }
            Event::Fact(Fact::Admitted { place, admission, .. }) if place == here => {
                self.lives.entry(admission.request).or_default().enter(next, Act::SitsOut);
            }
            Event::Fact(Fact::Preempted { place, preemption }) if place == here => {
                let life = self.lives.entry(preemption.victim).or_default();
                life.enter(next, Act::Waiting);
                life.mark(next..next + 1, Cell { act: Act::Preempted, ..Cell::default() });
                life.preempted_after.get_or_insert(self.formed);
            }
            Event::Fact(Fact::TransferStarted { request, from, to, .. })
                if from == here || to == here =>
            {
                let life = self.lives.entry(request).or_default();
                life.enter(next, Act::Moving);
                life.is_leaving = from == here;
            }
            Event::Fact(Fact::Entered { request, stage }) => self.follow(request, stage, next),
            Event::Fact(Fact::Retried { request, .. }) => self.end(request, at, Ending::Dropped),
            Event::Ended(record) if record.outcome == Outcome::Completed => {
                self.end(record.id, at, Ending::Finished);
            }
            Event::Ended(record) => self.end(record.id, at, Ending::Dropped),
            Event::Fact(Fact::WorkerChanged { worker, state: WorkerState::Failed })
                if worker == here.worker =>
            {
                (self.in_flight, self.latest_start) = Default::default();
            }
            _ => {}
        }
    }

    fn present(&mut self, request: RequestId) -> Option<&mut Life> {
        self.lives.get_mut(&request).filter(|life| life.state() != Act::Absent)
    }

    fn follow(&mut self, request: RequestId, stage: Stage, column: u64) {
        let Some(life) = self.present(request) else { return };
        match stage {
            Stage::Transfer => {}
            _ if std::mem::take(&mut life.is_leaving) => life.enter(column, Act::Absent),
            Stage::Loading => life.enter(column, Act::Moving),
            Stage::Waiting | Stage::Preempted | Stage::Reserving => {
                life.enter(column, Act::Waiting);
            }
            _ => {}
        }
    }

    fn end(&mut self, request: RequestId, at: Nanos, ending: Ending) {
        let column = match (&self.ended, ending) {
            (Some(pass), Ending::Finished) if pass.ends == at => self.columns_of(pass).end - 1,
            _ => self.next_column(at),
        };
        let Some(life) = self.present(request) else { return };
        life.mark(column..column + 1, Cell { ending: Some(ending), ..Cell::default() });
        life.enter(column + 1, Act::Absent);
    }

    fn settle(&mut self, pass: &Pass, next: u64) {
        let Some(mut oldest) = self.in_flight.pop_front() else { return };
        Arc::make_mut(&mut oldest).pass.scheduled.clone_from(&pass.scheduled);
        let pass = &oldest;
        let columns = self.columns_of(pass);
        for entry in &pass.scheduled {
            let Some(life) = self.lives.get_mut(&entry.request) else { continue };
            let marks = marks(self.grid, pass, &columns, entry, life);
            marks.for_each(|(columns, cell)| life.mark(columns, cell));
        }
        self.ended = Some(Arc::clone(pass));
        let column = Column::of(pass);
        match self.settled.back_mut().filter(|(last, _)| *last == columns) {
            Some((_, last)) => last.merge(&column),
            None => self.settled.push_back((columns, column)),
        }
        let first = self.grid.window(next).start;
        if first > self.forgotten_to + self.grid.columns / 2 {
            self.forget_before(first);
        }
    }

    fn forget_before(&mut self, column: u64) {
        self.forgotten_to = column;
        self.settled.retain(|(columns, _)| columns.end > column);
        self.lives.retain(|_, life| {
            life.forget_before(column);
            life.state() != Act::Absent || !life.marks.is_empty() || life.states.len() > 1
        });
    }

    pub(super) fn columns_of(&self, pass: &NumberedPass) -> Range<u64> {
        match self.grid.axis {
            Axis::Time => self.grid.of_times(pass.starts, pass.ends),
            _ => self.grid.of_pass(pass.number)..self.grid.of_pass(pass.number) + 1,
        }
    }
}

fn first_state(resident: &Resident) -> Act {
    match resident.stage {
        Stage::Loading | Stage::Transfer => Act::Moving,
        Stage::Prefill | Stage::Decode | Stage::Recompute | Stage::Retry if resident.blocks > 0 => {
            Act::SitsOut
        }
        _ => Act::Waiting,
    }
}

/// How a request's part in a pass shows, over the pass's `columns`.
pub(super) fn marks(
    grid: Grid,
    pass: &NumberedPass,
    columns: &Range<u64>,
    entry: &Scheduled,
    life: &Life,
) -> impl Iterator<Item = (Range<u64>, Cell)> + use<> {
    let (Range { start, end }, is_spelled) = (columns.clone(), grid.axis == Axis::Spelled);
    let count = |count: u32| if is_spelled { count } else { 0 };
    let pair = if entry.is_decode {
        let act = if pass.shape.prefill_tokens > 0 { Act::Slowed } else { Act::Decoding };
        let (tokens, drafts) = (count(entry.emits), count(pass.drafts(entry)));
        let gain = if entry.emits == 0 { Act::Wasted } else { Act::Token };
        let token = Cell { act: gain, tokens, drafts, ..Cell::default() };
        [(start..end - 1, Cell { act, ..Cell::default() }), (end - 1..end, token)]
    } else {
        let admission = pass.admitted.iter().find(|it| it.request == entry.request);
        let hit = admission.map_or(0, |admission| admission.cached);
        let act = if life.has_returned_by(pass) { Act::Recompute } else { Act::Prefill };
        let rest = Cell { act, tokens: count(entry.tokens), ..Cell::default() };
        let cached = if is_spelled { hit } else { u32::from(hit >= entry.tokens) };
        [(start..start + 1, Cell { cached, ..rest }), (start + 1..end, rest)]
    };
    pair.into_iter().filter(|(columns, _)| !columns.is_empty())
}

impl Cell {
    pub(super) fn merge(&mut self, other: Self) {
        let (lesser, greater) = if other.act > self.act { (*self, other) } else { (other, *self) };
        let cached = self.cached.max(other.cached);
        *self = Self { cached, ending: greater.ending.or(lesser.ending), ..greater };
    }
}

impl Column {
    pub(super) fn of(pass: &Arc<NumberedPass>) -> Self {
        Self {
            tokens: pass.scheduled.iter().map(|entry| entry.tokens).sum(),
            has_prefill: pass.shape.prefill_tokens > 0,
            blocks: pass.used_blocks,
            pass: Some(Arc::clone(pass)),
        }
    }

    pub(super) fn merge(&mut self, later: &Self) {
        let interest = |column: &Self| {
            let pass = column.pass.as_ref()?;
            Some((pass.preempted.len(), pass.shape.prefill_tokens))
        };
        if interest(later) > interest(self) {
            self.pass.clone_from(&later.pass);
        }
        self.tokens = self.tokens.max(later.tokens);
        self.blocks = self.blocks.max(later.blocks);
        self.has_prefill |= later.has_prefill;
    }
}
