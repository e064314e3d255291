//! The breakpoints that metrics can show, each judged between a frame and the one before it.

use super::frame::{Frame, WHOLE_CACHE};
use super::log::{Entry, What};
use super::side::ids_by_slot;
use crate::condition::{Condition, Crossing, Gauge, Happening, Scope, Test};
use crate::live::Stop;
use crate::live::watch::describe_crossing;

/// Why it can never fire on real servers.
pub fn refusal(condition: &Condition) -> Option<String> {
    use Happening::*;
    let is_shown = match condition.test {
        Test::Level(gauge, ..) => gauge != Gauge::Passes,
        Test::Happens(happening) => matches!(happening, Preemption | Rejection | Failure),
        _ => false,
    };
    (!is_shown).then(|| {
        format!(
            "metrics cannot show `{condition}`; break on queue, running, in_flight, kv or time, \
             or on preempt, reject or fail"
        )
    })
}

/// Looks for any of several conditions.
pub struct Search<'a> {
    conditions: &'a [Condition],
    /// The slot of each worker, and the worker of each slot.
    order: Vec<usize>,
    ids: Vec<u32>,
}

impl<'a> Search<'a> {
    pub fn new(conditions: &'a [Condition], order: Vec<usize>) -> Self {
        Self { conditions, ids: ids_by_slot(&order), order }
    }

    /// The first that fires at `frame`, and the worker that made it.
    pub fn stop_at(&self, frame: &Frame, before: Option<&Frame>) -> Option<(Stop, Option<u32>)> {
        self.conditions.iter().find_map(|condition| {
            let (text, worker) = match condition.test {
                Test::Happens(happening) => self.happened(condition.scope, happening, frame),
                _ => self
                    .crossed(condition, frame, before)
                    .map(|it| (describe_crossing(&it), it.worker)),
            }?;
            Some((Stop { condition: condition.clone(), text }, worker))
        })
    }

    fn happened(
        &self,
        scope: Scope,
        what: Happening,
        frame: &Frame,
    ) -> Option<(String, Option<u32>)> {
        let is_sought = |entry: &&Entry| {
            let happening = match entry.what {
                What::Preempted(_) => Happening::Preemption,
                What::Rejected(_) => Happening::Rejection,
                What::Lost(_) | What::Restarted => Happening::Failure,
                _ => return false,
            };
            happening == what && !matches!(scope, Scope::Worker(id) if id != self.ids[entry.slot])
        };
        let entry = frame.entries.iter().find(is_sought)?;
        Some((entry.what.words(self.ids[entry.slot]), Some(self.ids[entry.slot])))
    }

    fn crossed(&self, it: &Condition, frame: &Frame, before: Option<&Frame>) -> Option<Crossing> {
        let Test::Level(gauge, comparison, bound) = it.test else { return None };
        let crossing = |worker: Option<u32>| {
            let slot = match worker {
                Some(id) => Some(*self.order.get(id as usize)?),
                None => None,
            };
            let holding =
                |frame| level(frame, slot, gauge).filter(|&it| comparison.holds(it, bound));
            let value = holding(frame).filter(|_| before.and_then(holding).is_none())?;
            Some(Crossing { worker, gauge, value })
        };
        match (it.scope, gauge) {
            (Scope::Cluster, _) | (_, Gauge::Time) => crossing(None),
            (Scope::Worker(id), _) => crossing(Some(id)),
            (Scope::AnyWorker, _) => (0..self.order.len() as u32).map(Some).find_map(crossing),
        }
    }
}

fn level(frame: &Frame, slot: Option<usize>, gauge: Gauge) -> Option<f64> {
    let (levels, _) = frame.figures_of(slot);
    match gauge {
        Gauge::Queue => levels.queue.map(f64::from),
        Gauge::Running => levels.running.map(f64::from),
        Gauge::InFlight => levels.in_flight().map(f64::from),
        Gauge::Kv => levels.kv.map(|kv| f64::from(kv) * 100.0 / f64::from(WHOLE_CACHE)),
        Gauge::Time => Some(frame.at as f64),
        Gauge::Passes => None,
    }
}
