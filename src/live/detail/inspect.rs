//! One request's life, rebuilt by replay.

use super::requests;
use crate::base::time::Nanos;
use crate::event::{Event, Fact, Observer, Phase, RequestRecord, Stage};
use crate::live::history::{Entry, What};
use crate::live::run::{Run, end_of, start_of};
use crate::live::{Inspection, StageSpan};
use crate::report::{self, Rules};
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

    /// When `phase` first shows, as near as stages and moments tell.
    fn time_of(&self, phase: Phase, record: &RequestRecord) -> Option<Nanos> {
        let stage = match phase {
            Phase::WaitKv | Phase::WaitBudget | Phase::WaitSlot => {
                let blocked = self
                    .entries
                    .iter()
                    .find(|at| matches!(at.what, What::Fact(Fact::Blocked { .. })));
                return blocked.map(|entry| entry.at);
            }
            Phase::Frontend => Stage::Frontend,
            Phase::NoWorker => Stage::NoWorker,
            Phase::RouterQueue => Stage::RouterQueue,
            Phase::PassInProgress => Stage::Waiting,
            Phase::BehindKv | Phase::BehindBudget | Phase::BehindSlot => {
                let queued = self.stages.iter().find(|span| span.stage == Stage::Waiting)?;
                return Some(queued.to.min(queued.from + record.phases[Phase::PassInProgress]));
            }
            Phase::Onboard => Stage::Loading,
            Phase::Prefill | Phase::RankWait | Phase::SlowWorker => Stage::Prefill,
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
