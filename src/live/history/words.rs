//! Log entries in plain words, with their reasons.

use serde::Serialize;

use super::entry::{Ending, Entry, What};
use crate::base::text::{count, duration, number, plural, sanitize};
use crate::cluster::Simulation;
use crate::engine::{Admission, Blocked, Preemption, Shortage};
use crate::event::{Fact, Outcome, Role, Stage, WorkerState};
use crate::live::LogLine;
use crate::report::Metric;
use crate::router::Place;
use crate::scenario::{Change, RouterKind, TimedEvent};
use crate::workload::RequestId;

impl Entry {
    pub fn line(&self, simulation: &Simulation) -> LogLine {
        LogLine {
            at: self.at,
            topic: self.what.topic(),
            worker: self.what.worker(),
            request: self.what.request(),
            label: self.what.request().map(|id| sanitize(&simulation.label(id)).into_owned()),
            text: sanitize(&Names(simulation).sentence(self)).into_owned(),
            fresh: false,
        }
    }
}

struct Names<'a>(&'a Simulation);

impl Names<'_> {
    fn request(&self, id: RequestId) -> String {
        self.0.label(id)
    }

    fn place(&self, Place { worker, rank }: Place) -> String {
        match self.0.worker(worker) {
            Some(status) if status.ranks > 1 => format!("w{worker}.{rank}"),
            _ => format!("w{worker}"),
        }
    }

    fn sentence(&self, entry: &Entry) -> String {
        let who = entry.what.request().map(|id| self.request(id)).unwrap_or_default();
        match entry.what {
            What::Arrived { input, output, .. } => {
                format!("{who} arrived: {} in, {} out", plural(input, "token"), count(output))
            }
            What::Fact(Fact::Entered { stage, .. }) => format!("{who} {}", held(stage)),
            What::Routed { role, place, overlap, blocks, ahead, .. } => {
                let why = self.routing_reason(place, overlap, blocks, ahead);
                format!("{who} routed to {}{}: {why}", self.place(place), purpose(role))
            }
            What::Fact(Fact::Admitted { place, admission, again }) => {
                format!("{} {}", self.place(place), admitted(&who, admission, again))
            }
            What::Fact(Fact::Blocked { place, blocked }) => {
                format!("{} cannot admit {who}: {}", self.place(place), shortage(blocked))
            }
            What::Fact(Fact::Preempted { place, preemption }) => {
                format!("{} preempted {who}: {}", self.place(place), self.preemption(preemption))
            }
            What::Fact(Fact::Evicted { place, blocks }) => {
                let blocks = plural(blocks, "cached block");
                format!("{} evicted {blocks} to make room", self.place(place))
            }
            What::Fact(Fact::Loading { place, load }) => {
                let tokens = plural(load.tokens, "token");
                format!("{} loads {tokens} of {who}'s prefix from a lower tier", self.place(place))
            }
            What::Fact(Fact::TransferStarted { from, to, tokens, ends, .. }) => {
                let (from, to, time) = (self.place(from), self.place(to), ends - entry.at);
                let tokens = plural(tokens, "token");
                format!("{from} sends {who}'s KV to {to}: {tokens} in {}", duration(time))
            }
            What::Fact(Fact::FirstToken { place, ttft, .. }) => {
                format!("{} gave {who} its first token after {}", self.place(place), duration(ttft))
            }
            What::Fact(Fact::Retried { worker, .. }) => {
                format!("{who} goes back to the router: w{worker} failed")
            }
            What::Ended { worker, ending, missed, .. } => ended(&who, worker, ending, missed),
            What::Fact(Fact::WorkerChanged { worker, state }) => {
                format!("w{worker} {}", became(state))
            }
            What::Fact(Fact::Autoscaled { group, from, to, measured, target }) => {
                let (group, measured) = (self.group(group), number(measured));
                let why = format!("load is {measured} each, the target {}", number(target));
                format!("autoscaler takes {group} from {from} to {to}: {why}")
            }
            What::Applied(ref event) => format!("event: {}", describe_event(event)),
            What::Ignored(ref why) => format!("event ignored: {why}"),
        }
    }

    fn group(&self, index: usize) -> String {
        match self.0.groups() {
            groups @ [_, _, ..] if index < groups.len() => {
                format!("{} workers", groups[index].name)
            }
            _ => "the workers".into(),
        }
    }

    /// Only the KV router looks at caches. An edit can change the router, so a known overlap is
    /// always told.
    fn routing_reason(&self, place: Place, overlap: u32, blocks: u32, ahead: u32) -> String {
        let group = self.0.worker(place.worker).and_then(|at| self.0.setup().groups.get(at.group));
        let load = format!("{} in flight there", count(ahead));
        if overlap > 0 || group.is_some_and(|group| group.router.kind == Some(RouterKind::Kv)) {
            format!("{} of {} cached, {load}", count(overlap), plural(blocks, "block"))
        } else {
            load
        }
    }

    fn preemption(&self, preemption: Preemption) -> String {
        let by = match preemption.by {
            Some(by) if by == preemption.victim => "it".into(),
            Some(by) => self.request(by),
            None => "the batch".into(),
        };
        format!(
            "{by} needed {}, {} free; blocks for {} released",
            plural(preemption.needed_blocks, "block"),
            count(preemption.free_blocks),
            plural(preemption.lost_tokens, "token"),
        )
    }
}

