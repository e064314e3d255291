//! The range of each key, taken by itself. Which keys may go together is for `cluster::Setup`.

use std::ops::RangeInclusive;

use super::limits::*;
use super::*;
use crate::base::text::number;
use crate::base::time::MILLISECOND;

type Checked = Result<(), Invalid>;

const WEIGHT: RangeInclusive<f64> = 0.0..=1e9;
const SHARE: RangeInclusive<f64> = 0.0..=1.0;
const SECONDS: RangeInclusive<f64> = 0.001..=1e7;
const GIGABYTES_PER_SECOND: RangeInclusive<f64> = 1e-6..=1e9;
const DASHBOARD_SPEED: RangeInclusive<f64> = 0.01..=1e9;

impl Scenario {
    pub fn validate(&self) -> Checked {
        if let Some(version) = self.version.filter(|version| !(1..=2).contains(version)) {
            let message = format!("this kvscope reads versions 1 and 2, not {version}");
            return Err(Invalid::new("version", message));
        }
        self.workload.validate()?;
        section("cluster", cluster(&self.cluster))?;
        section("router", router(&self.router))?;
        section("engine", engine(&self.engine))?;
        self.timing.validate("timing")?;
        optional("kv_tiers", &self.kv_tiers, tiers)?;
        section("faults", faults(&self.faults))?;
        optional("slo", &self.slo, objective)?;
        at_most("events", self.events.len(), MAX_EVENTS)?;
        list("events", &self.events, TimedEvent::validate)?;
        list("captions", &self.captions, caption)?;
        real("dashboard.speed", self.dashboard.speed, DASHBOARD_SPEED)?;
        optional("dashboard.schedule", &self.dashboard.schedule, schedule)?;
        self.check_totals()
    }

    fn check_totals(&self) -> Checked {
        let bursts = self.events.iter().filter_map(|event| event.burst.as_ref());
        let requests: u64 = bursts.map(|burst| u64::from(burst.requests)).sum();
        total("events", requests, MAX_BURST_REQUESTS, "requests in bursts")?;

        let scaled = self.events.iter().filter_map(|event| event.scale_to).max();
        let ranks = |group: &GroupSettings| {
            let autoscaled = group.autoscaler.as_ref().map(|autoscaler| autoscaler.max);
            let workers = group.workers.max(autoscaled).max(scaled).unwrap_or(1);
            u64::from(workers)
                * u64::from(group.engine.dp_size.or(self.engine.dp_size).unwrap_or(1))
        };
        let ranks = self.cluster.parts().iter().map(|(_, group)| ranks(group)).sum();
        total("cluster", ranks, MAX_RANKS, "ranks (workers times dp_size)")
    }
}

impl ClusterSettings {
    /// Each set of equal workers with its key, however the cluster is written.
    pub fn parts(&self) -> Vec<(String, GroupSettings)> {
        let pools = [("prefill", &self.prefill), ("decode", &self.decode)];
        let pools = pools
            .into_iter()
            .filter_map(|(name, pool)| Some((format!("cluster.{name}"), pool.clone()?)));
        let groups = self.groups.iter().enumerate();
        let groups =
            groups.map(|(index, group)| (format!("cluster.groups.{index}"), group.clone()));
        let mut parts: Vec<_> = pools.chain(groups).collect();
        if parts.is_empty() {
            let (workers, autoscaler) = (self.workers, self.autoscaler.clone());
            parts.push((
                "cluster".into(),
                GroupSettings { workers, autoscaler, ..Default::default() },
            ));
        }
        parts
    }
}

fn cluster(cluster: &ClusterSettings) -> Checked {
    whole("workers", cluster.workers, 1..=MAX_RANKS)?;
    at_most("groups", cluster.groups.len(), MAX_GROUPS)?;
    list("groups", &cluster.groups, group)?;
    optional("prefill", &cluster.prefill, group)?;
    optional("decode", &cluster.decode, group)?;
    optional("autoscaler", &cluster.autoscaler, autoscaler)?;
    optional("kv_transfer", &cluster.kv_transfer, |link| {
        real("gigabytes_per_second", link.gigabytes_per_second, GIGABYTES_PER_SECOND)?;
        whole("bytes_per_token", link.bytes_per_token, 1..=MAX_BYTES_PER_TOKEN)
    })
}

