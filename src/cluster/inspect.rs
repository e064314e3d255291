//! Reading a run's state. Nothing here changes it.

use std::sync::Arc;

use super::flight::Flight;
use super::worker::{Rank, Worker};
use super::{
    Group, RankStatus, RequestStatus, Resident, Setup, Simulation, Tally, TransferStatus,
    WorkerStatus,
};
use crate::base::time::Nanos;
use crate::event::Stage;
use crate::kv::{Storage, TierStatus};
use crate::router::{Place, Router};
use crate::workload::{RequestId, Workload};

impl Simulation {
    pub fn setup(&self) -> &Arc<Setup> {
        &self.setup
    }

    pub fn workload(&self) -> &Arc<Workload> {
        self.source.workload()
    }

    /// The groups, with edits to their engines and routers applied.
    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    pub fn speedup(&self) -> f64 {
        self.source.speedup()
    }

    pub fn concurrency(&self) -> Option<u32> {
        self.source.concurrency()
    }

    /// When the workload's last timed request arrives, at the present speedup. None in a closed loop.
    pub fn last_arrival(&self) -> Option<Nanos> {
        self.source.last_arrival()
    }

    /// Passes started so far.
    pub fn passes(&self) -> u64 {
        self.passes
    }

    /// When the latest pass started, on that worker or on any.
    pub fn last_pass_start(&self, worker: Option<u32>) -> Option<Nanos> {
        let chosen = self.workers.iter().zip(0..).filter(|(_, id)| worker.is_none_or(|w| w == *id));
        chosen.filter(|(w, _)| w.counters.passes > 0).map(|(w, _)| w.pass_started).max()
    }

    pub fn tally(&self) -> Tally {
        Tally {
            expected: self.source.total().into(),
            in_flight: self.flights.len() as u64,
            at_router: self.at_router() as u64,
            ..self.tally
        }
    }

    /// Every worker there has ever been, by id.
    pub fn workers(&self) -> impl ExactSizeIterator<Item = WorkerStatus> + '_ {
        self.workers.iter().enumerate().map(|(id, worker)| self.describe(id as u32, worker))
    }

    pub fn worker(&self, id: u32) -> Option<WorkerStatus> {
        self.workers.get(id as usize).map(|worker| self.describe(id, worker))
    }

    pub fn ranks(&self, worker: u32, selected: Option<RequestId>) -> Vec<RankStatus> {
        let Some(worker) = self.workers.get(worker as usize) else { return Vec::new() };
        let status = |rank: &Rank| {
            let (blocks, tree) = rank.engine.picture(selected);
            RankStatus {
                place: rank.place,
                requests: self.residents(rank),
                pass: rank.pass.clone(),
                pass_started: worker.pass_started,
                pass_ends: worker.pass_ends,
                kv: rank.engine.usage(),
                blocks,
                tree,
            }
        };
        worker.ranks.iter().map(status).collect()
    }

    /// The requests in flight, by id.
    #[allow(clippy::disallowed_methods, reason = "sorted")]
    pub fn in_flight(&self) -> Vec<RequestId> {
        let mut ids: Vec<_> = self.flights.keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    pub fn request(&self, id: RequestId) -> Option<RequestStatus> {
        let mut flight = Flight::clone(self.flights.get(&id)?);
        let decoding_at = flight.ledger.place.filter(|_| flight.ledger.stage == Stage::Decode);
        if let Some(sequence) = decoding_at.and_then(|place| self.rank(place).engine.find(id)) {
            flight.note_progress(sequence.progress());
        }
        flight.settle(self.now, &self.workers);
        Some(RequestStatus { stage: flight.ledger.stage, record: flight.record })
    }

    pub fn label(&self, id: RequestId) -> String {
        let in_flight = || self.flights.get(&id).map(|flight| &flight.spec);
        let spec = self.workload().requests.get(id.index()).or_else(in_flight);
        id.label(spec.and_then(|spec| spec.name.as_deref()))
    }

    #[allow(clippy::disallowed_methods, reason = "sorted")]
    pub fn transfers(&self) -> Vec<TransferStatus> {
        let flights = self.is_disaggregated().then(|| self.flights.values()).into_iter().flatten();
        let mut transfers: Vec<_> = flights.filter_map(|flight| flight.handoff?.transfer).collect();
        transfers.sort_unstable_by_key(|transfer| (transfer.started, transfer.request));
        transfers
    }

    pub fn tiers(&self) -> Vec<TierStatus> {
        self.storage.as_ref().map(Storage::status).unwrap_or_default()
    }

    /// Roughly what a clone costs, in bytes.
    pub fn size_in_bytes(&self) -> usize {
        let rank = |rank: &Rank| {
            size_of::<Rank>() + rank.engine.size_in_bytes() + size_of_val(&rank.pass.scheduled[..])
        };
        let worker = |worker: &Worker| {
            let ranks: usize = worker.ranks.iter().map(rank).sum();
            size_of::<Worker>() + worker.cruise.size_in_bytes() + ranks
        };
        size_of::<Self>()
            + self.workers.iter().map(worker).sum::<usize>()
            + self.flights.len() * (size_of::<Flight>() + 128)
            + self.flights.capacity() * 17
            + (self.agenda.timers.len() + self.agenda.wakes.len() + self.events.len()) * 24
            + self.routers.iter().map(Router::size_in_bytes).sum::<usize>()
            + self.storage.as_ref().map_or(0, Storage::size_in_bytes)
            + self.source.size_in_bytes()
    }

    #[inline]
    pub(super) fn rank(&self, place: Place) -> &Rank {
        &self.workers[place.worker as usize].ranks[place.rank as usize]
    }

    #[inline]
    pub(super) fn rank_mut(&mut self, place: Place) -> &mut Rank {
        &mut self.workers[place.worker as usize].ranks[place.rank as usize]
    }

    fn describe(&self, id: u32, worker: &Worker) -> WorkerStatus {
        let mut counters = worker.counters;
        counters.busy += worker.wake.map_or(0, |_| self.now - worker.pass_started);
        counters.evicted_blocks +=
            worker.ranks.iter().map(|rank| rank.engine.evicted()).sum::<u64>();
        WorkerStatus {
            id,
            group: worker.group,
            role: self.groups[worker.group].role,
            state: worker.state,
            ranks: worker.ranks.len() as u32,
            queue: worker.queue(),
            running: worker.ranks.iter().map(|rank| rank.engine.census().running).sum(),
            in_flight: worker.in_flight(),
            kv: worker.ranks.iter().map(|rank| rank.engine.usage()).sum(),
            slowdown: worker.slowdown,
            uptime: worker.uptime + worker.up_since.map_or(0, |since| self.now - since),
            counters,
        }
    }

    fn residents(&self, rank: &Rank) -> Vec<Resident> {
        let resident = |(sequence, blocks): (&crate::engine::Sequence, u32)| {
            let Flight { record, ledger, .. } = &**self.flights.get(&sequence.id)?;
            Some(Resident {
                id: record.id,
                stage: ledger.stage,
                arrival: record.arrival,
                input_length: record.input_length,
                requested_output_length: record.requested_output_length,
                computed: sequence.computed(),
                generated: sequence.progress().tokens,
                cached_tokens: record.cached_tokens,
                blocks,
                preemptions: record.preemptions,
            })
        };
        rank.sequences().filter_map(resident).collect()
    }
}
