//! The results that have been corrected since release 0.1.0. A sweep's file lists those that bear
//! on its scenarios, so that runs from before and after one are never mixed.

use crate::cluster::{Group, Setup};
use crate::scenario::EngineKind;

/// Each has a name, which files hold and which must not change, and the workers that it affects.
type Correction = (&'static str, fn(&Group, &Setup) -> bool);

const CORRECTIONS: &[Correction] = &[
    ("speculative decoding under vLLM", |group, _| {
        group.config.kind == EngineKind::Vllm && group.config.draft_tokens() > 0
    }),
    ("the roofline and the KV capacity", |group, _| {
        group.timing.deployment().is_some_and(|placed| !placed.is_plain)
    }),
];

pub fn bearing_on<'a>(setups: impl Iterator<Item = &'a Setup> + Clone) -> Vec<String> {
    let bears = |(_, affects): &&Correction| {
        setups.clone().any(|setup| setup.groups.iter().any(|group| affects(group, setup)))
    };
    CORRECTIONS.iter().filter(bears).map(|&(name, _)| name.into()).collect()
}
