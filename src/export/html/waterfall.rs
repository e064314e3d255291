//! Where the time of a run's slowest requests went.

use maud::{Markup, html};

use super::clip;
use super::plot::key;
use crate::base::text::{duration, millis, plural};
use crate::event::{Activity, Outcome, RequestRecord};
use crate::report::{Finished, Metric, explain, phase_title};
use crate::workload::RequestId;

const REQUESTS: usize = 8;
const ACTIVITIES: [(Activity, &str, &str); 6] = [
    (Activity::Waiting, "waiting", "waiting"),
    (Activity::Prefill, "prefill", "prefill"),
    (Activity::Moving, "moving", "moving KV"),
    (Activity::Decode, "decode", "decode"),
    (Activity::Slowed, "slowed", "slowed by others"),
    (Activity::SetBack, "set-back", "preempted or retried"),
];

/// By the figure that is furthest over its bound, or else by TTFT.
pub fn of_slowest(run: &Finished) -> Markup {
    let worst = run.report.verdicts.iter().max_by(|a, b| a.excess().total_cmp(&b.excess()));
    let (metric, rules) = (worst.map_or(Metric::Ttft, |it| it.metric), run.recorder.rules());
    let records = run.recorder.records().iter().filter(|it| it.arrival >= rules.warmup);
    let mut slowest: Vec<_> = records.filter(|it| it.outcome == Outcome::Completed).collect();
    slowest.sort_by(|a, b| metric.of(b).total_cmp(&metric.of(a)));
    slowest.truncate(REQUESTS);
    let longest = slowest.iter().map(|record| record.latency()).max().unwrap_or(0).max(1);
    let label = |id: RequestId| {
        let name = rules.workload.requests.get(id.index()).and_then(|it| it.name.as_deref());
        clip(&id.label(name), 60)
    };
    html! {
        @if slowest.is_empty() { p { "No request completed." } } @else {
            p.legend {
                "By " (metric.name()) ". Open one for its causes. "
                @for (_, colour, name) in ACTIVITIES { (key(colour, name)) }
            }
        }
        @for record in slowest { details {
            summary {
                (clip(&record.label(), 60)) ": " (metric.name()) " " (millis(metric.of(record))) " "
                small {
                    "at " (duration(record.arrival)) ", " (plural(record.input_length, "prompt token"))
                    ", " (duration(record.latency())) " in all"
                }
                (bar(record, longest as f64))
            }
            dl { @for part in explain(record, &label) {
                dt { (duration(part.time)) } dd { (phase_title(part.phase)) ": " (part.reason) }
            } }
        } }
    }
}

fn bar(record: &RequestRecord, longest: f64) -> Markup {
    let mut end = 0.0;
    let pieces = record.phases.iter().map(|(phase, time)| {
        let width = 1000.0 * time as f64 / longest;
        end += width;
        (
            ACTIVITIES.iter().find(|it| it.0 == phase.activity()).map_or("", |it| it.1),
            end - width,
            width,
        )
    });
    html! { svg viewBox="0 0 1000 10" preserveAspectRatio="none" {
        @for (colour, x, width) in pieces {
            rect class=(colour) x=(format!("{x:.1}")) width=(format!("{width:.1}")) height="10" {}
        }
    } }
}
