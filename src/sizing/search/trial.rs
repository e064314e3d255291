//! One run of a candidate on one seed, stopped as soon as its verdict is certain.

use std::sync::Arc;

use super::steady::is_steady;
use super::{Effort, Unjudged};
use crate::base::time::SECOND;
use crate::cluster::{Setup, Simulation};
use crate::report::{Cost, Finished, Recorder, Referee, Report, Verdict};
use crate::workload::Workload;

/// About how often a run stops to ask for its verdict.
const LOOKS: u64 = 128;
/// A run that meets the objective past this share is finished, since its figures may be wanted.
const NEARLY_DONE: f64 = 0.85;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Until {
    Certain,
    End,
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub seed: u64,
    /// False if the objective judged no request.
    pub is_met: bool,
    /// The share of the requests that had ended when it stopped.
    pub progress: f64,
    /// Of those requests.
    pub report: Arc<Report>,
    pub cost: Option<Cost>,
}

impl Trial {
    pub(super) fn run(
        setup: Setup,
        workload: Arc<Workload>,
        until: Until,
        effort: &Effort,
    ) -> Result<Self, Unjudged> {
        let (finished, early) = run(setup, workload, until, effort)?;
        Ok(Self {
            seed: finished.setup.scenario.seed,
            is_met: early.or(finished.report.meets_objective()).unwrap_or(false),
            progress: early
                .map_or(1.0, |_| progress(&finished.recorder, finished.report.tally.expected)),
            cost: finished.cost(),
            report: Arc::new(finished.report),
        })
    }

    pub fn is_whole(&self) -> bool {
        self.progress == 1.0
    }

    /// The worst of its figures, as a multiple of its bound.
    pub fn excess(&self) -> f64 {
        let excesses = self.report.verdicts.iter().map(Verdict::excess);
        excesses.reduce(f64::max).unwrap_or(f64::INFINITY)
    }
}

/// With its verdict, if it stopped early.
pub fn run(
    setup: Setup,
    workload: Arc<Workload>,
    until: Until,
    effort: &Effort,
) -> Result<(Finished, Option<bool>), Unjudged> {
    let setup = Arc::new(setup);
    let mut simulation = Simulation::new(Arc::clone(&setup), workload);
    let mut recorder = Recorder::new(&simulation);
    let mut referee = Referee::new(recorder.rules());
    // Until then, nobody knows how many requests there will be.
    let bursts = setup.scenario.events.iter().filter(|event| event.burst.is_some());
    let last_burst = bursts.map(|event| event.at.0).max();
    let is_steady = is_steady(&setup.scenario);
    let (mut stride, mut early) = (SECOND, None);
    while !simulation.is_finished() && early.is_none() {
        effort.check()?;
        let before = recorder.records().len() as u64;
        let stop = simulation.next_time().unwrap_or(u64::MAX).saturating_add(stride);
        simulation.run_until(stop, &mut recorder)?;
        let (ended, expected) = (recorder.records().len() as u64, simulation.tally().expected);
        stride = match ended - before > expected / LOOKS {
            true => (stride / 2).max(1),
            false => stride.saturating_add(stride / 2 + 1),
        };
        let is_counted = last_burst.is_none_or(|at| at < simulation.now());
        if until == Until::Certain && is_counted && !simulation.is_finished() {
            let verdict = referee.verdict(&recorder, expected);
            let verdict = verdict.or((is_steady && referee.is_far_off()).then_some(false));
            early =
                verdict.filter(|&is_met| !is_met || progress(&recorder, expected) < NEARLY_DONE);
        }
    }
    effort.add_run(recorder.records().len() as u64);
    Ok((Finished::new(&simulation, recorder), early))
}

fn progress(recorder: &Recorder, requests: u64) -> f64 {
    recorder.records().len() as f64 / requests as f64
}
