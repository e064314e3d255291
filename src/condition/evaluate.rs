//! Whether a condition fires: at an event, or after a step.

use super::{Condition, Gauge, Happening, Scope, Test};
use crate::base::time::Nanos;
use crate::cluster::{Simulation, Step, WorkerStatus};
use crate::event::{Event, Fact, Outcome, WorkerState};
use crate::kv::KvUsage;
use crate::report::{Metric, Rules};
use crate::workload::RequestId;

/// Where a condition on a level held when last checked: by worker, or for the cluster alone.
#[derive(Clone, Debug, Default)]
pub struct Holding(Vec<bool>);

/// A level has begun to hold.
#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    pub worker: Option<u32>,
    pub gauge: Gauge,
    pub value: f64,
}

impl Condition {
    /// Whether it cannot be told from events alone.
    pub fn needs_steps(&self) -> bool {
        matches!(self.test, Test::Level(..) | Test::Happens(Happening::Pass | Happening::Step))
    }

    pub fn needs_every_pass(&self) -> bool {
        self.test == Test::Happens(Happening::Eviction)
    }

    /// Why it cannot fire, as the run stands.
    pub fn obstacle(&self, simulation: &Simulation) -> Option<String> {
        let (scenario, workers) = (&simulation.setup().scenario, simulation.workers().len() as u32);
        let exists = |label: &str| {
            let named =
                simulation.workload().requests.iter().any(|it| it.name.as_deref() == Some(label));
            let number = label.strip_prefix('r').and_then(|rest| rest.parse::<u32>().ok());
            // A server's requests are all still to come.
            let is_due =
                |id| u64::from(id) < simulation.tally().expected || scenario.workload.is_empty();
            named || number.is_some_and(|id| is_due(id) && simulation.label(RequestId(id)) == label)
        };
        Some(match (self.scope, &self.test) {
            (Scope::Worker(id), _) if id >= workers => {
                format!("there is no w{id} now; the last worker is w{}", workers.saturating_sub(1))
            }
            (_, Test::Request(label)) if !exists(label) => format!("no request is called {label}"),
            (_, Test::Happens(Happening::Miss)) if scenario.slo.is_none() => {
                "the scenario has no slo to miss".into()
            }
            (_, Test::Happens(Happening::Transfer)) if scenario.cluster.prefill.is_none() => {
                "the cluster has no prefill pool".into()
            }
            (_, Test::Happens(Happening::Onboard)) if scenario.kv_tiers.is_none() => {
                "the scenario has no kv_tiers".into()
            }
            _ => return None,
        })
    }

    pub fn fires_at(&self, event: &Event<'_>, rules: &Rules) -> bool {
        let Some((happening, worker, request)) = classify(event) else { return false };
        let is_on = |only| {
            worker == Some(only)
                || matches!(event, Event::Fact(Fact::TransferStarted { to, .. }) if to.worker == only)
        };
        let name = |id: RequestId| rules.workload.requests.get(id.index())?.name.as_deref();
        let is_labelled = |id: RequestId, label: &str| match name(id) {
            Some(name) => name == label,
            None => label.strip_prefix('r').is_some_and(|rest| rest.parse() == Ok(id.0)),
        };
        match (&self.test, *event) {
            _ if matches!(self.scope, Scope::Worker(only) if !is_on(only)) => false,
            (
                Test::Happens(Happening::CacheHit),
                Event::Fact(Fact::Admitted { admission, again, .. }),
            ) => admission.cached > 0 && !again,
            (Test::Happens(Happening::Miss), Event::Ended(record)) => {
                rules.missed(record).is_some()
            }
            (Test::Happens(wanted), _) => happening == *wanted,
            (Test::Request(label), Event::Fact(Fact::Preempted { preemption, .. })) => {
                request.into_iter().chain(preemption.by).any(|id| is_labelled(id, label))
            }
            (Test::Request(label), _) => request.is_some_and(|id| is_labelled(id, label)),
            (&Test::Latency(metric, comparison, bound), _) => latency(metric, event)
                .is_some_and(|time| comparison.holds(time as f64, bound as f64)),
            (Test::Level(..), _) => false,
        }
    }

    pub fn fires_after(&self, step: Step) -> bool {
        match (&self.test, step) {
            (Test::Happens(Happening::Pass), Step::PassFormed { worker }) => {
                !matches!(self.scope, Scope::Worker(only) if only != worker)
            }
            (test, _) => *test == Test::Happens(Happening::Step),
        }
    }

