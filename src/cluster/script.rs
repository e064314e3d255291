//! What changes the cluster from outside: scenario events, which are also what an edit in the
//! dashboard becomes, and autoscalers.

use std::collections::VecDeque;
use std::sync::Arc;

use super::autoscale::Scalers;
use super::{Context, Fleet, Setup, journey, pool_of};
use crate::base::time::Nanos;
use crate::engine::EngineConfig;
use crate::event::WorkerState::{Active, Draining, Failed, Starting};
use crate::event::{Event, Failure, Outcome, Role};
use crate::scenario::{Change, EngineSettings, RouterSettings, TimedEvent};

#[derive(Clone, Debug)]
pub struct Script {
    events: VecDeque<Arc<TimedEvent>>,
    /// Those that have happened and can explain a slow request, edits included.
    pub past: Vec<Arc<TimedEvent>>,
    pub bursts_to_come: usize,
    pub scalers: Scalers,
}

impl Script {
    pub fn new(setup: &Setup) -> Self {
        let mut events: Vec<_> = setup.scenario.events.iter().cloned().map(Arc::new).collect();
        events.sort_by_key(|event| event.at);
        let bursts_to_come = events.iter().filter(|event| event.burst.is_some()).count();
        Self {
            events: events.into(),
            past: Vec::new(),
            bursts_to_come,
            scalers: Scalers::new(&setup.groups),
        }
    }

    pub fn add(&mut self, event: TimedEvent) {
        self.bursts_to_come += usize::from(event.burst.is_some());
        let position = self.events.partition_point(|other| other.at <= event.at);
        self.events.insert(position, Arc::new(event));
    }

    pub fn drop_after(&mut self, time: Nanos) {
        self.events.retain(|event| event.at.0 <= time);
        self.bursts_to_come = self.events.iter().filter(|event| event.burst.is_some()).count();
    }

    #[inline]
    pub fn next_event(&self) -> Option<Nanos> {
        self.events.front().map(|event| event.at.0)
    }

    /// Applies the event that is due, or else lets an autoscaler decide.
    pub fn act(&mut self, fleet: &mut Fleet, cx: &mut Context) {
        let Some(event) = self.events.pop_front_if(|event| event.at.0 <= cx.out.now) else {
            return self.scalers.decide(fleet, cx);
        };
        cx.out.emit(Event::Applied(&event));
        self.bursts_to_come -= usize::from(event.burst.is_some());
        let group = fleet.groups.iter().position(|group| Some(&group.name) == event.group.as_ref());
        for change in event.changes() {
            if let Err(why) = apply(change, group, fleet, cx) {
                cx.out.emit(Event::Ignored { why: &why });
            }
        }
        // A server's disconnects are events too, and would pile up.
        let is_telling = event.burst.is_some()
            || event.speedup.is_some()
            || event.slow_worker.is_some()
            || event.engine.is_some();
        self.past.extend(is_telling.then_some(event));
    }

    pub fn size_in_bytes(&self) -> usize {
        (self.events.len() + self.past.len()) * size_of::<Arc<TimedEvent>>()
    }
}

fn apply(
    change: Change<'_>,
    group: Option<usize>,
    fleet: &mut Fleet,
    cx: &mut Context,
) -> Result<(), String> {
    let state = |id: u32| fleet.workers().get(id as usize).map(|worker| worker.state);
    match change {
        Change::ScaleTo(target) => {
            let decode = fleet.groups.iter().position(|group| group.role == Role::Decode);
            fleet.scale(group.or(decode).unwrap_or(0), target, cx);
        }
        Change::FailWorker(id) => match state(id) {
            Some(Starting | Active | Draining) => journey::fail_worker(id, fleet, cx),
            _ => return Err(format!("worker {id} is not up, so cannot fail")),
        },
        Change::RecoverWorker(id) => match state(id) {
            Some(Failed) => fleet.set_state(id, Active, cx),
            _ => return Err(format!("worker {id} has not failed, so cannot recover")),
        },
        Change::ClearCache(id) => match fleet.workers().get(id as usize) {
            Some(worker) if worker.kv().active == 0 => fleet.clear_cache(id, cx),
            Some(_) => {
                return Err(format!("the cache of worker {id} is in use, so is not cleared"));
            }
            None => return Err(format!("there is no worker {id}")),
        },
        Change::SlowWorker(slow) => match state(slow.worker) {
            Some(_) => fleet.set_slowdown(slow.worker, slow.factor, cx),
            None => return Err(format!("there is no worker {}", slow.worker)),
        },
        Change::Speedup(speedup) => cx.requests.source.set_speedup(cx.out.now, speedup),
        Change::Concurrency(limit) => cx.requests.source.set_concurrency(cx.out.now, limit),
        Change::Burst(burst) => cx.requests.add_burst(burst, &cx.out),
        Change::Router(edit) => edit_routers(group, edit, fleet, cx),
        Change::Engine(edit) => {
            let chosen = group.map_or(0..fleet.groups.len(), |only| only..only + 1);
            chosen.for_each(|group| edit_engines(group, edit, fleet, cx));
        }
        Change::Cancel(label) => match cx.requests.labelled(label) {
            Some(id) => journey::end(id, Outcome::Failed(Failure::Cancelled), fleet, cx),
            None => return Err(format!("request {label} is not in flight")),
        },
        Change::Timeout(timeout) => cx.requests.faults.timeout = Some(timeout),
        Change::MaxQueue(limit) => cx.requests.faults.max_queue = Some(limit),
    }
    Ok(())
}

fn edit_routers(named: Option<usize>, edit: &RouterSettings, fleet: &mut Fleet, cx: &mut Context) {
    let only = named.map(|group| pool_of(fleet.groups[group].role));
    for index in 0..fleet.groups.len() {
        let group = &mut fleet.groups[index];
        let pool = pool_of(group.role);
        let layer = match only {
            Some(only) if only != pool => continue,
            Some(_) => &mut group.router_layers[0],
            None => &mut group.router_layers[1],
        };
        *layer = edit.or(layer);
        let rules = group.router_rules();
        group.router = rules.settings();
        if cx.routers[pool].set_rules(rules) {
            fleet.poll(pool, cx);
        }
    }
}

fn edit_engines(index: usize, edit: &EngineSettings, fleet: &mut Fleet, cx: &mut Context) {
    let group = &mut fleet.groups[index];
    group.engine = edit.or(&group.engine).resolved(Default::default());
    group.config = Arc::new(EngineConfig::new(&group.engine));
    let (config, pool) = (group.config.clone(), pool_of(group.role));
    let ranks = fleet.present().filter(|it| it.group == index).flat_map(|it| &it.ranks);
    for (place, slot) in ranks.map(|rank| (rank.place, rank.slot)).collect::<Vec<_>>() {
        cx.routers[pool].set_token_budget(slot, config.token_budget());
        fleet.change(place, cx, |engine, _| engine.set_config(config.clone()));
    }
}
