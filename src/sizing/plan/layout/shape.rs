//! How one worker spreads the model over its GPUs.

use crate::cluster::Group;
use crate::scenario::Scenario;

/// The keys that a shape sets.
pub const KEYS: [&str; 5] = [
    "timing.tensor_parallel",
    "timing.expert_parallel",
    "engine.pipeline_parallel",
    "engine.dp_size",
    "engine.dp_mode",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub tensor: u32,
    pub stages: u32,
    /// Data-parallel ranks of attention, which share a mixture's experts.
    pub ranks: u32,
    pub expert_parallel: bool,
}

impl Shape {
    /// All that any model is tried on, the smallest and plainest first.
    pub fn all() -> Vec<Self> {
        let plain = |tensor| Self { tensor, stages: 1, ranks: 1, expert_parallel: false };
        let experts = |shape| Self { expert_parallel: true, ..shape };
        let mut shapes = [1, 2, 4, 8, 16].map(plain).to_vec();
        shapes.extend([2, 4, 8, 16].map(plain).map(experts));
        shapes.extend([2, 4, 8, 16, 32].map(|ranks| experts(Self { ranks, ..plain(1) })));
        for stages in [2, 4, 8] {
            shapes.extend([1, 2, 4, 8].map(|tensor| Self { stages, ..plain(tensor) }));
        }
        shapes.sort_by_key(|shape| shape.gpus());
        shapes
    }

    pub fn of(group: &Group) -> Self {
        Self {
            tensor: group.timing.gpus_per_rank(),
            stages: group.config.stages,
            ranks: group.config.dp_size,
            expert_parallel: group.timing.deployment().is_some_and(|it| it.expert_parallel),
        }
    }

    pub fn gpus(self) -> u32 {
        self.tensor * self.stages * self.ranks
    }

    /// As arguments of `--set`. A default is written only to replace what `over` says.
    pub fn settings(self, over: &Scenario) -> Vec<String> {
        let (timing, engine, has_ranks) = (&over.timing, &over.engine, self.ranks > 1);
        let values = [
            (true, self.tensor.to_string()),
            (
                self.expert_parallel || timing.expert_parallel.is_some(),
                self.expert_parallel.to_string(),
            ),
            (self.stages > 1 || engine.pipeline_parallel.is_some(), self.stages.to_string()),
            (has_ranks || engine.dp_size.is_some(), self.ranks.to_string()),
            (
                has_ranks || engine.dp_mode.is_some(),
                if has_ranks { "shared_experts" } else { "null" }.into(),
            ),
        ];
        let written = KEYS.iter().zip(values).filter(|(_, (is_needed, _))| *is_needed);
        written.map(|(key, (_, value))| format!("{key}={value}")).collect()
    }
}

impl std::fmt::Display for Shape {
    /// Like `TP4`, `TP8 PP2` or `DP8 EP`.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            (self.tensor > 1 || self.ranks == 1).then(|| format!("TP{}", self.tensor)),
            (self.stages > 1).then(|| format!("PP{}", self.stages)),
            (self.ranks > 1).then(|| format!("DP{}", self.ranks)),
            self.expert_parallel.then(|| "EP".into()),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}
