//! Reading a run's state. Nothing here changes it.

use std::sync::Arc;

use super::fleet::{Rank, Worker};
use super::requests::Flight;
use super::{
    Group, RankStatus, RequestStatus, Resident, Setup, Simulation, Tally, TransferStatus,
    WorkerStatus, journey,
};
use crate::base::time::Nanos;
use crate::engine::Pass;
use crate::engine::Sequence;
use crate::event::Stage;
use crate::kv::{Block, Picture, Storage, TierStatus};
use crate::router::{Place, Router};
use crate::scenario::{Invalid, TimedEvent};
use crate::workload::{RequestId, Workload};

impl Simulation {
    pub fn setup(&self) -> &Arc<Setup> {
        &self.setup
    }

    pub fn workload(&self) -> &Arc<Workload> {
        self.requests.source.workload()
    }

    /// The groups, with edits to their engines and routers applied.
    pub fn groups(&self) -> &[Group] {
        &self.fleet.groups
    }

    /// The bursts, slowdowns and changes of load or limits so far, be they events or edits.
    pub fn past_events(&self) -> impl Iterator<Item = &TimedEvent> {
        self.script.past.iter().map(|event| &**event)
    }

    pub fn speedup(&self) -> f64 {
        self.requests.source.speedup()
    }

    pub fn concurrency(&self) -> Option<u32> {
        self.requests.source.concurrency()
    }

    /// When the workload's last timed request arrives, at the present speedup. None in a closed loop.
    pub fn last_arrival(&self) -> Option<Nanos> {
        self.requests.source.last_arrival()
    }

    /// Passes formed so far.
    pub fn passes(&self) -> u64 {
        self.fleet.passes
    }

    /// When the latest pass was formed, on that worker or on any.
    pub fn last_pass_start(&self, worker: Option<u32>) -> Option<Nanos> {
        let chosen = self.fleet.workers().iter().filter(|it| worker.is_none_or(|id| id == it.id));
        chosen.filter_map(|it| it.last_formed).max()
    }

    pub fn tally(&self) -> Tally {
        Tally {
            expected: self.requests.source.total().into(),
            in_flight: self.requests.in_flight() as u64,
            at_router: journey::at_router(&self.requests, &self.routers) as u64,
            worker_failures: self.fleet.failures,
            max_workers: self.fleet.most_workers,
            ..self.requests.tally
        }
    }