fn group(group: &GroupSettings) -> Checked {
    whole("workers", group.workers, 1..=MAX_RANKS)?;
    section("engine", engine(&group.engine))?;
    group.timing.iter().try_for_each(|timing| timing.validate("timing"))?;
    optional("router", &group.router, router)?;
    optional("autoscaler", &group.autoscaler, autoscaler)
}

fn autoscaler(autoscaler: &Autoscaler) -> Checked {
    let most = if autoscaler.metric == ScalingMetric::Kv { 1.0 } else { 1e9 };
    real("target", autoscaler.target, 0.001..=most)?;
    whole("min", autoscaler.min, 1..=MAX_RANKS)?;
    whole("max", autoscaler.max, autoscaler.min.unwrap_or(1)..=MAX_RANKS)?;
    lasts("interval", autoscaler.interval, 1)
}

fn router(router: &RouterSettings) -> Checked {
    real("overlap_score_credit", router.overlap_score_credit, WEIGHT)?;
    real("overlap_score_credit_decay", router.overlap_score_credit_decay, WEIGHT)?;
    real("prefill_load_scale", router.prefill_load_scale, WEIGHT)?;
    real("decode_active_request_weight", router.decode_active_request_weight, WEIGHT)?;
    real("host_cache_hit_weight", router.host_cache_hit_weight, SHARE)?;
    real("disk_cache_hit_weight", router.disk_cache_hit_weight, SHARE)?;
    real("temperature", router.temperature, WEIGHT)?;
    real("queue_threshold", router.queue_threshold, WEIGHT)?;
    real("ttl_secs", router.ttl_secs, SECONDS)?;
    real("predicted_ttl_secs", router.predicted_ttl_secs, SECONDS)?;
    let uncached_share = router.conditional_disagg_eff_isl_ratio_threshold;
    real("conditional_disagg_eff_isl_ratio_threshold", uncached_share, SHARE)?;
    real("cache_threshold", router.cache_threshold, SHARE)?;
    real("balance_rel_threshold", router.balance_rel_threshold, 1.0..=1e9)?;
    real("eviction_interval_secs", router.eviction_interval_secs, SECONDS)?;
    lasts("worker_startup_check_interval", router.worker_startup_check_interval, 1)?;
    real("queue_weight", router.queue_weight, WEIGHT)?;
    real("kv_utilization_weight", router.kv_utilization_weight, WEIGHT)?;
    real("prefix_weight", router.prefix_weight, WEIGHT)?;
    lasts("refresh_metrics_interval", router.refresh_metrics_interval, 50)?;
    whole("queue_depth_threshold", router.queue_depth_threshold, 1..=MAX_TOKENS)?;
    real("kv_cache_util_threshold", router.kv_cache_util_threshold, 0.001..=1.0)?;
    let is_name = |key: &String| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic());
    let message = "must be the name of a header, like x-user-id";
    require("session_key", router.session_key.as_ref().is_none_or(is_name), message)?;
    lasts("request_stats_window", router.request_stats_window, 1)?;
    whole("api_server_count", router.api_server_count, 1..=MAX_DP_SIZE)?;
    let classes = router.queue_classes.as_deref().unwrap_or_default();
    at_most("queue_classes", classes.len(), MAX_GROUPS)?;
    list("queue_classes", classes, |class| {
        let namesakes = classes.iter().filter(|other| other.name == class.name).count();
        require("name", namesakes == 1, "this class is listed twice")?;
        whole("quantum", class.quantum, 1..=MAX_TOKENS)
    })
}

