//! The `timing` section.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Calibration, Choice, GpuSpec, Invalid, ModelSpec};

/// How long a pass takes. Default: the roofline of Llama 3.1 8B on one H100.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TimingSettings {
    /// Which timing model. Default: roofline.
    pub kind: Option<TimingKind>,
    /// constant: the length of every pass. Default: 1.
    pub pass_ms: Option<f64>,
    /// table: a CSV of measured passes, or a dynamo profile (.npz).
    pub path: Option<PathBuf>,
    /// roofline: a built-in name, the path of a Hugging Face config.json, or a description.
    /// Default: llama-3.1-8b.
    pub model: Option<Choice<ModelSpec>>,
    /// roofline: a built-in name, or a description. Default: h100-sxm.
    pub gpu: Option<Choice<GpuSpec>>,
    /// The GPUs of each rank. The roofline splits the model over them; every kind counts them in
    /// GPU-hours. Default: 1.
    pub tensor_parallel: Option<u32>,
    /// roofline: give each GPU whole experts, instead of a slice of every one. Default: false.
    pub expert_parallel: Option<bool>,
    /// roofline: the format of the weights. Default: what the model's name or config.json says
    /// (in version 1, bf16).
    pub precision: Option<Precision>,
    /// roofline: the format of the KV cache. Default: bf16.
    pub kv_cache_dtype: Option<KvDtype>,
    /// roofline: the share of GPU memory for weights, activations and KV; for sglang, for weights
    /// and KV. Default: the engine's own (in version 1, 0.9).
    pub gpu_memory_utilization: Option<f64>,
    /// roofline: each GPU's memory for KV, as a real server logs it. Default: what the model
    /// leaves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_cache_memory_gib: Option<f64>,
    /// roofline: the size of the drafter under speculation, in layers of the model. Default: 1,
    /// as for EAGLE or MTP; 0 is n-gram lookup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft_layers: Option<f64>,
    /// roofline: how near the hardware's limits the engine runs, as `kvscope calibrate` prints it.
    /// Default: fitted to public measurements.
    pub calibration: Option<Calibration>,
    /// What each request spends before it reaches the router: network, parsing, tokenising.
    /// Default: 0.
    pub request_overhead_ms: Option<f64>,
    /// Not constant: divides the length of every pass. Default: 1.
    pub speedup_ratio: Option<f64>,
    /// polynomial, table: further divides the decode part of a pass. Default: 1.
    pub decode_speedup_ratio: Option<f64>,
    /// The price of one GPU for an hour, for the costs in `sweep` and `plan`. Default: none.
    pub gpu_price_per_hour: Option<f64>,
    /// What the file named by `path` or `model` holds, once it has been read.
    #[serde(skip)]
    pub file: Option<Arc<TimingFile>>,
}

