//! The traffic under which a search may take two shortcuts.

use crate::scenario::{Arrivals, Scenario, SyntheticSettings};

/// Whether requests come at one rate, with nothing to cache, to a cluster that never changes.
///
/// The first of them then meet an empty cluster and later ones can only fare worse, so a hopeless
/// start ends a run. And with no cache to go cold, a size that misses rules out those below it.
pub fn is_steady(scenario: &Scenario) -> bool {
    let is_plain = |traffic: &SyntheticSettings| {
        matches!(traffic.arrivals, None | Some(Arrivals::Poisson | Arrivals::Constant))
            && (traffic.rate.is_some() && traffic.smoothness.is_none() && traffic.phases.is_empty())
            && (traffic.shared_prefix.is_none() && traffic.turns.is_none())
            && (traffic.fan_out.is_none() && traffic.classes.is_empty())
    };
    scenario.workload.synthetic.as_ref().is_some_and(is_plain)
        && scenario.workload.concurrency.is_none()
        && scenario.events.is_empty()
        && scenario.cluster.parts().iter().all(|(_, part)| part.autoscaler.is_none())
}
