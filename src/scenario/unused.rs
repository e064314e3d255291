//! Keys that are given, but that other settings leave without effect.
//!
//! These are warnings, not errors, so that `--set router.kind=random` and sweeps over kinds work
//! on any scenario.

use serde::Serialize;

use super::*;

/// Keys that work only where `holds`; `needs` says so in words.
struct Rule<T> {
    keys: &'static [&'static str],
    needs: &'static str,
    holds: fn(&T, &Scenario) -> bool,
}

fn is(engine: &EngineSettings, kind: EngineKind) -> bool {
    engine.kind.unwrap_or_default() == kind
}

const ENGINE_RULES: &[Rule<EngineSettings>] = &[
    Rule {
        keys: &[
            "max_num_batched_tokens",
            "enable_chunked_prefill",
            "long_prefill_token_threshold",
            "scheduling_policy",
            "pp_microbatch_min_tokens",
        ],
        needs: "`kind: vllm` or `kind: trtllm`",
        holds: |engine, _| is(engine, EngineKind::Vllm) || is(engine, EngineKind::Trtllm),
    },
    Rule {
        keys: &["pp_microbatch_min_tokens"],
        needs: "chunked prefill and `pipeline_parallel` above 1",
        holds: |engine, _| {
            engine.pipeline_parallel > Some(1) && engine.enable_chunked_prefill != Some(false)
        },
    },
    Rule {
        keys: &["batch_wait_timeout_iters"],
        needs: "`kind: trtllm`",
        holds: |engine, _| is(engine, EngineKind::Trtllm),
    },
    Rule {
        keys: &["dp_mode"],
        needs: "`dp_size` above 1",
        holds: |engine, _| engine.dp_size > Some(1),
    },
    Rule {
        keys: &["kv_cache_groups"],
        needs: "a `kind` other than `static`",
        holds: |engine, _| !is(engine, EngineKind::Static),
    },
    Rule {
        keys: &["async_scheduling"],
        needs: "`pipeline_parallel: 1`, since SGLang turns overlap off in a pipeline",
        holds: |engine, _| {
            !is(engine, EngineKind::Sglang)
                || engine.pipeline_parallel <= Some(1)
                || engine.async_scheduling != Some(true)
        },
    },
    Rule {
        keys: &["long_prefill_token_threshold"],
        needs: "chunked prefill",
        holds: |engine, _| {
            engine.enable_chunked_prefill != Some(false)
                || engine.long_prefill_token_threshold == Some(0)
        },
    },
    Rule {
        keys: &["reserve_full_prompt", "preemption_mode"],
        needs: "`kind: vllm`",
        holds: |engine, _| is(engine, EngineKind::Vllm),
    },
    Rule {
        keys: &["preemption_mode"],
        needs: "`scheduling_policy: fcfs`",
        holds: |engine, _| engine.scheduling_policy != Some(SchedulingPolicy::Priority),
    },
    Rule {
        keys: &[
            "schedule_policy",
            "chunked_prefill_size",
            "max_prefill_tokens",
            "clip_max_new_tokens",
            "schedule_conservativeness",
            "scheduler_recv_interval",
            "ignore_eos",
            "enable_mixed_chunk",
        ],
        needs: "`kind: sglang`",
        holds: |engine, _| is(engine, EngineKind::Sglang),
    },
    Rule {
        keys: &["schedule_conservativeness"],
        needs: "`ignore_eos: false`",
        holds: |engine, _| engine.ignore_eos != Some(true),
    },
    Rule {
        keys: &["enable_mixed_chunk"],
        needs: "chunking, which `chunked_prefill_size: -1` turns off",
        holds: |engine, _| {
            engine.chunked_prefill_size != Some(-1) || engine.enable_mixed_chunk != Some(true)
        },
    },
];

