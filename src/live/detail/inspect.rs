//! One request's life, rebuilt by replay.

use super::requests;
use crate::base::time::Nanos;
use crate::engine::Shortage;
use crate::event::{Event, Fact, Needs, Observer, Phase, RequestRecord, Stage};
use crate::live::history::{Entry, What};
use crate::live::run::{Run, end_of, start_of};
use crate::live::{Inspection, StageSpan};
use crate::report::{self, Rules};
use crate::router::Place;
use crate::workload::RequestId;

pub struct RequestReplay<'a> {
    id: RequestId,
    rules: &'a Rules,
    pub entries: Vec<Entry>,
    stages: Vec<StageSpan>,
    pub work: u64,
}

impl<'a> RequestReplay<'a> {
    pub fn replay(run: &'a Run, record: &RequestRecord) -> Self {
        let (entries, stages) = Default::default();
        let mut life =
            Self { id: record.id, rules: run.recorder.rules(), entries, stages, work: 0 };
        let limit = run.position().min(end_of(record.end));
        _ = run.replica(start_of(record.arrival)).run_to(limit, &run.inputs, &mut life);
        if let Some(last) = life.stages.last_mut() {
            last.to = record.end;
        }
        life.stages.retain(|span| span.from < span.to);
        life
    }

    fn blocked_by(&self, shortage: Shortage) -> Option<Nanos> {
        let is_it = |it: &&Entry| matches!(it.what, What::Fact(Fact::Blocked { blocked, .. }) if blocked.by == shortage);
        self.entries.iter().find(is_it).map(|entry| entry.at)
    }

    /// When `phase` first shows, as near as stages and moments tell.
    fn time_of(&self, phase: Phase, record: &RequestRecord) -> Option<Nanos> {
        let stage = match phase {
            Phase::WaitKv => return self.blocked_by(Shortage::KvBlocks),
            Phase::WaitBudget => return self.blocked_by(Shortage::TokenBudget),
            Phase::WaitSlot => return self.blocked_by(Shortage::SequenceSlot),
            Phase::Frontend => Stage::Frontend,
            Phase::NoWorker => Stage::NoWorker,
            Phase::RouterQueue => Stage::RouterQueue,
            Phase::PassInProgress => Stage::Waiting,
            Phase::BehindKv | Phase::BehindBudget | Phase::BehindSlot => {
                let queued = self.stages.iter().find(|span| span.stage == Stage::Waiting)?;
                return Some(queued.to.min(queued.from + record.phases[Phase::PassInProgress]));
            }
            Phase::Onboard => Stage::Loading,
            Phase::PassAhead | Phase::RankWait | Phase::SlowWorker => Stage::Prefill,
            Phase::Prefill => {
                let admitted = self.stages.iter().find(|span| span.stage == Stage::Prefill)?;
                return Some(admitted.to.min(admitted.from + record.phases[Phase::PassAhead]));
            }
            Phase::Reservation => Stage::Reserving,
            Phase::Transfer => Stage::Transfer,
            Phase::Decode | Phase::DecodeSlowed | Phase::OffloadWait => Stage::Decode,
            Phase::Preempted => Stage::Preempted,
            Phase::Recompute => Stage::Recompute,
            Phase::Retry => Stage::Retry,
        };
        self.stages.iter().find(|span| span.stage == stage).map(|span| span.from)
    }
}

impl Observer for RequestReplay<'_> {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        self.work += 1;
        if let Event::Fact(Fact::Entered { request, stage }) = *event
            && request == self.id
        {
            if let Some(last) = self.stages.last_mut() {
                last.to = at;
            }
            self.stages.push(StageSpan { stage, from: at, to: at });
        }
        let what = What::of(event, self.rules);
        let ours = what.filter(|what| what.involved().any(|id| id == self.id));
        self.entries.extend(ours.map(|what| Entry { at, what }));
    }
}

/// The inspection, and the work that it took.
pub fn inspect(run: &Run, id: RequestId) -> Option<(Inspection, u64)> {
    let (row, simulation) = (requests::find(run, id)?, run.simulation());
    let life = RequestReplay::replay(run, &row.record);
    let phases = report::explain(&row.record, &|id| simulation.label(id)).into_iter().map(|part| {
        let at = life.time_of(part.phase, &row.record).unwrap_or(row.record.arrival);
        (part, at)
    });
    let moments = life.entries.iter().map(|entry| entry.line(simulation)).collect();
    Some((Inspection { phases: phases.collect(), row, stages: life.stages, moments }, life.work))
}

/// When the pass was formed that added most to `phase` of a request, and on which worker. None for a
/// phase that is one stretch of time, and not a share of many passes.
pub fn worst_pass(run: &Run, id: RequestId, phase: Phase) -> Option<(Nanos, u32)> {
    use Phase::{DecodeSlowed, OffloadWait, RankWait, SlowWorker};
    matches!(phase, DecodeSlowed | OffloadWait | RankWait | SlowWorker).then_some(())?;
    let record = requests::find(run, id)?.record;
    let (mut replica, limit) =
        (run.replica(start_of(record.arrival)), run.position().min(end_of(record.end)));
    let mut search = WorstPass { id, phase, stage: Stage::Frontend, place: None, worst: None };
    replica.run_until(record.arrival, &run.inputs, &mut ()).ok()?;
    replica.run_to(limit, &run.inputs, &mut search).ok()?;
    search.worst.map(|(_, at, worker)| (at, worker))
}

struct WorstPass {
    id: RequestId,
    phase: Phase,
    stage: Stage,
    place: Option<Place>,
    /// Its harm, when it was formed, and its worker.
    worst: Option<(u64, Nanos, u32)>,
}

impl Observer for WorstPass {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        match *event {
            Event::Fact(Fact::Entered { request, stage }) if request == self.id => {
                self.stage = stage
            }
            Event::Fact(Fact::Admitted { place, admission, .. })
                if admission.request == self.id =>
            {
                self.place = Some(place);
            }
            Event::PassFormed { place, pass } if Some(place) == self.place => {
                let harm = match (self.phase, self.stage) {
                    (Phase::DecodeSlowed, Stage::Decode) => {
                        let prefills = pass.scheduled.iter().filter(|step| !step.is_decode);
                        prefills.map(|step| u64::from(step.tokens)).sum()
                    }
                    (Phase::OffloadWait, _) => pass.awaiting_offload.contains(&self.id).into(),
                    (Phase::RankWait | Phase::SlowWorker, Stage::Prefill | Stage::Decode) => {
                        pass.ends - pass.starts
                    }
                    _ => 0,
                };
                if harm > self.worst.map_or(0, |worst| worst.0) {
                    self.worst = Some((harm, at, place.worker));
                }
            }
            _ => {}
        }
    }

    fn needs(&self) -> Needs {
        Needs { every_pass: true, ..Needs::default() }
    }
}
