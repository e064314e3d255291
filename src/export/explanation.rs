//! One request's latency by cause, as text or JSON.

use std::fmt;

use serde::Serialize;

use super::requests::RequestRow;
use super::table::{labelled, wrap};
use crate::base::text::{align_left, align_right, millis, percent, plural, truncate, width};
use crate::base::time::to_ms;
use crate::cluster::Simulation;
use crate::event::RequestRecord;
use crate::report::{explain, phase_title};

/// The request's row, whose `e2e_ms` is here the time to its end whatever its status, and the
/// phases that add up to that.
#[derive(Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    request: RequestRow,
    phases: Vec<Part>,
}

#[derive(Serialize)]
struct Part {
    phase: &'static str,
    #[serde(skip)]
    title: &'static str,
    ms: f64,
    reason: String,
}

impl Explanation {
    pub fn new(record: &RequestRecord, simulation: &Simulation) -> Self {
        let parts = explain(record, &|id| simulation.label(id)).into_iter().map(|part| Part {
            phase: part.phase.key(),
            title: phase_title(part.phase),
            ms: to_ms(part.time),
            reason: part.reason,
        });
        let mut request = RequestRow::new(record, simulation);
        request.e2e_ms = Some(to_ms(record.latency()));
        Self { request, phases: parts.collect() }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let request = &self.request;
        let total = request.e2e_ms.unwrap_or_default();
        let place = request.worker.map(|worker| format!(" on w{worker}")).unwrap_or_default();
        let reason =
            request.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let first_token =
            request.ttft_ms.map(|ms| format!("; the first came after {}", millis(ms)));
        let heading = [
            format!(
                "{} {}{place} after {}{reason}",
                truncate(&request.request_id, 60),
                request.status,
                millis(total)
            ),
            format!(
                "It arrived at {} with {} ({} cached), and got {}{}.",
                millis(request.arrival_ms),
                plural(request.input_length, "prompt token"),
                percent(f64::from(request.cached_tokens) / f64::from(request.input_length)),
                plural(request.output_length, "token"),
                first_token.unwrap_or_default(),
            ),
        ];
        heading.iter().try_for_each(|text| writeln!(f, "{}", wrap(text, 80).join("\n")))?;
        if !self.phases.is_empty() {
            writeln!(f)?;
        }
        let titles = self.phases.iter().map(|part| width(part.title)).max().unwrap_or(0);
        for part in &self.phases {
            let (time, share) =
                (align_right(&millis(part.ms), 10), align_right(&percent(part.ms / total), 5));
            let label = format!("{} {time} {share}", align_left(part.title, titles));
            f.write_str(&labelled(&label, width(&label) + 2, &part.reason))?;
        }
        Ok(())
    }
}
