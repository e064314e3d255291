//! Turns the facts of a server into scenario keys, with the defaults of its release and its GPU.

use std::path::Path;

use serde_json::{Value, json};

use super::facts::*;
use super::model;
use super::notes::{Notes, Topic};
use crate::cluster::Group;
use crate::launch::GIB;
use crate::scenario::{Defaults, EngineKind, EngineSettings};
use crate::timing::{GPUS, MODELS};

const UTILIZATION: &str = "timing.gpu_memory_utilization";
const CACHE_GIB: &str = "timing.kv_cache_memory_gib";
const BLOCKS: &str = "engine.num_gpu_blocks";
const TOKENS: &str = "engine.kv_cache_tokens";
const DP_MODE: &str = "engine.dp_mode";
const CACHING: &str = "engine.enable_prefix_caching";

/// A model on a GPU, either of which may be a guess.
pub struct Hardware {
    model: Value,
    /// It only stands in for the real one.
    is_stand_in: bool,
    gpu: Value,
    is_assumed: bool,
}

/// The choices, the likeliest first. There is at least one.
pub fn hardware(facts: &Facts, config: Option<&Path>) -> Vec<Hardware> {
    let given = facts.text(MODEL).or(facts.text(SERVED_NAME)).unwrap_or_default();
    let (name, own_config) = (model::name_of(given), Path::new(given).join("config.json"));
    let config = config.or((given.starts_with('/') && own_config.is_file()).then_some(&own_config));
    let is_set = facts.0.get(MODEL).is_some_and(|it| it.trust == Trust::Set);
    let (models, is_stand_in): (Vec<Value>, _) = match config {
        _ if is_set => (vec![facts.value(MODEL).clone()], false),
        Some(file) => (vec![Path::new(".").join(file).to_string_lossy().into()], false),
        None if MODELS.find(&name).is_some() => (vec![name.into()], false),
        None => {
            let gpus =
                facts.count("timing.tensor_parallel") * facts.count("engine.pipeline_parallel");
            let bytes = facts.number(WEIGHT_GIB).map(|gib| gib * GIB * gpus);
            let models = model::stand_ins(&name, bytes, facts.has("timing.expert_parallel"));
            (models.into_iter().map(Into::into).collect(), true)
        }
    };
    let known = facts
        .0
        .get(GPU)
        .map(|it| it.value.clone())
        .or_else(|| model::gpu_of(facts.text(GPU_LABEL)?));
    let guesses: &[&str] = match class_of(facts) {
        Some(Class::Small) => &["l40s", "a100-sxm", "h100-sxm", "h200-sxm", "b200-sxm"],
        Some(Class::Large) => &["b200-sxm", "b300-sxm"],
        _ => &["h100-sxm", "h200-sxm", "b200-sxm", "b300-sxm"],
    };
    let guesses = guesses.iter().map(|&name| name.into());
    let gpus: Vec<Value> = known.clone().map_or(guesses.collect(), |gpu| vec![gpu]);
    let on = |model: &Value, gpu: &Value| Hardware {
        model: model.clone(),
        is_stand_in,
        gpu: gpu.clone(),
        is_assumed: known.is_none(),
    };
    models.iter().flat_map(|model| gpus.iter().map(|gpu| on(model, gpu))).collect()
}

/// The rows of vLLM's table of default limits.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Small,
    Usual,
    Large,
}

/// What the log or a label says of a GPU that is not otherwise known.
fn class_of(facts: &Facts) -> Option<Class> {
    let doubling = if facts.has(THROUGHPUT_MODE) { 2.0 } else { 1.0 };
    match facts.number(DEFAULT_BUDGET).map(|budget| budget / doubling) {
        Some(2048.0) => Some(Class::Small),
        Some(8192.0) => Some(Class::Usual),
        Some(16384.0) => Some(Class::Large),
        _ => facts.text(GPU_LABEL).filter(|label| model::is_small_gpu(label)).map(|_| Class::Small),
    }
}

fn class_of_gpu(gpu: &Value) -> Class {
    let entry = gpu.as_str().and_then(|name| GPUS.find(name));
    match entry.map_or(gpu["memory_gib"].as_f64().unwrap_or(80.0), |it| it.spec.memory_gib) {
        _ if entry.is_some_and(|it| it.name.starts_with("a100") || it.name.starts_with("gb10")) => {
            Class::Small
        }
        160.0.. => Class::Large,
        70.0.. => Class::Usual,
        _ => Class::Small,
    }
}

