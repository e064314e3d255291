//! A scenario with its defaults resolved and its impossible combinations refused.

use std::sync::Arc;

use super::capacity;
use crate::base::text::nearest;
use crate::base::time::{Nanos, from_ms};
use crate::engine::{EngineConfig, PolicyConfig};
use crate::event::Role;
use crate::kv::{Medium, StorageLimits, TierLimits};
use crate::router::{PlacementPolicy, Rules};
use crate::scenario::{
    Autoscaler, Defaults, DpMode, EngineSettings, GroupSettings, Invalid, RouterSettings, Scenario,
    Tier, TierSettings, TimedEvent, TimingSettings, given,
};
use crate::timing::{self, Timing};
use crate::workload::Workload;

const FIXED_ENGINE_KEYS: [&str; 13] = [
    "kind",
    "block_size",
    "num_gpu_blocks",
    "kv_cache_tokens",
    "max_model_len",
    "enable_prefix_caching",
    "dp_size",
    "dp_mode",
    "speculative",
    "num_speculative_tokens",
    "async_scheduling",
    "pipeline_parallel",
    "kv_cache_groups",
];

#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub scenario: Scenario,
    /// The prefill pool comes before the decode pool. Workers are numbered in this order.
    pub groups: Vec<Group>,
    pub warnings: Vec<String>,
    /// Replaces `router.kind`.
    pub policy: Option<Arc<dyn PlacementPolicy>>,
    pub(super) storage: Option<StorageLimits>,
    transfer_token_bytes: u64,
    /// What each request spends before it reaches the router.
    pub(super) request_overhead: Nanos,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub role: Role,
    pub workers: u32,
    /// With every key that applies to its kind filled in.
    pub engine: EngineSettings,
    /// With every key that applies to its kind filled in.
    pub router: RouterSettings,
    pub timing: Timing,
    pub config: Arc<EngineConfig>,
    pub autoscaler: Option<Autoscaler>,
    /// Its pool's own router settings, and the scenario's. Its role's defaults lie between.
    pub(super) router_layers: [RouterSettings; 2],
    pub tier_block_bytes: u64,
}

impl Group {
    pub fn gpus_per_worker(&self) -> u64 {
        u64::from(self.timing.gpus_per_rank()) * u64::from(self.config.stages * self.config.dp_size)
    }

    /// The size of a rank's cache, as vLLM would log it.
    pub fn logged_kv_tokens(&self) -> u64 {
        capacity::logged_tokens(&self.config)
    }

    pub(super) fn router_rules(&self) -> Rules {
        let [own, top] = &self.router_layers;
        Rules::new(&own.in_role(self.role, top), self.role)
    }
}

fn require(holds: bool, key: impl Into<String>, message: &str) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid::new(key, message)) }
}

impl Setup {
    pub fn new(scenario: &Scenario) -> Result<Self, Invalid> {
        check_topology(scenario)?;
        let (groups, warnings) = (Vec::new(), Vec::new());
        let mut setup = Self {
            scenario: scenario.clone(),
            groups,
            warnings,
            policy: None,
            storage: None,
            transfer_token_bytes: 0,
            request_overhead: from_ms(scenario.timing.request_overhead_ms.unwrap_or(0.0)),
        };
        for (key, settings) in scenario.cluster.parts() {
            setup.add_group(&key, settings)?;
        }
        check_one_model(scenario)?;
        let block_size = setup.groups[0].config.block_size;
        setup.storage = scenario.kv_tiers.as_ref().map(|tiers| storage_limits(tiers, block_size));
        let timing = &setup.groups[0].timing;
        setup.transfer_token_bytes = match &scenario.cluster.kv_transfer {
            Some(link) => token_bytes(link.bytes_per_token, timing, &mut setup.warnings),
            None => timing.kv_bytes_per_token().unwrap_or(0),
        };
        // Until a cluster can have grown, a worker's id can be checked before the run.
        let autoscales = setup.groups.iter().any(|group| group.autoscaler.is_some());
        let scalings = scenario.events.iter().filter(|event| event.scale_to.is_some());
        let first_scaling = scalings.map(|event| event.at).min();
        let workers = setup.groups.iter().map(|group| group.workers).sum();
        for (index, event) in scenario.events.iter().enumerate() {
            let grows = autoscales || first_scaling.is_some_and(|at| at <= event.at);
            let checked = setup.check_event(event);
            let checked = if grows { checked } else { checked.and(event.check_workers(workers)) };
            checked.map_err(|e| Invalid::new(format!("events.{index}.{}", e.key), e.message))?;
        }
        Ok(setup)
    }

