//! The balancer in vLLM's API servers, which spreads requests over data-parallel ranks by their
//! queues. It ignores prefixes.

use super::{Gateway, View, first_lowest};
use crate::base::random::Stream;
use crate::base::time::Nanos;
use crate::router::metrics::Reading;
use crate::router::{Reason, Score, Slot};

/// Past this share of the KV in use, each request that waits weighs more.
const ROOMY: f64 = 0.5;
const PRESSURE_WEIGHT: f64 = 6.0;

#[derive(Clone, Debug)]
pub struct Balancer {
    /// They get requests in turn, and none knows what the others have sent.
    servers: Vec<ApiServer>,
    /// The number of the first request that they placed.
    first: u64,
}

#[derive(Clone, Debug, Default)]
struct ApiServer {
    /// By slot: its own requests in flight, and those that it has sent since the last snapshot.
    in_flight: Vec<u32>,
    unreported: Vec<u32>,
    snapshot_at: Nanos,
    choices: usize,
}

impl Balancer {
    pub fn new(api_servers: u32, first: u64) -> Self {
        Self { servers: vec![ApiServer::default(); api_servers as usize], first }
    }

    fn server_of(&self, number: u64) -> usize {
        (number % self.servers.len() as u64) as usize
    }
}

impl ApiServer {
    /// A rank's snapshot with this server's additions, and its score. Each server assumes that
    /// the others do as it does.
    #[inline]
    fn weigh(&self, view: &View, slot: Slot) -> (Reading, f64) {
        let (servers, at) = (view.rules.api_servers, slot as usize);
        let mut reading = view.metrics.of(slot).unwrap_or_default();
        reading.waiting =
            reading.waiting.saturating_add(self.unreported[at].saturating_mul(servers));
        let (waiting, own) = (f64::from(reading.waiting), f64::from(self.in_flight[at]));
        let load = (f64::from(servers) * own).max(waiting + f64::from(reading.running));
        (reading, load + PRESSURE_WEIGHT * waiting * (reading.kv_use - ROOMY).max(0.0))
    }
}

impl Gateway for Balancer {
    fn choose(&mut self, view: &View, _: &mut Stream) -> (Slot, Reason) {
        let (index, servers) = (self.server_of(view.number), self.servers.len());
        let (server, ranks) = (&mut self.servers[index], view.candidates);
        if std::mem::replace(&mut server.snapshot_at, view.metrics.read_at) != view.metrics.read_at
        {
            server.unreported.clear();
        }
        server.in_flight.resize(view.seats.len(), 0);
        server.unreported.resize(view.seats.len(), 0);
        let named = view.spec.rank.filter(|_| view.spec.worker.is_none());
        if let Some(&slot) = named.and_then(|rank| ranks.get(rank as usize)) {
            return (slot, Reason::NamedRank);
        }
        let start = (ranks.len() * index / servers + server.choices) % ranks.len();
        server.choices += 1;
        let scan = ranks[start..].iter().chain(&ranks[..start]).copied();
        (first_lowest(scan, |slot| server.weigh(view, slot).1), Reason::LowestScore)
    }

    fn score(&self, view: &View, slot: Slot) -> Score {
        let (reading, total) = self.servers[self.server_of(view.number)].weigh(view, slot);
        let Reading { waiting, running, kv_use, .. } = reading;
        Score::Queues { waiting, running, kv_use: kv_use as f32, total: total as f32 }
    }

    fn note_sent(&mut self, view: &View, slot: Slot) {
        let index = self.server_of(view.number);
        self.servers[index].in_flight[slot as usize] += 1;
        self.servers[index].unreported[slot as usize] += u32::from(view.spec.rank.is_none());
    }

    fn note_ended(&mut self, number: u64, slot: Slot) {
        if number >= self.first {
            let index = self.server_of(number);
            self.servers[index].in_flight[slot as usize] -= 1;
        }
    }

    fn reset(&mut self, slot: Slot) {
        for server in &mut self.servers {
            server.unreported.get_mut(slot as usize).map(std::mem::take);
        }
    }

    fn size_in_bytes(&self) -> usize {
        self.servers.iter().map(|server| server.in_flight.len() * 8).sum()
    }
}
