//! The figures of a run, and where its time went.
//!
//! Every sum is an integer, so no figure depends on the order or the grouping of events.

mod bottleneck;
mod explain;
mod figures;
mod finished;
mod gaps;
mod histogram;
mod json;
mod objective;
mod recorder;
mod referee;
mod rules;
mod shortened;
mod stats;
#[cfg(test)]
mod tests;
mod too_late;
mod window;

pub use bottleneck::{Bottleneck, Cause, Limit, slower_groups};
pub use explain::{Explained, explain, phase_title};
pub use figures::Figures;
pub use finished::{Cost, Finished};
pub use histogram::Histogram;
use objective::missed;
pub use objective::{Metric, Verdict, percentile_of};
pub use recorder::{Mark, Recorder};
pub use referee::Referee;
pub use rules::Rules;
pub use shortened::shortened;
pub use stats::{Stats, rank_of};
pub use too_late::too_late;
pub use window::Baseline;

use crate::base::time::{to_ms, to_seconds};
use crate::cluster::{Simulation, Tally, WorkerCounters, WorkerStatus};
use crate::event::{Phase, Role};
use crate::kv::TierStatus;

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub tally: Tally,
    /// When the last request completed.
    pub duration_ms: f64,
    pub overall: Figures,
    pub classes: Vec<(String, Figures)>,
    pub itl: Stats,
    pub tokens_per_second_per_user: Stats,
    pub preemptions: u64,
    pub recomputed_tokens: u64,
    pub gpu_hours: f64,
    /// Aggregated workers count as decode.
    pub prefill_pool: Provision,
    pub decode_pool: Provision,
    pub workers: Vec<WorkerStatus>,
    /// The name of each group.
    pub groups: Vec<String>,
    pub tiers: Vec<TierStatus>,
    pub verdicts: Vec<Verdict>,
    /// The mean ms that a request spent in each phase that took any time.
    pub phases: Vec<(Phase, f64)>,
    pub bottleneck: Option<Bottleneck>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Provision {
    pub worker_seconds: f64,
    /// The most of any of its groups.
    pub gpus_per_worker: u32,
}

impl Report {
    /// Takes time in proportion to the ended requests.
    pub fn new(simulation: &Simulation, recorder: &Recorder) -> Self {
        let (records, sums) = (recorder.records(), recorder.sums());
        let rules = recorder.rules();
        let measured = records.iter().filter(|record| record.arrival >= rules.warmup);
        let window = sums[0].last_completion.saturating_sub(rules.warmup);
        let class = |(index, name): (usize, &String)| {
            let records = measured.clone().filter(|r| r.class.map(usize::from) == Some(index));
            (name.clone(), Figures::new(&sums[index + 1], records, window, rules))
        };
        let workers: Vec<_> = simulation.workers().collect();
        let verdicts = objective::verdicts(rules, measured.clone());
        let bottleneck = Bottleneck::find(simulation, recorder, &workers, &verdicts);
        let mut report = Self {
            tally: simulation.tally(),
            duration_ms: to_ms(sums[0].last_completion),
            overall: Figures::new(&sums[0], measured.clone(), window, rules),
            classes: simulation.workload().classes.iter().enumerate().map(class).collect(),
            itl: recorder.gaps().latency(),
            tokens_per_second_per_user: recorder.gaps().rate(),
            preemptions: total(&workers, |counters| counters.preemptions),
            recomputed_tokens: total(&workers, |counters| counters.recomputed_tokens),
            gpu_hours: 0.0,
            prefill_pool: Provision::default(),
            decode_pool: Provision::default(),
            workers,
            groups: simulation.groups().iter().map(|group| group.name.clone()).collect(),
            tiers: simulation.tiers(),
            verdicts,
            bottleneck,
            phases: sums[0].mean_phases(),
        };
        report.count_provision(simulation);
        report
    }

    /// None without an objective, or before any request has ended.
    pub fn meets_objective(&self) -> Option<bool> {
        (!self.verdicts.is_empty()).then(|| self.verdicts.iter().all(|verdict| verdict.met))
    }

    fn count_provision(&mut self, simulation: &Simulation) {
        for worker in &self.workers {
            let gpus = simulation.groups()[worker.group].gpus_per_worker() as u32;
            let pool = match worker.role {
                Role::Prefill => &mut self.prefill_pool,
                Role::Aggregated | Role::Decode => &mut self.decode_pool,
            };
            pool.worker_seconds += to_seconds(worker.uptime);
            pool.gpus_per_worker = pool.gpus_per_worker.max(gpus);
            self.gpu_hours += to_seconds(worker.uptime) * f64::from(gpus) / 3600.0;
        }
    }
}

fn total(workers: &[WorkerStatus], counter: impl Fn(&WorkerCounters) -> u64) -> u64 {
    workers.iter().map(|worker| counter(&worker.counters)).sum()
}

/// 0 where there is nothing to divide by.
fn ratio(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}