    /// The size of a handoff. A stated `bytes_per_token` stands for all of it.
    pub(super) fn transfer_bytes(&self, tokens: u32) -> u64 {
        let stated = self.scenario.cluster.kv_transfer.as_ref().and_then(|it| it.bytes_per_token);
        let placed = self.groups[0].timing.deployment().filter(|_| stated.is_none());
        let bounded = placed.map_or(0, |placed| placed.bounded_kv_bytes(tokens) as u64);
        self.transfer_token_bytes.saturating_mul(tokens.into()).saturating_add(bounded)
    }

    /// How far the timing of each group has been checked, on traffic like this.
    pub fn trust(&self, workload: &Workload) -> String {
        let longest = workload.requests.iter().map(|request| request.input_length).max();
        let of_group = |((_, part), group): ((String, GroupSettings), &Group)| {
            let settings = part.timing.as_ref().unwrap_or(&self.scenario.timing);
            timing::trust(settings, &group.timing, longest.unwrap_or(0))
        };
        let parts = self.scenario.cluster.parts().into_iter();
        let mut sentences: Vec<String> = parts.zip(&self.groups).map(of_group).collect();
        sentences.dedup();
        sentences.join(" ")
    }

    fn add_group(&mut self, key: &str, settings: GroupSettings) -> Result<(), Invalid> {
        let scenario = &self.scenario;
        let role = Role::of_part(key);
        let name = match role {
            Role::Aggregated => settings.name.clone().unwrap_or(format!("g{}", self.groups.len())),
            _ => key.trim_start_matches("cluster.").into(),
        };
        let is_pool = role != Role::Aggregated;
        require(
            !is_pool || settings.name.is_none(),
            format!("{key}.name"),
            "a pool is named by its key",
        )?;
        let message = "groups share the top-level router; only prefill and decode have their own";
        require(is_pool || settings.router.is_none(), format!("{key}.router"), message)?;
        let unique = self.groups.iter().all(|other| other.name != name);
        require(unique, format!("{key}.name"), "another group has this name")?;
        let overhead = settings.timing.as_ref().and_then(|timing| timing.request_overhead_ms);
        require(
            overhead.is_none(),
            format!("{key}.timing.request_overhead_ms"),
            "this passes before a worker is chosen; give it in the top-level timing",
        )?;

        let own = settings.engine != EngineSettings::default();
        let engine_key = if own { format!("{key}.engine") } else { "engine".into() };
        let mut engine = settings.engine.or(&scenario.engine);
        if settings.engine.num_gpu_blocks.is_some() || settings.engine.kv_cache_tokens.is_some() {
            engine.num_gpu_blocks = settings.engine.num_gpu_blocks;
            engine.kv_cache_tokens = settings.engine.kv_cache_tokens;
        }
        if settings.engine.speculative.is_some() {
            engine.num_speculative_tokens = settings.engine.num_speculative_tokens;
        }
        let timing_settings = settings.timing.as_ref().unwrap_or(&scenario.timing);
        let defaults = defaults(scenario.version(), timing_settings);
        let mut sized = engine.clone();
        let model = timing::deployment(timing_settings).ok().flatten();
        let replicas = capacity::place_ranks(&mut sized, defaults, model.as_ref());
        let has_experts = model.is_some_and(|placed| placed.anatomy.is_mixture());
        require(
            has_experts || sized.dp_mode != Some(DpMode::SharedExperts),
            format!("{engine_key}.dp_mode"),
            "the timing has no model with experts to share; use lockstep or independent",
        )?;
        let mut warnings = Vec::new();
        let timing = Timing::new(timing_settings, capacity::server(&sized, defaults), |placed| {
            warnings.extend(placed.iter().flat_map(|it| timing::warnings(timing_settings, it)));
            capacity::size_cache(&mut sized, defaults, placed, &mut warnings)
        });
        warnings.retain(|new| !self.warnings.contains(new));
        self.warnings.extend(warnings);
        let timing_key =
            if settings.timing.is_some() { format!("{key}.timing") } else { "timing".into() };
        let timing =
            timing.map_err(|e| Invalid::new(format!("{timing_key}.{}", e.key), e.message))?;
        let resolved = sized.resolved(defaults);
        let config = EngineConfig::new(&resolved);
        self.check_engine(&engine_key, &engine, &config)?;

        let token_bytes = (self.scenario.kv_tiers.as_ref())
            .map_or(0, |tiers| token_bytes(tiers.bytes_per_token, &timing, &mut self.warnings));
        let mut group = Group {
            name,
            role,
            workers: settings.workers.unwrap_or(1) * replicas,
            engine: resolved,
            router: RouterSettings::default(),
            timing,
            tier_block_bytes: token_bytes * u64::from(config.block_size),
            config: Arc::new(config),
            autoscaler: settings.autoscaler,
            router_layers: [settings.router.unwrap_or_default(), self.scenario.router.clone()],
        };
        group.router = group.router_rules().settings();
        self.groups.push(group);
        Ok(())
    }