/// What can be said before the scenario has been tried.
pub fn settle(facts: &mut Facts, hardware: &Hardware, has_no_model: bool, notes: &mut Notes) {
    if !facts.has(KIND) {
        notes.assume("the engine is vLLM, with its defaults", format!("{KIND}=sglang"));
    }
    if let Some(plateau) = facts.remove(RUNNING_PLATEAU) {
        facts.imply(SEQUENCES, plateau.value, plateau.origin);
    }
    // It can be tried only once the tier has a size.
    facts.remove("kv_tiers.offload").map(|offload| facts.0.insert(OFFLOAD.into(), offload));
    size_cache(facts);
    if facts.engine() == EngineKind::Vllm {
        vllm_defaults(facts, notes);
        vllm_limits(facts, hardware, has_no_model, notes);
    } else if facts.count(ENGINES) > 1.0 && !facts.has(DP_ATTENTION) {
        facts.imply(DP_MODE, "independent", "each is a whole replica");
    }
    if facts.has(DRAFTS) && !facts.has(ACCEPT_RATES) {
        notes.assume(
            "drafts are accepted at kvscope's default rates",
            format!("{ACCEPT_RATES}=[0.8,0.6]"),
        );
    }
    match has_no_model {
        true => forget_hardware(facts, notes),
        false => name_hardware(facts, hardware, notes),
    }
    facts.0.retain(|key, fact| fact.trust == Trust::Set || !goes_without_saying(key, &fact.value));
}

/// A log lists these, whether they were given or not.
fn goes_without_saying(key: &str, value: &Value) -> bool {
    match key {
        "timing.tensor_parallel" | "engine.pipeline_parallel" | ENGINES => *value == 1,
        CACHING | "engine.enable_chunked_prefill" => *value == true,
        "timing.kv_cache_dtype" => *value == "bf16",
        "timing.expert_parallel" | "engine.enable_mixed_chunk" => *value == false,
        _ => false,
    }
}

/// A size that the server states outranks the flags that it follows from.
fn size_cache(facts: &mut Facts) {
    let is_set =
        |facts: &Facts, key: &str| facts.0.get(key).is_some_and(|it| it.trust == Trust::Set);
    let is_overridden =
        [BLOCKS, TOKENS, CACHE_GIB, UTILIZATION].iter().any(|key| is_set(facts, key));
    if let Some(size) = facts.remove(CACHE_TOKENS).filter(|_| !is_overridden) {
        facts.remove(BLOCKS);
        facts.0.insert(TOKENS.into(), size);
    }
    let ranked = [TOKENS, BLOCKS, CACHE_GIB, UTILIZATION];
    let best =
        ranked.iter().find(|key| is_set(facts, key)).or(ranked.iter().find(|key| facts.has(key)));
    for key in ranked.iter().filter(|key| Some(*key) != best) {
        if !is_set(facts, key) {
            facts.remove(key);
        }
    }
}

fn has_sized_cache(facts: &Facts) -> bool {
    facts.has(TOKENS) || facts.has(BLOCKS)
}

/// The 10 of vLLM 0.10.2, and more than any such number from 1.0 on.
fn minor_release(facts: &Facts) -> Option<u32> {
    let mut numbers = facts.text(RELEASE)?.split('.').map(|it| it.parse::<u32>().unwrap_or(0));
    Some(numbers.next()?.saturating_mul(1000).saturating_add(numbers.next()?))
}

fn vllm_defaults(facts: &mut Facts, notes: &mut Notes) {
    let minor = minor_release(facts);
    if minor.is_none() && !facts.has(BLOCK_SIZE) {
        let text = "no source names the release, so defaults are vLLM 0.35's; up to 0.32 a block had 16 tokens";
        notes.assume(text, format!("{BLOCK_SIZE}=16"));
    }
    let origin = format!("the default of vLLM {}", facts.text(RELEASE).unwrap_or("0.35"));
    let is_before = |release: u32| minor.is_some_and(|minor| minor < release);
    let sizes_itself = !has_sized_cache(facts) && !facts.has(CACHE_GIB);
    let old_defaults = [
        (is_before(33), BLOCK_SIZE, json!(16)),
        (is_before(14), "engine.async_scheduling", json!(false)),
        (is_before(20), "engine.reserve_full_prompt", json!(false)),
        (is_before(20) && sizes_itself, UTILIZATION, json!(0.9)),
        ((is_before(33) || facts.has(FIXED_CACHE)) && sizes_itself, UTILIZATION, json!(0.92)),
    ];
    for (_, key, value) in old_defaults.into_iter().filter(|(applies, ..)| *applies) {
        facts.imply(key, value, &origin);
    }
}

