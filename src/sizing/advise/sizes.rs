//! More GPUs: more workers, or wider ones.

use super::change::Change;
use super::inquiry::{Attempt, Inquiry};
use super::lever::{Lever, Situation};
use crate::base::text::plural;
use crate::event::Role;
use crate::report::{Cause, slower_groups};
use crate::sizing::search::{Depth, Sizes};

/// The sizes tried, as multiples of the present one. `plan` finds the exact number.
const GROWTH: [f64; 9] = [1.1, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 8.0];
/// About the most runs that a search over them takes.
const SEARCH_RUNS: usize = 12;

/// What more workers do.
pub enum Growth {
    /// The least that meets the objective.
    Enough(Attempt),
    /// The most that were tried.
    NotEnough(Attempt),
}

impl Inquiry<'_> {
    /// Adds workers to what `stem` leaves: to the pool that is short, or else to all.
    pub fn more_workers(&self, stem: &Attempt) -> Option<Growth> {
        let situation = self.situation(stem);
        let groups = &situation.write.setup.groups;
        let slow = slower_groups(groups);
        let is_healthy = |group: &usize| slow.iter().all(|(slow, _)| slow != group);
        let all: Vec<_> = (0..groups.len()).filter(is_healthy).collect();
        let mut short = all.clone();
        short.retain(|&group| groups[group].role == situation.short_pool());
        let found = self.grow(stem, &situation, &short);
        match found {
            Some(Growth::NotEnough(_)) if short != all => {
                self.grow(stem, &situation, &all).or(found)
            }
            _ => found,
        }
    }

    fn grow(&self, stem: &Attempt, situation: &Situation, groups: &[usize]) -> Option<Growth> {
        if !self.affords(SEARCH_RUNS, 1.0) {
            return None;
        }
        let mut steps: Vec<_> = GROWTH.map(|factor| grown(situation, groups, factor)).into();
        steps.dedup_by(|a, b| a.set == b.set);
        let step = |index: u32| stem.change.and(&steps[index as usize - 1]);
        let most = steps.len() as u32;
        let effort = self.search.effort();
        effort.begin("adding workers", 1);
        let edge = effort.step(|| self.search.least(Sizes::upwards(1, most), |it| step(it).set));
        let Some(least) = edge.best else {
            let last = edge.unsteady.or(edge.failing.last().copied())?;
            return self.attempt(step(last), Depth::Sample).map(Growth::NotEnough);
        };
        let mut enough = self.attempt(step(least), Depth::Measure)?;
        for index in least + 1..=most {
            if enough.is_firm() || !self.affords(self.search.seeds() as usize, 1.0) {
                break;
            }
            match self.attempt(step(index), Depth::Measure) {
                Some(larger) if larger.holds() && larger.risk() < 0.95 * enough.risk() => {
                    enough = larger
                }
                _ => break,
            }
        }
        Some(Growth::Enough(enough))
    }
}

fn grown(situation: &Situation, groups: &[usize], factor: f64) -> Change {
    let write = &situation.write;
    let size = |group: usize| (f64::from(write.workers(group)) * factor).ceil() as u32;
    let describe = |&group: &usize| {
        let (all, name) = (&write.setup.groups, &write.setup.groups[group].name);
        let workers = match all[group].role {
            Role::Aggregated if all.len() == 1 => plural(size(group), "worker"),
            _ => plural(size(group), &format!("{name} worker")),
        };
        if all[group].autoscaler.is_some() { format!("at least {workers}") } else { workers }
    };
    let title = format!("run {}", groups.iter().map(describe).collect::<Vec<_>>().join(" and "));
    let set = groups.iter().flat_map(|&group| write.resize(group, size(group))).collect();
    Change { causes: vec![Cause::Workers], ..Change::new(title, set) }
}

/// More GPUs in each worker make its passes shorter and its cache larger.
pub fn wider_workers(situation: &Situation) -> Lever {
    let changes = [2, 4].into_iter().filter_map(|factor| situation.wider_workers(factor));
    Lever::new("more GPUs in a worker", Cause::Other, changes.collect())
}
