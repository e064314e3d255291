//! What is due, and when. Ties go to the lowest id.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::base::time::Nanos;

#[derive(Clone, Debug)]
pub struct Agenda<T>(BinaryHeap<Reverse<(Nanos, T)>>);

impl<T: Ord> Default for Agenda<T> {
    fn default() -> Self {
        Self(BinaryHeap::new())
    }
}

impl<T: Ord + Copy> Agenda<T> {
    pub fn push(&mut self, at: Nanos, item: T) {
        self.0.push(Reverse((at, item)));
    }

    #[inline]
    pub fn peek(&self) -> Option<(Nanos, T)> {
        self.0.peek().map(|item| item.0)
    }

    #[inline]
    pub fn next_time(&self) -> Option<Nanos> {
        self.peek().map(|(at, _)| at)
    }

    #[inline]
    pub fn pop_due(&mut self, now: Nanos) -> Option<T> {
        let (_, item) = self.peek().filter(|&(at, _)| at <= now)?;
        self.0.pop();
        Some(item)
    }

    /// The same, taking along any repeats of it.
    #[inline]
    pub fn pop_once(&mut self, now: Nanos) -> Option<T> {
        let item = self.pop_due(now)?;
        while self.peek().is_some_and(|(at, other)| at <= now && other == item) {
            self.0.pop();
        }
        Some(item)
    }

    pub fn size_in_bytes(&self) -> usize {
        self.0.len() * size_of::<(Nanos, T)>()
    }
}

#[inline]
pub fn earliest<const N: usize>(times: [Option<Nanos>; N]) -> Option<Nanos> {
    times.into_iter().fold(None, |a, b| a.zip(b).map(|(a, b): (Nanos, _)| a.min(b)).or(a).or(b))
}