/// Writes the default limits wherever a scenario would not come to them by itself.
fn vllm_limits(facts: &mut Facts, hardware: &Hardware, has_no_model: bool, notes: &mut Notes) {
    let by_scenario = if has_no_model { Class::Usual } else { class_of_gpu(&hardware.gpu) };
    let class = match class_of(facts).unwrap_or(class_of_gpu(&hardware.gpu)) {
        Class::Large if minor_release(facts).is_some_and(|minor| minor < 28) => Class::Usual,
        class => class,
    };
    let spreads_experts = facts.count(ENGINES) > 1.0 && facts.has("timing.expert_parallel");
    if facts.has(BATCHED_EXPERTS) && spreads_experts {
        facts.imply(BUDGET, 256, facts.origin(BATCHED_EXPERTS));
    }
    let whole = |key| facts.number(key).map(|number| number as u32);
    let given = EngineSettings {
        max_model_len: whole(CONTEXT),
        max_num_seqs: whole(SEQUENCES),
        max_num_batched_tokens: whole(BUDGET),
        enable_chunked_prefill: facts.value("engine.enable_chunked_prefill").as_bool(),
        ..EngineSettings::default()
    };
    let gpu_gib = if class == Class::Large { 180.0 } else { 80.0 };
    let usual =
        given.resolved(Defaults::Version2 { gpu_gib, has_small_batches: class == Class::Small });
    let is_doubled = facts.has(THROUGHPUT_MODE);
    for (key, limit) in [(SEQUENCES, usual.max_num_seqs), (BUDGET, usual.max_num_batched_tokens)] {
        let limit = u64::from(limit.unwrap_or(1));
        if hardware.is_assumed && class_of(facts).is_none() && !facts.has(key) {
            notes.assume(format!("{key} is vLLM's default for that GPU"), format!("{GPU}=NAME"));
        }
        if is_doubled {
            facts.imply(
                key,
                2 * limit,
                format!("{}, twice the GPU's default", facts.origin(THROUGHPUT_MODE)),
            );
        } else if class != by_scenario || class_of(facts).is_some() {
            facts.imply(key, limit, "vLLM's default for such a GPU");
        }
    }
    for (lower, key) in [(SCHEDULED_TOKENS, BUDGET), (ACTIVE_SEQUENCES, SEQUENCES)] {
        let is_set = facts.0.get(key).is_some_and(|it| it.trust == Trust::Set);
        facts.remove(lower).filter(|_| !is_set).map(|fact| facts.0.insert(key.into(), fact));
    }
}

fn name_hardware(facts: &mut Facts, hardware: &Hardware, notes: &mut Notes) {
    let real = facts.0.get(MODEL).or(facts.0.get(SERVED_NAME)).cloned();
    let ours = hardware.model.as_str().unwrap_or_default();
    let origin = match real {
        Some(real) if real.trust == Trust::Set => None,
        Some(real) if hardware.is_stand_in => {
            let name = model::name_of(real.value.as_str().unwrap_or_default());
            let sizes = if has_sized_cache(facts) { "" } else { ", and sizes the cache" };
            notes.assume(
                format!("{name} is not built in, so {ours} stands in for it{sizes}"),
                format!("{MODEL}=config.json"),
            );
            Some(format!("stands in for {name} ({})", real.origin))
        }
        None if hardware.is_stand_in => {
            notes.assume(
                format!("no source names the model, so it is {ours}"),
                format!("{MODEL}=NAME"),
            );
            Some("assumed".into())
        }
        _ if ours.ends_with(".json") => Some("the model's config.json".into()),
        real => real.map(|real| real.origin),
    };
    origin
        .into_iter()
        .for_each(|origin| facts.set(MODEL, hardware.model.clone(), origin, Trust::Command));
    if hardware.is_assumed {
        let why = match facts.text(GPU_LABEL) {
            Some(label) => format!("{label} is not built in"),
            None => "no source names the GPU".into(),
        };
        let name = hardware.gpu.as_str().unwrap_or_default();
        notes.assume(format!("{why}, so it is {name}"), format!("{GPU}=NAME"));
    }
    let origin = if hardware.is_assumed { "assumed".into() } else { facts.origin(GPU_LABEL) };
    facts.imply(GPU, hardware.gpu.clone(), origin);
}

