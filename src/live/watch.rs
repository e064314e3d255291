//! Watches a run for conditions.

use crate::base::text::{count, duration, percent};
use crate::base::time::Nanos;
use crate::cluster::{Simulation, Step, WorkerStatus};
use crate::condition::{Condition, Gauge, Happening, Scope, Test};
use crate::event::{Event, Needs, Observer, Outcome, WorkerState};
use crate::kv::KvUsage;
use crate::live::history::{Entry, Judge, What};
use crate::report::Metric;
use crate::workload::RequestId;

/// Hears events as an observer, and must be told of each step if it `needs_steps`.
#[derive(Clone, Debug)]
pub struct Watch {
    judge: Judge,
    watched: Vec<Watched>,
    /// When a condition first fired and last fired, since hits were last taken.
    pub fired: Option<(Nanos, Nanos)>,
}

#[derive(Clone, Debug)]
struct Watched {
    condition: Condition,
    /// For a level: whether it holds, by worker, or for the cluster alone.
    holds: Vec<bool>,
    cause: Option<Cause>,
}

#[derive(Clone, Debug)]
enum Cause {
    Entry(Entry),
    Level { worker: Option<u32>, gauge: Gauge, value: f64 },
    Step { worker: Option<u32> },
}

/// A condition has fired.
#[derive(Clone, Debug)]
pub struct Hit {
    /// Its place among those watched.
    pub index: usize,
    pub text: String,
    pub worker: Option<u32>,
    pub request: Option<RequestId>,
}

impl Watch {
    /// A level that already holds does not fire until it has stopped holding.
    pub fn new(simulation: &Simulation, conditions: &[Condition]) -> Self {
        let mut watch = Self { judge: Judge::new(simulation), watched: Vec::new(), fired: None };
        for condition in conditions {
            watch.add(condition);
        }
        watch.check_levels(simulation, None);
        watch.forget();
        watch
    }

    /// One more, which as a level fires at the next step if it already holds.
    pub fn add(&mut self, condition: &Condition) {
        self.watched.push(Watched { condition: condition.clone(), holds: Vec::new(), cause: None });
    }

    /// Whether some condition cannot be told from events alone.
    pub fn needs_steps(&self) -> bool {
        self.watched.iter().any(|watched| {
            let test = &watched.condition.test;
            matches!(test, Test::Level(..) | Test::Happens(Happening::Pass | Happening::Step))
        })
    }

    pub fn after_step(&mut self, simulation: &Simulation, step: Step) {
        let worker = match step {
            Step::PassStarted { worker } | Step::PassEnded { worker } => Some(worker),
            Step::Other => None,
        };
        for watched in &mut self.watched {
            let fires = match (&watched.condition.test, step) {
                (Test::Happens(Happening::Step), _) => true,
                (Test::Happens(Happening::Pass), Step::PassStarted { worker }) => {
                    watched.condition.scope.covers(worker)
                }
                _ => false,
            };
            if fires {
                watched.cause = Some(Cause::Step { worker });
            }
        }
        // The end of a pass can hand a request to another worker.
        let only = worker.filter(|_| simulation.groups().len() == 1);
        self.check_levels(simulation, only);
        if self.watched.iter().any(|watched| watched.cause.is_some()) {
            note(&mut self.fired, simulation.now());
        }
    }

    fn check_levels(&mut self, simulation: &Simulation, only: Option<u32>) {
        for watched in &mut self.watched {
            let Test::Level(gauge, ..) = watched.condition.test else { continue };
            match (watched.condition.scope, gauge) {
                (Scope::Cluster, _) | (Scope::AnyWorker, Gauge::Time | Gauge::Passes) => {
                    watched.level(None, Some(gauge.of_cluster(simulation)));
                }
                (Scope::Worker(id), _) => {
                    watched.level(Some(id), simulation.worker(id).and_then(|at| gauge.of(&at)));
                }
                (Scope::AnyWorker, _) => {
                    let mut check = |at: WorkerStatus| watched.level(Some(at.id), gauge.of(&at));
                    match only {
                        Some(id) => simulation.worker(id).into_iter().for_each(&mut check),
                        None => simulation.workers().for_each(&mut check),
                    }
                }
            }
        }
    }

    pub fn forget(&mut self) {
        self.fired = None;
        self.watched.iter_mut().for_each(|watched| watched.cause = None);
    }

    /// The conditions that have fired, each with what first made it.
    pub fn take_hits(&mut self, simulation: &Simulation) -> Vec<Hit> {
        self.fired = None;
        let causes = self.watched.iter_mut().map(|watched| watched.cause.take()).enumerate();
        causes.filter_map(|(index, cause)| Some(cause?.hit(index, simulation))).collect()
    }
}

fn note(fired: &mut Option<(Nanos, Nanos)>, at: Nanos) {
    let (first, last) = fired.unwrap_or((at, at));
    *fired = Some((first.min(at), last.max(at)));
}

