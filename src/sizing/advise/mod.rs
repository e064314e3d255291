//! Why a scenario misses its objective, and changes that were seen to mend it.
//!
//! The report's bottleneck names a suspect. Each [`lever`] that bears on the miss is then pulled in
//! simulation: what helps settles the [`cause`], and what holds on every seed is a [`Fix`].

mod cause;
mod change;
mod fix;
mod inquiry;
mod lever;
mod objective;
#[cfg(test)]
mod planted;
mod remedies;
mod room;
mod sizes;
mod words;

use std::sync::Arc;

pub use self::cause::Diagnosis;
pub use self::fix::Fix;
use self::inquiry::Inquiry;
use self::remedies::Remedies;
pub use self::room::Room;
use super::search::{Depth, Effort, Search, Unjudged};
use crate::input::Settings;
use crate::report::Report;
use crate::scenario::Invalid;
use crate::workload::Workload;

/// A fix is judged on so many seeds, from the scenario's own upwards.
const SEEDS: u32 = 5;

#[derive(Clone, Debug)]
pub struct Advice {
    /// Of the scenario as it is, on its own seed.
    pub report: Arc<Report>,
    pub gpus: u64,
    /// The bounds that stand in for an objective that the scenario lacks, as arguments of `--set`.
    pub assumed: Vec<String>,
    pub seeds: u32,
    /// If the objective is missed.
    pub diagnosis: Option<Diagnosis>,
    /// If it is met.
    pub room: Option<Room>,
    /// Best first. If none meets the objective, those that come nearest.
    pub fixes: Vec<Fix>,
    /// Sentences on what else was tried, or why nothing meets the objective.
    pub notes: Vec<String>,
    pub trust: String,
    /// The simulation that it took, in whole runs of the scenario.
    pub plain_runs: f64,
}

/// `workload` is that of `settings`.
pub fn advise(
    settings: &Settings,
    workload: &Arc<Workload>,
    effort: Arc<Effort>,
) -> Result<Advice, Unjudged> {
    let assumed = objective::assumed(settings, workload)?;
    let settings = &settings.with(&assumed)?;
    let search = Search::new(settings, workload, SEEDS, effort);
    search.effort().begin("running it as it is", 1);
    let base = search.effort().step(|| search.judge(&[], Depth::Sample))?;
    let report = Arc::clone(&base.first().report);
    let Some(is_met) = report.meets_objective() else {
        let message = "no request falls under the objective; look at its classes, and at warmup";
        return Err(settings.locate(&Invalid::new("slo", message)).into());
    };
    let inquiry = Inquiry::new(&search, workload, base);
    let mut advice = Advice {
        report,
        gpus: inquiry.base.gpus(),
        assumed,
        seeds: SEEDS,
        diagnosis: None,
        room: None,
        fixes: Vec::new(),
        notes: Vec::new(),
        trust: settings.setup.trust(workload),
        plain_runs: 0.0,
    };
    if is_met {
        advice.room = Some(Room::find(&search)?);
    } else {
        let remedies = Remedies::find(&inquiry);
        let diagnosis = Diagnosis::new(&inquiry, &remedies);
        (advice.fixes, advice.notes) = fix::rank(&inquiry, &remedies, diagnosis.cause);
        advice.diagnosis = Some(diagnosis);
    }
    search.effort().check()?;
    Ok(Advice { plain_runs: search.plain_runs(), ..advice })
}