const ROUTER_RULES: &[Rule<RouterSettings>] = &[
    Rule {
        keys: &[
            "overlap_score_credit",
            "overlap_score_credit_decay",
            "prefill_load_scale",
            "decode_active_request_weight",
            "host_cache_hit_weight",
            "disk_cache_hit_weight",
            "temperature",
            "track_active_blocks",
            "assume_kv_reuse",
            "ttl_secs",
            "predicted_ttl_secs",
            "conditional_disagg",
        ],
        needs: "`kind: kv`",
        holds: |router, _| router.kind == Some(RouterKind::Kv),
    },
    Rule {
        keys: &["use_kv_events", "kv_event_delay"],
        needs: "`kind: kv` or `kind: llm_d`",
        holds: |router, _| matches!(router.kind, Some(RouterKind::Kv | RouterKind::LlmD)),
    },
    Rule {
        keys: &[
            "kv_event_delay",
            "predicted_ttl_secs",
            "host_cache_hit_weight",
            "disk_cache_hit_weight",
        ],
        needs: "`use_kv_events: true`",
        holds: |router, _| router.use_kv_events.unwrap_or(router.kind != Some(RouterKind::LlmD)),
    },
    Rule {
        keys: &["ttl_secs"],
        needs: "`use_kv_events: false`",
        holds: |router, _| router.use_kv_events == Some(false),
    },
    Rule {
        keys: &["conditional_disagg"],
        needs: "a decode pool, in whose `router` or the top-level one it stands",
        holds: |_, scenario| {
            let Some(pool) = &scenario.cluster.decode else { return false };
            let edits = scenario.events.iter().filter_map(|event| event.router.as_ref());
            edits
                .chain(&pool.router)
                .chain([&scenario.router])
                .any(|it| it.conditional_disagg.is_some())
        },
    },
    Rule {
        keys: &[
            "conditional_disagg_eff_isl_threshold",
            "conditional_disagg_eff_isl_ratio_threshold",
        ],
        needs: "`conditional_disagg: true`",
        holds: |router, _| router.conditional_disagg == Some(true),
    },
    Rule {
        keys: &[
            "cache_threshold",
            "balance_abs_threshold",
            "balance_rel_threshold",
            "eviction_interval_secs",
            "max_tree_size",
        ],
        needs: "`kind: cache_aware`",
        holds: |router, _| router.kind == Some(RouterKind::CacheAware),
    },
    Rule {
        keys: &["worker_startup_check_interval"],
        needs: "`kind: power_of_two`",
        holds: |router, _| router.kind == Some(RouterKind::PowerOfTwo),
    },
    Rule {
        keys: &[
            "queue_weight",
            "kv_utilization_weight",
            "prefix_weight",
            "refresh_metrics_interval",
            "queue_depth_threshold",
            "kv_cache_util_threshold",
            "metrics_staleness_threshold",
        ],
        needs: "`kind: llm_d`",
        holds: |router, _| router.kind == Some(RouterKind::LlmD),
    },
    Rule {
        keys: &["session_key", "request_stats_window"],
        needs: "`kind: session`",
        holds: |router, _| router.kind == Some(RouterKind::Session),
    },
    Rule {
        keys: &["api_server_count"],
        needs: "`kind: vllm_dp`",
        holds: |router, _| router.kind == Some(RouterKind::VllmDp),
    },
    Rule {
        keys: &[
            "overlap_score_credit",
            "overlap_score_credit_decay",
            "host_cache_hit_weight",
            "disk_cache_hit_weight",
        ],
        needs: "`track_prefill_tokens: true`",
        holds: |router, _| {
            router.track_prefill_tokens != Some(false) || router.conditional_disagg == Some(true)
        },
    },
    Rule {
        keys: &["prefill_load_scale", "queue_threshold"],
        needs: "`track_prefill_tokens: true`",
        holds: |router, _| router.track_prefill_tokens != Some(false),
    },
    Rule {
        keys: &["track_prefill_tokens"],
        needs: "`kind: kv` or `queue_threshold`",
        holds: |router, _| router.kind == Some(RouterKind::Kv) || router.queue_threshold.is_some(),
    },
    Rule {
        keys: &["assume_kv_reuse"],
        needs: "`track_active_blocks: true`",
        holds: |router, _| router.track_active_blocks != Some(false),
    },
    Rule {
        keys: &["queue_policy", "queue_classes"],
        needs: "`queue_threshold`",
        holds: |router, _| router.queue_threshold.is_some(),
    },
    Rule {
        keys: &["host_cache_hit_weight"],
        needs: "`kv_tiers`",
        holds: |_, scenario| scenario.kv_tiers.is_some(),
    },
    Rule {
        keys: &["disk_cache_hit_weight"],
        needs: "`kv_tiers.disk`",
        holds: |_, scenario| scenario.kv_tiers.as_ref().is_some_and(|tiers| tiers.disk.is_some()),
    },
];

