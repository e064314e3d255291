//! How far a timing has been checked against real servers, and what a user should know of it.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::catalogue::{GPUS, MODELS};
use super::levels::Levels;
use super::model::Family;
use super::{Deployment, Timing};
use crate::base::text::count;
use crate::scenario::{Choice, EngineKind, Precision, TimingFile, TimingKind, TimingSettings};

/// Past this many times the longest measured prompt, the measured errors say nothing.
const FAR_LONGER: u32 = 2;

pub static FIT: LazyLock<PublicFit> = LazyLock::new(|| {
    serde_json::from_str(include_str!("catalogue/fit.json")).expect("the built-in fit is valid")
});

/// The fit to public measurements, as `examples/fit_timing.rs` writes it.
#[derive(Debug, Serialize, Deserialize)]
pub struct PublicFit {
    pub levels: Levels,
    pub longest_prompt: u32,
    pub families: Vec<(Family, Errors)>,
    pub pairs: Vec<Pair>,
}

/// A model on a GPU, and how it was run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pair {
    pub model: String,
    pub gpu: String,
    pub engines: Vec<EngineKind>,
    pub precisions: Vec<Precision>,
    /// Each is `tensor_parallel`, the ranks that share experts, and `expert_parallel`.
    pub layouts: Vec<(u32, u32, bool)>,
    pub errors: Errors,
}

/// In percent, with each pair left out of the fit: the median and the 90th percentile.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Errors {
    pub benchmarks: u32,
    pub tpot: [f64; 2],
    pub ttft: [f64; 2],
}

impl Errors {
    fn describe(&self, of: &str) -> String {
        let Self { benchmarks, tpot, ttft } = *self;
        format!(
            "Against {} public benchmarks of {of}, the median error is {:.0}% in time per token \
             and {:.0}% in TTFT (90th percentile: {:.0}% and {:.0}%).",
            count(benchmarks),
            tpot[0],
            ttft[0],
            tpot[1],
            ttft[1],
        )
    }
}

impl Family {
    fn describe(self) -> &'static str {
        match self {
            Self::Dense => "dense models",
            Self::Moe => "mixtures with full attention",
            Self::MoeWindow => "mixtures with sliding windows",
            Self::MoeMla => "mixtures with latent attention",
            Self::MoeSparseMla => "mixtures with sparse attention",
            Self::MoeHybrid => "mixtures with linear attention",
        }
    }
}

/// A few sentences for whoever relies on a result.
pub fn trust(settings: &TimingSettings, timing: &Timing, longest_prompt: u32) -> String {
    let ratios = [settings.speedup_ratio, settings.decode_speedup_ratio];
    if ratios.iter().flatten().any(|&ratio| ratio != 1.0) {
        return "A speed-up ratio scales the passes, so no measurement stands behind them.".into();
    }
    match (timing.deployment(), settings.kind.unwrap_or_default()) {
        (Some(placed), _) if settings.calibration.is_some() => {
            let (model, gpu) = (placed.model_name, placed.gpu_name);
            format!("The roofline for {model} on {gpu} uses your own calibration.")
        }
        (Some(placed), _) => of_built_in_fit(placed, longest_prompt),
        (None, TimingKind::Table) => "Passes are timed by your own table.".into(),
        (None, kind) => format!("The {} timing stands for no particular hardware.", kind.name()),
    }
}

