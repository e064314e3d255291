//! An objective for a scenario that has none, such as a server that was just imported.

use std::sync::Arc;

use crate::base::time::to_ms;
use crate::cluster::Setup;
use crate::event::{Outcome, Phase, RequestRecord};
use crate::input::Settings;
use crate::report::{Finished, Stats};
use crate::scenario::Objective;
use crate::sizing::search::Unjudged;
use crate::workload::Workload;

/// A request is slow once it takes this many times as long as its own work does.
const SLOWDOWN: f64 = 3.0;

/// As arguments of `--set`. Empty if the scenario has a bound of its own.
pub fn assumed(settings: &Settings, workload: &Arc<Workload>) -> Result<Vec<String>, Unjudged> {
    if settings.scenario.slo.as_ref().is_some_and(Objective::has_bound) {
        return Ok(Vec::new());
    }
    let finished = Finished::run(Setup::clone(&settings.setup), workload)?;
    let records = finished.recorder.records().iter();
    let served = records.filter(|record| record.outcome == Outcome::Completed);
    let bound = |own_ms: fn(&RequestRecord) -> f64| {
        round_up(SLOWDOWN * Stats::exact(served.clone().map(own_ms).collect()).p99)
    };
    let ttft = bound(|it| to_ms(it.phases[Phase::Frontend] + it.phases[Phase::Prefill]));
    let tpot = bound(|it| to_ms(it.phases[Phase::Decode]) / f64::from(it.output_length.max(2) - 1));
    Ok(vec![format!("slo.ttft_ms={ttft}"), format!("slo.tpot_ms={tpot}")])
}

/// To 1, 2 or 5 times a power of ten.
fn round_up(ms: f64) -> f64 {
    let mut steps = (0..12).flat_map(|power| [1.0, 2.0, 5.0].map(|it| it * 10_f64.powi(power)));
    steps.find(|&step| step >= ms).unwrap_or(ms)
}
