//! The work that a search has done, which another thread may watch or stop.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Unjudged;

#[derive(Debug, Default)]
pub struct Effort {
    runs: AtomicU64,
    requests: AtomicU64,
    stage: Mutex<Stage>,
    is_cancelled: AtomicBool,
}

/// A part of a search whose steps can be counted before it begins.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stage {
    pub name: &'static str,
    pub done: usize,
    pub steps: usize,
}

impl Effort {
    /// Whole, or stopped early.
    pub fn runs(&self) -> u64 {
        self.runs.load(Relaxed)
    }

    pub fn stage(&self) -> Stage {
        *self.lock()
    }

    pub fn begin(&self, name: &'static str, steps: usize) {
        *self.lock() = Stage { name, done: 0, steps };
    }

    /// Does one step of the stage.
    pub fn step<T>(&self, work: impl FnOnce() -> T) -> T {
        let result = work();
        self.lock().done += 1;
        result
    }

    /// Makes every trial give up at once, so that the search soon ends with an answer of no worth.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// An error once it is cancelled.
    pub fn check(&self) -> Result<(), Unjudged> {
        if self.is_cancelled.load(Relaxed) { Err(Unjudged::Cancelled) } else { Ok(()) }
    }

    pub(super) fn requests(&self) -> u64 {
        self.requests.load(Relaxed)
    }

    pub(super) fn add_run(&self, requests: u64) {
        self.runs.fetch_add(1, Relaxed);
        self.requests.fetch_add(requests, Relaxed);
    }

    fn lock(&self) -> MutexGuard<'_, Stage> {
        self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
