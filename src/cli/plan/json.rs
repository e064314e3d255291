//! A plan as JSON.

use serde_json::{Map, Value, json};

use super::text::{headline, warmup};
use crate::launch::Launch;
use crate::sizing::plan::{Goal, Plan, Proposal, Setting, TIMING_MARGIN};

pub fn to_json(plan: &Plan, goal: Goal, trust: &str) -> Map<String, Value> {
    let mut json = Map::new();
    let asked = if goal == Goal::Rate { "speedup" } else { "workers" };
    json.extend([asked, "set", "gpus", "launch"].map(|key| (key.into(), Value::Null)));
    json.extend(plan.answer.iter().flat_map(proposal_json));
    let reason = plan.answer.is_none().then(|| {
        let failures = plan.failing.iter().filter_map(|proposal| proposal.failure.as_deref());
        failures.fold(headline(plan, goal) + ".", |text, failure| text + " " + failure)
    });
    let sensitivity = plan.sensitivity.as_ref().map(|answers| {
        let [slower, faster] =
            [answers.slower, answers.faster].map(|answer| answer.map(setting_json));
        json!({"margin": TIMING_MARGIN, "slower": slower, "faster": faster})
    });
    json.insert("reason".into(), reason.into());
    json.insert("alternatives".into(), plan.alternatives.iter().map(proposal_json).collect());
    json.insert("nearest_failing".into(), plan.failing.iter().map(proposal_json).collect());
    json.insert("firmness".into(), json!(plan.firmness));
    json.insert("sensitivity".into(), sensitivity.into());
    json.insert("trust".into(), trust.into());
    json
}

fn proposal_json(proposal: &Proposal) -> Map<String, Value> {
    let mut json = setting_json(proposal.setting);
    json.insert("reason".into(), proposal.failure.clone().into());
    if let Some(judgement) = &proposal.judgement {
        let outcome = judgement.first();
        let goodput = outcome.report.overall.goodput.unwrap_or_default();
        json.extend(object(json!({
            "set": judgement.candidate.set,
            "gpus": judgement.candidate.gpus(),
            "layout": proposal.layout(),
            "launch": Launch::new(&judgement.candidate.settings.setup).lines(),
            "price_per_hour": judgement.candidate.price_per_hour(),
            "seeds": judgement.trials.len(),
            "seeds_met": judgement.seeds_met(),
            "gpu_hours": outcome.report.gpu_hours,
            "goodput_request_throughput_rps": goodput.request_throughput,
            "goodput_output_throughput_tok_s": goodput.output_throughput,
        })));
        json.extend(object(json!(outcome.cost)));
        json.extend(warmup(judgement).map(|warmup| ("warmup".into(), json!(warmup))));
        json.insert("report".into(), outcome.report.to_json().into());
    }
    json
}

fn setting_json(setting: Setting) -> Map<String, Value> {
    object(match setting {
        Setting::Workers(workers) => json!({"workers": workers}),
        Setting::Pools { prefill, decode } => {
            json!({"workers": prefill + decode, "prefill_workers": prefill, "decode_workers": decode})
        }
        Setting::Speedup(speedup) => json!({"speedup": speedup}),
        Setting::Concurrency(clients) => json!({"concurrency": clients}),
    })
}

fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(entries) = value { entries } else { Map::new() }
}
