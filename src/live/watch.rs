//! Watches a run for several conditions, and says in words what made each fire.

use crate::base::text::{count, duration, percent};
use crate::base::time::Nanos;
use crate::cluster::{Simulation, Step};
use crate::condition::{Condition, Crossing, Gauge, Holding};
use crate::event::{Event, Needs, Observer};
use crate::live::history::{Entry, What};
use crate::report::Rules;
use crate::workload::RequestId;

/// Hears events as an observer, and must be told of each step if it `needs_steps`.
#[derive(Clone, Debug)]
pub struct Watch {
    rules: Rules,
    watched: Vec<Watched>,
    /// When a condition first fired and last fired, since hits were last taken.
    pub fired: Option<(Nanos, Nanos)>,
}

#[derive(Clone, Debug)]
struct Watched {
    condition: Condition,
    holding: Holding,
    cause: Option<Cause>,
}

#[derive(Clone, Debug)]
enum Cause {
    Entry(Entry),
    Level(Crossing),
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
        let mut watch = Self { rules: Rules::new(simulation), watched: Vec::new(), fired: None };
        for condition in conditions {
            watch.add(condition);
        }
        watch.check_levels(simulation, None);
        watch.forget();
        watch
    }

    /// Unlike in `new`, a level that already holds fires at the next step.
    pub fn add(&mut self, condition: &Condition) {
        self.watched.push(Watched {
            condition: condition.clone(),
            holding: Holding::default(),
            cause: None,
        });
    }

    pub fn needs_steps(&self) -> bool {
        self.watched.iter().any(|watched| watched.condition.needs_steps())
    }

    pub fn after_step(&mut self, simulation: &Simulation, step: Step) {
        let worker = match step {
            Step::PassFormed { worker } | Step::PassEnded { worker } => Some(worker),
            Step::Other => None,
        };
        for watched in self.watched.iter_mut().filter(|it| it.condition.fires_after(step)) {
            watched.cause = Some(Cause::Step { worker });
        }
        // The end of a pass can hand a request to another worker.
        let only = worker.filter(|_| simulation.groups().len() == 1);
        self.check_levels(simulation, only);
        if self.watched.iter().any(|watched| watched.cause.is_some()) {
            note(&mut self.fired, simulation.now());
        }
    }

    fn check_levels(&mut self, simulation: &Simulation, only: Option<u32>) {
        for Watched { condition, holding, cause } in &mut self.watched {
            if let Some(crossing) = condition.crossing(simulation, only, holding) {
                cause.get_or_insert(Cause::Level(crossing));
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
        for watched in
            self.watched.iter_mut().filter(|it| it.condition.fires_at(event, &self.rules))
        {
            let entry =
                || What::of(event, &self.rules).map(|what| Cause::Entry(Entry { at, what }));
            watched.cause = watched.cause.take().or_else(entry);
            note(&mut self.fired, at);
        }
    }

    fn needs(&self) -> Needs {
        let every_pass = self.watched.iter().any(|it| it.condition.needs_every_pass());
        Needs { every_pass, ..Needs::default() }
    }
}

impl Cause {
    fn hit(self, index: usize, simulation: &Simulation) -> Hit {
        let (text, worker, request) = match self {
            Self::Entry(entry) => {
                let line = entry.line(simulation);
                (line.text, line.worker, line.request)
            }
            Self::Level(crossing) => (describe_crossing(&crossing), crossing.worker, None),
            Self::Step { worker } => (format!("{} moved on", subject(worker)), worker, None),
        };
        Hit { index, text, worker, request }
    }
}

pub fn describe_crossing(&Crossing { worker, gauge, value }: &Crossing) -> String {
    let whole = count(value as u64);
    let state = match gauge {
        Gauge::Queue => format!("has a queue of {whole}"),
        Gauge::Running => format!("has {whole} running"),
        Gauge::InFlight => format!("has {whole} in flight"),
        Gauge::Kv => format!("has {} of its KV blocks in use", percent(value / 100.0)),
        Gauge::Time => format!("has run for {}", duration(value as Nanos)),
        Gauge::Passes => format!("has started pass {whole}"),
    };
    format!("{} {state}", subject(worker))
}

fn subject(worker: Option<u32>) -> String {
    worker.map_or("the cluster".into(), |id| format!("w{id}"))
}
