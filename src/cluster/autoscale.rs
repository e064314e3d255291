//! Sizing a group so that a measure of load stays near a target for each worker.

use super::worker::Worker;
use super::{Group, Out, Simulation, pool_of};
use crate::base::time::{Nanos, SECOND};
use crate::event::Event;
use crate::kv::KvUsage;
use crate::scenario::{Autoscaler, ScalingMetric};

const DEFAULT_INTERVAL: Nanos = 5 * SECOND;
const DEFAULT_COOLDOWN: Nanos = 30 * SECOND;

#[derive(Clone, Debug)]
pub struct Scaler {
    group: usize,
    settings: Autoscaler,
    next_tick: Nanos,
    cool_until: Nanos,
}

impl Scaler {
    pub fn all(groups: &[Group]) -> Vec<Self> {
        let scaler = |(group, settings): (usize, &Group)| {
            let settings = settings.autoscaler.clone()?;
            Some(Self { group, next_tick: interval(&settings), cool_until: 0, settings })
        };
        groups.iter().enumerate().filter_map(scaler).collect()
    }

    /// Drops the ticks that it rested through.
    pub fn skip_to(&mut self, now: Nanos) {
        if self.next_tick < now {
            self.next_tick = now.checked_next_multiple_of(interval(&self.settings)).unwrap_or(now);
        }
    }
}

fn fewest(settings: &Autoscaler) -> u32 {
    settings.min.unwrap_or(1).max(1)
}

fn interval(settings: &Autoscaler) -> Nanos {
    settings.interval.map_or(DEFAULT_INTERVAL, |interval| interval.0.max(1))
}

impl Simulation {
    #[inline]
    pub(super) fn next_tick(&self) -> Option<Nanos> {
        // With no requests and the fewest workers there is nothing to decide, however long it lasts.
        let rests = |scaler: &&Scaler| {
            self.flights.is_empty() && self.size_of(scaler.group) == fewest(&scaler.settings)
        };
        self.scalers.iter().filter(|scaler| !rests(scaler)).map(|scaler| scaler.next_tick).min()
    }

    /// Whether some group has lost all its workers, and will get new ones.
    pub(super) fn autoscaler_will_add(&self) -> bool {
        self.scalers.iter().any(|scaler| self.size_of(scaler.group) == 0)
    }

    /// Lets the first autoscaler that is due decide.
    pub(super) fn autoscale(&mut self, out: &mut Out<'_>) {
        let Some(index) = self.scalers.iter().position(|s| s.next_tick <= self.now) else { return };
        let Scaler { group, settings, cool_until, .. } = self.scalers[index].clone();
        self.scalers[index].next_tick = self.after(interval(&settings));
        let (from, load) = (self.size_of(group), self.load_of(group, settings.metric));
        let least = fewest(&settings);
        let to = ((load / settings.target).ceil() as u32).min(settings.max).max(least);
        // Replacing lost workers does not wait for the cool-down.
        if to == from || (self.now < cool_until && from >= least) {
            return;
        }
        self.scalers[index].cool_until =
            self.after(settings.cooldown.map_or(DEFAULT_COOLDOWN, |c| c.0));
        let (measured, target) = (load / f64::from(from.max(1)), settings.target);
        out.emit(self.now, Event::Autoscaled { group, from, to, measured, target });
        self.scale(group, to, out);
    }

    /// The metric summed over a group.
    fn load_of(&self, group: usize, metric: ScalingMetric) -> f64 {
        let pool = pool_of(self.groups[group].role);
        let stranded = self.stranded.iter().filter(|&&(_, other)| other == pool).count();
        let at_router = (self.routers[pool].queued() + stranded) as f64;
        let workers = self.workers.iter().filter(|worker| worker.group == group);
        let occupancy = |worker: &Worker| {
            worker.ranks.iter().map(|rank| rank.engine.usage()).sum::<KvUsage>().occupancy()
        };
        match metric {
            ScalingMetric::InFlight => {
                at_router + f64::from(workers.map(Worker::in_flight).sum::<u32>())
            }
            ScalingMetric::Queue => at_router + f64::from(workers.map(Worker::queue).sum::<u32>()),
            ScalingMetric::Kv => workers.map(occupancy).sum(),
        }
    }
}
