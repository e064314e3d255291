//! From the names that servers know models and GPUs by to those of the catalogue.

use serde_json::{Value, json};

use crate::scenario::{Choice, GpuSpec, TimingSettings};
use crate::timing::{Deployment, GPUS, MODELS};

/// A hub's id as it is, or the part of a path or URL that names the model.
pub fn name_of(given: &str) -> String {
    // A URL may carry credentials, before its host or in its query.
    let path = given.split(['?', '#']).next().unwrap_or_default();
    let path = path.rsplit('@').next().unwrap_or_default().trim().trim_end_matches(['/', '\\']);
    if let Some(cached) = path.split('/').find_map(|part| part.strip_prefix("models--")) {
        return cached.replacen("--", "/", 1);
    }
    let is_hub_id = path.matches('/').count() == 1 && path.starts_with(char::is_alphanumeric);
    if is_hub_id { path } else { path.rsplit(['/', '\\']).next().unwrap_or_default() }.into()
}

pub fn is_same(one: &str, other: &str) -> bool {
    let identity = |given: &str| {
        let name = name_of(given).to_lowercase();
        let last = name.rsplit('/').next().unwrap_or_default().to_owned();
        MODELS.find(&name).map_or(last, |entry| entry.name.clone())
    };
    identity(one) == identity(other)
}

/// Models of plain attention, whose blocks hold what a server's own count of tokens says.
const DENSE: [&str; 5] =
    ["llama-3.1-8b", "mistral-nemo-12b", "qwen3-32b", "llama-3.1-70b", "llama-3.1-405b"];
const MIXTURES: [&str; 3] = ["qwen3-30b-a3b", "mixtral-8x22b", "qwen3-235b-a22b"];

/// Built-in models to stand in for this one, the nearest in size first. Its size is in its name,
/// or else follows from `weight_bytes`.
pub fn stand_ins(name: &str, weight_bytes: Option<f64>, has_experts: bool) -> Vec<&'static str> {
    let name = name.rsplit('/').next().unwrap_or_default().to_lowercase();
    let sizes: Vec<&str> = name.split(['-', '_']).filter_map(|it| it.strip_suffix('b')).collect();
    let billions =
        |size: &str| size.split('x').map(|it| it.parse::<f64>().ok()).product::<Option<f64>>();
    let is_mixture = |size: &&str| match size.strip_prefix('a') {
        Some(active) => billions(active).is_some(),
        None => size.contains('x') && billions(size).is_some(),
    };
    let stated: Option<f64> = sizes.iter().find_map(|size| billions(size));
    let bytes = stated.map(|billions| 2e9 * billions).or(weight_bytes).unwrap_or(1.0);
    let distance = |name: &&str| {
        placed(name).map_or(f64::MAX, |it| libm::log(it.weight_bytes() / bytes).abs())
    };
    let mut models = match has_experts || sizes.iter().any(is_mixture) {
        true => [&MIXTURES[..], &DENSE[..1]].concat(),
        false => DENSE.to_vec(),
    };
    models.sort_by(|one, other| distance(one).total_cmp(&distance(other)));
    models
}

/// The value of `timing.gpu` for a label like `NVIDIA-A100-SXM4-80GB`.
pub fn gpu_of(label: &str) -> Option<Value> {
    let label = label.to_lowercase();
    let words: Vec<&str> = label.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let is_named = |name: &str| name.split('-').all(|it| it == "sxm" || words.contains(&it));
    let entry = GPUS.entries().iter().find(|entry| is_named(&entry.name))?;
    let memory = words.iter().find_map(|word| word.strip_suffix("gb")?.parse::<f64>().ok());
    Some(match memory.filter(|&gib| gib < 0.9 * entry.spec.memory_gib) {
        Some(memory_gib) => json!(GpuSpec { memory_gib, ..entry.spec.clone() }),
        None => entry.name.as_str().into(),
    })
}

/// Whether a GPU that is not built in is one that vLLM gives its smallest limits.
pub fn is_small_gpu(label: &str) -> bool {
    const SMALL: [&str; 9] = ["t4", "l4", "l20", "l40", "a10", "a10g", "a30", "a40", "rtx"];
    label.to_lowercase().split(|c: char| !c.is_ascii_alphanumeric()).any(|it| SMALL.contains(&it))
}

/// A built-in model on the default GPU, whether or not it fits there.
pub fn placed(name: &str) -> Option<Deployment> {
    Deployment::new(&TimingSettings {
        model: Some(Choice::Named(name.into())),
        ..Default::default()
    })
    .ok()
}