    fn check_engine(
        &self,
        key: &str,
        given: &EngineSettings,
        config: &EngineConfig,
    ) -> Result<(), Invalid> {
        let at = |name: &str| format!("{key}.{name}");
        let once = given.num_gpu_blocks.is_none() || given.kv_cache_tokens.is_none();
        require(once, at("kv_cache_tokens"), "give this or num_gpu_blocks, not both")?;
        require(config.num_blocks > 0, at("block_size"), "the cache is smaller than one block")?;
        check_chunk(&at("chunked_prefill_size"), config)?;
        if let Some(first) =
            self.groups.first().filter(|g| g.config.block_size != config.block_size)
        {
            let (name, size) = (&first.name, first.config.block_size);
            let message = format!("all workers need one block size, and {name} has {size}");
            return Err(Invalid::new(at("block_size"), message));
        }
        if self.scenario.kv_tiers.is_some() {
            require(config.prefix_caching, "kv_tiers", "tiers need enable_prefix_caching")?;
        }
        Ok(())
    }

    /// Keys are relative to the event.
    pub(super) fn check_event(&self, event: &TimedEvent) -> Result<(), Invalid> {
        let names = || self.groups.iter().map(|group| group.name.as_str());
        if let Some(name) =
            event.group.as_deref().filter(|name| names().all(|other| other != *name))
        {
            let hint =
                nearest(name, names()).map_or(names().collect::<Vec<_>>().join(", "), Into::into);
            return Err(Invalid::new("group", format!("there is no group {name:?}; try {hint}")));
        }
        let closed_loop = self.scenario.workload.concurrency.is_some();
        let message = "only a closed loop has one; set workload.concurrency, or change speedup";
        require(closed_loop || event.concurrency.is_none(), "concurrency", message)?;
        let message = "a closed loop ignores arrival times; change concurrency";
        require(!closed_loop || event.speedup.is_none(), "speedup", message)?;
        let fixed = "this cannot change during a run";
        let classes = event.router.as_ref().and_then(|router| router.queue_classes.as_ref());
        require(classes.is_none(), "router.queue_classes", fixed)?;
        let session_key = event.router.as_ref().and_then(|router| router.session_key.as_ref());
        require(session_key.is_none(), "router.session_key", fixed)?;
        let Some(edit) = &event.engine else { return Ok(()) };
        if let Some(key) = given(edit).iter().find(|key| FIXED_ENGINE_KEYS.contains(&key.as_str()))
        {
            return Err(Invalid::new(format!("engine.{key}"), fixed));
        }
        let edited = |group: &Group| {
            EngineConfig::new(&edit.or(&group.engine).resolved(Defaults::default()))
        };
        self.groups
            .iter()
            .try_for_each(|group| check_chunk("engine.chunked_prefill_size", &edited(group)))
    }
}

