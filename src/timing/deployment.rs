//! A model placed on the GPUs of one rank, and the memory that it leaves for KV.

use super::catalogue::{GPUS, MODELS};
use super::model::Anatomy;
use crate::scenario::{
    Choice, GpuSpec, Invalid, KvDtype, ModelSpec, Precision, TimingFile, TimingSettings,
};

const DEFAULT_MODEL: &str = "llama-3.1-8b";
const DEFAULT_GPU: &str = "h100-sxm";
const GIB: f64 = (1u64 << 30) as f64;
/// Activations, CUDA graphs and communication buffers, on each GPU.
const WORKSPACE_BYTES: f64 = 2.0 * GIB;
/// With room for less KV than this, a server is of no use.
const MIN_KV_TOKENS: f64 = 1024.0;

#[derive(Clone, Copy)]
pub struct Deployment<'a> {
    pub model_name: &'a str,
    pub model: &'a ModelSpec,
    pub anatomy: Anatomy,
    pub gpu_name: &'a str,
    pub gpu: &'a GpuSpec,
    pub gpus: u32,
    pub expert_parallel: bool,
    pub precision: Precision,
    kv_dtype: KvDtype,
    memory_utilization: f64,
}

impl<'a> Deployment<'a> {
    /// Looks up the names. Keys in an error are relative to the `timing` section.
    pub fn new(settings: &'a TimingSettings) -> Result<Self, Invalid> {
        let built_in_model = |name: &str| match MODELS.get(name) {
            Ok(entry) => Ok((entry.name.as_str(), &entry.spec)),
            Err(why) => Err(Invalid::new("model", why + ", or give the path of a config.json")),
        };
        let (model_name, model) = match (&settings.model, settings.file.as_deref()) {
            (Some(Choice::Described(model)), _) => ("the model", &**model),
            (Some(Choice::File(_)), Some(TimingFile::Model(model))) => ("the model", model),
            (Some(Choice::File(_)), _) => return Err(Invalid::new("model", "has not been read")),
            (Some(Choice::Named(name)), _) => built_in_model(name)?,
            (None, _) => built_in_model(DEFAULT_MODEL)?,
        };
        let built_in_gpu = |name: &str| match GPUS.get(name) {
            Ok(entry) => Ok((entry.name.as_str(), &entry.spec)),
            Err(why) => Err(Invalid::new("gpu", why + ", or describe it")),
        };
        let (gpu_name, gpu) = match &settings.gpu {
            Some(Choice::Described(gpu)) => ("GPU", &**gpu),
            Some(Choice::Named(name)) => built_in_gpu(name)?,
            Some(Choice::File(path)) => built_in_gpu(&path.to_string_lossy())?,
            None => built_in_gpu(DEFAULT_GPU)?,
        };
        Ok(Self {
            model_name,
            model,
            anatomy: Anatomy::of(model),
            gpu_name,
            gpu,
            gpus: settings.tensor_parallel.unwrap_or(1).max(1),
            expert_parallel: settings.expert_parallel.unwrap_or(false),
            precision: settings.precision.unwrap_or_default(),
            kv_dtype: settings.kv_cache_dtype.unwrap_or_default(),
            memory_utilization: settings.gpu_memory_utilization.unwrap_or(0.9),
        })
    }

    /// Whether a real engine would start like this.
    pub fn check(&self) -> Result<(), Invalid> {
        let (name, heads) = (self.model_name, self.model.num_attention_heads);
        if !heads.is_multiple_of(self.gpus) {
            let message = format!("must divide the {heads} attention heads of {name}");
            return Err(Invalid::new("tensor_parallel", message));
        }
        if self.expert_parallel && self.model.num_experts.is_none_or(|count| count < self.gpus) {
            let message = format!("{name} does not have an expert for each GPU; remove this key");
            return Err(Invalid::new("expert_parallel", message));
        }
        if !self.fits() {
            return Err(Invalid::new("model", self.describe_misfit()));
        }
        Ok(())
    }

    /// Bytes for each attention weight, and for each feed-forward weight.
    pub fn weight_widths(&self) -> (f64, f64) {
        match self.precision {
            Precision::Bf16 => (2.0, 2.0),
            Precision::Fp8 => (1.0, 1.0),
            // 32 weights of four bits share a scale of one byte.
            Precision::Fp4 => (2.0, 17.0 / 32.0),
        }
    }

    pub fn weight_bytes(&self) -> f64 {
        let (model, (attention, feed_forward)) = (&self.anatomy, self.weight_widths());
        attention * model.attention_params
            + feed_forward * (model.dense_params + model.expert_params)
            + 2.0 * (model.head_params + model.embedding_params)
    }

    /// One copy of a token's KV.
    pub fn kv_bytes_per_token(&self) -> f64 {
        self.anatomy.kv_values * if self.kv_dtype == KvDtype::Fp8 { 1.0 } else { 2.0 }
    }

    pub fn kv_bytes_per_token_and_gpu(&self) -> f64 {
        self.kv_bytes_per_token() / f64::from(self.gpus.min(self.anatomy.kv_shards))
    }

    /// The KV tokens that fit beside the weights; negative if the weights themselves do not.
    pub fn kv_tokens(&self) -> f64 {
        let weights = self.weight_bytes() / f64::from(self.gpus);
        (self.usable_bytes_per_gpu() - weights) / self.kv_bytes_per_token_and_gpu()
    }

    fn usable_bytes_per_gpu(&self) -> f64 {
        self.gpu.memory_gib * GIB * self.memory_utilization - WORKSPACE_BYTES
    }

    fn fits(&self) -> bool {
        self.kv_tokens() >= MIN_KV_TOKENS
    }

    fn describe_misfit(&self) -> String {
        let heads = self.model.num_attention_heads;
        let fewest_gpus = |base: Self| {
            let counts = (0..=10).map(|power| 1 << power).filter(|&gpus| gpus >= self.gpus);
            counts
                .filter(|&gpus| heads.is_multiple_of(gpus))
                .find(|&gpus| Self { gpus, ..base }.fits())
        };
        let mut remedies = Vec::new();
        remedies.extend(fewest_gpus(*self).map(|gpus| format!("`tensor_parallel: {gpus}`")));
        if self.precision == Precision::Bf16 {
            match fewest_gpus(Self { precision: Precision::Fp8, ..*self }) {
                Some(gpus) if gpus == self.gpus => remedies.push("`precision: fp8`".into()),
                Some(gpus) if Some(gpus) != fewest_gpus(*self) => {
                    remedies.push(format!("`precision: fp8` and `tensor_parallel: {gpus}`"));
                }
                _ => {}
            }
        }
        let larger = GPUS.entries().iter().find(|gpu| Self { gpu: &gpu.spec, ..*self }.fits());
        remedies.extend(larger.map(|gpu| format!("`gpu: {}`", gpu.name)));
        if (Self { memory_utilization: 0.95, ..*self }).fits() {
            remedies.push("`gpu_memory_utilization: 0.95`".into());
        }
        if remedies.is_empty() {
            remedies.push("a GPU with more memory".into());
        }
        format!(
            "{} does not fit on {} x {}: its weights take {:.0} GiB, and there are {:.0} GiB for \
             weights and KV. It would fit with {}",
            self.model_name,
            self.gpus,
            self.gpu_name,
            self.weight_bytes() / GIB,
            (self.usable_bytes_per_gpu() * f64::from(self.gpus) / GIB).max(0.0),
            remedies.join(", or with "),
        )
    }
}
