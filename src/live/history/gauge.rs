//! The objective's bound on TTFT, cheap enough to judge in every frame. A request counts from its
//! first token on, and once all have ended the verdict is the report's.

use super::Judge;
use super::histogram::Histogram;
use crate::base::time::{Nanos, to_ms};
use crate::event::{Event, Outcome};
use crate::live::ObjectiveGauge;
use crate::report::{percentile_of, rank_of};
use crate::scenario::Objective;

#[derive(Clone, Debug, Default)]
pub struct Gauge {
    served: Histogram,
    /// Those served, and those that never will be.
    judged: u64,
    /// Counted apart, so that the histogram's error cannot change the verdict.
    within: u64,
}

impl Gauge {
    pub fn observe(&mut self, at: Nanos, event: &Event<'_>, judge: &Judge) {
        match *event {
            Event::FirstToken { request, ttft, .. } => {
                let Some(bound_ms) = judge.ttft_bound_ms(request, at - ttft) else { return };
                self.served.add(&[ttft], 1);
                self.judged += 1;
                self.within += u64::from(to_ms(ttft) <= bound_ms);
            }
            Event::Ended(record) => {
                let Some(bound_ms) = judge.ttft_bound_ms(record.id, record.arrival) else { return };
                match record.ttft() {
                    None => self.judged += 1,
                    Some(_) if record.outcome == Outcome::Completed => {}
                    Some(ttft) => {
                        self.served.remove(ttft);
                        self.within -= u64::from(to_ms(ttft) <= bound_ms);
                    }
                }
            }
            _ => {}
        }
    }

    pub fn read(&self, slo: &Objective) -> Option<ObjectiveGauge> {
        let (percentile, bound_ms) = (percentile_of(slo), slo.ttft_ms?);
        let rank = rank_of(percentile, self.judged);
        let measured_ms = self.served.nth_ms(rank + 1).unwrap_or(f64::INFINITY);
        let met = rank < self.within;
        (self.judged > 0).then_some(ObjectiveGauge { percentile, measured_ms, bound_ms, met })
    }

    pub fn size_in_bytes(&self) -> usize {
        self.served.size_in_bytes()
    }
}