    /// The first place at which its level holds and did not before. `changed` is the one worker
    /// that can differ since the last check, if that is known.
    pub fn crossing(
        &self,
        simulation: &Simulation,
        changed: Option<u32>,
        Holding(held): &mut Holding,
    ) -> Option<Crossing> {
        let Test::Level(gauge, comparison, bound) = self.test else { return None };
        let mut first = None;
        let mut check = |slot: u32, worker, value: Option<f64>| {
            held.resize(held.len().max(slot as usize + 1), false);
            let value = value.filter(|&value| comparison.holds(value, bound));
            if !std::mem::replace(&mut held[slot as usize], value.is_some()) {
                first = first.or(value.map(|value| Crossing { worker, gauge, value }));
            }
        };
        let of_worker = |id| gauge.of(&simulation.worker(id)?);
        match (self.scope, gauge, changed) {
            (Scope::Cluster, ..) | (Scope::AnyWorker, Gauge::Time | Gauge::Passes, _) => {
                check(0, None, Some(gauge.of_cluster(simulation)));
            }
            (Scope::Worker(id), ..) => check(0, Some(id), of_worker(id)),
            (Scope::AnyWorker, _, Some(id)) => check(id, Some(id), of_worker(id)),
            _ => simulation.workers().for_each(|it| check(it.id, Some(it.id), gauge.of(&it))),
        }
        first
    }
}

/// What happened, on which worker and to which request. None for an event that no condition sees.
fn classify(event: &Event<'_>) -> Option<(Happening, Option<u32>, Option<RequestId>)> {
    use Happening::*;
    Some(match *event {
        Event::Arrived { request, .. } => (Arrival, None, Some(request)),
        Event::Fact(fact) if fact.is_news() => {
            let happening = match fact {
                Fact::Entered { .. } | Fact::Blocked { .. } => Blocked,
                Fact::Admitted { .. } => Admission,
                Fact::Preempted { .. } => Preemption,
                Fact::Evicted { .. } => Eviction,
                Fact::Loading { .. } => Onboard,
                Fact::TransferStarted { .. } => Transfer,
                Fact::FirstToken { .. } => FirstToken,
                Fact::Retried { .. } => Retry,
                Fact::WorkerChanged { state: WorkerState::Failed, .. } => Failure,
                Fact::WorkerChanged { .. } | Fact::Autoscaled { .. } => Scaling,
            };
            (happening, fact.worker(), fact.request())
        }
        Event::Routed { request, decision, .. } => {
            (Routing, Some(decision.chosen.place.worker), Some(request))
        }
        Event::Ended(record) => {
            let happening = match record.outcome {
                Outcome::Rejected(_) => Rejection,
                Outcome::Failed(_) => Failure,
                _ => Completion,
            };
            (happening, record.place.map(|place| place.worker), Some(record.id))
        }
        Event::Applied(_) | Event::Ignored { .. } => (ScenarioEvent, None, None),
        _ => return None,
    })
}

fn latency(metric: Metric, event: &Event<'_>) -> Option<Nanos> {
    match (metric, *event) {
        (Metric::Ttft, Event::Fact(Fact::FirstToken { ttft, .. })) => Some(ttft),
        (Metric::Itl, Event::Ended(record)) => record.tpot().map(|gap| gap as Nanos),
        (Metric::MaxGap, Event::Ended(record)) => Some(record.max_gap),
        (Metric::E2e, Event::Ended(record)) => Some(record.latency()),
        _ => None,
    }
}

impl Gauge {
    /// None for a worker that is not running.
    fn of(self, worker: &WorkerStatus) -> Option<f64> {
        matches!(worker.state, WorkerState::Active | WorkerState::Draining).then(|| match self {
            Self::Queue => worker.queue.into(),
            Self::Running => worker.running.into(),
            Self::InFlight => worker.in_flight.into(),
            Self::Kv => percentage(worker.kv),
            Self::Passes | Self::Time => worker.counters.passes as f64,
        })
    }

    fn of_cluster(self, simulation: &Simulation) -> f64 {
        let sum = || simulation.workers().filter_map(|worker| self.of(&worker)).sum::<f64>();
        match self {
            Self::Queue => sum() + simulation.tally().at_router as f64,
            Self::Running => sum(),
            Self::InFlight => simulation.tally().in_flight as f64,
            Self::Kv => {
                let running = simulation.workers().filter(|worker| self.of(worker).is_some());
                percentage(running.map(|worker| worker.kv).sum())
            }
            Self::Time => simulation.now() as f64,
            Self::Passes => simulation.passes() as f64,
        }
    }
}

/// Multiplies first, so that 95 blocks of 100 are exactly 95.
fn percentage(kv: KvUsage) -> f64 {
    kv.active as f64 * 100.0 / kv.total().max(1) as f64
}
