//! Listens to a run and keeps what the report needs.

use super::Rules;
use super::figures::Sums;
use super::gaps::GapHistogram;
use crate::base::time::Nanos;
use crate::cluster::Simulation;
use crate::event::{Event, Observer, RequestRecord};

#[derive(Clone, Debug)]
pub struct Recorder {
    rules: Rules,
    /// It may run on past the present, after a return to an earlier mark.
    records: Vec<RequestRecord>,
    forgotten: usize,
    state: Mark,
}

/// A recorder's state at a checkpoint, without its records.
#[derive(Clone, Debug)]
pub struct Mark {
    ended: usize,
    /// For all requests, then for each class.
    sums: Vec<Sums>,
    gaps: GapHistogram,
}

impl Mark {
    pub fn size_in_bytes(&self) -> usize {
        self.gaps.size_in_bytes() + self.sums.len() * size_of::<Sums>()
    }
}

impl Recorder {
    pub fn new(simulation: &Simulation) -> Self {
        let workload = simulation.workload();
        let sums = vec![Sums::default(); workload.classes.len() + 1];
        Self {
            records: Vec::with_capacity(workload.requests.len()),
            rules: Rules::new(simulation),
            forgotten: 0,
            state: Mark { ended: 0, sums, gaps: GapHistogram::default() },
        }
    }

    /// Ended requests, in the order that they ended.
    pub fn records(&self) -> &[RequestRecord] {
        &self.records[..self.state.ended.saturating_sub(self.forgotten).min(self.records.len())]
    }

    pub fn mark(&self) -> Mark {
        self.state.clone()
    }

    /// Goes back, or forward again, to a mark. Later records are kept out of sight until
    /// overwritten.
    pub fn restore(&mut self, mark: &Mark) {
        self.state.clone_from(mark);
    }

    /// Drops the oldest `count` records, so that a server's memory stays flat. Counts and token
    /// totals still cover them; percentiles then cover the rest.
    pub fn forget_oldest(&mut self, count: usize) {
        let count = count.min(self.records().len());
        self.records.drain(..count);
        self.forgotten += count;
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(super) fn sums(&self) -> &[Sums] {
        &self.state.sums
    }

    pub fn gaps(&self) -> &GapHistogram {
        &self.state.gaps
    }

    /// The requests that ended after `mark`, and the gaps between tokens that came after it.
    pub(super) fn since(&self, mark: &Mark) -> (&[RequestRecord], GapHistogram) {
        let records = self.records().get(mark.ended.saturating_sub(self.forgotten)..);
        (records.unwrap_or_default(), self.state.gaps.since(&mark.gaps))
    }

    fn keep(&mut self, record: &RequestRecord) {
        self.state.sums[0].add(record, &self.rules);
        if let Some(sums) =
            record.class.and_then(|class| self.state.sums.get_mut(usize::from(class) + 1))
        {
            sums.add(record, &self.rules);
        }
        if let Some(index) = self.state.ended.checked_sub(self.forgotten) {
            match self.records.get_mut(index) {
                Some(kept) => kept.clone_from(record),
                None => self.records.push(record.clone()),
            }
        }
        self.state.ended += 1;
    }

    /// Those of some consecutive gaps, ending `at`, whose token came after the warm-up.
    fn after_warmup<'a>(&self, at: Nanos, gaps: &'a [Nanos]) -> &'a [Nanos] {
        if self.rules.warmup == 0 {
            return gaps;
        }
        let mut end = at;
        let counted = gaps.iter().rev().take_while(|&&gap| {
            let counts = end >= self.rules.warmup;
            end = end.saturating_sub(gap);
            counts
        });
        &gaps[gaps.len() - counted.count()..]
    }
}

impl Observer for Recorder {
    #[inline]
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        match *event {
            Event::TokenGaps { gaps, requests } => {
                self.state.gaps.record(self.after_warmup(at, gaps), requests);
            }
            Event::Ended(record) => self.keep(record),
            _ => {}
        }
    }
}