fn engine(engine: &EngineSettings) -> Checked {
    whole("block_size", engine.block_size, 1..=MAX_BLOCK_SIZE)?;
    whole("num_gpu_blocks", engine.num_gpu_blocks, 1..=MAX_BLOCKS)?;
    whole("kv_cache_tokens", engine.kv_cache_tokens, 1..=u64::from(MAX_BLOCKS))?;
    whole("max_model_len", engine.max_model_len, 2..=MAX_TOKENS)?;
    whole("max_num_seqs", engine.max_num_seqs, 1..=MAX_TOKENS)?;
    whole("dp_size", engine.dp_size, 1..=MAX_DP_SIZE)?;
    whole("max_num_batched_tokens", engine.max_num_batched_tokens, 1..=MAX_TOKENS)?;
    whole("long_prefill_token_threshold", engine.long_prefill_token_threshold, 0..=MAX_TOKENS)?;
    let chunk = engine.chunked_prefill_size.filter(|size| *size != -1);
    whole("chunked_prefill_size", chunk, 1..=MAX_TOKENS as i32).map_err(|invalid| {
        Invalid::new(invalid.key, invalid.message + "; -1 turns chunking off")
    })?;
    whole("max_prefill_tokens", engine.max_prefill_tokens, 1..=MAX_TOKENS)?;
    whole("clip_max_new_tokens", engine.clip_max_new_tokens, 0..=MAX_TOKENS)?;
    real("schedule_conservativeness", engine.schedule_conservativeness, 0.0..=1000.0)?;
    whole("scheduler_recv_interval", engine.scheduler_recv_interval, 1..=1000)?;
    whole("batch_wait_timeout_iters", engine.batch_wait_timeout_iters, 0..=1000)?;
    whole("pipeline_parallel", engine.pipeline_parallel, 1..=MAX_STAGES)?;
    whole("pp_microbatch_min_tokens", engine.pp_microbatch_min_tokens, 0..=MAX_TOKENS)?;
    optional("kv_cache_groups", &engine.kv_cache_groups, |groups| {
        require("", !groups.is_empty(), "give at least one group, such as {kind: full}")?;
        at_most("", groups.len(), MAX_CACHE_GROUPS)?;
        list("", groups, |group| match *group {
            CacheGroup::SlidingWindow { window } => whole("window", window, 1..=MAX_TOKENS),
            _ => Ok(()),
        })
    })?;
    whole("num_speculative_tokens", engine.num_speculative_tokens, 1..=MAX_DRAFT_TOKENS)?;
    optional("speculative", &engine.speculative, |speculation| {
        whole("draft_tokens", speculation.draft_tokens, 1..=MAX_DRAFT_TOKENS)?;
        require("draft_tokens", engine.draft_tokens().is_some(), "this key is required")?;
        let agree =
            speculation.draft_tokens.is_none_or(|drafts| Some(drafts) == engine.draft_tokens());
        require(
            "draft_tokens",
            agree,
            "num_speculative_tokens is the same key; give one of the two",
        )?;
        let rates = speculation.accept_rates.as_deref().unwrap_or_default();
        list("accept_rates", rates, |rate| real("", *rate, SHARE))
    })
}

fn tiers(tiers: &TierSettings) -> Checked {
    let tier = |tier: &Tier| {
        whole("blocks", tier.blocks, 1..=MAX_BLOCKS)?;
        real("gigabytes_per_second", tier.gigabytes_per_second, GIGABYTES_PER_SECOND)
    };
    let bounded = |bounded: &Tier| {
        require("blocks", bounded.blocks.is_some(), "this key is required")?;
        tier(bounded)
    };
    whole("bytes_per_token", tiers.bytes_per_token, 1..=MAX_BYTES_PER_TOKEN)?;
    whole("evict_ahead_tokens", tiers.evict_ahead_tokens, 0..=MAX_TOKENS)?;
    section("host", bounded(&tiers.host))?;
    optional("disk", &tiers.disk, bounded)?;
    optional("object_store", &tiers.object_store, tier)
}

fn faults(faults: &FaultSettings) -> Checked {
    require("timeout", faults.timeout != Some(Duration(0)), "must be above 0")?;
    whole("max_queue", faults.max_queue, 1..=u32::MAX)?;
    optional("cancel", &faults.cancel, |cancel| real("share", cancel.share, SHARE))
}

fn objective(objective: &Objective) -> Checked {
    objective.bounds().iter().try_for_each(|&(key, bound)| real(key, bound, 1e-6..=1e12))?;
    let once = objective.tpot_ms.zip(objective.itl_ms).is_none_or(|(tpot, itl)| tpot == itl);
    require("tpot_ms", once, "itl_ms is the same key; give one of the two")?;
    real("percentile", objective.percentile, 0.001..=100.0)?;
    let has_bound = objective.has_bound() || !objective.classes.is_empty();
    require("", has_bound, "give at least one of ttft_ms, tpot_ms, max_gap_ms and e2e_ms")?;
    objective.classes.iter().try_for_each(|(name, class)| {
        let key = format!("classes.{name}");
        section(&key, require("classes", class.classes.is_empty(), "a class has no classes"))?;
        section(&key, self::objective(class))
    })
}