/// Only a roofline has a use for the model and the GPU.
fn forget_hardware(facts: &mut Facts, notes: &mut Notes) {
    let is_roofline = |key: &str| key.starts_with("timing.") && key != "timing.tensor_parallel";
    facts.0.retain(|key, fact| fact.trust == Trust::Set || !is_roofline(key));
    if !has_sized_cache(facts) {
        notes.assume("with no model, the cache has its default size", format!("{TOKENS}=N"));
    }
}

/// What takes the model's shape, the block size or the limits, as `group` has resolved them.
pub fn complete(facts: &mut Facts, hardware: &Hardware, group: &Group, notes: &mut Notes) {
    let (is_vllm, config) = (facts.engine() == EngineKind::Vllm, &group.config);
    let block_size = f64::from(config.block_size);
    let logged =
        facts.0.get(TOKENS).filter(|it| it.trust != Trust::Set).and_then(|it| it.value.as_f64());
    if let Some(tokens) = logged.filter(|_| is_vllm && group.engine.kv_cache_groups.is_none()) {
        let origin = format!("{}, less the reserved block", facts.origin(TOKENS));
        facts.remove(TOKENS);
        facts.imply(BLOCKS, ((tokens / block_size).floor() - 1.0).max(1.0), origin);
    }
    if facts.count(ENGINES) > 1.0 {
        let placed =
            group.timing.deployment().cloned().or_else(|| model::placed(hardware.model.as_str()?));
        balance(facts, placed.is_some_and(|it| it.anatomy.is_mixture()));
    }
    if let Some(limit) = facts.number(REQUEST_LIMIT) {
        let each = (limit / facts.count(ENGINES)).floor().max(1.0);
        let (running, origin) = (f64::from(config.max_num_seqs), facts.origin(REQUEST_LIMIT));
        facts.imply(
            "faults.max_queue",
            (each - running).max(1.0),
            format!("{origin}, less those that run"),
        );
        if each < running {
            facts.set(SEQUENCES, each, &origin, Trust::Command);
        }
        let text =
            format!("{origin} counts running requests too; the twin refuses by its queue alone");
        notes.add(Topic::Unmodelled, text);
    }
    let by_bytes = facts.number(HOST_BYTES).map(|bytes| {
        (HOST_BYTES, group.timing.kv_bytes_per_token().map(|each| bytes / each as f64 / block_size))
    });
    let by_ratio =
        facts.number(HOST_RATIO).map(|it| (HOST_RATIO, Some(it * f64::from(config.num_blocks))));
    match by_bytes.or(by_ratio) {
        Some((key, Some(blocks))) if config.prefix_caching => {
            facts.imply("kv_tiers.host.blocks", blocks.floor().clamp(1.0, 1e9), facts.origin(key));
        }
        Some((key, _)) => {
            let why = if config.prefix_caching {
                "its blocks cannot be counted without a model"
            } else {
                "a tier needs prefix caching"
            };
            notes.add(
                Topic::Unmodelled,
                format!("the host's KV ({}), since {why}", facts.origin(key)),
            );
        }
        None => {}
    }
    if let Some(offload) = facts.remove(OFFLOAD).filter(|_| facts.has("kv_tiers.host.blocks")) {
        facts.0.insert("kv_tiers.offload".into(), offload);
    }
}

/// How the engines behind one port share its requests.
fn balance(facts: &mut Facts, is_mixture: bool) {
    if facts.engine() == EngineKind::Sglang {
        if facts.has(DP_ATTENTION) && !is_mixture {
            facts.imply(DP_MODE, "lockstep", facts.origin(DP_ATTENTION));
        }
        facts.remove(BALANCER).map(|balancer| facts.0.insert("router.kind".into(), balancer));
    } else if !is_mixture {
        facts.imply(DP_MODE, "independent", "as a dense model's engines are");
        if facts.count(REPLICAS) == 1.0 {
            facts.imply("router.kind", "vllm_dp", "vLLM's balancer of its engines");
            let stated = facts.0.get(API_SERVERS).map(|it| (it.value.clone(), it.origin.clone()));
            let (count, origin) = stated.unwrap_or((
                facts.count(ENGINES).into(),
                "vLLM's default, one for each engine".into(),
            ));
            facts.imply("router.api_server_count", count, origin);
        }
    }
}
