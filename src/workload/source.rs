//! Where requests come from: a workload, played in an open or a closed loop, and whatever is
//! added during the run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::graph::Graph;
use super::{RequestId, RequestSpec, Trigger, Workload};
use crate::base::time::{END_OF_TIME, Nanos, round_nanos};

#[derive(Clone, Debug)]
pub struct Source {
    workload: Arc<Workload>,
    graph: Arc<Graph>,
    pace: Pace,
    concurrency: Option<u32>,
    /// The next of `graph.roots` to start, and in an open loop its time.
    cursor: usize,
    next_root: Option<(Nanos, RequestId)>,
    /// Every other request whose time is known.
    ready: BinaryHeap<Reverse<(Nanos, RequestId)>>,
    /// Requests with some dependencies met: how many, and the earliest that those allow.
    waiting: FxHashMap<RequestId, (u32, Nanos)>,
    /// In a closed loop: the flows that hold a slot, each with its requests still to end.
    open_flows: FxHashMap<RequestId, u32>,
    added: FxHashMap<RequestId, RequestSpec>,
    total: u32,
    taken: u32,
}

/// Maps the workload's clock to the simulation's. A new speedup bends it at the present.
#[derive(Clone, Copy, Debug)]
struct Pace {
    speedup: f64,
    workload_origin: Nanos,
    origin: Nanos,
}

impl Pace {
    fn scale(self, length: Nanos) -> Nanos {
        let scaled = || round_nanos(length as f64 / self.speedup);
        if self.speedup == 1.0 { length.min(END_OF_TIME) } else { scaled() }
    }

    fn time_of(self, arrival: Nanos) -> Nanos {
        self.origin.saturating_add(self.scale(arrival.saturating_sub(self.workload_origin)))
    }
}

impl Source {
    pub fn new(workload: Arc<Workload>, speedup: f64, concurrency: Option<u32>) -> Self {
        let mut source = Self {
            graph: Arc::new(Graph::new(&workload, concurrency.is_some())),
            total: workload.requests.len() as u32,
            workload,
            pace: Pace { speedup, workload_origin: 0, origin: 0 },
            concurrency,
            cursor: 0,
            next_root: None,
            ready: BinaryHeap::new(),
            waiting: FxHashMap::default(),
            open_flows: FxHashMap::default(),
            added: FxHashMap::default(),
            taken: 0,
        };
        source.start_roots(0);
        source
    }

    pub fn workload(&self) -> &Arc<Workload> {
        &self.workload
    }

    pub fn speedup(&self) -> f64 {
        self.pace.speedup
    }

    pub fn concurrency(&self) -> Option<u32> {
        self.concurrency
    }

    /// All the requests known of, taken or not.
    pub fn total(&self) -> u32 {
        self.total
    }

    pub fn is_drained(&self) -> bool {
        self.taken == self.total
    }

    /// In an open loop, when the last request with a time of its own arrives.
    pub fn last_arrival(&self) -> Option<Nanos> {
        let last = self.graph.roots.last().filter(|_| self.concurrency.is_none())?;
        Some(self.pace.time_of(self.workload.requests[last.index()].arrival))
    }

    #[inline]
    pub fn next_time(&self) -> Option<Nanos> {
        self.next().map(|(time, _)| time)
    }

    /// Takes the request that is due first.
    pub fn take(&mut self, now: Nanos) -> Option<(RequestId, RequestSpec)> {
        let next = self.next()?;
        if self.next_root == Some(next) {
            self.cursor += 1;
            self.start_roots(now);
        } else {
            self.ready.pop();
        }
        let id = next.1;
        self.taken += 1;
        self.fire(now, id, Trigger::Arrival);
        let spec = self.workload.requests.get(id.index()).cloned();
        Some((id, spec.or_else(|| self.added.remove(&id))?))
    }

    pub fn ended(&mut self, now: Nanos, id: RequestId) {
        self.fire(now, id, Trigger::End);
        if self.concurrency.is_none() {
            return;
        }
        let flow = self.graph.flow_of(id);
        if let Some(left) = self.open_flows.get_mut(&flow) {
            *left -= 1;
            if *left == 0 {
                self.open_flows.remove(&flow);
                self.start_roots(now);
            }
        }
    }

    /// Adds a request that arrives at `spec.arrival`, in simulated time, and takes no slot.
    pub fn add(&mut self, spec: RequestSpec) -> RequestId {
        let id = RequestId(self.total);
        self.total += 1;
        self.ready.push(Reverse((spec.arrival, id)));
        self.added.insert(id, spec);
        id
    }

    pub fn set_speedup(&mut self, now: Nanos, speedup: f64) {
        let played = round_nanos((now - self.pace.origin) as f64 * self.pace.speedup);
        let workload_origin = self.pace.workload_origin.saturating_add(played);
        self.pace = Pace { speedup, workload_origin, origin: now };
        self.start_roots(now);
    }

    /// Only a closed loop has a concurrency to change.
    pub fn set_concurrency(&mut self, now: Nanos, concurrency: u32) {
        self.concurrency = self.concurrency.and(Some(concurrency));
        self.start_roots(now);
    }

    pub fn size_in_bytes(&self) -> usize {
        (self.ready.len() + self.waiting.len() + self.open_flows.len()) * 24
            + self.added.len() * size_of::<RequestSpec>()
    }

    #[inline]
    fn next(&self) -> Option<(Nanos, RequestId)> {
        match (self.next_root, self.ready.peek()) {
            (Some(root), Some(&Reverse(other))) => Some(root.min(other)),
            (root, other) => root.or(other.map(|other| other.0)),
        }
    }

    fn start_roots(&mut self, now: Nanos) {
        let Some(concurrency) = self.concurrency else {
            let timed = |&id: &RequestId| (self.earliest(id).max(now), id);
            self.next_root = self.graph.roots.get(self.cursor).map(timed);
            return;
        };
        while let Some(&root) = self.graph.roots.get(self.cursor) {
            let flow = self.graph.flow_of(root);
            if self.open_flows.len() >= concurrency as usize && !self.open_flows.contains_key(&flow)
            {
                return;
            }
            self.open_flows.insert(flow, self.graph.flow_size(flow));
            self.ready.push(Reverse((now, root)));
            self.cursor += 1;
        }
    }

    fn earliest(&self, id: RequestId) -> Nanos {
        self.pace.time_of(self.workload.requests[id.index()].arrival)
    }

    fn fire(&mut self, now: Nanos, id: RequestId, trigger: Trigger) {
        for edge in self.graph.dependents(id).iter().filter(|edge| edge.trigger == trigger) {
            let time = match self.concurrency {
                Some(_) => now.saturating_add(edge.delay),
                None => {
                    now.saturating_add(self.pace.scale(edge.delay)).max(self.earliest(edge.request))
                }
            };
            let (met, earliest) = self.waiting.remove(&edge.request).unwrap_or_default();
            let (met, time) = (met + 1, time.max(earliest));
            if met == self.graph.dependencies(edge.request) {
                self.ready.push(Reverse((time, edge.request)));
            } else {
                self.waiting.insert(edge.request, (met, time));
            }
        }
    }
}
