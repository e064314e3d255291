//! Saved states, evenly spread over the work of a run, within a budget of memory.

use std::sync::Arc;

use super::State;
use crate::cluster::Position;
use crate::report::Mark;

/// The least work between two checkpoints: a few milliseconds. Tests run small scenarios, which
/// must have many checkpoints too.
const LEAST_SPACING: u64 = if cfg!(test) { 200 } else { 20_000 };
/// Copying this many bytes costs about a tenth of a unit of work.
const BYTES_PER_WORK: u64 = if cfg!(test) { 1024 } else { 16 };

#[derive(Debug)]
pub struct Checkpoint {
    pub state: State,
    pub mark: Mark,
    bytes: usize,
}

impl Checkpoint {
    pub fn new(state: State, mark: Mark) -> Self {
        let bytes = state.player.simulation.size_in_bytes()
            + state.history.size_in_bytes()
            + mark.size_in_bytes();
        Self { state, mark, bytes }
    }

    pub fn position(&self) -> Position {
        self.state.player.position()
    }
}

/// In order, and never empty: the first stays whatever the budget.
#[derive(Clone, Debug)]
pub struct Checkpoints {
    all: Vec<Arc<Checkpoint>>,
    budget: usize,
    /// The spacing that thinning has led to.
    thinned_to: u64,
    /// The work at which the next one is due.
    due: u64,
}

impl Checkpoints {
    pub fn new(first: Checkpoint, budget: usize) -> Self {
        Self { all: vec![Arc::new(first)], budget, thinned_to: 0, due: LEAST_SPACING }
    }

    pub fn first(&self) -> &Checkpoint {
        &self.all[0]
    }

    fn last(&self) -> &Checkpoint {
        &self.all[self.all.len() - 1]
    }

    /// How many to keep so that the last is the latest at or before `position`.
    fn count_to(&self, position: Position) -> usize {
        self.all.partition_point(|checkpoint| checkpoint.position() <= position).max(1)
    }

    /// The latest at or before `position`, or else the first.
    pub fn at_or_before(&self, position: Position) -> &Arc<Checkpoint> {
        &self.all[self.count_to(position) - 1]
    }

    pub fn before(&self, position: Position) -> Option<&Checkpoint> {
        let count = self.all.partition_point(|checkpoint| checkpoint.position() < position);
        Some(&self.all[count.checked_sub(1)?])
    }

    pub fn is_due(&self, state: &State) -> bool {
        state.work >= self.due && state.player.position() > self.last().position()
    }

    pub fn push(&mut self, checkpoint: Checkpoint) {
        let work = checkpoint.state.work;
        let copying = checkpoint.state.player.simulation.size_in_bytes() as u64 / BYTES_PER_WORK;
        self.all.push(Arc::new(checkpoint));
        self.thin();
        self.due = work + LEAST_SPACING.max(copying).max(self.thinned_to);
    }

    pub fn set_budget(&mut self, budget: usize) {
        self.budget = budget;
        self.thin();
    }

    /// Drops every second one until they fit, and spaces later ones as widely.
    fn thin(&mut self) {
        while self.size_in_bytes() > self.budget && self.all.len() > 1 {
            let span = self.last().state.work.saturating_sub(self.first().state.work);
            self.all = self.all.iter().step_by(2).cloned().collect();
            self.thinned_to = span / self.all.len() as u64;
        }
    }

    pub fn discard_after(&mut self, position: Position) {
        self.all.truncate(self.count_to(position));
        self.due = self.due.min(self.last().state.work + LEAST_SPACING.max(self.thinned_to));
    }

    /// Drops all that are not needed to reach `position` or later.
    pub fn forget_before(&mut self, position: Position) {
        self.all.drain(..self.count_to(position) - 1);
    }

    pub fn size_in_bytes(&self) -> usize {
        self.all.iter().map(|checkpoint| checkpoint.bytes).sum()
    }
}
