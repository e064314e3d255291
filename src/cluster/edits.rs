//! Scenario events, which are also what an edit in the dashboard becomes.

use std::sync::Arc;

use super::{Out, Simulation, pool_of};
use crate::base::time::Duration;
use crate::engine::Limits;
use crate::event::{Event, Failure, Outcome, Role, WorkerState};
use crate::scenario::{Burst, EngineSettings, Invalid, RouterSettings, TimedEvent};
use crate::workload::{RequestId, RequestSpec, TokenPath};

impl Simulation {
    /// Adds a scenario event at the present or later, as if it were the last in the scenario's list.
    pub fn schedule(&mut self, event: TimedEvent) -> Result<(), Invalid> {
        event.validate()?;
        self.setup.check_event(&event)?;
        let event = TimedEvent { at: event.at.max(Duration(self.now)), ..event };
        self.bursts_to_come += usize::from(event.burst.is_some());
        let position = self.events.partition_point(|other| other.at <= event.at);
        self.events.insert(position, Arc::new(event));
        Ok(())
    }

    /// Whether the workers and the request that an event names are there now.
    pub fn check_targets(&self, event: &TimedEvent) -> Result<(), Invalid> {
        event.check_workers(self.workers.len() as u32)?;
        match event.cancel.as_ref().filter(|label| self.find_in_flight(label).is_none()) {
            Some(label) => Err(Invalid::new("cancel", format!("{label} is not in flight"))),
            None => Ok(()),
        }
    }

    /// Forgets the scenario events after the present instant.
    pub fn drop_later_events(&mut self) {
        self.events.retain(|event| event.at.0 <= self.now);
        self.bursts_to_come = self.events.iter().filter(|event| event.burst.is_some()).count();
    }

    pub(super) fn apply_next_event(&mut self, out: &mut Out<'_>) {
        let Some(event) = self.events.pop_front() else { return };
        out.emit(self.now, Event::Applied(&event));
        let named = self.groups.iter().position(|group| Some(&group.name) == event.group.as_ref());
        if let Some(target) = event.scale_to {
            let decode = self.groups.iter().position(|group| group.role == Role::Decode);
            self.scale(named.or(decode).unwrap_or(0), target, out);
        }
        self.apply_worker_faults(&event, out);
        if let Some(speedup) = event.speedup {
            self.source.set_speedup(self.now, speedup);
        }
        if let Some(concurrency) = event.concurrency {
            self.source.set_concurrency(self.now, concurrency);
        }
        if let Some(burst) = &event.burst {
            self.inject(burst);
        }
        if let Some(edit) = &event.router {
            self.edit_routers(named, edit);
        }
        if let Some(edit) = &event.engine {
            let chosen = (0..self.groups.len()).filter(|&group| named.is_none_or(|n| n == group));
            chosen.for_each(|group| self.edit_engines(group, edit, out));
        }
        if let Some(label) = &event.cancel {
            match self.find_in_flight(label) {
                Some(id) => self.end(id, Outcome::Failed(Failure::Cancelled), out),
                None => self.ignore(&format!("request {label} is not in flight"), out),
            }
        }
        self.faults.timeout = event.timeout.or(self.faults.timeout);
        self.faults.max_queue = event.max_queue.or(self.faults.max_queue);
    }

    fn apply_worker_faults(&mut self, event: &TimedEvent, out: &mut Out<'_>) {
        use WorkerState::{Active, Draining, Failed, Starting};
        let state = |this: &Self, id: u32| this.workers.get(id as usize).map(|worker| worker.state);
        if let Some(id) = event.fail_worker {
            match state(self, id) {
                Some(Starting | Active | Draining) => self.fail_worker(id, out),
                _ => self.ignore(&format!("worker {id} is not up, so cannot fail"), out),
            }
        }
        if let Some(id) = event.recover_worker {
            match state(self, id) {
                Some(Failed) => self.set_state(id, Active, out),
                _ => self.ignore(&format!("worker {id} has not failed, so cannot recover"), out),
            }
        }
        if let Some(slow) = &event.slow_worker {
            match self.workers.get_mut(slow.worker as usize) {
                Some(worker) => worker.slowdown = slow.factor,
                None => self.ignore(&format!("there is no worker {}", slow.worker), out),
            }
        }
    }

    fn inject(&mut self, burst: &Burst) {
        self.bursts_to_come -= 1;
        self.bursts.add(self.next_request_id(), burst.requests);
        let over = u128::from(burst.over.unwrap_or_default().0);
        for index in 0..burst.requests {
            let arrival =
                self.after((over * u128::from(index) / u128::from(burst.requests)) as u64);
            let path = TokenPath::new(&[], self.next_request_id());
            self.submit(RequestSpec::new(arrival, burst.input_tokens, burst.output_tokens, path));
        }
    }

    fn edit_routers(&mut self, named: Option<usize>, edit: &RouterSettings) {
        let only = named.map(|group| pool_of(self.groups[group].role));
        for group in &mut self.groups {
            let pool = pool_of(group.role);
            let layer = match only {
                Some(only) if only != pool => continue,
                Some(_) => &mut group.router_layers[0],
                None => &mut group.router_layers[1],
            };
            *layer = edit.or(layer);
            let rules = group.router_rules();
            group.router = rules.settings();
            self.routers[pool].set_rules(rules);
        }
    }

    fn edit_engines(&mut self, index: usize, edit: &EngineSettings, out: &mut Out<'_>) {
        let group = &mut self.groups[index];
        let limits = Arc::new(Limits::new(&edit.or(&group.engine)));
        (group.engine, group.limits) = (limits.settings(), limits.clone());
        for id in 0..self.workers.len() {
            let worker = &mut self.workers[id];
            if worker.group == index {
                for rank in &mut worker.ranks {
                    rank.engine.set_limits(limits.clone());
                    self.routers[worker.pool].set_token_budget(rank.slot, limits.token_budget());
                }
                self.rouse(id as u32, out);
            }
        }
    }

    #[allow(clippy::disallowed_methods, reason = "the least is the same in any order")]
    fn find_in_flight(&self, label: &str) -> Option<RequestId> {
        let numbered =
            label.strip_prefix('r').and_then(|number| number.parse().ok()).map(RequestId);
        let is_it = |id: &RequestId| match &self.flights[id].spec.name {
            Some(name) => **name == *label,
            None => Some(*id) == numbered,
        };
        self.flights.keys().copied().filter(is_it).min()
    }

    fn ignore(&self, why: &str, out: &mut Out<'_>) {
        out.emit(self.now, Event::Ignored { why });
    }
}
