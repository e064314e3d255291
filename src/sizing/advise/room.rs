//! How much room an objective that is met has left.

use crate::sizing::search::{Depth, Search, Sizes, Unjudged, speedup_settings};

/// The loads tried, as multiples of the present one. `plan --find rate` finds the exact one.
const LOADS: [f64; 12] = [8.0, 6.0, 4.0, 3.0, 2.5, 2.0, 1.75, 1.5, 1.35, 1.2, 1.1, 1.05];

#[derive(Clone, Debug)]
pub struct Room {
    pub seeds_met: usize,
    /// The seed that comes nearest a bound, or furthest over one.
    pub worst_seed: u64,
    /// Its worst figure, as a multiple of its bound.
    pub excess: f64,
    /// The most load that holds on every seed, as a multiple of the present. None if even that
    /// does not.
    pub load: Option<f64>,
    /// The next load, which misses. None if the highest that was tried holds.
    pub missed_at: Option<f64>,
}

impl Room {
    pub(super) fn find(search: &Search) -> Result<Self, Unjudged> {
        let (scenario, effort) = (&search.base().scenario, search.effort());
        effort.begin("raising the load", 2);
        let base = effort.step(|| search.judge(&[], Depth::Measure))?;
        let worst = base.trials.iter().max_by(|a, b| a.excess().total_cmp(&b.excess()));
        let mut room = Self {
            seeds_met: base.seeds_met(),
            worst_seed: worst.map_or(scenario.seed, |trial| trial.seed),
            excess: base.excess(),
            load: None,
            missed_at: None,
        };
        if !base.is_met() {
            return Ok(room);
        }
        let set = |index: u32| match (LOADS[index as usize - 1], scenario.workload.concurrency) {
            (load, Some(clients)) => {
                vec![format!("workload.concurrency={}", (f64::from(clients) * load).ceil())]
            }
            (load, None) => {
                speedup_settings(scenario, scenario.workload.speedup.unwrap_or(1.0) * load)
            }
        };
        let edge = effort.step(|| search.least(Sizes::upwards(1, LOADS.len() as u32), set));
        let holding = edge.best.map_or(LOADS.len(), |index| index as usize - 1);
        room.load = Some(LOADS.get(holding).copied().unwrap_or(1.0));
        room.missed_at = holding.checked_sub(1).map(|index| LOADS[index]);
        Ok(room)
    }
}