impl Observer for Watch {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        if self.watched.is_empty() {
            return;
        }
        let Some(what) = What::of(event, &self.judge) else { return };
        for watched in &mut self.watched {
            if watched.condition.matches(&what, &self.judge) {
                watched.cause.get_or_insert_with(|| Cause::Entry(Entry { at, what: what.clone() }));
                note(&mut self.fired, at);
            }
        }
    }

    fn needs(&self) -> Needs {
        let is_eviction = |at: &Watched| at.condition.test == Test::Happens(Happening::Eviction);
        Needs { every_pass: self.watched.iter().any(is_eviction), candidates: false }
    }
}

impl Watched {
    fn level(&mut self, worker: Option<u32>, value: Option<f64>) {
        let Test::Level(gauge, comparison, bound) = self.condition.test else { return };
        let slot =
            worker.filter(|_| self.condition.scope == Scope::AnyWorker).unwrap_or(0) as usize;
        if self.holds.len() <= slot {
            self.holds.resize(slot + 1, false);
        }
        let value = value.filter(|&value| comparison.holds(value, bound));
        if !std::mem::replace(&mut self.holds[slot], value.is_some())
            && let Some(value) = value
        {
            self.cause.get_or_insert(Cause::Level { worker, gauge, value });
        }
    }
}

impl Scope {
    fn covers(self, worker: u32) -> bool {
        !matches!(self, Self::Worker(only) if only != worker)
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

impl Condition {
    fn matches(&self, what: &What, judge: &Judge) -> bool {
        if matches!(self.scope, Scope::Worker(worker) if !what.is_on(worker)) {
            return false;
        }
        match self.test {
            Test::Happens(happening) => happening.is(what),
            Test::Request(ref label) => what.involved().any(|id| {
                match judge.workload.requests.get(id.index()).and_then(|at| at.name.as_deref()) {
                    Some(name) => name == label,
                    None => label.strip_prefix('r').is_some_and(|rest| rest.parse() == Ok(id.0)),
                }
            }),
            Test::Latency(metric, comparison, bound) => latency(metric, what)
                .is_some_and(|time| comparison.holds(time as f64, bound as f64)),
            Test::Level(..) => false,
        }
    }
}

fn latency(metric: Metric, what: &What) -> Option<Nanos> {
    match (metric, what) {
        (Metric::Ttft, What::FirstToken { ttft, .. }) => Some(*ttft),
        (Metric::Itl, What::Ended { ending, .. }) if ending.output > 1 => Some(ending.itl),
        (Metric::E2e, What::Ended { ending, .. }) => Some(ending.latency),
        _ => None,
    }
}

impl Happening {
    fn is(self, what: &What) -> bool {
        match *what {
            What::Arrived { .. } => self == Self::Arrival,
            What::Held { .. } | What::Blocked { .. } => self == Self::Blocked,
            What::Routed { .. } => self == Self::Routing,
            What::Admitted { admission, again, .. } => {
                self == Self::Admission
                    || (self == Self::CacheHit && admission.cached > 0 && !again)
            }
            What::Preempted { .. } => self == Self::Preemption,
            What::Evicted { .. } => self == Self::Eviction,
            What::Loading { .. } => self == Self::Onboard,
            What::Transfer { .. } => self == Self::Transfer,
            What::FirstToken { .. } => self == Self::FirstToken,
            What::Retried { .. } => self == Self::Retry,
            What::Ended { ending, missed, .. } => match ending.outcome {
                Outcome::Rejected(_) => self == Self::Rejection,
                Outcome::Failed(_) => self == Self::Failure,
                _ => self == Self::Completion || (self == Self::Miss && missed.is_some()),
            },
            What::WorkerChanged { state: WorkerState::Failed, .. } => self == Self::Failure,
            What::WorkerChanged { .. } | What::Autoscaled { .. } => self == Self::Scaling,
            What::Applied(_) | What::Ignored(_) => self == Self::ScenarioEvent,
        }
    }
}

impl Cause {
    fn hit(self, index: usize, simulation: &Simulation) -> Hit {
        let subject =
            |worker: Option<u32>| worker.map_or("the cluster".into(), |id| format!("w{id}"));
        let (text, worker, request) = match self {
            Self::Entry(entry) => {
                let line = entry.line(simulation);
                (line.text, line.worker, line.request)
            }
            Self::Level { worker, gauge, value } => {
                let whole = count(value as u64);
                let state = match gauge {
                    Gauge::Queue => format!("has a queue of {whole}"),
                    Gauge::Running => format!("has {whole} running"),
                    Gauge::InFlight => format!("has {whole} in flight"),
                    Gauge::Kv => format!("has {} of its KV blocks in use", percent(value / 100.0)),
                    Gauge::Time => format!("has run for {}", duration(value as Nanos)),
                    Gauge::Passes => format!("has started pass {whole}"),
                };
                (format!("{} {state}", subject(worker)), worker, None)
            }
            Self::Step { worker } => (format!("{} moved on", subject(worker)), worker, None),
        };
        Hit { index, text, worker, request }
    }
}
