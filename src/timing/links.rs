//! The time that a pass spends moving activations between GPUs. Times are in nanoseconds.

use super::Deployment;
use super::constants::Constants;

/// A message's way through the network, for each doubling of the nodes.
const NETWORK_LATENCY: f64 = 10_000.0;
const NETWORK_EFFICIENCY: f64 = 0.8;
/// Collectives timed alone leave their fastest protocol at about this size of message, and past
/// it start this many times as slowly again.
const LARGE_MESSAGE_BYTES: f64 = 2e6;
const LARGE_MESSAGE_STARTS: f64 = 3.0;

/// All of a pass's collectives among one set of GPUs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Collectives {
    fixed: f64,
    large: f64,
    /// The tokens in a large message.
    large_tokens: f64,
    per_token: f64,
}

impl Collectives {
    #[inline]
    pub fn time(&self, tokens: f64) -> f64 {
        if self.per_token == 0.0 {
            return 0.0;
        }
        self.fixed + self.per_token * tokens + self.large * tokens / (tokens + self.large_tokens)
    }
}

pub struct Links<'a> {
    deployment: &'a Deployment,
    constants: &'a Constants,
    /// A byte's time within a node, and between two.
    near: f64,
    far: f64,
}

impl<'a> Links<'a> {
    pub fn new(deployment: &'a Deployment, constants: &'a Constants) -> Self {
        let gpu = &deployment.gpu;
        let near =
            1.0 / (gpu.link_gigabytes_per_second.unwrap_or(32.0) * constants.link_efficiency);
        let far = 1.0 / (gpu.network_speed() * NETWORK_EFFICIENCY);
        Self { deployment, constants, near, far: far.max(near) }
    }

    /// Within a rank, an all-reduce follows each part of a layer, but for experts that ranks share.
    pub fn tensor(&self) -> Collectives {
        let (placed, parts) = (self.deployment, self.deployment.anatomy.parts);
        let experts = if placed.server.ranks == 1 { parts.experts } else { 0.0 };
        let count = parts.attention + parts.recurrent + parts.dense + experts;
        let bytes = 2.0 * placed.anatomy.hidden;
        self.collectives(placed.gpus, count, bytes, 2.0 * self.all_gather(placed.gpus))
    }

    /// Between ranks, each token goes to its experts and back. That is one collective each way:
    /// an all-gather or, if it moves less, an all-to-all. It is timed by the tokens of all ranks.
    pub fn experts(&self) -> Collectives {
        let (placed, gpus) = (self.deployment, self.deployment.expert_gpus());
        let widest = placed.anatomy.mixtures.iter().max_by(|a, b| a.layers.total_cmp(&b.layers));
        let Some(mixture) = widest.filter(|_| placed.server.ranks > 1) else {
            return Collectives::default();
        };
        let (all, near) = (f64::from(gpus), f64::from(gpus.min(placed.gpus_per_node())));
        let copy = (self.near * (near - 1.0)).max(self.far * (all - near)) / all;
        let all_to_all =
            if placed.expert_parallel { copy * mixture.per_token / all } else { f64::MAX };
        let (count, bytes) = (2.0 * placed.anatomy.parts.experts, 2.0 * mixture.input_width);
        self.collectives(gpus, count, bytes, self.all_gather(gpus).min(all_to_all))
    }

    /// Handing a pass from one stage to the next, each GPU sending its share.
    pub fn stage(&self) -> Collectives {
        let placed = self.deployment;
        if placed.server.stages == 1 {
            return Collectives::default();
        }
        let is_far = placed.expert_gpus() * placed.server.stages > placed.gpus_per_node();
        let (latency, byte) = if is_far { (NETWORK_LATENCY, self.far) } else { (0.0, self.near) };
        // The residual goes with the output.
        let bytes = 4.0 * placed.anatomy.hidden / f64::from(placed.gpus);
        let fixed = latency + 1e3 * self.constants.collective_overhead_us;
        Collectives { fixed, large: 0.0, large_tokens: 1.0, per_token: bytes * byte }
    }

    /// For each byte of the result: a ring in each node, and one between the nodes for each GPU.
    fn all_gather(&self, gpus: u32) -> f64 {
        let near = f64::from(gpus.min(self.deployment.gpus_per_node()));
        let nodes = self.nodes(gpus);
        self.near * (near - 1.0) / near + self.far * (nodes - 1.0) / nodes / near
    }

    fn nodes(&self, gpus: u32) -> f64 {
        gpus.div_ceil(self.deployment.gpus_per_node()).into()
    }

    fn collectives(&self, gpus: u32, count: f64, token_bytes: f64, byte: f64) -> Collectives {
        let start = 1e3 * self.constants.collective_overhead_us;
        let latency = 1e3 * self.constants.collective_latency_us * libm::log2(gpus.into())
            + NETWORK_LATENCY * libm::log2(self.nodes(gpus));
        Collectives {
            fixed: count * (start + latency),
            large: count * start * LARGE_MESSAGE_STARTS,
            large_tokens: LARGE_MESSAGE_BYTES / token_bytes,
            per_token: count * token_bytes * byte,
        }
    }
}
