//! What is due, and when. Ties go to the lowest id.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::base::time::Nanos;
use crate::workload::RequestId;

#[derive(Clone, Debug, Default)]
pub struct Agenda {
    /// When each busy worker next needs attention. An entry is stale, and to be skipped, if its
    /// worker has since been given another time.
    pub wakes: Queue<(Nanos, u32)>,
    pub timers: Queue<(Nanos, Timer)>,
    /// Workers that, at this instant, should try their pending reservations, or start a pass.
    pub reserving: WorkerSet,
    pub starting: WorkerSet,
}

/// At one instant they fire in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    WorkerReady(u32),
    /// With the number of retries when it began, to tell it from a later one.
    TransferDone(RequestId, u32),
    ReachRouter(RequestId),
    Cancel(RequestId),
    TimeOut(RequestId),
}

/// Smallest first.
#[derive(Clone, Debug)]
pub struct Queue<T>(BinaryHeap<Reverse<T>>);

impl<T: Ord> Default for Queue<T> {
    fn default() -> Self {
        Self(BinaryHeap::new())
    }
}

impl<T: Ord + Copy> Queue<T> {
    pub fn push(&mut self, item: T) {
        self.0.push(Reverse(item));
    }

    #[inline]
    pub fn peek(&self) -> Option<T> {
        self.0.peek().map(|item| item.0)
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.0.pop().map(|item| item.0)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

#[derive(Clone, Debug, Default)]
pub struct WorkerSet(Queue<u32>);

impl WorkerSet {
    pub fn insert(&mut self, worker: u32) {
        self.0.push(worker);
    }

    pub fn is_empty(&self) -> bool {
        self.0.peek().is_none()
    }

    #[inline]
    pub fn pop_lowest(&mut self) -> Option<u32> {
        let worker = self.0.pop()?;
        while self.0.peek() == Some(worker) {
            self.0.pop();
        }
        Some(worker)
    }
}
