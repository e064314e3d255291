//! Saved states, evenly spread over the work of a run, within a budget of memory.

use std::sync::Arc;

use super::State;
use crate::cluster::Position;
use crate::live::Granularity;
use crate::report::Mark;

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
            + state.places.as_ref().map_or(0, |places| places.size_in_bytes())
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
    bytes_per_work: u64,
    /// The least work between two. Thinning widens it.
    spacing: u64,
    /// The work at which the next one is due.
    due: u64,
}

impl Checkpoints {
    pub fn new(first: Checkpoint, budget: usize, granularity: Granularity) -> Self {
        let Granularity { checkpoint_spacing: spacing, bytes_per_work, .. } = granularity;
        Self { all: vec![Arc::new(first)], budget, bytes_per_work, spacing, due: spacing }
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

    /// The last of those at the start for which `holds`, or else the first.
    pub fn last_where(&self, holds: impl Fn(&Checkpoint) -> bool) -> &Checkpoint {
        &self.all[self.all.partition_point(|checkpoint| holds(checkpoint)).max(1) - 1]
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
        let copying =
            checkpoint.state.player.simulation.size_in_bytes() as u64 / self.bytes_per_work;
        self.all.push(Arc::new(checkpoint));
        self.thin();
        self.due = work + self.spacing.max(copying);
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
            self.spacing = self.spacing.max(span / self.all.len() as u64);
        }
    }

    pub fn discard_after(&mut self, position: Position) {
        self.all.truncate(self.count_to(position));
        self.due = self.due.min(self.last().state.work + self.spacing);
    }

    /// Drops all that are not needed to reach `position` or later.
    pub fn forget_before(&mut self, position: Position) {
        self.all.drain(..self.count_to(position) - 1);
    }

    pub fn size_in_bytes(&self) -> usize {
        self.all.iter().map(|checkpoint| checkpoint.bytes).sum()
    }
}
