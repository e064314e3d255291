//! The token budgets and sequence slots that a layout is tried with.

use crate::cluster::Group;
use crate::scenario::{EngineKind, Role};

const BUDGETS: [u32; 4] = [512, 2048, 8192, 16_384];
/// No stream waits behind a prefill worker's passes, so they may be this long.
const PREFILL_BUDGET: u32 = 8192;
const MANY_SLOTS: u32 = 1024;
/// Few enough to keep a burst from slowing every stream, or from thrashing the cache.
const FEW_SLOTS: u32 = 64;

/// Changes to the limits of an aggregated worker, as arguments of `--set`; the smallest first.
pub fn changes(group: &Group) -> Vec<Vec<String>> {
    let (budget, slots) = own(group);
    let mut limits = BUDGETS.map(|budget| (budget, slots)).to_vec();
    limits.extend([slots.min(FEW_SLOTS), slots.max(MANY_SLOTS)].map(|slots| (budget, slots)));
    limits.extend(BUDGETS.map(|budget| (budget, slots.max(MANY_SLOTS))));
    limits.into_iter().map(|limits| settings(group, limits)).collect()
}

/// A pool has one job, and needs only room enough for it.
pub fn of_pool(group: &Group, role: Role) -> Vec<String> {
    let (budget, slots) = own(group);
    match role {
        Role::Prefill => settings(group, (budget.max(PREFILL_BUDGET), slots)),
        _ => settings(group, (budget, slots.max(MANY_SLOTS))),
    }
}

fn own(group: &Group) -> (u32, u32) {
    (group.config.token_budget(), group.config.max_num_seqs)
}

fn settings(group: &Group, (budget, slots): (u32, u32)) -> Vec<String> {
    let (budget_key, slots) = match group.config.kind {
        // vLLM does not start with more slots than tokens.
        EngineKind::Vllm | EngineKind::Trtllm => {
            (Some("max_num_batched_tokens"), slots.min(budget))
        }
        EngineKind::Sglang => (Some("chunked_prefill_size"), slots),
        EngineKind::Static => (None, slots),
    };
    let own = own(group);
    let budget = budget_key.filter(|_| budget != own.0).map(|key| format!("engine.{key}={budget}"));
    budget
        .into_iter()
        .chain((slots != own.1).then(|| format!("engine.max_num_seqs={slots}")))
        .collect()
}
