//! Warnings about a warm-up or events that lie past the traffic.

use crate::base::text::{duration, plural};
use crate::event::RequestRecord;
use crate::scenario::Scenario;

/// They quote no time of the run's own, so that a sweep's runs all say the same.
pub fn too_late(scenario: &Scenario, records: &[RequestRecord]) -> Vec<String> {
    let last_arrival = records.iter().map(|record| record.arrival).max().unwrap_or(0);
    let end = records.iter().map(|record| record.end).max().unwrap_or(0);
    let mut warnings = Vec::new();
    if let Some(warmup) = scenario.warmup.filter(|warmup| warmup.0 > last_arrival) {
        let warmup = duration(warmup.0);
        warnings.push(format!(
            "`warmup` leaves nothing to measure: every request arrives before {warmup}"
        ));
    }
    let late = || scenario.events.iter().map(|event| event.at.0).filter(|&at| at > end);
    if let Some(first) = late().min() {
        let (events, first) = (plural(late().count() as u64, "event"), duration(first));
        warnings.push(format!("{events} came too late to matter: the run ended before {first}"));
    }
    warnings
}
