//! The requests that no worker is up to take, in the order that they came. Any can leave cheaply.

use std::collections::BTreeMap;

use crate::cluster::Pool;
use crate::workload::RequestId;

#[derive(Clone, Debug, Default)]
pub struct Stranded {
    by_turn: BTreeMap<u64, RequestId>,
    by_id: BTreeMap<RequestId, (u64, Pool)>,
    /// For each pool.
    counts: [usize; 2],
}

impl Stranded {
    pub fn push(&mut self, id: RequestId, pool: Pool) {
        let turn = self.by_turn.last_key_value().map_or(0, |(last, _)| last + 1);
        self.by_turn.insert(turn, id);
        self.by_id.insert(id, (turn, pool));
        self.counts[pool] += 1;
    }

    pub fn pop(&mut self) -> Option<(RequestId, Pool)> {
        let (_, &id) = self.by_turn.first_key_value()?;
        Some((id, self.remove(id)?))
    }

    pub fn remove(&mut self, id: RequestId) -> Option<Pool> {
        let (turn, pool) = self.by_id.remove(&id)?;
        self.by_turn.remove(&turn);
        self.counts[pool] -= 1;
        Some(pool)
    }

    pub fn count(&self, pool: Pool) -> usize {
        self.counts[pool]
    }

    pub fn len(&self) -> usize {
        self.by_turn.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_turn.is_empty()
    }
}
