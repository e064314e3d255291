//! What Dynamo's router takes to be cached, besides what events have told it.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Slot;
use super::sent::{SentIndex, Stamp};
use crate::base::time::{Nanos, SECOND};
use crate::workload::{RequestId, Span};

/// A request that has queued this long is looked up again.
const REFRESH_AFTER: Nanos = 10 * SECOND;
const MOST_SHARED: usize = 256;

/// The prompts placed within a time to live, which are assumed to be cached where they went.
#[derive(Clone, Debug, Default)]
pub struct Predicted {
    sent: SentIndex,
    placements: VecDeque<(Nanos, Slot, Stamp)>,
    hits: Vec<u32>,
}

impl Predicted {
    pub fn insert(&mut self, now: Nanos, slot: Slot, prompt: &[Span]) {
        if !prompt.is_empty() {
            self.placements.push_back((now, slot, self.sent.insert(slot, prompt)));
        }
    }

    /// Raises each slot's `reach` to the leading blocks of `prompt` that it was sent.
    pub fn extend(&mut self, (now, ttl): (Nanos, Nanos), prompt: &[Span], reach: &mut [u32]) {
        while let Some((_, slot, stamp)) = self.placements.pop_front_if(|it| now - it.0 >= ttl) {
            self.sent.drop_through(slot, stamp);
        }
        self.sent.count_hits(prompt, reach.len(), &mut self.hits);
        reach.iter_mut().zip(&self.hits).for_each(|(reach, &hits)| *reach = hits.max(*reach));
    }

    pub fn forget(&mut self, slot: Slot) {
        self.sent.forget(slot);
    }

    pub fn size_in_bytes(&self) -> usize {
        self.sent.size_in_bytes() + self.placements.len() * 24
    }
}

/// How far a prompt is cached on one rank: on its GPU, with its host, and with the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Overlap {
    pub slot: Slot,
    /// The slot may go to another worker meanwhile.
    pub worker: u32,
    pub reach: [u32; 3],
}

/// The overlaps that requests had when they joined the router's queue.
#[derive(Clone, Debug, Default)]
pub struct Remembered {
    by_request: FxHashMap<RequestId, (Nanos, Arc<[Overlap]>)>,
    oldest_first: VecDeque<(Nanos, RequestId)>,
    /// Requests with one prefix have the same overlaps, and a large cluster has many.
    shared: FxHashSet<Arc<[Overlap]>>,
}

impl Remembered {
    pub fn insert(&mut self, now: Nanos, id: RequestId, overlaps: Vec<Overlap>) {
        while let Some((at, old)) = self.oldest_first.pop_front_if(|it| now - it.0 >= REFRESH_AFTER)
        {
            if self.by_request.get(&old).is_some_and(|known| known.0 == at) {
                self.by_request.remove(&old);
            }
        }
        if self.shared.len() == MOST_SHARED {
            self.shared.clear();
        }
        let overlaps = self.shared.get(&overlaps[..]).cloned().unwrap_or_else(|| overlaps.into());
        self.shared.insert(overlaps.clone());
        self.by_request.insert(id, (now, overlaps));
        self.oldest_first.push_back((now, id));
    }

    /// Nothing, if it did not queue or has waited too long.
    pub fn take(&mut self, now: Nanos, id: RequestId) -> Option<Arc<[Overlap]>> {
        let (at, overlaps) = self.by_request.remove(&id)?;
        (now - at < REFRESH_AFTER).then_some(overlaps)
    }

    pub fn size_in_bytes(&self) -> usize {
        self.by_request.capacity() * 33 + self.oldest_first.len() * 16
    }
}
