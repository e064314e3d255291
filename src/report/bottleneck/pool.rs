//! What a pool of workers did with its time, and what it could do if its limits were raised.

use super::limits::{Limit, prompt_chunk};
use super::slowest::Slowest;
use super::symptom::Symptom;
use crate::cluster::{Group, WorkerCounters, WorkerStatus};
use crate::event::{RequestRecord, Role};
use crate::report::Metric;
use crate::router::Place;
use crate::timing::PassShape;

/// A group is slow if its passes take this many times as long as another's.
const SLOW_FACTOR: f64 = 1.3;
/// What a limit is multiplied by, to see what raising it would gain.
const RAISE: f64 = 4.0;

pub struct Pool<'a> {
    /// The one that most of the slow requests ran in.
    pub group: &'a Group,
    pub workers: Vec<&'a WorkerStatus>,
    /// The mean slow request's prompt tokens that were computed, and its length while it decodes.
    pub prompt: f64,
    pub context: f64,
}

impl<'a> Pool<'a> {
    /// The pool in which a symptom shows.
    pub fn of_symptom(
        groups: &'a [Group],
        workers: &'a [WorkerStatus],
        slowest: &Slowest,
        symptom: Symptom,
    ) -> Self {
        let is_decode = matches!(slowest.metric, Metric::Itl | Metric::MaxGap)
            || matches!(symptom, Symptom::DecodeRoom | Symptom::Decode)
            || symptom == Symptom::Kv && slowest.share(|it| it.preemptions > 0) > 0.5
            || symptom == Symptom::Slots
                && groups[groups.len() - 1].config.max_num_seqs < groups[0].config.max_num_seqs;
        let mut requests = vec![0; groups.len()];
        for record in &slowest.records {
            let place =
                if is_decode { record.place } else { record.prefill_place.or(record.place) };
            place.iter().for_each(|place| requests[workers[place.worker as usize].group] += 1);
        }
        let group = match groups[0].role {
            Role::Aggregated => (0..groups.len()).rev().max_by_key(|&it| requests[it]).unwrap_or(0),
            _ => usize::from(is_decode),
        };
        Self::of_group(&groups[group], workers, slowest)
    }

    pub fn of_group(group: &'a Group, workers: &'a [WorkerStatus], slowest: &Slowest) -> Self {
        let output = if group.role == Role::Prefill { 0.0 } else { 0.5 };
        Self {
            group,
            workers: workers.iter().filter(|worker| worker.role == group.role).collect(),
            prompt: slowest.mean(|it| (it.input_length - it.cached_tokens).into()).max(1.0),
            context: slowest.mean(|it| {
                f64::from(it.input_length) + output * f64::from(it.requested_output_length)
            }),
        }
    }

    /// What one of its workers is called.
    pub fn noun(&self) -> &'static str {
        match self.group.role {
            Role::Aggregated => "worker",
            Role::Prefill => "prefill worker",
            Role::Decode => "decode worker",
        }
    }

    pub fn place_of(&self, record: &RequestRecord) -> Option<Place> {
        if self.group.role == Role::Prefill { record.prefill_place } else { record.place }
    }

    pub fn total(&self, counter: impl Fn(&WorkerCounters) -> u64) -> f64 {
        self.workers.iter().map(|worker| counter(&worker.counters) as f64).sum()
    }

    /// The share of its workers' time spent in passes.
    pub fn busy(&self) -> f64 {
        let uptime: f64 = self.workers.iter().map(|worker| worker.uptime as f64).sum();
        self.total(|it| it.busy) / uptime.max(1.0)
    }

    /// The mean requests that a pass decodes.
    pub fn batch(&self) -> f64 {
        self.total(|it| it.decode_steps) / self.total(|it| it.passes).max(1.0) / self.ranks()
    }

    pub fn kv_tokens(&self) -> u64 {
        u64::from(self.group.config.num_blocks) * u64::from(self.group.config.block_size)
    }

    pub fn ranks(&self) -> f64 {
        self.group.config.dp_size.into()
    }

    /// The share of the time in passes that prefills took.
    pub fn prefill_share(&self) -> f64 {
        let prompt = self.total(|it| it.prefill_tokens) / self.total(|it| it.routed).max(1.0);
        let chunk = prompt.min(prompt_chunk(self.group).into()).max(1.0);
        let alone = decode_pass(self.group, 1.0, self.context);
        // A prefill beside decodes costs only what it adds to their pass.
        let shared = if self.group.role == Role::Prefill { 0.0 } else { alone };
        let per_token = (prefill_pass(self.group, chunk) - shared).max(0.0) / chunk;
        let time = per_token * self.total(|it| it.prefill_tokens) / self.ranks();
        (time / self.total(|it| it.busy).max(1.0)).min(1.0)
    }

    /// How many times as long its mean decode pass is as that of one request.
    pub fn crowding(&self) -> f64 {
        let pass = |batch| decode_pass(self.group, batch, self.context);
        pass(self.batch()) / pass(1.0)
    }

    /// By the timing, how many times as much a worker held at this limit would get through with
    /// more of it. Near 1, the GPU is the true limit.
    pub fn gain_from_raising(&self, limit: Limit) -> f64 {
        let group = self.group;
        let batch = match limit {
            Limit::Budget => {
                let chunk = f64::from(prompt_chunk(group));
                return RAISE * prefill_pass(group, chunk) / prefill_pass(group, RAISE * chunk);
            }
            Limit::Kv => self.kv_tokens() as f64 / self.context,
            Limit::Slots => group.config.max_num_seqs.into(),
        };
        let cost = |batch: f64| match group.role {
            Role::Prefill => prefill_pass(group, batch * self.prompt) / batch,
            _ => {
                let steps = self.total(|it| it.decode_steps) / self.total(|it| it.routed).max(1.0);
                let prefills = self.prefill_share() * self.total(|it| it.busy) * self.ranks();
                prefills / self.total(|it| it.routed).max(1.0)
                    + steps * decode_pass(group, batch, self.context) / batch
            }
        };
        cost(batch.max(1.0)) / cost(RAISE * batch.max(1.0)).max(1.0)
    }
}

/// The groups that are far slower than another in their role, each with how many times.
pub fn slower_groups(groups: &[Group]) -> Vec<(usize, f64)> {
    let pace = |group: &Group| decode_pass(group, 16.0, 1024.0) / f64::from(group.config.dp_size);
    let factor = |group: &Group| {
        let peers = groups.iter().filter(|peer| peer.role == group.role);
        pace(group) / peers.map(pace).fold(f64::INFINITY, f64::min)
    };
    groups.iter().map(factor).enumerate().filter(|&(_, factor)| factor >= SLOW_FACTOR).collect()
}

/// In nanoseconds. The tokens come in prompts short enough for attention to add little.
fn prefill_pass(group: &Group, tokens: f64) -> f64 {
    let (mut shape, tokens) = (PassShape::default(), tokens.clamp(1.0, 1e6) as u32);
    let prompts = tokens.div_ceil(1024);
    (0..prompts).for_each(|_| shape.add(tokens / prompts, 0, false));
    group.timing.pass(&shape) as f64
}

fn decode_pass(group: &Group, batch: f64, context: f64) -> f64 {
    let requests = batch.round().clamp(1.0, 1e6);
    let (decode_requests, decode_context) = (requests as u32, (requests * context) as u64);
    group.timing.pass(&PassShape { decode_requests, decode_context, ..PassShape::default() }) as f64
}
