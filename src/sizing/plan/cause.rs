//! Why the requests that miss a bound miss it. The report's bottleneck is of all requests, whose
//! time mostly goes elsewhere.

use crate::base::text::percent;
use crate::base::time::MILLISECOND;
use crate::event::{Phase, RequestRecord};
use crate::report::{Metric, Verdict};
use crate::sizing::Finished;
use crate::workload::Workload;

pub fn of_miss(finished: &Finished, workload: &Workload, verdict: &Verdict) -> Option<String> {
    let warmup = finished.setup.scenario.warmup.unwrap_or_default().0;
    let misses = |record: &&RequestRecord| {
        let class = record.class.map(|class| &workload.classes[usize::from(class)]);
        let nanos = match verdict.metric {
            Metric::Ttft => record.ttft().map(|time| time as f64),
            Metric::Itl => record.tpot(),
            Metric::MaxGap => Some(record.max_gap as f64),
            Metric::E2e => Some(record.latency() as f64),
        };
        record.arrival >= warmup
            && verdict.class.as_ref().is_none_or(|wanted| class == Some(wanted))
            && nanos.is_some_and(|nanos| nanos > verdict.bound_ms * MILLISECOND as f64)
    };
    let counts = |phase: Phase| match verdict.metric {
        Metric::Ttft => phase < Phase::Decode || phase == Phase::Retry,
        Metric::Itl | Metric::MaxGap => phase >= Phase::Decode,
        Metric::E2e => true,
    };
    let mut times = std::collections::BTreeMap::<&str, f64>::new();
    for record in finished.recorder.records().iter().filter(misses) {
        for (phase, time) in record.phases.iter().filter(|&(phase, _)| counts(phase)) {
            *times.entry(describe(phase)).or_default() += time as f64;
        }
    }
    let (cause, time) = times.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    let share = percent(time / times.values().sum::<f64>());
    Some(format!("The requests that miss it spend {share} of that time {cause}."))
}

fn describe(phase: Phase) -> &'static str {
    use Phase::*;
    match phase {
        Frontend => "in `timing.request_overhead_ms`",
        NoWorker | Retry => "waiting for a worker to be up, or starting again after one failed",
        RouterQueue => "in the router's queue",
        PassInProgress | PassAhead | BehindBudget | WaitBudget => {
            "waiting for other requests' prefills"
        }
        BehindKv | WaitKv | Reservation => "waiting for KV blocks",
        BehindSlot | WaitSlot => "waiting for one of `engine.max_num_seqs` slots",
        Onboard | OffloadWait => "moving KV between tiers",
        Prefill => {
            "in their own prefill, which faster passes would shorten: a higher \
             `timing.tensor_parallel`, fp8 or a faster GPU"
        }
        Transfer => "sending their KV to a decode worker",
        Decode => {
            "in their own decode passes, which smaller batches, a higher \
             `timing.tensor_parallel`, fp8 or a faster GPU would shorten"
        }
        DecodeSlowed => "decoding beside other requests' prefills",
        RankWait | SlowWorker => "waiting for a slower rank or worker",
        Preempted | Recompute => "preempted, for lack of KV blocks",
    }
}
