//! Figures that count from some time on, so that a late change is not diluted by all before it.

use super::figures::Sums;
use super::{Figures, Mark, Recorder, Report};
use crate::base::time::Nanos;
use crate::cluster::Simulation;

/// A run as it was at the start of a window.
#[derive(Debug)]
pub struct Baseline {
    pub at: Nanos,
    report: Report,
    mark: Mark,
}

impl Baseline {
    /// `recorder` need not have the records of the run so far, only its mark.
    pub fn new(simulation: &Simulation, recorder: &Recorder) -> Self {
        Self {
            at: simulation.now(),
            report: Report::new(simulation, recorder),
            mark: recorder.mark(),
        }
    }
}

impl Report {
    /// Takes all before `start` out of the figures that a comparison shows. A request counts if
    /// it ended in the window.
    pub fn count_from(&mut self, start: &Baseline, recorder: &Recorder) {
        let ((records, gaps), rules) = (recorder.since(&start.mark), recorder.rules());
        let mut sums = Sums::default();
        records.iter().for_each(|record| sums.add(record, rules));
        let measured = records.iter().filter(|record| record.arrival >= rules.warmup);
        let window = sums.last_completion.saturating_sub(start.at.max(rules.warmup));
        self.overall = Figures::new(&sums, measured, window, rules);
        self.itl = gaps.latency();
        let before = &start.report;
        self.tally.completed -= before.tally.completed;
        self.tally.rejected -= before.tally.rejected;
        self.tally.failed -= before.tally.failed;
        self.preemptions -= before.preemptions;
        self.recomputed_tokens -= before.recomputed_tokens;
        self.gpu_hours -= before.gpu_hours;
        self.duration_ms = (self.duration_ms - crate::base::time::to_ms(start.at)).max(0.0);
    }
}