fn held(stage: Stage) -> &'static str {
    match stage {
        Stage::NoWorker => "waits at the router: no worker is up",
        Stage::Reserving => "waits for its decode worker to reserve room",
        _ => "is held at the router: every worker has enough prefill booked",
    }
}

fn purpose(role: Role) -> &'static str {
    match role {
        Role::Aggregated => "",
        Role::Prefill => " for prefill",
        Role::Decode => " for decode",
    }
}

fn admitted(who: &str, Admission { cached, recomputed, .. }: Admission, again: bool) -> String {
    let hit = match cached {
        0 => "nothing cached".into(),
        _ => format!("{} cached", plural(cached, "token")),
    };
    match recomputed {
        0 if again => format!("took {who} on: {hit}"),
        0 => format!("admitted {who}: {hit}"),
        _ => format!("readmitted {who}: {hit}, {} to recompute", count(recomputed)),
    }
}

fn shortage(blocked: Blocked) -> String {
    match (blocked.by, blocked.blocks) {
        (Shortage::KvBlocks, Some((needed, available))) => {
            format!("it needs {}, {} available", plural(needed, "KV block"), count(available))
        }
        (Shortage::KvBlocks, None) => "KV blocks are short".into(),
        (Shortage::TokenBudget, _) => "the pass's token budget is spent".into(),
        (Shortage::SequenceSlot, _) => "every sequence slot is taken (max_num_seqs)".into(),
    }
}

fn ended(who: &str, worker: Option<u32>, ending: Ending, missed: Option<Metric>) -> String {
    let on = worker.map(|worker| format!("w{worker} ")).unwrap_or_default();
    if let Some(reason) = ending.outcome.reason() {
        return match ending.outcome {
            Outcome::Rejected(_) => format!("{on}rejected {who}: {reason}"),
            _ => format!("{on}dropped {who}: {reason}"),
        };
    }
    let tokens = plural(ending.output, "token");
    let done = format!("{on}finished {who}: {tokens} in {}", duration(ending.latency));
    let Some(metric) = missed else { return done };
    format!("{done}; {} of {} misses the objective", metric.name(), duration(ending.time(metric)))
}

impl Ending {
    pub fn time(&self, metric: Metric) -> u64 {
        match metric {
            Metric::Ttft => self.ttft,
            Metric::Itl => self.itl,
            Metric::MaxGap => self.max_gap,
            Metric::E2e => self.latency,
        }
    }
}

fn became(state: WorkerState) -> &'static str {
    match state {
        WorkerState::Starting => "is starting",
        WorkerState::Active => "is up",
        WorkerState::Draining => "is draining: it finishes what it has, and gets nothing new",
        WorkerState::Failed => "failed, and its cache is lost",
        WorkerState::Removed => "has drained, and is gone",
    }
}

/// What a scenario event or an edit does, like `scale to 12 workers`.
pub fn describe_event(event: &TimedEvent) -> String {
    let describe = |change| match change {
        Change::ScaleTo(workers) => format!("scale to {}", plural(workers, "worker")),
        Change::FailWorker(worker) => format!("fail w{worker}"),
        Change::RecoverWorker(worker) => format!("recover w{worker}"),
        Change::ClearCache(worker) => format!("clear the cache of w{worker}"),
        Change::SlowWorker(slow) => {
            format!("passes of w{} take {}x their time", slow.worker, number(slow.factor))
        }
        Change::Speedup(speedup) => format!("load {}x", number(speedup)),
        Change::Concurrency(limit) => format!("keep {} in flight", count(limit)),
        Change::Burst(burst) => {
            let (input, output) = (count(burst.input_tokens), count(burst.output_tokens));
            format!("a burst of {}, {input} tokens in and {output} out", count(burst.requests))
        }
        Change::Router(router) => assignments("router", router),
        Change::Engine(engine) => assignments("engine", engine),
        Change::Cancel(label) => format!("cancel {label}"),
        Change::Timeout(timeout) => format!("time out after {}", duration(timeout.0)),
        Change::MaxQueue(limit) => format!("shed beyond a queue of {}", count(limit)),
    };
    let changes = event.changes().map(describe).collect::<Vec<_>>().join("; ");
    match &event.group {
        Some(group) => format!("{changes} ({group})"),
        None => changes,
    }
}

/// The keys that are set, like `router.kind=kv`.
fn assignments(section: &str, settings: &impl Serialize) -> String {
    let settings = serde_json::to_value(settings).unwrap_or_default();
    let set = settings.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let set = set.map(|(key, value)| format!("{section}.{key}={value}").replace('"', ""));
    set.collect::<Vec<_>>().join(", ")
}
