//! The arguments that start one worker of a group.

use serde_json::{Value, json};

use super::table::{DP_ATTENTION_CONSERVATIVENESS, Form, GIB, KEYS, Row};
use crate::base::text::sanitize;
use crate::cluster::{Group, Setup};
use crate::scenario::{
    Choice, Defaults, DpMode, EngineKind, EngineSettings, GroupSettings, PreemptionMode, Role,
    TimingSettings,
};
use crate::timing::{self, Deployment, MODELS, Server};

/// Stands where the user must fill in a name.
const SOME_MODEL: &str = "MODEL";
const SOME_DRAFTER: &str = "DRAFT_MODEL";

pub struct Argument {
    /// The scenario key that it stands for.
    pub key: &'static str,
    pub flag: String,
    pub value: Option<String>,
    pub need: Need,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Needed,
    /// The engine does this anyway.
    Default,
    /// The setting is had by leaving this flag out.
    Absent,
}

impl std::fmt::Display for Argument {
    /// Quoted for a shell.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let value = self.value.as_deref().map(sanitize);
        f.write_str(&shell_words::join([Some(&*self.flag), value.as_deref()].into_iter().flatten()))
    }
}

pub struct Worker<'a> {
    pub engine: EngineKind,
    pub group: &'a Group,
    /// The schedulers behind its one port.
    pub ranks: u32,
    pub arguments: Vec<Argument>,
    /// What its arguments cannot say.
    pub notes: Vec<String>,
    setup: &'a Setup,
    timing: &'a TimingSettings,
    /// The settings that the table is read against, and those of an engine given no flags.
    wanted: Value,
    usual: Value,
}

impl<'a> Worker<'a> {
    /// None for an engine that has no flags in the table.
    pub fn new(setup: &'a Setup, group: &'a Group, part: &'a GroupSettings) -> Option<Self> {
        let engine = Some(group.config.kind)
            .filter(|kind| matches!(kind, EngineKind::Vllm | EngineKind::Sglang))?;
        let (scenario, given) = (&setup.scenario, part.engine.or(&setup.scenario.engine));
        let timing = part.timing.as_ref().unwrap_or(&scenario.timing);
        let bare = EngineSettings {
            kind: Some(engine),
            pipeline_parallel: group.engine.pipeline_parallel,
            ..Default::default()
        };
        let mut usual = json!({
            "engine": bare.resolved(Defaults::Version2 { gpu_gib: 80.0, has_small_batches: false }),
            "timing": {"tensor_parallel": 1, "expert_parallel": false, "kv_cache_dtype": "bf16"},
            "kv_tiers": {"offload": "write_through"},
        });
        usual["engine"]["pipeline_parallel"] = 1.into();
        // These defaults change with the GPU and the release, so they are always written.
        for limit in ["max_num_seqs", "max_num_batched_tokens", "chunked_prefill_size"] {
            usual["engine"][limit] = Value::Null;
        }
        let wanted = json!({
            "engine": group.engine,
            "timing": timing,
            "kv_tiers": scenario.kv_tiers,
            "faults": scenario.faults,
        });
        let is_balanced_by_vllm = engine == EngineKind::Vllm
            && group.config.dp_size == 1
            && json!(group.router.kind) == "vllm_dp";
        // vLLM runs a mixture's ranks in lockstep, so independent ones are servers of their own.
        let stands_alone = engine == EngineKind::Vllm
            && group.config.dp_size == 1
            && group.timing.deployment().is_some_and(|placed| placed.anatomy.is_mixture());
        let ranks = match (stands_alone, given.dp_size) {
            (true, _) => 1,
            (_, Some(ranks @ 2..)) => ranks,
            _ if is_balanced_by_vllm => group.workers,
            _ => 1,
        };
        let (arguments, notes) = Default::default();
        let mut worker =
            Self { engine, group, ranks, arguments, notes, setup, timing, wanted, usual };
        worker.settle(&given);
        Some(worker)
    }

    pub fn gpus(&self) -> u64 {
        self.group.gpus_per_worker() / u64::from(self.group.config.dp_size) * u64::from(self.ranks)
    }

    /// How many such servers make up the group.
    pub fn copies(&self) -> u32 {
        self.group.workers * self.group.config.dp_size / self.ranks
    }

    fn settle(&mut self, given: &EngineSettings) {
        self.wanted["engine"]["dp_size"] = self.ranks.into();
        self.name_model();
        self.size_cache(given);
        if self.shares_attention() {
            self.count_over_all_ranks();
        }
        KEYS.iter().for_each(|row| self.write(row));
        match self.engine {
            EngineKind::Sglang => self.sglang_rules(),
            _ => self.vllm_rules(),
        }
        self.note_the_rest();
    }

