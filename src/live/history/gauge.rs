//! The objective's bound on TTFT, cheap enough to check in every frame.
//!
//! A request counts from its first token, or from when it has waited past the bound. Once all have
//! ended, the verdict is the report's.

use std::collections::VecDeque;

use super::chart::Histogram;
use crate::base::time::{Nanos, to_ms};
use crate::event::{Event, Fact, Outcome};
use crate::live::ObjectiveGauge;
use crate::report::{Rules, percentile_of, rank_of};
use crate::scenario::Objective;

#[derive(Clone, Debug, Default)]
pub struct Gauge {
    served: Histogram,
    /// Those served, and those that never will be.
    settled: u64,
    /// Counted apart, so that the histogram's error cannot change the verdict.
    within: u64,
    /// The arrivals of those that await a first token, in order.
    waiting: VecDeque<Nanos>,
    /// Those moved out of `waiting` once they were past the bound.
    overdue: u64,
}

impl Gauge {
    pub fn observe(&mut self, at: Nanos, event: &Event<'_>, rules: &Rules) {
        match *event {
            Event::Arrived { request, .. } => {
                let Some(bound_ms) = rules.ttft_bound_ms(request, at) else { return };
                let late = self.late(at, bound_ms);
                self.overdue += self.waiting.drain(..late).len() as u64;
                self.waiting.push_back(at);
            }
            Event::Fact(Fact::FirstToken { request, ttft, .. }) => {
                let Some(bound_ms) = rules.ttft_bound_ms(request, at - ttft) else { return };
                self.settle(at - ttft);
                self.served.add(ttft, 1);
                self.within += u64::from(to_ms(ttft) <= bound_ms);
            }
            Event::Ended(record) => {
                let Some(bound_ms) = rules.ttft_bound_ms(record.id, record.arrival) else { return };
                match record.ttft() {
                    None => self.settle(record.arrival),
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

    pub fn read(&self, now: Nanos, slo: &Objective) -> Option<ObjectiveGauge> {
        let (percentile, bound_ms) = (percentile_of(slo), slo.ttft_ms?);
        let judged = self.settled + self.overdue + self.late(now, bound_ms) as u64;
        let met = rank_of(percentile, judged) < self.within;
        let unserved = if self.settled > 0 { f64::INFINITY } else { 0.0 };
        let measured_ms = self.served.nth_ms(rank_of(percentile, self.settled)).unwrap_or(unserved);
        (judged > 0).then_some(ObjectiveGauge { percentile, measured_ms, bound_ms, met })
    }

    pub fn size_in_bytes(&self) -> usize {
        self.served.size_in_bytes() + self.waiting.len() * size_of::<Nanos>()
    }

    /// How many of `waiting` are past the bound.
    fn late(&self, now: Nanos, bound_ms: f64) -> usize {
        self.waiting.partition_point(|&arrival| to_ms(now - arrival) > bound_ms)
    }

    fn settle(&mut self, arrival: Nanos) {
        self.settled += 1;
        match self.waiting.binary_search(&arrival) {
            Ok(index) => _ = self.waiting.remove(index),
            Err(_) => self.overdue -= 1,
        }
    }
}
