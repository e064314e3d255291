//! Sizing a group so that a measure of load stays near a target for each worker.

use super::fleet::Worker;
use super::{Context, Fleet, Group, Requests, pool_of};
use crate::base::time::{Nanos, SECOND};
use crate::event::{Event, Fact};
use crate::scenario::{Autoscaler, ScalingMetric};

const DEFAULT_INTERVAL: Nanos = 5 * SECOND;
const DEFAULT_COOLDOWN: Nanos = 30 * SECOND;

#[derive(Clone, Debug, Default)]
pub struct Scalers(Vec<Scaler>);

#[derive(Clone, Debug)]
struct Scaler {
    group: usize,
    settings: Autoscaler,
    interval: Nanos,
    fewest: u32,
    next_tick: Nanos,
    cool_until: Nanos,
}

impl Scalers {
    pub fn new(groups: &[Group]) -> Self {
        let scaler = |(group, settings): (usize, &Group)| {
            let settings = settings.autoscaler.clone()?;
            let interval = settings.interval.map_or(DEFAULT_INTERVAL, |time| time.0.max(1));
            let fewest = settings.min.unwrap_or(1).max(1);
            Some(Scaler { group, settings, interval, fewest, next_tick: interval, cool_until: 0 })
        };
        Self(groups.iter().enumerate().filter_map(scaler).collect())
    }

    /// Drops the ticks that they rested through.
    pub fn skip_to(&mut self, now: Nanos) {
        for scaler in self.0.iter_mut().filter(|scaler| scaler.next_tick < now) {
            scaler.next_tick = now.checked_next_multiple_of(scaler.interval).unwrap_or(now);
        }
    }

    #[inline]
    pub fn next_tick(&self, fleet: &Fleet, requests: &Requests) -> Option<Nanos> {
        // With no requests and the fewest workers there is nothing to decide, however long it lasts.
        let rests =
            |it: &&Scaler| requests.in_flight() == 0 && fleet.size_of(it.group) == it.fewest;
        self.0.iter().filter(|scaler| !rests(scaler)).map(|scaler| scaler.next_tick).min()
    }

    /// Whether some group has lost all its workers, and will get new ones.
    pub fn will_add(&self, fleet: &Fleet) -> bool {
        self.0.iter().any(|scaler| fleet.size_of(scaler.group) == 0)
    }

    /// Lets the first that is due decide.
    pub fn decide(&mut self, fleet: &mut Fleet, cx: &mut Context) {
        let Some(scaler) = self.0.iter_mut().find(|it| it.next_tick <= cx.out.now) else { return };
        let Scaler {
            group,
            fewest,
            settings: Autoscaler { metric, target, max, cooldown, .. },
            ..
        } = *scaler;
        scaler.next_tick = cx.out.after(scaler.interval);
        let (from, load) = (fleet.size_of(group), load_of(group, metric, fleet, cx));
        let to = ((load / target).ceil() as u32).min(max).max(fewest);
        // Replacing lost workers does not wait for the cool-down.
        if to == from || (cx.out.now < scaler.cool_until && from >= fewest) {
            return;
        }
        scaler.cool_until = cx.out.after(cooldown.map_or(DEFAULT_COOLDOWN, |time| time.0));
        let measured = load / f64::from(from.max(1));
        cx.out.emit(Event::Fact(Fact::Autoscaled { group, from, to, measured, target }));
        fleet.scale(group, to, cx);
    }
}

/// The metric summed over a group.
fn load_of(group: usize, metric: ScalingMetric, fleet: &Fleet, cx: &Context) -> f64 {
    let pool = pool_of(fleet.groups[group].role);
    let stranded = cx.requests.stranded.count(pool);
    let at_router = (cx.routers[pool].queued() + stranded) as f64;
    let workers = fleet.present().filter(|worker| worker.group == group);
    match metric {
        ScalingMetric::InFlight => {
            at_router + f64::from(workers.map(Worker::requests).sum::<u32>())
        }
        ScalingMetric::Queue => at_router + f64::from(workers.map(Worker::queue).sum::<u32>()),
        ScalingMetric::Kv => workers.map(|worker| worker.kv().occupancy()).sum(),
    }
}