    fn deployment(&self) -> Option<&'a Deployment> {
        self.group.timing.deployment()
    }

    /// Its precision needs a flag only if the checkpoint has another.
    fn name_model(&mut self) {
        let hub_id = |placed: &Deployment| MODELS.find(placed.model_name)?.hub_id.clone();
        let name = match &self.timing.model {
            Some(Choice::Named(name)) if name.contains('/') && !name.starts_with('-') => {
                Some(name.clone())
            }
            Some(Choice::File(path)) => path
                .parent()
                .map(|folder| std::path::Path::new(".").join(folder).display().to_string()),
            _ => self.deployment().and_then(hub_id),
        };
        if name.is_none() {
            self.notes.push(format!("Put your model's name in place of {SOME_MODEL}."));
        }
        let name = name.unwrap_or(SOME_MODEL.into());
        self.wanted["timing"]["model"] = name.as_str().into();
        let Some(placed) = self.deployment() else { return };
        let mut checkpoint = TimingSettings { precision: None, ..self.timing.clone() };
        if MODELS.find(placed.model_name).is_some() {
            checkpoint.model = Some(Choice::Named(name));
        }
        let server = Server { real_defaults: true, ..Server::default() };
        let published = timing::deployment_on(&checkpoint, server).ok().flatten();
        let published = json!(published.map(|it| it.precision));
        let precision = json!(placed.precision);
        if precision != published && (published != "bf16" || precision != "fp8") {
            let name = placed.precision.name();
            self.notes.push(format!("Name a checkpoint in {name} in place of this model."));
        }
        (self.wanted["timing"]["precision"], self.usual["timing"]["precision"]) =
            (precision, published);
        if !placed.server.real_defaults {
            self.wanted["timing"]["gpu_memory_utilization"] = placed.memory_utilization().into();
        }
    }

    /// Only a size that the scenario states is written: the engine finds the others itself.
    fn size_cache(&mut self, given: &EngineSettings) {
        let config = &self.group.config;
        let is_stated = given.num_gpu_blocks.is_some()
            || given.kv_cache_tokens.is_some()
            || self.engine == EngineKind::Sglang && self.timing.kv_cache_memory_gib.is_some();
        let tokens = u64::from(config.num_blocks) * u64::from(config.block_size);
        self.wanted["engine"]["num_gpu_blocks"] = is_stated.then_some(config.num_blocks).into();
        self.wanted["engine"]["kv_cache_tokens"] = is_stated.then_some(tokens).into();
        if given.block_size.is_none() {
            self.usual["engine"]["block_size"] = config.block_size.into();
        }
    }

    /// SGLang's DP attention.
    fn shares_attention(&self) -> bool {
        self.engine == EngineKind::Sglang
            && self.group.engine.dp_mode == Some(DpMode::SharedExperts)
    }

    /// Under DP attention, SGLang divides its flags among the ranks.
    fn count_over_all_ranks(&mut self) {
        let ranks = self.ranks;
        self.wanted["timing"]["tensor_parallel"] =
            (self.group.timing.gpus_per_rank() * ranks).into();
        let engine = &mut self.wanted["engine"];
        engine["dp_size"] = Value::Null;
        for key in ["max_num_seqs", "chunked_prefill_size"] {
            if let Some(each) = engine[key].as_u64() {
                engine[key] = (each * u64::from(ranks)).into();
            }
        }
        let each = engine["schedule_conservativeness"].as_f64().unwrap_or(1.0);
        engine["schedule_conservativeness"] =
            ((each / DP_ATTENTION_CONSERVATIVENESS * 1e4).round() / 1e4).into();
    }

    fn write(&mut self, row: &Row) {
        let at = format!("/{}", row.key.replace('.', "/"));
        let wanted = self.wanted.pointer(&at).filter(|value| !value.is_null());
        let (Some(flag), Some(wanted)) = (row.flag(self.engine), wanted) else { return };
        let is_usual = self.usual.pointer(&at) == Some(wanted);
        let mut need = if is_usual { Need::Default } else { Need::Needed };
        let mut flag = flag.to_owned();
        let number = wanted.as_f64().unwrap_or_default();
        let value = match row.form {
            Form::Text => wanted.as_str().map(String::from),
            Form::Number => Some(number.to_string()),
            Form::OneMore => Some((number + 1.0).to_string()),
            Form::Bytes => Some((number * GIB).round().to_string()),
            Form::Words(words) => match words.iter().find(|(_, word)| wanted == word) {
                Some((word, _)) => Some((*word).into()),
                None => return,
            },
            Form::Switch => {
                match (*wanted == !flag.starts_with("--disable-"), self.engine) {
                    (true, _) => {}
                    (false, EngineKind::Sglang) => need = Need::Absent,
                    (false, _) => flag.replace_range(..2, "--no-"),
                }
                None
            }
        };
        self.arguments.push(Argument { key: row.key, flag, value, need });
    }

    fn add(&mut self, key: &'static str, flag: &str, value: impl ToString) {
        let value = Some(value.to_string()).filter(|value| !value.is_empty());
        self.arguments.push(Argument { key, flag: flag.into(), value, need: Need::Needed });
    }

    /// Whether drafts come from a model, and not from n-grams. None without speculation.
    fn has_drafter(&mut self) -> Option<bool> {
        self.group.engine.speculative.as_ref()?;
        let has_drafter = self.timing.draft_layers != Some(0.0);
        if has_drafter {
            self.notes.push(format!("Put your drafter's name in place of {SOME_DRAFTER}."));
        }
        Some(has_drafter)
    }

    fn host_blocks(&self) -> Option<f64> {
        self.setup.scenario.kv_tiers.as_ref()?.host.blocks.map(f64::from)
    }

    fn vllm_rules(&mut self) {
        let config = &self.group.config;
        if config.max_model_len.is_none() {
            // vLLM refuses to start if the cache cannot hold the model's whole context.
            self.add("engine.max_model_len", "--max-model-len", "auto");
        }
        if let Some(has_drafter) = self.has_drafter() {
            let method = if has_drafter { "eagle3" } else { "ngram" };
            self.add("engine.speculative", "--speculative-config.method", method);
            if has_drafter {
                self.add("engine.speculative", "--speculative-config.model", SOME_DRAFTER);
            }
        }
        if let Some(blocks) = self.host_blocks() {
            let gib = blocks * self.group.tier_block_bytes as f64 / GIB;
            self.add("kv_tiers.host.blocks", "--kv-offloading-size", (gib * 100.0).ceil() / 100.0);
        }
        if let Some(waiting) = self.setup.scenario.faults.max_queue {
            // vLLM's limit is for the whole server, and counts running requests too.
            let each = u64::from(waiting) + u64::from(config.max_num_seqs);
            self.add("faults.max_queue", "--max-num-queued-reqs", each * u64::from(self.ranks));
        }
        let role = match self.group.role {
            Role::Aggregated => return,
            Role::Prefill => "kv_producer",
            Role::Decode => "kv_consumer",
        };
        let connector = json!({"kv_connector": "NixlConnector", "kv_role": role});
        self.add("cluster.kv_transfer.role", "--kv-transfer-config", connector);
    }

    fn sglang_rules(&mut self) {
        if self.shares_attention() {
            self.add("engine.dp_size", "--attn-dp-size", self.ranks);
        }
        if let Some(placed) = self.deployment().filter(|placed| placed.expert_parallel) {
            self.add("timing.expert_parallel", "--ep-size", placed.expert_gpus());
        }
        if let Some(has_drafter) = self.has_drafter() {
            let key = "engine.speculative";
            self.add(key, "--speculative-algorithm", if has_drafter { "EAGLE3" } else { "NGRAM" });
            if has_drafter {
                self.add(key, "--speculative-draft-model-path", SOME_DRAFTER);
                self.add(key, "--speculative-num-steps", self.group.config.draft_tokens());
                self.add(key, "--speculative-eagle-topk", 1);
            }
        }
        if let Some(blocks) = self.host_blocks() {
            let ratio = blocks / f64::from(self.group.config.num_blocks);
            self.add("kv_tiers.host.blocks", "--enable-hierarchical-cache", "");
            self.add("kv_tiers.host.blocks", "--hicache-ratio", (ratio * 100.0).ceil() / 100.0);
        }
        if self.group.role != Role::Aggregated {
            self.add("cluster.kv_transfer.role", "--disaggregation-mode", &self.group.name);
        }
    }

    fn note_the_rest(&mut self) {
        let per_node = u64::from(self.deployment().map_or(8, Deployment::gpus_per_node));
        if self.gpus() > per_node {
            let nodes = self.gpus().div_ceil(per_node);
            self.notes.push(format!(
                "A server spans {nodes} nodes: run its command on each, with --nnodes {nodes}, its \
                 --node-rank and the first node's address."
            ));
        }
        let (engine, tiers) = (&self.group.engine, self.setup.scenario.kv_tiers.as_ref());
        let flagless = [
            ("engine.preemption_mode", engine.preemption_mode == Some(PreemptionMode::Fifo)),
            ("engine.clip_max_new_tokens", engine.clip_max_new_tokens.is_some_and(|it| it != 4096)),
            ("`dp_mode: lockstep`", engine.dp_mode == Some(DpMode::Lockstep)),
            ("kv_tiers.disk", tiers.is_some_and(|tiers| tiers.disk.is_some())),
            ("kv_tiers.object_store", tiers.is_some_and(|tiers| tiers.object_store.is_some())),
        ];
        let flagless = flagless.into_iter().filter(|(_, is_set)| *is_set);
        self.notes.extend(flagless.map(|(key, _)| format!("No flag here stands for {key}.")));
    }
}
