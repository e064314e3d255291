//! Where one request's time went, in plain words.

use crate::base::text::{count, plural};
use crate::base::time::Nanos;
use crate::event::{Phase, RequestRecord};
use crate::router::Place;
use crate::workload::RequestId;

#[derive(Clone, Debug, PartialEq)]
pub struct Explained {
    pub phase: Phase,
    pub time: Nanos,
    pub reason: String,
}

/// A request's phases, each with its cause in plain words. `label` names other requests.
pub fn explain(record: &RequestRecord, label: &dyn Fn(RequestId) -> String) -> Vec<Explained> {
    let explained = |(phase, time)| Explained { phase, time, reason: reason(phase, record, label) };
    record.phases.iter().map(explained).collect()
}

/// A short name for a phase, for people.
pub fn phase_title(phase: Phase) -> &'static str {
    match phase {
        Phase::Frontend => "frontend",
        Phase::NoWorker => "no worker up",
        Phase::RouterQueue => "router queue",
        Phase::PassInProgress => "pass in progress",
        Phase::BehindKv => "queued (KV)",
        Phase::BehindBudget => "queued (budget)",
        Phase::BehindSlot => "queued (slots)",
        Phase::WaitKv => "wait for KV",
        Phase::WaitBudget => "wait for budget",
        Phase::WaitSlot => "wait for a slot",
        Phase::Onboard => "load from tier",
        Phase::PassAhead => "pass ahead",
        Phase::Prefill => "prefill",
        Phase::Reservation => "wait for decode room",
        Phase::Transfer => "KV transfer",
        Phase::Decode => "decode",
        Phase::DecodeSlowed => "slowed by prefills",
        Phase::OffloadWait => "wait for offload",
        Phase::RankWait => "wait for ranks",
        Phase::SlowWorker => "slow worker",
        Phase::Preempted => "preempted",
        Phase::Recompute => "recompute",
        Phase::Retry => "retry",
    }
}

fn reason(phase: Phase, record: &RequestRecord, label: &dyn Fn(RequestId) -> String) -> String {
    let name =
        |place: Option<Place>| place.map_or("its worker".into(), |p| format!("w{}", p.worker));
    let (mut worker, mut prefiller) =
        (name(record.place), name(record.prefill_place.or(record.place)));
    let last = format!("{} on {worker}", if record.retries > 0 { ", the last" } else { "" });
    // The record names the workers of its last try, and these phases are of its first.
    if record.retries > 0 {
        (worker, prefiller) = ("its first decode worker".into(), "its first worker".into());
    }
    match phase {
        Phase::Frontend => "on its way to the router: network, parsing and tokenising".into(),
        Phase::NoWorker => "waited at the router for a worker to come up".into(),
        Phase::RouterQueue => {
            "waited at the router while every worker had a prefill backlog".into()
        }
        Phase::PassInProgress => "arrived in mid-pass, and waited for that pass to end".into(),
        Phase::BehindKv => "waited behind another request, which lacked KV blocks".into(),
        Phase::BehindBudget => "waited behind another request, which lacked token budget".into(),
        Phase::BehindSlot => "waited behind another request, which lacked a sequence slot".into(),
        Phase::WaitKv => "first in the queue, it waited for KV blocks".into(),
        Phase::WaitBudget => "first in the queue, it waited for token budget".into(),
        Phase::WaitSlot => "first in the queue, it waited for a sequence slot".into(),
        Phase::Onboard => {
            format!("loaded {} from a lower tier", plural(record.onboarded_tokens, "token"))
        }
        Phase::PassAhead => {
            "admitted, it waited for the pass ahead of its own to leave the GPU".into()
        }
        Phase::Prefill => prefill(record, &prefiller),
        Phase::Reservation => format!("waited for {worker} to have room for its KV"),
        Phase::Transfer => format!("its KV moved from {prefiller} to {worker}"),
        Phase::Decode => format!("generated {}{last}", plural(record.output_length, "token")),
        Phase::DecodeSlowed => "other requests' prefills delayed its decode passes".into(),
        Phase::OffloadWait => "sat out passes while evicted blocks were copied to the host".into(),
        Phase::RankWait => "its passes waited for a slower data-parallel rank".into(),
        Phase::SlowWorker => "its worker was running slow".into(),
        Phase::Preempted => preempted(record, label),
        Phase::Recompute if record.recomputed_tokens == 0 => {
            "resumed from its own cached blocks".into()
        }
        Phase::Recompute => {
            format!("recomputed {} of lost KV", plural(record.recomputed_tokens, "token"))
        }
        Phase::Retry => {
            format!(
                "started again after {}, up to its next token",
                plural(record.retries, "worker failure")
            )
        }
    }
}

fn prefill(record: &RequestRecord, worker: &str) -> String {
    let computed = plural(record.input_length - record.cached_tokens, "prompt token");
    let hit = match record.cached_tokens {
        0 => "no cache hit".into(),
        cached => format!("{} of {} were cached", count(cached), count(record.input_length)),
    };
    let turn = record.turn.as_ref().filter(|turn| turn.index > 0);
    let turn = turn
        .map_or(String::new(), |turn| format!(" (turn {} of its conversation)", turn.index + 1));
    format!("computed {computed} on {worker}; {hit}{turn}")
}

fn preempted(record: &RequestRecord, label: &dyn Fn(RequestId) -> String) -> String {
    let why = match record.preempted_by {
        Some(by) if by == record.id => "when it needed a KV block and none was free".into(),
        Some(by) => format!("to free KV blocks for {}", label(by)),
        None => String::from("when the decode batch ran out of KV pages"),
    };
    match record.preemptions {
        1 => format!("preempted {why}, and waited to return"),
        times => format!("preempted {times} times, last {why}, and waited to return"),
    }
}