/// A section that groups and events can override.
struct Layers<'a, T> {
    name: &'static str,
    top: &'a T,
    /// Each group's key and own settings.
    groups: Vec<(&'a str, T)>,
    /// Each event's position and settings.
    edits: Vec<(usize, &'a T)>,
    or: fn(&T, &T) -> T,
    /// By a group's key, what lies between its own settings and the top-level ones.
    implied: fn(&str) -> T,
}

impl Scenario {
    pub fn unused_keys(&self) -> Vec<Invalid> {
        let parts = self.cluster.parts();
        let groups = || parts.iter().map(|(key, group)| (key.as_str(), group));
        let events = || self.events.iter().enumerate();
        let engines = Layers {
            name: "engine",
            top: &self.engine,
            groups: groups().map(|(key, group)| (key, group.engine.clone())).collect(),
            edits: events().filter_map(|(at, event)| Some((at, event.engine.as_ref()?))).collect(),
            or: EngineSettings::or,
            implied: |_| EngineSettings::default(),
        };
        let routers = Layers {
            name: "router",
            top: &self.router,
            groups: groups()
                .map(|(key, group)| (key, group.router.clone().unwrap_or_default()))
                .collect(),
            edits: events().filter_map(|(at, event)| Some((at, event.router.as_ref()?))).collect(),
            or: RouterSettings::or,
            implied: |key| RouterSettings::of_role(Role::of_part(key)),
        };
        let mut unused = engines.unused(ENGINE_RULES, self);
        unused.extend(routers.unused(ROUTER_RULES, self));
        unused.extend(self.other_unused_keys(&parts));
        unused
    }

    fn other_unused_keys(&self, parts: &[(String, GroupSettings)]) -> Vec<Invalid> {
        let mut unused = Vec::new();
        let is_other_kind = |own: &TimingSettings| {
            own.kind.unwrap_or_default() != self.timing.kind.unwrap_or_default()
        };
        if self.timing != TimingSettings::default()
            && parts.iter().all(|(_, group)| group.timing.as_ref().is_some_and(is_other_kind))
        {
            unused.push(overridden("timing".into()));
        }
        if self.faults.max_retries.is_some() && self.faults.on_worker_failure == FailurePolicy::Fail
        {
            unused.push(lacking("faults.max_retries".into(), "`on_worker_failure: retry`"));
        }
        // In vLLM a drafter changes what a prefill holds and hits.
        let prefill = self.cluster.prefill.as_ref().map(|pool| &pool.engine);
        if let Some(own) = prefill.filter(|own| !is(&own.or(&self.engine), EngineKind::Vllm)) {
            let keys = given(own).into_iter().filter(|key| key.contains("speculative"));
            let why = "has no effect, since a prefill pool never decodes";
            unused
                .extend(keys.map(|key| Invalid::new(format!("cluster.prefill.engine.{key}"), why)));
        }
        let workload = &self.workload;
        if workload.concurrency.is_some() && workload.speedup.is_some_and(|factor| factor != 1.0) {
            unused.push(Invalid::new("workload.speedup", "has no effect in a closed loop"));
        }
        let mut classes = workload.synthetic.iter().flat_map(SyntheticSettings::resolved_classes);
        let is_one_turn = |class: TrafficClass| {
            class.fan_out.is_none() && class.turns.is_none_or(|turns| turns == Quantity::Fixed(1))
        };
        let thinks = workload.synthetic.as_ref().is_some_and(|all| all.think_time.is_some());
        if thinks && classes.all(is_one_turn) {
            unused.push(lacking("workload.synthetic.think_time".into(), "`turns` above 1"));
        }
        if let Some(tiers) = &self.kv_tiers
            && tiers.evict_ahead_tokens.is_some()
            && tiers.offload != OffloadPolicy::OnEviction
        {
            unused.push(lacking("kv_tiers.evict_ahead_tokens".into(), "`offload: on_eviction`"));
        }
        for (index, event) in self.events.iter().enumerate() {
            let is_aimed =
                event.scale_to.is_some() || event.engine.is_some() || event.router.is_some();
            if event.group.is_some() && !is_aimed {
                unused.push(lacking(
                    format!("events.{index}.group"),
                    "`scale_to`, `engine` or `router`",
                ));
            }
        }
        unused
    }
}

impl<T: Serialize> Layers<'_, T> {
    fn unused(&self, rules: &[Rule<T>], scenario: &Scenario) -> Vec<Invalid> {
        // For each group, the rules that hold at the start or after some edit.
        let met: Vec<Vec<bool>> = self
            .groups
            .iter()
            .map(|(key, own)| {
                let start = (self.or)(own, &(self.or)(&(self.implied)(key), self.top));
                let edited = || self.edits.iter().map(|(_, edit)| (self.or)(edit, &start));
                let holds = |rule: &Rule<T>| {
                    (rule.holds)(&start, scenario)
                        || edited().any(|state| (rule.holds)(&state, scenario))
                };
                rules.iter().map(holds).collect()
            })
            .collect();
        let check = |section: &str, key: &str, groups: &[usize]| {
            let key_path = format!("{section}.{key}");
            if groups.is_empty() {
                return Some(overridden(key_path));
            }
            let mut relevant =
                rules.iter().enumerate().filter(|(_, rule)| rule.keys.contains(&key));
            let (_, unmet) =
                relevant.find(|(index, _)| !groups.iter().any(|group| met[*group][*index]))?;
            Some(lacking(key_path, unmet.needs))
        };

        let name = self.name;
        let all: Vec<usize> = (0..self.groups.len()).collect();
        let own_keys: Vec<_> = self.groups.iter().map(|(_, own)| given(own)).collect();
        let mut unused = Vec::new();
        for key in given(self.top) {
            let heirs: Vec<_> =
                all.iter().copied().filter(|group| !own_keys[*group].contains(&key)).collect();
            unused.extend(check(name, &key, &heirs));
        }
        for (group, ((at, _), keys)) in self.groups.iter().zip(&own_keys).enumerate() {
            unused.extend(
                keys.iter().filter_map(|key| check(&format!("{at}.{name}"), key, &[group])),
            );
        }
        for (event, edit) in &self.edits {
            let section = format!("events.{event}.{name}");
            unused.extend(given(edit).iter().filter_map(|key| check(&section, key, &all)));
        }
        unused
    }
}

/// The keys that have a value.
pub fn given(settings: &impl Serialize) -> Vec<String> {
    let Ok(serde_json::Value::Object(entries)) = serde_json::to_value(settings) else {
        return Vec::new();
    };
    entries.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, _)| key).collect()
}

fn lacking(key: String, needs: &str) -> Invalid {
    Invalid::new(key, format!("has no effect without {needs}"))
}

fn overridden(key: String) -> Invalid {
    Invalid::new(key, "has no effect, since every group or pool has its own")
}