fn of_built_in_fit(placed: &Deployment, longest_prompt: u32) -> String {
    // By description, so that a config.json counts as the built-in model that it is.
    let is_model =
        |pair: &&Pair| MODELS.find(&pair.model).is_some_and(|it| it.spec.is_same(&placed.model));
    let is_gpu = |pair: &&Pair| GPUS.find(&pair.gpu).is_some_and(|it| it.spec == placed.gpu);
    let pair = FIT.pairs.iter().filter(is_model).find(is_gpu);
    let family = FIT.families.iter().find(|it| Some(it.0) == placed.anatomy.family());
    let (model, gpu) = (placed.model_name, placed.gpu_name);
    let (measured, longest) = (count(FIT.longest_prompt), count(longest_prompt));
    let is_far_longer = longest_prompt > FAR_LONGER * FIT.longest_prompt;
    let evidence = match (pair, family) {
        _ if is_far_longer => "No error is known for prompts as long as these.".into(),
        (Some(pair), _) => pair.errors.describe(&format!("{model} on {gpu}")),
        (None, Some((family, errors))) => errors.describe(family.describe()),
        (None, None) => format!("No measured model has the mix of layers that {model} has."),
    };

    let mut outside = Vec::new();
    let mut note = |applies: bool, what: String| outside.extend(applies.then_some(what));
    let knows_model = FIT.pairs.iter().any(|pair| is_model(&pair));
    let knows_gpu = FIT.pairs.iter().any(|pair| is_gpu(&pair));
    note(!knows_model, format!("this model ({model})").replace(" (the model)", ""));
    note(!knows_gpu, format!("this GPU ({gpu})").replace(" (GPU)", ""));
    note(knows_model && knows_gpu && pair.is_none(), format!("{model} on {gpu}"));
    let server = placed.server;
    let layout = placed.layout();
    let mut peers = FIT.pairs.iter().filter(|it| pair.is_none_or(|pair| std::ptr::eq(*it, pair)));
    note(!peers.any(|it| it.layouts.contains(&layout)), describe_layout(layout));
    if let Some(pair) = pair {
        note(
            !pair.engines.contains(&server.kind),
            format!("serving it with {}", server.kind.title()),
        );
        let precision = placed.precision;
        note(!pair.precisions.contains(&precision), format!("its weights in {}", precision.name()));
    }
    note(server.stages > 1, "a pipeline".into());
    let spans_nodes = placed.expert_gpus() * server.stages > placed.gpus_per_node();
    note(spans_nodes, "links between nodes".into());
    note(server.speculates, "speculation".into());
    let prompts = format!("prompts over {measured} tokens (these reach {longest})");
    note(longest_prompt > FIT.longest_prompt, prompts);

    let outside = match outside.is_empty() {
        true => String::new(),
        false => format!(" Outside what was measured: {}.", outside.join("; ")),
    };
    format!("{evidence}{outside} `kvscope calibrate` fits the timing to your own server.")
}

fn describe_layout((gpus, ranks, expert_parallel): (u32, u32, bool)) -> String {
    let ranks = if ranks > 1 { format!(", {ranks} ranks") } else { String::new() };
    let experts = if expert_parallel { ", expert_parallel" } else { "" };
    format!("this layout (tensor_parallel {gpus}{ranks}{experts})")
}

/// What a user should know about this model before relying on it.
pub fn warnings(settings: &TimingSettings, placed: &Deployment) -> Vec<String> {
    let (name, mut warnings) = (placed.model_name, Vec::new());
    if let Some(TimingFile::Model(_, unread)) = settings.file.as_deref()
        && matches!(settings.model, Some(Choice::File(_)))
        && !unread.is_empty()
    {
        warnings.push(format!(
            "the model's config.json has keys that are not understood, so its size or its cache \
             may be wrong: {}",
            unread.join(", ")
        ));
    }
    if let Some(layers) = &placed.model.unmodelled_layers {
        warnings.push(format!(
            "{name} has {layers} layers, which are simulated as full attention: its KV is \
             overstated, and so is its time at long contexts; describe them in timing.model.layers"
        ));
    }
    if settings.calibration.is_some_and(|it| it.is_first_revision()) && !placed.is_plain {
        warnings.push(format!(
            "timing.calibration is of the first revision, which timed the experts of {name} \
             differently; fit it again with `kvscope calibrate`"
        ));
    }
    if settings.draft_layers.is_some() && !placed.server.speculates {
        warnings.push("timing.draft_layers has no effect without engine.speculative".into());
    }
    warnings
}
