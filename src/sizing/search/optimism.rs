//! Most of what a search finds is beaten later, so only its finalists are worth every seed.

use std::collections::BTreeSet;
use std::sync::{MutexGuard, PoisonError};

use rayon::prelude::*;

use super::Search;

/// If finalists still fall after this many searches, one seed says too little of the others.
const MOST_SEARCHES: usize = 6;

impl Search {
    /// Runs `find` with the first seed standing for all, and then tries what it found on the
    /// others. If any misses, it searches again knowing that, which repeats no trial.
    pub fn optimistically<T>(
        &self,
        find: impl Fn() -> T,
        finalists: impl Fn(&T) -> Vec<Vec<String>>,
    ) -> T {
        let mut flattered = BTreeSet::new();
        for _ in 0..MOST_SEARCHES {
            *self.flattered() = Some(flattered.clone());
            let found = find();
            *self.flattered() = None;
            let finalists = finalists(&found);
            self.effort.begin("other seeds", finalists.len());
            let falls = |set: &Vec<String>| !self.effort.step(|| self.holds(set));
            let fallen: Vec<_> = finalists.into_par_iter().filter(falls).collect();
            if fallen.is_empty() {
                return found;
            }
            flattered.extend(fallen);
        }
        find()
    }

    /// Whether the first seed alone is too little to confirm a candidate.
    pub(super) fn doubts(&self, set: &[String]) -> bool {
        self.flattered().as_ref().is_none_or(|flattered| flattered.contains(set))
    }

    fn flattered(&self) -> MutexGuard<'_, Option<BTreeSet<Vec<String>>>> {
        self.flattered.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