impl TimedEvent {
    /// Keys are relative to the event.
    pub fn validate(&self) -> Checked {
        require(
            "",
            self.changes().next().is_some(),
            "give a change, such as scale_to, fail_worker or speedup",
        )?;
        whole("scale_to", self.scale_to, 1..=MAX_RANKS)?;
        optional("slow_worker", &self.slow_worker, |slow| {
            real("factor", slow.factor, 0.01..=1000.0)
        })?;
        real("speedup", self.speedup, 1e-6..=1e9)?;
        whole("concurrency", self.concurrency, 1..=u32::MAX)?;
        optional("burst", &self.burst, |burst| {
            whole("requests", burst.requests, 1..=MAX_BURST_REQUESTS)?;
            whole("input_tokens", burst.input_tokens, 1..=MAX_REQUEST_TOKENS)?;
            whole("output_tokens", burst.output_tokens, 0..=MAX_REQUEST_TOKENS)
        })?;
        optional("router", &self.router, router)?;
        optional("engine", &self.engine, engine)?;
        require("timeout", self.timeout != Some(Duration(0)), "must be above 0")?;
        whole("max_queue", self.max_queue, 1..=u32::MAX)
    }
}

fn caption(caption: &Caption) -> Checked {
    require("", caption.at.is_some() || caption.when.is_some(), "give `at` or `when`")?;
    optional("schedule", &caption.schedule, schedule)?;
    real("speed", caption.speed, DASHBOARD_SPEED)
}

fn schedule(schedule: &ScheduleSettings) -> Checked {
    require("span", schedule.span.is_none_or(|span| span.0 > 0), "must be longer than 0")
}

/// Puts `name` before the key of whatever is wrong.
fn section(name: &str, checked: Checked) -> Checked {
    checked.map_err(|Invalid { key, message }| {
        let dot = if key.is_empty() || name.is_empty() { "" } else { "." };
        Invalid::new(format!("{name}{dot}{key}"), message)
    })
}

fn optional<T>(name: &str, value: &Option<T>, check: impl Fn(&T) -> Checked) -> Checked {
    section(name, value.as_ref().map_or(Ok(()), check))
}

fn list<T>(name: &str, items: &[T], check: impl Fn(&T) -> Checked) -> Checked {
    let mut items = items.iter().enumerate();
    section(name, items.try_for_each(|(index, item)| section(&index.to_string(), check(item))))
}

fn require(key: &str, holds: bool, message: &str) -> Checked {
    if holds { Ok(()) } else { Err(Invalid::new(key, message)) }
}

fn whole<T: Copy + Into<i128>>(
    key: &str,
    value: impl Into<Option<T>>,
    range: RangeInclusive<T>,
) -> Checked {
    let (least, most) = ((*range.start()).into() as f64, (*range.end()).into() as f64);
    real(key, value.into().map(|value| value.into() as f64), least..=most)
}

fn real(key: &str, value: impl Into<Option<f64>>, range: RangeInclusive<f64>) -> Checked {
    let Some(value) = value.into().filter(|value| !range.contains(value)) else { return Ok(()) };
    let (least, most) = (number(*range.start()), number(*range.end()));
    let value = if value.abs() < 1e16 { value.to_string() } else { format!("{value:e}") };
    Err(Invalid::new(key, format!("must be from {least} to {most}, not {value}")))
}

fn lasts(key: &str, time: Option<Duration>, least_ms: u64) -> Checked {
    let is_enough = time.is_none_or(|time| time.0 >= least_ms * MILLISECOND);
    require(key, is_enough, &format!("must be at least {least_ms}ms"))
}

fn at_most(key: &str, length: usize, most: usize) -> Checked {
    total(key, length as u64, most as u32, "entries")
}

fn total(key: &str, sum: u64, most: u32, of: &str) -> Checked {
    let message = format!("{} {of}; the limit is {}", number(sum as f64), number(most.into()));
    require(key, sum <= most.into(), &message)
}
