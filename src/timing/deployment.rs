//! A model placed on the GPUs of a server.

use std::sync::Arc;

use super::catalogue::{GPUS, MODELS, published_precision};
use super::model::Anatomy;
use super::weights::Formats;
use crate::scenario::{
    Choice, EngineKind, GpuSpec, Invalid, KvDtype, ModelSpec, Precision, TimingFile, TimingSettings,
};

const DEFAULT_MODEL: &str = "llama-3.1-8b";
const DEFAULT_GPU: &str = "h100-sxm";

/// What the timing needs to know of the engine.
#[derive(Clone, Copy, Debug)]
pub struct Server {
    pub kind: EngineKind,
    /// Defaults come from the model and the real engine, as in version 2 of a scenario.
    pub real_defaults: bool,
    pub stages: u32,
    /// The data-parallel ranks that a mixture's experts are spread over.
    pub ranks: u32,
    /// It forms a pass while the one before runs.
    pub overlaps: bool,
    pub speculates: bool,
    pub token_budget: u32,
    pub max_num_seqs: u32,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            kind: EngineKind::default(),
            real_defaults: false,
            stages: 1,
            ranks: 1,
            overlaps: false,
            speculates: false,
            token_budget: 8192,
            max_num_seqs: 256,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Deployment {
    pub model_name: &'static str,
    pub model: Arc<ModelSpec>,
    pub anatomy: Arc<Anatomy>,
    pub gpu_name: &'static str,
    pub gpu: GpuSpec,
    /// Those that attention is split over: `tensor_parallel`.
    pub gpus: u32,
    pub expert_parallel: bool,
    pub precision: Precision,
    pub kv_dtype: KvDtype,
    pub server: Server,
    /// The drafter's size, as a share of the model's layers.
    pub drafter: f64,
    /// A dense model with a calibration of the first revision, whose fit knew of no later term.
    pub is_plain: bool,
    pub(super) memory_utilization: Option<f64>,
    pub(super) kv_memory_gib: Option<f64>,
}

impl Deployment {
    /// Looks up the names, for a server with default settings.
    pub fn new(settings: &TimingSettings) -> Result<Self, Invalid> {
        Self::on(settings, Server::default())
    }

    /// Looks up the names. Keys in an error are relative to the `timing` section.
    pub fn on(settings: &TimingSettings, server: Server) -> Result<Self, Invalid> {
        let (model_name, model, published) = model_of(settings)?;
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
        let anatomy = Anatomy::of(model);
        let is_first = settings.calibration.is_some_and(|given| given.is_first_revision());
        let is_plain = is_first && !anatomy.is_mixture();
        let draft_layers = settings.draft_layers.unwrap_or(if is_plain { 0.0 } else { 1.0 });
        let precision = settings.precision.or(server.real_defaults.then_some(published));
        Ok(Self {
            model_name,
            model: Arc::new(model.clone()),
            gpu_name,
            gpu: gpu.clone(),
            gpus: settings.tensor_parallel.unwrap_or(1).max(1),
            expert_parallel: settings.expert_parallel.unwrap_or(false),
            precision: precision.unwrap_or_default(),
            kv_dtype: settings.kv_cache_dtype.unwrap_or_default(),
            server: Server { ranks: if anatomy.is_mixture() { server.ranks } else { 1 }, ..server },
            drafter: if server.speculates { draft_layers / anatomy.layers } else { 0.0 },
            is_plain,
            memory_utilization: settings.gpu_memory_utilization,
            kv_memory_gib: settings.kv_cache_memory_gib,
            anatomy: Arc::new(anatomy),
        })
    }

    /// The GPUs that a layer's experts are spread over.
    pub fn expert_gpus(&self) -> u32 {
        self.gpus * self.server.ranks
    }

    /// `tensor_parallel`, the ranks that share experts, and `expert_parallel`.
    pub fn layout(&self) -> (u32, u32, bool) {
        (self.gpus, self.server.ranks, self.expert_parallel)
    }

    pub fn gpus_per_node(&self) -> u32 {
        self.gpu.gpus_per_node.unwrap_or(if self.is_plain { u32::MAX } else { 8 })
    }

    pub fn formats(&self) -> Formats {
        Formats::new(&self.model, &self.anatomy, self.precision)
    }

    /// The weights that every token goes through, but for the embeddings: how many of each format
    /// a GPU has, if it has all the layers.
    pub fn dense_weights(&self) -> [(f64, Precision); 3] {
        let (model, formats, gpus) = (&self.anatomy, self.formats(), f64::from(self.gpus));
        let copies = if self.is_plain { 0.0 } else { (gpus - 1.0) * model.unsplit_params };
        [
            ((model.attention_params + copies) / gpus, formats.attention),
            (model.dense_params / gpus, formats.dense),
            (model.shared_params / gpus, formats.shared_experts),
        ]
    }

    /// Of one copy of the language model.
    pub fn weight_bytes(&self) -> f64 {
        let server = Server::default();
        Self { gpus: 1, server, drafter: 0.0, ..self.clone() }.weight_bytes_per_gpu()
    }

    /// On the fullest stage.
    pub fn weight_bytes_per_gpu(&self) -> f64 {
        let (model, formats) = (&self.anatomy, self.formats());
        let experts = (model.expert_params() / f64::from(self.expert_gpus()), formats.experts);
        let weights = self.dense_weights().into_iter().chain([experts]);
        let layers: f64 = weights.map(|(count, format)| count * formats.bytes(format)).sum();
        // A pipeline has one embedding at each end.
        let embeddings = match self.server.stages {
            1 => model.head_params + model.embedding_params,
            _ => model.head_params.max(model.embedding_params),
        };
        layers * (self.stage_share() + self.drafter) + 2.0 * embeddings / f64::from(self.gpus)
    }

    /// The share of the layers that the fullest stage has.
    pub fn stage_share(&self) -> f64 {
        (self.anatomy.layers / f64::from(self.server.stages)).ceil() / self.anatomy.layers
    }
}

/// Its name, its description, and the precision that it was published in.
fn model_of(settings: &TimingSettings) -> Result<(&'static str, &ModelSpec, Precision), Invalid> {
    let name = match (&settings.model, settings.file.as_deref()) {
        (Some(Choice::Described(model)), _) => return Ok(unnamed(model)),
        (Some(Choice::File(_)), Some(TimingFile::Model(model, _))) => return Ok(unnamed(model)),
        (Some(Choice::File(_)), _) => return Err(Invalid::new("model", "has not been read")),
        (Some(Choice::Named(name)), _) => name,
        (None, _) => DEFAULT_MODEL,
    };
    let unknown = |why| Invalid::new("model", why + ", or give the path of a config.json");
    let entry = MODELS.get(name).map_err(unknown)?;
    Ok((&entry.name, &entry.spec, published_precision(name, entry)))
}

fn unnamed(model: &ModelSpec) -> (&'static str, &ModelSpec, Precision) {
    ("the model", model, model.checkpoint.unwrap_or_default().precision)
}
