//! What a scheduler decided for one pass, in order and in plain words.

use rustc_hash::FxHashMap;

use super::requests::RequestTape;
use super::{Act, Decision, NumberedPass};
use crate::base::text::{count, plural};
use crate::cluster::Simulation;
use crate::engine::{
    Admission, Blocked, EngineConfig, PolicyConfig, Preemption, Scheduled, Shortage,
};
use crate::scenario::{EngineKind, PreemptionMode};
use crate::workload::RequestId;

/// More decodes in a row than this are told as one.
const MOST_DECODES_TOLD: usize = 3;
/// A pass can admit thousands, and no screen has that many rows.
const MOST_TOLD: usize = 100;

/// The requests for which the pass does more than decode.
pub fn named(pass: &NumberedPass) -> impl Iterator<Item = RequestId> {
    let prefills = pass.scheduled.iter().filter(|entry| !entry.is_decode).map(|it| it.request);
    let victims = pass.preempted.iter().map(|preemption| preemption.victim);
    prefills.chain(victims).chain(pass.blocked.map(|blocked| blocked.request))
}

pub fn of(pass: &NumberedPass, tape: &RequestTape, simulation: &Simulation) -> Vec<Decision> {
    let Some(worker) = simulation.worker(tape.place.worker) else { return Vec::new() };
    let config = &simulation.groups()[worker.group].config;
    let mut story = Story { pass, tape, simulation, config, told: Vec::new(), untold: 0 };
    let admissions: FxHashMap<_, _> = pass.admitted.iter().map(|it| (it.request, it)).collect();
    let is_plain = |entry: &Scheduled| {
        entry.is_decode
            && !entry.finishes
            && entry.emits > 0
            && !admissions.contains_key(&entry.request)
            && !pass.preempted.iter().any(|preemption| preemption.by == Some(entry.request))
    };
    let is_served = |id| pass.scheduled.iter().any(|entry| Some(entry.request) == id);

    story.preemptions(|preemption| preemption.by.is_none());
    for run in pass.scheduled.chunk_by(|a, b| is_plain(a) && is_plain(b)) {
        if run.len() > MOST_DECODES_TOLD {
            story.decodes(run);
            continue;
        }
        for entry in run {
            story.preemptions(|preemption| preemption.by == Some(entry.request));
            story.serve(entry, admissions.get(&entry.request).copied());
        }
    }
    story.preemptions(|preemption| preemption.by.is_some() && !is_served(preemption.by));
    story.left_out();
    if story.untold > 0 {
        let text = format!("And {}", plural(story.untold, "more decision"));
        story.told.push(Decision { act: Act::Absent, subject: None, text });
    }
    story.told.extend(pass.blocked.map(|blocked| story.blocked(blocked)));
    story.told
}

struct Story<'a> {
    pass: &'a NumberedPass,
    tape: &'a RequestTape,
    simulation: &'a Simulation,
    config: &'a EngineConfig,
    told: Vec<Decision>,
    untold: u64,
}