super::layered!(TimingSettings {
    kind,
    pass_ms,
    path,
    model,
    gpu,
    tensor_parallel,
    expert_parallel,
    precision,
    kv_cache_dtype,
    gpu_memory_utilization,
    kv_cache_memory_gib,
    draft_layers,
    calibration,
    request_overhead_ms,
    speedup_ratio,
    decode_speedup_ratio,
    gpu_price_per_hour,
    file,
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimingKind {
    /// From the model's size and the GPU's speed.
    #[default]
    Roofline,
    /// Every pass lasts `pass_ms`.
    Constant,
    /// dynamo-mocker's formula.
    Polynomial,
    /// Interpolated from measurements.
    Table,
}

impl TimingKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Roofline => "roofline",
            Self::Constant => "constant",
            Self::Polynomial => "polynomial",
            Self::Table => "table",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    /// Two bytes for each weight.
    #[default]
    #[serde(alias = "fp16", alias = "bfloat16", alias = "float16")]
    Bf16,
    /// One byte for each weight but the embeddings.
    Fp8,
    /// MXFP4 for the feed-forward weights and bf16 for the rest, as gpt-oss has it.
    #[serde(alias = "mxfp4")]
    Fp4,
    /// NVIDIA's four-bit floats. A mixture's attention stays bf16.
    Nvfp4,
    /// Four-bit integers, as from AWQ or GPTQ, computed in bf16. A mixture's attention stays bf16.
    #[serde(alias = "awq", alias = "gptq")]
    Int4,
}

impl Precision {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bf16 => "bf16",
            Self::Fp8 => "fp8",
            Self::Fp4 => "mxfp4",
            Self::Nvfp4 => "nvfp4",
            Self::Int4 => "int4",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KvDtype {
    /// Two bytes for each value.
    #[default]
    #[serde(alias = "auto", alias = "fp16", alias = "bfloat16", alias = "float16")]
    Bf16,
    /// One byte for each value.
    #[serde(alias = "fp8_e4m3", alias = "fp8_e5m2")]
    Fp8,
}

/// The contents of a file that the timing refers to.
#[derive(Clone, Debug, PartialEq)]
pub enum TimingFile {
    /// With the keys that seem to bear on its size or cache, and were not understood.
    Model(ModelSpec, Vec<String>),
    Table(MeasuredPasses),
}

/// Measured pass lengths.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MeasuredPasses {
    pub prefill: Vec<MeasuredPass>,
    pub decode: Vec<MeasuredPass>,
    /// A dynamo profile, whose `tokens` are counted as the polynomial counts them.
    pub is_profile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MeasuredPass {
    /// The tokens computed; in a profile's decode, the KV tokens read.
    pub tokens: f64,
    /// The mean of the tokens that each request already had KV for.
    pub context: f64,
    pub ms: f64,
}

impl TimingSettings {
    /// Checks each key by itself. `at` is the section's own dotted key.
    pub fn validate(&self, at: &str) -> Result<(), Invalid> {
        self.check_keys_apply()
            .and_then(|()| self.check_ranges())
            .map_err(|invalid| Invalid::new(format!("{at}.{}", invalid.key), invalid.message))
    }

    /// The file that this section names, if any, with its key.
    pub fn path_mut(&mut self) -> Option<(&'static str, &mut PathBuf)> {
        match (&mut self.path, &mut self.model) {
            (Some(path), _) => Some(("path", path)),
            (_, Some(Choice::File(path))) => Some(("model", path)),
            _ => None,
        }
    }

    fn check_keys_apply(&self) -> Result<(), Invalid> {
        use TimingKind::{Constant, Polynomial, Roofline, Table};
        let kind = self.kind.unwrap_or_default();
        let keys: [(&str, bool, &[TimingKind]); 13] = [
            ("pass_ms", self.pass_ms.is_some(), &[Constant]),
            ("path", self.path.is_some(), &[Table]),
            ("model", self.model.is_some(), &[Roofline]),
            ("gpu", self.gpu.is_some(), &[Roofline]),
            ("expert_parallel", self.expert_parallel.is_some(), &[Roofline]),
            ("precision", self.precision.is_some(), &[Roofline]),
            ("kv_cache_dtype", self.kv_cache_dtype.is_some(), &[Roofline]),
            ("gpu_memory_utilization", self.gpu_memory_utilization.is_some(), &[Roofline]),
            ("kv_cache_memory_gib", self.kv_cache_memory_gib.is_some(), &[Roofline]),
            ("draft_layers", self.draft_layers.is_some(), &[Roofline]),
            ("calibration", self.calibration.is_some(), &[Roofline]),
            ("speedup_ratio", self.speedup_ratio.is_some(), &[Polynomial, Table, Roofline]),
            ("decode_speedup_ratio", self.decode_speedup_ratio.is_some(), &[Polynomial, Table]),
        ];
        for (key, given, kinds) in keys {
            if given && !kinds.contains(&kind) {
                let (kind, other) = (kind.name(), kinds[0].name());
                let message =
                    format!("has no effect with `kind: {kind}`; remove it, or use `kind: {other}`");
                return Err(Invalid::new(key, message));
            }
        }
        if kind == Table && self.path.is_none() {
            return Err(Invalid::new("kind", "a table needs `path`: a CSV or .npz of timings"));
        }
        Ok(())
    }

    fn check_ranges(&self) -> Result<(), Invalid> {
        const DAY_MS: f64 = 86_400_000.0;
        within("pass_ms", self.pass_ms, 1e-6, DAY_MS)?;
        within("tensor_parallel", self.tensor_parallel.map(f64::from), 1.0, 1024.0)?;
        within("gpu_memory_utilization", self.gpu_memory_utilization, 0.01, 1.0)?;
        within("kv_cache_memory_gib", self.kv_cache_memory_gib, 0.001, 1e7)?;
        within("draft_layers", self.draft_layers, 0.0, 1000.0)?;
        within("request_overhead_ms", self.request_overhead_ms, 0.0, DAY_MS)?;
        within("speedup_ratio", self.speedup_ratio, 1e-6, 1e9)?;
        within("decode_speedup_ratio", self.decode_speedup_ratio, 1e-6, 1e9)?;
        within("gpu_price_per_hour", self.gpu_price_per_hour, 0.0, 1e9)?;
        if let Some(Choice::Described(model)) = &self.model {
            model.validate().map_err(|e| Invalid::new(format!("model.{}", e.key), e.message))?;
        }
        if let Some(Choice::Described(gpu)) = &self.gpu {
            gpu.validate()?;
        }
        self.calibration.unwrap_or_default().validate()
    }
}

pub(super) fn within(key: &str, value: Option<f64>, min: f64, max: f64) -> Result<(), Invalid> {
    match value {
        Some(value) if !(min..=max).contains(&value) => {
            Err(Invalid::new(key, format!("must be from {min} to {max}, not {value}")))
        }
        _ => Ok(()),
    }
}
