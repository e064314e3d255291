//! The scheduler's limits and features.

use super::{Change, Situation, distinct};
use crate::base::text::count;
use crate::cluster::Group;
use crate::engine::EngineConfig;
use crate::event::{Phase, Role};
use crate::report::{Cause, Metric};
use crate::scenario::{EngineKind, EngineSettings};

/// Real servers go no further than these.
const MOST_SLOTS: u32 = 4096;
const BUDGETS: std::ops::RangeInclusive<u32> = 256..=65_536;

impl Situation<'_> {
    /// The least that a group has of a limit at any time.
    fn least(&self, group: &Group, limit: impl Fn(&EngineSettings) -> Option<u32>) -> u32 {
        self.write.engines(group).iter().filter_map(limit).min().unwrap_or(u32::MAX)
    }

    fn slots(&self, group: &Group) -> u32 {
        self.least(group, |engine| engine.max_num_seqs)
    }

    pub(super) fn more_slots(&self) -> Vec<Change> {
        let waits = [Phase::WaitSlot, Phase::BehindSlot, Phase::Reservation];
        let slots = self.groups().iter().map(|group| self.slots(group)).min().unwrap_or(0);
        if !self.spends_time_in(&waits) || slots >= MOST_SLOTS {
            return Vec::new();
        }
        let sizes = [256.max(2 * slots), 4 * slots, 2 * slots, 16 * slots];
        let raise = |size: u32| {
            // vLLM refuses more slots than it has tokens in a pass.
            let own = |group: &Group| match group.config.kind {
                EngineKind::Vllm => size.min(group.config.token_budget()),
                _ => size,
            };
            let raised = |group: &Group| Some(own(group)).filter(|&it| it > self.slots(group));
            let most = self.groups().iter().filter_map(raised).max().unwrap_or(size);
            let title = format!("let {} requests run at once", count(most));
            Change::new(title, self.write.engine("max_num_seqs", raised))
        };
        distinct(sizes.map(|size| size.min(MOST_SLOTS)), 4).into_iter().map(raise).collect()
    }

    /// A smaller batch decodes faster, while the rest wait.
    pub(super) fn fewer_slots(&self) -> Vec<Change> {
        if !self.misses(Metric::Itl) || self.misses(Metric::Ttft) || self.misses(Metric::E2e) {
            return Vec::new();
        }
        let decoding = self.report.workers.iter().filter(|worker| worker.role != Role::Prefill);
        let ranks: u64 = decoding.map(|worker| u64::from(worker.ranks)).sum();
        let peak = (self.report.tally.max_in_flight / ranks.max(1)) as u32;
        let cap = |size: u32| {
            let lowered =
                |it: &Group| (it.role != Role::Prefill && size < self.slots(it)).then_some(size);
            let title = format!("let only {} requests run at once", count(size));
            Change::new(title, self.write.engine("max_num_seqs", lowered))
        };
        [peak * 3 / 4, peak / 2].into_iter().filter(|&size| size >= 8).map(cap).collect()
    }

    pub(super) fn larger_budget(&self) -> Vec<Change> {
        let budget = |group| {
            let cap = |it: &EngineSettings| it.long_prefill_token_threshold.filter(|&cap| cap > 0);
            let whole = self.least(group, |engine| Some(EngineConfig::new(engine).token_budget()));
            whole.min(self.least(group, cap))
        };
        let budget = self.groups().iter().map(budget).min().unwrap_or(u32::MAX);
        let binds = self.spends_time_in(&[Phase::WaitBudget, Phase::BehindBudget])
            || self.workload.requests.iter().any(|request| request.input_length > budget)
            || self.suspect() == Some(Cause::TokenBudget);
        if !binds || budget >= *BUDGETS.end() {
            return Vec::new();
        }
        let sizes = [8192, 2048, 4 * budget, 32_768, 2 * budget].map(|it| it.min(*BUDGETS.end()));
        let most = if budget < 8192 { 4 } else { 2 };
        let raise = |size: u32| {
            let key = |key, limit: fn(&EngineSettings) -> Option<u32>| {
                let is_lower = |group: &Group| self.least(group, limit) < size;
                self.write.engine(key, |it| is_lower(it).then(|| whole_blocks(size, it)))
            };
            let cap = |it: &EngineSettings| it.long_prefill_token_threshold.filter(|&cap| cap > 0);
            let uncapped = |group: &Group| (self.least(group, cap) < size).then_some(0);
            let set = [
                key("max_num_batched_tokens", |it| it.max_num_batched_tokens),
                key("chunked_prefill_size", |it| it.chunked_prefill_size?.try_into().ok()),
                key("max_prefill_tokens", |it| it.max_prefill_tokens),
                self.write.engine("long_prefill_token_threshold", uncapped),
            ];
            Change::new(format!("let a pass compute {} tokens", count(size)), set.concat())
        };
        distinct(sizes.into_iter().filter(|&it| it > budget), most).into_iter().map(raise).collect()
    }

    /// Shorter passes hold up the streams for less long.
    pub(super) fn smaller_budget(&self) -> Vec<Change> {
        let mixes =
            |it: &Group| it.role == Role::Aggregated && it.config.kind != EngineKind::Static;
        let engines =
            self.groups().iter().filter(|it| mixes(it)).flat_map(|it| self.write.engines(it));
        let budget = engines.map(|engine| EngineConfig::new(&engine).token_budget()).max();
        let stalls = self.misses(Metric::MaxGap) || self.misses(Metric::Itl);
        let Some(budget) = budget.filter(|_| stalls) else { return Vec::new() };
        let lower = |size: u32| {
            let key = |key,
                       applies: fn(&EngineSettings) -> bool,
                       value: &dyn Fn(&Group) -> String| {
                self.write.engine(key, |it| (mixes(it) && applies(&it.engine)).then(|| value(it)))
            };
            let (tokens, on) =
                (|it: &Group| whole_blocks(size, it).to_string(), |_: &Group| "true".into());
            let too_many_slots = |it: &Group| {
                (mixes(it) && it.config.kind == EngineKind::Vllm && it.config.max_num_seqs > size)
                    .then_some(size)
            };
            let set = [
                key("max_num_batched_tokens", |it| it.max_num_batched_tokens.is_some(), &tokens),
                key("enable_chunked_prefill", |it| it.enable_chunked_prefill == Some(false), &on),
                self.write.engine("max_num_seqs", too_many_slots),
                key("chunked_prefill_size", |it| it.chunked_prefill_size.is_some(), &tokens),
                key("enable_mixed_chunk", |it| it.enable_mixed_chunk == Some(false), &on),
            ];
            let beside = if set[4].is_empty() { "" } else { ", with decodes beside them" };
            let title = format!("let a pass compute only {} tokens{beside}", count(size));
            Change::new(title, set.concat())
        };
        let sizes = [8192, 4096, 2048, 1024, 512, *BUDGETS.start()];
        let sizes = sizes.into_iter().filter(|&size| size < budget);
        sizes.step_by(if self.misses(Metric::MaxGap) { 1 } else { 2 }).map(lower).collect()
    }

    /// Those that real engines have on, and the scenario has off.
    pub(super) fn usual_features(&self) -> Vec<Change> {
        let turn_on = |title, key, is_off: fn(&EngineSettings) -> bool| {
            Change::new(title, self.write.engine(key, |it| is_off(&it.engine).then_some(true)))
        };
        let continuous = |it: &Group| (it.config.kind == EngineKind::Static).then_some("vllm");
        let mut changes =
            vec![Change::new("batch continuously", self.write.engine("kind", continuous))];
        if self.shares_prefixes() {
            changes.push(turn_on("turn on prefix caching", "enable_prefix_caching", |it| {
                it.enable_prefix_caching == Some(false)
            }));
        }
        changes.push(turn_on("turn on chunked prefill", "enable_chunked_prefill", |it| {
            it.enable_chunked_prefill == Some(false)
        }));
        if self.report.tally.rejected > 0 {
            let lengths = self.workload.requests.iter();
            let longest = lengths.map(|it| it.input_length + it.output_length).max().unwrap_or(0);
            let context = longest.next_multiple_of(1024);
            let longer =
                |it: &Group| it.config.max_model_len.filter(|&it| it < longest).map(|_| context);
            let title = format!("allow a context of {} tokens", count(context));
            let change = Change::new(title, self.write.engine("max_model_len", longer));
            changes.push(change.with_caveat("the model must support that context"));
        }
        changes
    }
}

/// SGLang's chunk is a multiple of its page.
fn whole_blocks(tokens: u32, group: &Group) -> u32 {
    match group.config.kind {
        EngineKind::Sglang => tokens.next_multiple_of(group.config.block_size),
        _ => tokens,
    }
}