impl Story<'_> {
    fn decision(&self, act: Act, subject: Option<RequestId>, text: String) -> Decision {
        Decision { act, subject: subject.map(|id| (id, self.simulation.label(id))), text }
    }

    fn tell(&mut self, act: Act, subject: Option<RequestId>, text: String) {
        match self.told.len() < MOST_TOLD {
            true => self.told.push(self.decision(act, subject, text)),
            false => self.untold += 1,
        }
    }

    fn decodes(&mut self, run: &[Scheduled]) {
        let sum = |of: fn(&Scheduled) -> u32| run.iter().map(|it| u64::from(of(it))).sum::<u64>();
        let (requests, drafts) = (
            count(run.len() as u64),
            run.iter().map(|it| u64::from(self.pass.drafts(it))).sum::<u64>(),
        );
        let text = match drafts {
            0 => format!("{requests} running requests decode 1 token each"),
            _ => {
                let kept = self.kept(sum(|entry| entry.emits.saturating_sub(1)));
                format!("{requests} running requests check {}{kept}", plural(drafts, "draft"))
            }
        };
        self.tell(Act::Token, None, text);
    }

    fn kept(&self, accepted: u64) -> String {
        if self.pass.number < self.tape.unsettled_from() {
            format!(", and keep {}", count(accepted))
        } else {
            String::new()
        }
    }

    fn serve(&mut self, entry: &Scheduled, admission: Option<&Admission>) {
        let tokens = plural(entry.tokens, "token");
        let life = self.tape.lives.get(&entry.request);
        let (prefill, joins, computes) =
            match life.is_some_and(|life| life.has_returned_by(self.pass)) {
                false => (Act::Prefill, "is admitted", "prefills"),
                true => (Act::Recompute, "returns", "recomputes"),
            };
        let (act, mut text) = match admission {
            Some(_) if entry.is_decode => {
                (Act::Token, "joins the batch with its KV from a prefill worker".into())
            }
            Some(&Admission { cached, recomputed, .. }) => {
                // The last token that it had gained was never computed.
                let is_partly_new = prefill == Act::Recompute && recomputed < entry.tokens;
                let computes = if is_partly_new { "computes" } else { computes };
                let mut text = match cached {
                    0 => format!("{joins} and {computes} {tokens}"),
                    _ => format!(
                        "{joins}, finds {} cached and {computes} {}",
                        plural(cached, "token"),
                        count(entry.tokens)
                    ),
                };
                if is_partly_new && recomputed > 0 {
                    text += &format!(", {} of them again", count(recomputed));
                }
                (prefill, text)
            }
            None if !entry.is_decode => (prefill, format!("{computes} {tokens} more")),
            None if entry.emits == 0 && self.pass.number < self.tape.unsettled_from() => {
                (Act::Wasted, "has ended meanwhile, so its token is thrown away".into())
            }
            None if self.pass.drafts(entry) > 0 => {
                let kept = self.kept(entry.emits.saturating_sub(1).into()).replace("keep", "keeps");
                (
                    Act::Token,
                    format!("decodes, checks {}{kept}", plural(self.pass.drafts(entry), "draft")),
                )
            }
            None => (Act::Token, format!("decodes {tokens}")),
        };
        if entry.finishes {
            text += if entry.is_decode { ", and finishes" } else { ", which is all that it needs" };
        } else if !entry.is_decode && entry.emits == 0 {
            text += self.why_cut_short();
        }
        self.tell(act, Some(entry.request), text);
    }

    fn is_budget_spent(&self) -> bool {
        let used: u64 = self.pass.scheduled.iter().map(|entry| u64::from(entry.tokens)).sum();
        used >= self.pass.token_budget.into()
    }

    fn why_cut_short(&self) -> &'static str {
        match self.is_budget_spent() {
            true => ": the budget is spent, so the rest must wait",
            false => ": a chunk, with more to come",
        }
    }

    fn preemptions(&mut self, is_now: impl Fn(&Preemption) -> bool) {
        for preemption in self.pass.preempted.iter().filter(|preemption| is_now(preemption)) {
            let Preemption { victim, by, needed_blocks, free_blocks, lost_tokens } = *preemption;
            let asker = match by {
                Some(id) if id == victim => "it".into(),
                Some(id) => self.simulation.label(id),
                None => "the batch".into(),
            };
            let needs = plural(needed_blocks, "more block");
            let free = if free_blocks == 0 { "none".into() } else { format!("only {free_blocks}") };
            let is = if free_blocks > 1 { "are" } else { "is" };
            let fate = match self.config.kind != EngineKind::Sglang && self.config.prefix_caching {
                true => "their full blocks stay cached until they are evicted",
                false => "it must compute them again",
            };
            let text = format!(
                "is preempted, as {}: {asker} needs {needs} and {free} {is} free. It gives up the \
                 KV of {}; {fate}",
                self.victim_rule(),
                plural(lost_tokens, "token"),
            );
            self.tell(Act::Preempted, Some(victim), text);
        }
    }

    fn victim_rule(&self) -> &'static str {
        match self.config.policy {
            PolicyConfig::Sglang(_) => "the one with the least output",
            PolicyConfig::Vllm(vllm) if vllm.by_priority => "the lowest in priority",
            PolicyConfig::Vllm(vllm) if vllm.preemption_mode == PreemptionMode::Fifo => {
                "the first admitted"
            }
            _ => "the last admitted",
        }
    }

    fn left_out(&mut self) {
        let pass = self.pass;
        for &id in &pass.awaiting_offload {
            let text = "sits this pass out, until a copy to the host frees blocks".into();
            self.tell(Act::SitsOut, Some(id), text);
        }
        for load in &pass.loading {
            let text = format!("begins to load {} from a lower tier", plural(load.tokens, "token"));
            self.tell(Act::Moving, Some(load.request), text);
        }
        let idle = (pass.running as usize)
            .saturating_sub(pass.scheduled.len() + pass.awaiting_offload.len());
        if idle > 0 {
            let why = match self.config.kind {
                EngineKind::Sglang if pass.shape.prefill_tokens > 0 => "a prefill goes first",
                _ if self.is_budget_spent() => "the budget is spent",
                _ => "a pass ahead must end first",
            };
            let (who, verb) =
                (plural(idle as u64, "running request"), if idle == 1 { "sits" } else { "sit" });
            self.tell(Act::SitsOut, None, format!("{who} {verb} this pass out: {why}"));
        }
    }

    fn blocked(&self, Blocked { request, by, blocks }: Blocked) -> Decision {
        let why = match (by, blocks) {
            (Shortage::KvBlocks, Some((needs, has))) => {
                format!("it needs {}, and can have {}", plural(needs, "block"), count(has))
            }
            (Shortage::KvBlocks, None) if !self.pass.preempted.is_empty() => {
                "nobody is admitted in a pass that preempts".into()
            }
            (Shortage::KvBlocks, None) => "too few blocks are free".into(),
            (Shortage::TokenBudget, _) => {
                format!(
                    "too little is left of the budget of {}",
                    plural(self.pass.token_budget, "token")
                )
            }
            (Shortage::SequenceSlot, _) if self.config.kind == EngineKind::Static => {
                "nobody is admitted until all of this batch has ended".into()
            }
            (Shortage::SequenceSlot, _) => "every place in the batch is taken".into(),
        };
        let behind = match self.pass.waiting.saturating_sub(1) {
            0 => String::new(),
            others => format!(", with {} behind it", count(others)),
        };
        self.decision(Act::Waiting, Some(request), format!("waits{behind}: {why}"))
    }
}
