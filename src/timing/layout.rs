//! Whether a real engine would start on a layout, and if not, on which it would.

use super::catalogue::GPUS;
use super::memory::GIB;
use super::{Deployment, Server};
use crate::scenario::{Invalid, Precision};

/// With room for less KV than this, a server is of no use.
const MIN_KV_TOKENS: f64 = 1024.0;

impl Deployment {
    /// Keys in an error are relative to the `timing` section.
    pub fn check(&self) -> Result<(), Invalid> {
        let name = self.model_name;
        if let Some(why) = self.uneven_heads(self.gpus) {
            let even = (1..=64).filter(|&gpus| self.uneven_heads(gpus).is_none());
            let even: Vec<String> = even.map(|gpus| gpus.to_string()).collect();
            return Err(Invalid::new("tensor_parallel", format!("{why}; try {}", even.join(", "))));
        }
        if !self.has_experts_enough() {
            let message = format!("{name} does not have an expert for each GPU; remove this key");
            return Err(Invalid::new("expert_parallel", message));
        }
        let layers = self.model.num_hidden_layers;
        if self.server.stages > layers {
            let message = format!("{name} has {layers} layers; use no more in `pipeline_parallel`");
            return Err(Invalid::new("model", message));
        }
        if self.fits() {
            return Ok(());
        }
        Err(match self.kv_memory_gib {
            Some(_) => Invalid::new("kv_cache_memory_gib", "holds under 1,024 tokens; raise it"),
            None => Invalid::new("model", self.describe_misfit()),
        })
    }

    fn uneven_heads(&self, gpus: u32) -> Option<String> {
        let (name, model) = (self.model_name, &self.anatomy);
        if let Some(heads) = model.heads.iter().find(|heads| !heads.is_multiple_of(gpus)) {
            return Some(format!("must divide the {heads} attention heads of {name}"));
        }
        // Version 1 has always let this pass.
        let mut kv_heads = model.spans.iter().map(|span| span.shards);
        let heads = kv_heads.find(|&it| !it.is_multiple_of(gpus) && !gpus.is_multiple_of(it));
        let heads = heads.filter(|_| self.server.real_defaults)?;
        Some(format!("must divide the {heads} KV heads of {name}, or be a multiple of that"))
    }

    fn has_experts_enough(&self) -> bool {
        let fewest = self.anatomy.mixtures.iter().map(|mixture| mixture.routed).min();
        !self.expert_parallel || fewest >= Some(self.expert_gpus())
    }

    fn fits(&self) -> bool {
        self.kv_tokens() >= MIN_KV_TOKENS
    }

    fn describe_misfit(&self) -> String {
        let all = self.expert_gpus() * self.server.stages;
        let weights = self.weight_bytes_per_gpu();
        format!(
            "{} does not fit on {all} x {}: its weights take {:.0} GiB, and there are {:.0} GiB \
             for weights and KV. It would fit with {}",
            self.model_name,
            self.gpu_name,
            weights * f64::from(all) / GIB,
            ((self.kv_memory() + weights) * f64::from(all) / GIB).max(0.0),
            self.remedies().join(", or with "),
        )
    }

    fn remedies(&self) -> Vec<String> {
        let with = |change: &dyn Fn(&mut Self)| {
            let mut other = self.clone();
            change(&mut other);
            other.uneven_heads(other.gpus).is_none() && other.has_experts_enough() && other.fits()
        };
        let doublings = || (0..=10).map(|power| 1_u32 << power);
        let fewest_gpus = |precision| {
            let mut counts = doublings().filter(|&gpus| gpus >= self.gpus);
            counts.find(|&gpus| with(&|it| (it.gpus, it.precision) = (gpus, precision)))
        };
        let mut remedies = Vec::new();
        let fewest = fewest_gpus(self.precision);
        remedies.extend(fewest.map(|gpus| format!("`tensor_parallel: {gpus}`")));
        if self.precision == Precision::Bf16 {
            let smaller = self.model.checkpoint.map_or(Precision::Fp8, |own| own.precision);
            let setting = format!("`precision: {}`", smaller.name());
            match fewest_gpus(smaller) {
                Some(gpus) if gpus == self.gpus => remedies.push(setting),
                Some(gpus) if Some(gpus) != fewest => {
                    remedies.push(format!("{setting} and `tensor_parallel: {gpus}`"));
                }
                _ => {}
            }
        }
        // A pipeline is the better way to span nodes.
        if fewest.is_none_or(|gpus| gpus > self.gpus_per_node()) {
            let mut counts =
                doublings().take_while(|&it| it <= self.model.num_hidden_layers.min(16));
            let stages =
                counts.find(|&stages| with(&|it| it.server = Server { stages, ..it.server }));
            remedies.extend(stages.map(|stages| format!("`engine.pipeline_parallel: {stages}`")));
        }
        let larger = GPUS.entries().iter().find(|gpu| with(&|it| it.gpu = gpu.spec.clone()));
        remedies.extend(larger.map(|gpu| format!("`gpu: {}`", gpu.name)));
        if with(&|it| it.memory_utilization = Some(0.95)) {
            remedies.push("`gpu_memory_utilization: 0.95`".into());
        }
        if self.server.token_budget > 8192 && with(&|it| it.server.token_budget = 8192) {
            remedies.push("a token budget of 8192".into());
        }
        if remedies.is_empty() {
            remedies.push("a GPU with more memory".into());
        }
        remedies
    }
}
