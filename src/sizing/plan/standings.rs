//! The edge of each family that was searched, and how they rank.

use std::cmp::Ordering;

use super::{Family, Setting};
use crate::sizing::search::{Depth, Edge, Search};

const RUNNERS_UP: usize = 3;

pub struct Standings<'a> {
    search: &'a Search,
    /// Costs are prices, and not counts of GPUs.
    pub is_priced: bool,
    entries: Vec<Entry>,
}

pub struct Entry {
    pub family: Family,
    pub edge: Edge<Setting>,
    /// Of the edge's best, or of the nearest that it came. A higher load counts as a lower cost.
    cost: f64,
    excess: f64,
}

impl<'a> Standings<'a> {
    pub fn new(search: &'a Search, is_priced: bool) -> Self {
        Self { search, is_priced, entries: Vec::new() }
    }

    pub fn add(&mut self, family: Family, edge: Edge<Setting>) {
        let Some(setting) = edge.best.or(edge.unsteady).or(edge.failing.first().copied()) else {
            return;
        };
        let depth = if edge.best.is_some() { Depth::Confirm } else { Depth::Screen };
        let judgement = self.search.judge(&family.set(setting), depth).ok();
        let cost = match (setting, judgement.as_ref().map(|it| &it.candidate)) {
            (Setting::Speedup(speedup), _) => -speedup,
            (Setting::Concurrency(clients), _) => -f64::from(clients),
            (_, Some(it)) => {
                it.price_per_hour().filter(|_| self.is_priced).unwrap_or(it.gpus() as f64)
            }
            (_, None) => f64::INFINITY,
        };
        let excess = judgement.map_or(f64::INFINITY, |judgement| judgement.excess());
        self.entries.push(Entry { family, edge, cost, excess });
    }

    /// Infinite if no such family meets the objective.
    pub fn least_cost(&self, counts: impl Fn(&Family) -> bool) -> f64 {
        let meeting = self.entries.iter().filter(|it| it.edge.best.is_some() && counts(&it.family));
        meeting.map(|entry| entry.cost).fold(f64::INFINITY, f64::min)
    }

    /// The best, whether or not it meets the objective, and then the runners-up, which do. No two
    /// differ only in their limits, and the best with pools and the best without are among them.
    pub fn ranked(mut self) -> Vec<Entry> {
        self.entries.sort_by(Entry::rank);
        let mut ranked: Vec<Entry> = Vec::new();
        for entry in self.entries {
            let new = &entry.family;
            let is_first_of_its_kind =
                ranked.iter().all(|it| it.family.has_pools() != new.has_pools());
            let is_runner_up = entry.edge.best.is_some()
                && (ranked.len() <= RUNNERS_UP || is_first_of_its_kind)
                && !ranked.iter().any(|it| it.family.is_like(new));
            if ranked.is_empty() || is_runner_up {
                ranked.push(entry);
            }
        }
        ranked
    }
}

impl Entry {
    /// Of equal costs, the simpler to run wins, and then the one with more to spare.
    fn rank(&self, other: &Self) -> Ordering {
        let key = |it: &Self| {
            let has_answer = it.edge.best.or(it.edge.unsteady).is_some();
            // Rounded, so that 3 x 0.1 costs the same as 0.3.
            let cost = has_answer.then_some((it.cost * 1e6).round() as i64);
            let intricacy = has_answer.then_some((it.family.has_pools(), it.family.limits.len()));
            (it.edge.best.is_none(), !has_answer, cost, intricacy)
        };
        key(self).cmp(&key(other)).then(self.excess.total_cmp(&other.excess))
    }
}
