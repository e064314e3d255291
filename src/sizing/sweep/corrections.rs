//! The results that have been corrected since release 0.1.0. A sweep's file lists those that bear
//! on its scenarios, so that runs from before and after one are never mixed.

use crate::cluster::{Group, Setup};
use crate::scenario::{EngineKind, RouterKind, RouterSettings};

/// Each has a name, which files hold and which must not change, and the workers that it affects.
type Correction = (&'static str, fn(&Group, &Setup) -> bool);

const CORRECTIONS: &[Correction] = &[
    ("speculative decoding under vLLM", |group, _| {
        group.config.kind == EngineKind::Vllm && group.config.draft_tokens() > 0
    }),
    ("the roofline and the KV capacity", |group, _| {
        group.timing.deployment().is_some_and(|placed| !placed.is_plain)
    }),
    ("the KV router's queue, and its zero credit", |group, setup| {
        let edits = setup.scenario.events.iter().filter_map(|event| event.router.as_ref());
        let all = || edits.clone().chain([&group.router]);
        let is_blind = |it: &RouterSettings| {
            it.overlap_score_credit == Some(0.0) && it.track_prefill_tokens != Some(false)
        };
        all().any(|it| it.kind == Some(RouterKind::Kv))
            && all().any(|it| it.queue_threshold.is_some() || is_blind(it))
    }),
];

pub fn bearing_on<'a>(setups: impl Iterator<Item = &'a Setup> + Clone) -> Vec<String> {
    let bears = |(_, affects): &&Correction| {
        setups.clone().any(|setup| setup.groups.iter().any(|group| affects(group, setup)))
    };
    CORRECTIONS.iter().filter(bears).map(|&(name, _)| name.into()).collect()
}
