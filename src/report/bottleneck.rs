//! Naming what holds a run back, from the same phases that explain its requests.

use crate::base::text::percent;
use crate::cluster::Group;
use crate::event::Phase::{self, *};
use crate::scenario::EngineKind;

/// Computing nearly always takes longest, so a delay is named once it reaches this share.
const NOTABLE_SHARE: f64 = 0.1;

#[derive(Clone, Debug, PartialEq)]
pub struct Bottleneck {
    /// Like `KV cache capacity`.
    pub name: &'static str,
    /// Its share of all latency, from 0 to 1.
    pub share: f64,
    /// The scenario key that governs it.
    pub setting: &'static str,
    /// A sentence or two.
    pub finding: String,
}

struct Cause {
    name: &'static str,
    phases: &'static [Phase],
    setting: &'static str,
    spent: &'static str,
    remedy: &'static str,
}

const BUDGET: &str = "engine.max_num_batched_tokens";

const DELAYS: [Cause; 11] = [
    Cause {
        name: "KV cache capacity",
        phases: &[WaitKv, BehindKv, Preempted, Recompute],
        setting: "engine.num_gpu_blocks",
        spent: "waiting for KV blocks, or recomputing after a preemption",
        remedy: "Give each worker more blocks, or add workers.",
    },
    Cause {
        name: "Prefill backlog",
        phases: &[WaitBudget, BehindBudget, PassInProgress, PassAhead],
        setting: BUDGET,
        spent: "queueing behind other requests' passes",
        remedy: "A larger budget helps while passes are short; past that, add workers.",
    },
    Cause {
        name: "Sequence slots",
        phases: &[WaitSlot, BehindSlot],
        setting: "engine.max_num_seqs",
        spent: "waiting for a sequence slot",
        remedy: "Let more requests run at once, or add workers.",
    },
    Cause {
        name: "Prefills slowing decodes",
        phases: &[DecodeSlowed],
        setting: BUDGET,
        spent: "in decode passes that other requests' prefills lengthened",
        remedy: "Add workers or a prefill pool. A smaller budget evens out the gaps, but costs TTFT.",
    },
    Cause {
        name: "Router queue",
        phases: &[RouterQueue],
        setting: "router.queue_threshold",
        spent: "held at the router",
        remedy: "Every worker had a prefill backlog: add workers, or raise the threshold.",
    },
    Cause {
        name: "No worker up",
        phases: &[NoWorker],
        setting: "cluster.startup",
        spent: "waiting for a worker to come up",
        remedy: "Keep a spare worker, or start them faster.",
    },
    Cause {
        name: "Decode pool capacity",
        phases: &[Reservation],
        setting: "cluster.decode.workers",
        spent: "waiting for room on a decode worker",
        remedy: "Add decode workers, or give them more blocks and slots.",
    },
    Cause {
        name: "KV transfer",
        phases: &[Transfer],
        setting: "cluster.kv_transfer.gigabytes_per_second",
        spent: "moving KV from prefill to decode",
        remedy: "Use a faster link, or send only the missing blocks.",
    },
    Cause {
        name: "Tier bandwidth",
        phases: &[Onboard, OffloadWait],
        setting: "kv_tiers.host.gigabytes_per_second",
        spent: "waiting for copies between tiers",
        remedy: "Use faster links, or keep more on the GPU.",
    },
    Cause {
        name: "Uneven ranks",
        phases: &[RankWait],
        setting: "engine.dp_size",
        spent: "waiting for a slower rank to end the pass",
        remedy: "Use fewer ranks in each worker.",
    },
    Cause {
        name: "Faults",
        phases: &[SlowWorker, Retry],
        setting: "events",
        spent: "on slow workers, or starting again after a failure",
        remedy: "A router that tracks load sends a slow worker less.",
    },
];

/// What a wait for a slot means under static batching.
const STATIC_BATCHES: Cause = Cause {
    name: "Static batching",
    phases: &[WaitSlot, BehindSlot],
    setting: "engine.kind",
    spent: "waiting for the whole batch ahead to end",
    remedy: "Continuous batching, such as `vllm`, admits a request as soon as there is room.",
};

const WORK: [Cause; 3] = [
    Cause {
        name: "Decode speed",
        phases: &[Decode],
        setting: "timing",
        spent: "decoding",
        remedy: "Little is spent waiting: only faster passes or speculation would help.",
    },
    Cause {
        name: "Prefill speed",
        phases: &[Prefill],
        setting: "timing",
        spent: "computing prompts",
        remedy: "Little is spent waiting: only faster passes or more cache hits would help.",
    },
    Cause {
        name: "Request overhead",
        phases: &[Frontend],
        setting: "timing.request_overhead_ms",
        spent: "reaching the router",
        remedy: "The engines have little to do.",
    },
];

impl Bottleneck {
    pub(super) fn find(phases: &[(Phase, f64)], groups: &[Group]) -> Option<Self> {
        let total: f64 = phases.iter().map(|(_, time)| time).sum();
        let largest = |causes: &'static [Cause]| {
            let share = |cause: &Cause| {
                let own = phases.iter().filter(|(phase, _)| cause.phases.contains(phase));
                own.map(|(_, time)| time / total).sum::<f64>()
            };
            causes.iter().map(|cause| (cause, share(cause))).max_by(|a, b| a.1.total_cmp(&b.1))
        };
        let delay = largest(&DELAYS).filter(|&(_, share)| share >= NOTABLE_SHARE);
        let (cause, share) = delay.or(largest(&WORK)).filter(|&(_, share)| share > 0.0)?;
        let is_static = groups.iter().all(|group| group.config.kind == EngineKind::Static);
        let cause = if is_static && cause.phases == STATIC_BATCHES.phases {
            &STATIC_BATCHES
        } else {
            cause
        };
        let chunks = cause.setting == BUDGET && groups[0].config.kind == EngineKind::Sglang;
        Some(Self {
            name: cause.name,
            share,
            setting: if chunks { "engine.chunked_prefill_size" } else { cause.setting },
            finding: format!(
                "{} of all latency was spent {}. {}",
                percent(share),
                cause.spent,
                cause.remedy
            ),
        })
    }
}