/// Version 2 has the real engines' defaults for the GPU, or for an H100 if the timing has none.
fn defaults(version: u32, timing: &TimingSettings) -> Defaults {
    if version == 1 {
        return Defaults::Version1;
    }
    let placed = timing::deployment(timing).ok().flatten();
    let (name, gpu_gib) = placed.map_or(("h100", 80.0), |it| (it.gpu_name, it.gpu.memory_gib));
    let has_small_batches = ["a100", "gb10"].iter().any(|kind| name.starts_with(kind));
    Defaults::Version2 { gpu_gib, has_small_batches }
}

fn check_topology(scenario: &Scenario) -> Result<(), Invalid> {
    let cluster = &scenario.cluster;
    let (prefill, decode) = (cluster.prefill.is_some(), cluster.decode.is_some());
    require(decode || !prefill, "cluster.prefill", "a prefill pool needs a decode pool")?;
    require(prefill || !decode, "cluster.decode", "a decode pool needs a prefill pool")?;
    require(
        !prefill || cluster.groups.is_empty(),
        "cluster.groups",
        "give groups, or prefill and decode, not both",
    )?;
    require(
        prefill || cluster.kv_transfer.is_none(),
        "cluster.kv_transfer",
        "this needs prefill and decode pools",
    )?;
    let in_parts = prefill || !cluster.groups.is_empty();
    let message = "give this inside each group or pool";
    require(!in_parts || cluster.workers.is_none(), "cluster.workers", message)?;
    require(!in_parts || cluster.autoscaler.is_none(), "cluster.autoscaler", message)
}

/// KV that one model computed means nothing to another.
fn check_one_model(scenario: &Scenario) -> Result<(), Invalid> {
    let tiers = scenario.kv_tiers.as_ref();
    let shares_kv = scenario.cluster.prefill.is_some()
        || tiers.is_some_and(|tiers| tiers.disk.is_some() || tiers.object_store.is_some());
    if !shares_kv {
        return Ok(());
    }
    let parts = scenario.cluster.parts();
    let mut models = parts.iter().filter_map(|(key, group)| {
        let placed =
            timing::deployment(group.timing.as_ref().unwrap_or(&scenario.timing)).ok()??;
        Some((
            key,
            group.timing.is_some(),
            (placed.model.all_layers(), placed.all_kv_bytes_per_token()),
        ))
    });
    let Some((first, _, model)) = models.next() else { return Ok(()) };
    let Some((other, has_own, _)) = models.find(|other| other.2 != model) else { return Ok(()) };
    let (blamed, peer) = if has_own { (other, first) } else { (first, other) };
    let message = format!("it shares KV with {peer}, so needs the same model and kv_cache_dtype");
    Err(Invalid::new(format!("{blamed}.timing"), message))
}

fn check_chunk(key: &str, config: &EngineConfig) -> Result<(), Invalid> {
    let PolicyConfig::Sglang(sglang) = config.policy else { return Ok(()) };
    let chunk = sglang.chunked_prefill_size;
    let message = format!("must be a multiple of the block size, {}, or -1", config.block_size);
    require(chunk.is_none_or(|chunk| chunk > 0 && chunk % config.block_size == 0), key, &message)
}

/// The size of one token's KV. Without a model it is that of the default one, with a warning.
fn token_bytes(given: Option<u64>, timing: &Timing, warnings: &mut Vec<String>) -> u64 {
    given.or(timing.kv_bytes_per_token()).unwrap_or_else(|| {
        let warning = "this timing has no model, so bytes_per_token is Llama 3.1 8B's: 131072";
        if warnings.iter().all(|other| other != warning) {
            warnings.push(warning.into());
        }
        131_072
    })
}

fn storage_limits(tiers: &TierSettings, block_size: u32) -> StorageLimits {
    let limits = |tier: &Tier, default_speed| TierLimits {
        blocks: tier.blocks.unwrap_or(u32::MAX),
        gigabytes_per_second: tier.gigabytes_per_second.unwrap_or(default_speed),
    };
    let disk = tiers.disk.iter().map(|disk| (Medium::Disk, limits(disk, 7.0)));
    let store = tiers.object_store.iter().map(|store| (Medium::ObjectStore, limits(store, 4.0)));
    StorageLimits {
        policy: tiers.offload,
        block_size,
        evict_ahead_blocks: tiers.evict_ahead_tokens.unwrap_or(2048) / block_size,
        host: limits(&tiers.host, 32.0),
        shared: disk.chain(store).collect(),
    }
}