    /// Every worker there has ever been, by id.
    pub fn workers(&self) -> impl ExactSizeIterator<Item = WorkerStatus> + '_ {
        self.fleet.workers().iter().map(|worker| self.describe(worker))
    }

    pub fn worker(&self, id: u32) -> Option<WorkerStatus> {
        self.fleet.workers().get(id as usize).map(|worker| self.describe(worker))
    }

    pub fn ranks(&self, worker: u32, selected: Option<RequestId>) -> Vec<RankStatus> {
        let Some(worker) = self.fleet.workers().get(worker as usize) else { return Vec::new() };
        let status = |Rank { place, engine, .. }: &Rank| {
            let Picture { blocks, tree, groups } = engine.picture(selected);
            let passes = worker.in_flight.iter().map(|formed| &formed[place.rank as usize].0);
            RankStatus {
                place: *place,
                requests: engine.sequences().filter_map(|it| self.resident(it)).collect(),
                pass: worker.latest_pass(place.rank).cloned().unwrap_or_default(),
                in_flight: passes.filter(|pass| !pass.scheduled.is_empty()).cloned().collect(),
                kv: engine.blocks().usage(),
                blocks,
                tree,
                groups,
            }
        };
        worker.ranks.iter().map(status).collect()
    }

    /// Each block in use or cached. It takes time for each, so it is for small pools.
    pub fn blocks(&self, place: Place) -> Vec<Block> {
        self.fleet.rank(place).engine.list_blocks()
    }

    /// Oldest first. One in which only other ranks have work is empty.
    pub fn passes_in_flight(&self, place: Place) -> impl DoubleEndedIterator<Item = &Pass> {
        let all = self
            .fleet
            .workers()
            .get(place.worker as usize)
            .into_iter()
            .flat_map(|it| &it.in_flight);
        let all = all.filter(|ranks| ranks.iter().any(|(pass, _)| !pass.scheduled.is_empty()));
        all.filter_map(move |ranks| Some(&ranks.get(place.rank as usize)?.0))
    }

    /// The requests in flight, by id.
    pub fn in_flight(&self) -> Vec<RequestId> {
        self.requests.ids()
    }

    pub fn request(&self, id: RequestId) -> Option<RequestStatus> {
        let flight = self.requests.get(id)?;
        let decoding_at = flight.ledger.place.filter(|_| flight.ledger.stage == Stage::Decode);
        let sequence = decoding_at.and_then(|place: Place| self.fleet.rank(place).engine.find(id));
        Some(self.requests.status(
            flight,
            sequence.map(Sequence::output).unwrap_or_default(),
            self.now,
        ))
    }

    pub fn label(&self, id: RequestId) -> String {
        let in_flight = || self.requests.get(id).map(|flight| &flight.spec);
        let spec = self.workload().requests.get(id.index()).or_else(in_flight);
        id.label(spec.and_then(|spec| spec.name.as_deref()))
    }

    /// Whether the workers and the request that an event names are there now.
    pub fn check_targets(&self, event: &TimedEvent) -> Result<(), Invalid> {
        event.check_workers(self.fleet.workers().len() as u32)?;
        match event.cancel.as_ref().filter(|label| self.requests.labelled(label).is_none()) {
            Some(label) => Err(Invalid::new("cancel", format!("{label} is not in flight"))),
            None => Ok(()),
        }
    }

    pub fn transfers(&self) -> Vec<TransferStatus> {
        if self.routers.len() > 1 { self.requests.transfers() } else { Vec::new() }
    }

    pub fn tiers(&self) -> Vec<TierStatus> {
        self.fleet.storage().map(Storage::status).unwrap_or_default()
    }

    /// Roughly what a clone costs, in bytes.
    pub fn size_in_bytes(&self) -> usize {
        let routers: usize = self.routers.iter().map(Router::size_in_bytes).sum();
        let parts = self.script.size_in_bytes() + self.fleet.size_in_bytes();
        size_of::<Self>() + parts + self.requests.size_in_bytes() + routers
    }

    fn describe(&self, worker: &Worker) -> WorkerStatus {
        let (mut counters, engines) = (worker.counters, worker.ranks.iter().map(|it| &it.engine));
        counters.busy = worker.busy(self.now);
        counters.evicted_blocks += engines.clone().map(|it| it.blocks().evicted).sum::<u64>();
        WorkerStatus {
            id: worker.id,
            group: worker.group,
            role: self.fleet.groups[worker.group].role,
            state: worker.state,
            ranks: worker.ranks.len() as u32,
            queue: worker.queue(),
            running: engines.map(|engine| engine.lengths().running).sum(),
            in_flight: worker.requests(),
            kv: worker.kv(),
            slowdown: worker.slowdown,
            uptime: worker.uptime + worker.up_since.map_or(0, |since| self.now - since),
            counters,
        }
    }

    fn resident(&self, sequence: &Sequence) -> Option<Resident> {
        let Flight { record, ledger, .. } = self.requests.get(sequence.id)?;
        Some(Resident {
            id: record.id,
            stage: ledger.stage,
            arrival: record.arrival,
            input_length: record.input_length,
            requested_output_length: record.requested_output_length,
            computed: sequence.settled(),
            generated: sequence.output().tokens,
            cached_tokens: record.cached_tokens,
            blocks: sequence.blocks(),
            preemptions: record.preemptions,
        })
    }
}
