//! Requests held at the router: one ordered lane for each class, served by deficit round robin.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Rules;
use crate::base::time::{Nanos, SECOND};
use crate::scenario::QueuePolicy;
use crate::workload::{ClassId, RequestId, RequestSpec};

const DEFAULT_QUANTUM: u32 = 1024;
/// Turns a `wspt` score, a ratio, into an integer with no loss that matters.
const SCORE_SCALE: i128 = 1 << 64;

#[derive(Clone, Debug)]
pub struct RouterQueue {
    /// The first is for traffic that has no lane of its own.
    lanes: Vec<Lane>,
    turn: usize,
    joined: u64,
    len: usize,
}

#[derive(Clone, Debug)]
struct Lane {
    class: Option<ClassId>,
    policy: Option<QueuePolicy>,
    quantum: u64,
    credit: u64,
    /// Best first, each with its cost in tokens.
    entries: BTreeMap<Order, (RequestId, u64)>,
}

/// Strict priority, score, then order of joining.
type Order = (Reverse<(u32, i128)>, u64);

/// Finds a request in the queue.
#[derive(Clone, Copy, Debug)]
pub struct Ticket(usize, Order);

impl RouterQueue {
    /// `classes` are the workload's.
    pub fn new(rules: &Rules, classes: &[String]) -> Self {
        let lane = |class, policy, quantum: u32| Lane {
            class,
            policy,
            quantum: quantum.max(1).into(),
            credit: 0,
            entries: BTreeMap::new(),
        };
        let named = rules.queue_classes.iter().filter_map(|wanted| {
            let class = classes.iter().position(|name| *name == wanted.name)?;
            Some(lane(Some(class as ClassId), wanted.queue_policy, wanted.quantum))
        });
        let lanes = [lane(None, None, DEFAULT_QUANTUM)].into_iter().chain(named).collect();
        Self { lanes, turn: 0, joined: 0, len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// A score is fixed on entry.
    pub fn push(
        &mut self,
        now: Nanos,
        (id, spec): (RequestId, &RequestSpec),
        uncached_tokens: u32,
        default_policy: QueuePolicy,
    ) -> Ticket {
        let index = self.lanes.iter().position(|lane| lane.class == spec.class).unwrap_or(0);
        let lane = &mut self.lanes[index];
        let (boost, cost) = (i128::from(spec.priority.max(0)), uncached_tokens.max(1));
        let score = match lane.policy.unwrap_or(default_policy) {
            QueuePolicy::Fcfs => boost * i128::from(SECOND) - i128::from(now),
            QueuePolicy::Lcfs => boost * i128::from(SECOND) + i128::from(now),
            QueuePolicy::Wspt => (1 + boost) * SCORE_SCALE / i128::from(cost),
        };
        let order = (Reverse((spec.strict_priority, score)), self.joined);
        lane.entries.insert(order, (id, cost.into()));
        self.joined += 1;
        self.len += 1;
        Ticket(index, order)
    }

    pub fn remove(&mut self, Ticket(lane, order): Ticket) {
        self.len -= usize::from(self.lanes[lane].entries.remove(&order).is_some());
    }

    /// A lane spends its credit before the turn moves on, and loses it when it empties.
    pub fn pop(&mut self) -> Option<RequestId> {
        while self.len > 0 {
            let lane = &mut self.lanes[self.turn];
            if let Some(head) = lane.entries.first_entry()
                && head.get().1 <= lane.credit
            {
                let (id, cost) = head.remove();
                lane.credit = if lane.entries.is_empty() { 0 } else { lane.credit - cost };
                self.len -= 1;
                return Some(id);
            }
            self.turn = (self.turn + 1) % self.lanes.len();
            let lane = &mut self.lanes[self.turn];
            lane.credit = if lane.entries.is_empty() { 0 } else { lane.credit + lane.quantum };
        }
        None
    }
}
