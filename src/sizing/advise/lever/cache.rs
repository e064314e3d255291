//! The GPU's memory: a larger cache, and smaller weights.

use super::{Change, Situation};
use crate::base::text::{count, number, percent};
use crate::cluster::Group;
use crate::event::Phase;
use crate::report::Cause;
use crate::scenario::{EngineKind, GroupSettings, KvDtype, Precision};
use crate::sizing::advise::change::Writer;
use crate::sizing::search::unpinned;
use crate::timing::Deployment;

/// A stated cache under this share of what fits was capped, and is no real server's own size.
const CAPPED: f64 = 0.5;
const QUALITY: &str = "fp8 can cost a little accuracy, so check the model's answers";

impl<'a> Situation<'a> {
    /// The first group's, if every group has a model on GPUs.
    pub(super) fn model(&self) -> Option<&'a Deployment> {
        let mut models = self.groups().iter().map(|group| group.timing.deployment());
        models.clone().all(|it| it.is_some()).then(|| models.next()?)?
    }

    pub fn lacks_kv(&self) -> bool {
        let waits = [Phase::WaitKv, Phase::BehindKv, Phase::Preempted, Phase::Reservation];
        let evicts = self.report.workers.iter().any(|it| it.counters.evicted_blocks > 0);
        self.suspect() == Some(Cause::KvCapacity)
            || self.spends_time_in(&waits)
            || evicts && self.shares_prefixes()
    }

    /// How many times the smallest cache would fit in the memory that its GPUs have for it.
    pub fn unused_memory(&self) -> Option<f64> {
        let room = |(group, (_, part)): (&Group, &(String, GroupSettings))| {
            let stated = part.timing.as_ref().unwrap_or(&self.write.setup.scenario.timing);
            let (placed, layout) = (unpinned(stated, group)?, &group.config.layout);
            let blocks = placed.blocks(&layout.groups, layout.block_size);
            Some(blocks as f64 / f64::from(layout.num_blocks))
        };
        self.groups().iter().zip(&self.write.parts).filter_map(room).reduce(f64::max)
    }

    fn higher_utilization(&self) -> Option<Change> {
        let placed = self.model()?;
        // SGLang's share leaves out the activations.
        let share = if placed.server.kind == EngineKind::Sglang { 0.9 } else { 0.95 };
        let title = format!("give the engine {} of the GPU's memory", percent(share));
        (placed.memory_utilization() < share - 0.02)
            .then(|| Change::new(title, self.write.timing("gpu_memory_utilization", |_| share)))
    }

    fn uncapped(&self) -> Option<Change> {
        let factor = self.unused_memory().filter(|&factor| factor * CAPPED > 1.0)?;
        let own = self.write.parts.iter().map(|(at, part)| (format!("{at}."), &part.engine));
        let mut set = Vec::new();
        for (at, engine) in own.chain([(String::new(), &self.write.setup.scenario.engine)]) {
            set.extend(engine.num_gpu_blocks.map(|_| format!("{at}engine.num_gpu_blocks=null")));
            set.extend(engine.kv_cache_tokens.map(|_| format!("{at}engine.kv_cache_tokens=null")));
        }
        let timings = self.write.parts.iter().filter_map(|(_, part)| part.timing.as_ref());
        if timings
            .chain([&self.write.setup.scenario.timing])
            .any(|it| it.kv_cache_memory_gib.is_some())
        {
            set.extend(self.write.timing("kv_cache_memory_gib", |_| "null"));
        }
        let title = format!(
            "give the cache all the memory beside the model, {} times its stated size",
            number(factor)
        );
        Some(Change::new(title, set).with_caveat("nothing else may be using that memory"))
    }

    pub(super) fn more_memory(&self) -> Vec<Change> {
        let changes = [self.higher_utilization(), self.uncapped()].into_iter().flatten();
        changes.filter(|_| self.lacks_kv()).collect()
    }

    /// It also halves what a decode reads and what a handoff carries, so it is always worth a try.
    pub(super) fn fp8_cache(&self) -> Vec<Change> {
        if self.model().is_none_or(|placed| placed.kv_dtype == KvDtype::Fp8) {
            return Vec::new();
        }
        let set = self.write.timing("kv_cache_dtype", |_| "fp8");
        vec![Change::new("store the KV cache in fp8", set).with_caveat(QUALITY)]
    }

    /// With no GPU to say what would fit, all that can be told is how much is needed.
    pub(super) fn cache_sizes(&self) -> Vec<Change> {
        let has_gpu = self.groups().iter().any(|group| group.timing.deployment().is_some());
        let factors = [1.5, 2.0, 3.0, 4.0, 8.0, 16.0].into_iter();
        let factors = factors.filter(|_| !has_gpu && self.lacks_kv());
        factors.map(|factor| larger_cache(&self.write, factor).on_hardware()).collect()
    }

    pub(super) fn fp8_weights(&self) -> Vec<Change> {
        let can = |it: &Deployment| it.precision == Precision::Bf16 && it.gpu.fp8_tflops.is_some();
        let change =
            Change::new("serve the weights in fp8", self.write.timing("precision", |_| "fp8"));
        Vec::from_iter(self.model().is_some_and(can).then(|| change.with_caveat(QUALITY)))
    }
}

/// Every cache at `factor` times its size, whether that fits or not.
pub fn larger_cache(write: &Writer, factor: f64) -> Change {
    let (top, groups) = (&write.setup.scenario.engine, &write.setup.groups);
    let (mut set, mut least) = (Vec::new(), u64::MAX);
    for ((section, part), group) in write.parts.iter().zip(groups) {
        let is_own = part.engine.num_gpu_blocks.is_some() || part.engine.kv_cache_tokens.is_some();
        let at = if groups.len() > 1 { format!("{section}.") } else { String::new() };
        let at = if is_own { format!("{section}.") } else { at };
        let blocks = (f64::from(group.config.num_blocks) * factor) as u64;
        least = least.min(blocks * u64::from(group.config.block_size));
        set.push(match if is_own { part.engine.kv_cache_tokens } else { top.kv_cache_tokens } {
            Some(tokens) => {
                format!("{at}engine.kv_cache_tokens={}", (tokens as f64 * factor) as u64)
            }
            None => format!("{at}engine.num_gpu_blocks={blocks}"),
        });
    }
    let (factor, tokens) = (number(factor), count(least));
    Change::new(format!("make the KV cache {factor} times as large ({tokens} tokens)"), set)
}
