//! A router's settings with every default filled in.

use crate::base::time::{Duration, MILLISECOND, Nanos, SECOND, from_ms, to_seconds};
use crate::scenario::{QueueClass, QueuePolicy, Role, RouterKind, RouterSettings};

/// How often vLLM's ranks publish their queues.
const SNAPSHOT_INTERVAL: Nanos = 100 * MILLISECOND;

#[derive(Clone, Debug)]
pub struct Rules {
    pub kind: RouterKind,
    pub credit: f64,
    pub credit_decay: f64,
    pub prefill_scale: f64,
    pub request_weight: f64,
    pub host_weight: f64,
    pub disk_weight: f64,
    pub temperature: f64,
    pub track_blocks: bool,
    pub track_prefill: bool,
    pub assume_reuse: bool,
    pub event_delay: Nanos,
    pub queue_threshold: Option<f64>,
    pub queue_policy: QueuePolicy,
    pub queue_classes: Vec<QueueClass>,
    pub use_events: bool,
    /// How long the KV router takes a prompt to be cached where it sent it.
    pub placement_ttl: Option<Nanos>,
    /// Only for the KV router of a decode pool.
    pub local_prefill: Option<LocalPrefill>,
    /// The time between two readings of the workers' metrics, for a kind that reads them.
    pub poll_interval: Option<Nanos>,
    pub cache_aware: CacheAwareRules,
    pub llm_d: LlmDRules,
    pub session_key: String,
    pub stats_window: Nanos,
    pub api_servers: u32,
}

/// A decode worker computes the prompt itself if what it lacks is under both of these.
#[derive(Clone, Copy, Debug)]
pub struct LocalPrefill {
    pub tokens: u32,
    pub share: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct CacheAwareRules {
    pub cache_threshold: f64,
    pub balance_abs: u32,
    pub balance_rel: f64,
    pub eviction_interval: Nanos,
    pub max_tree_size: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct LlmDRules {
    /// Of the queue, KV utilisation and the prefix.
    pub weights: [f64; 3],
    pub queue_threshold: u32,
    pub kv_threshold: f64,
    pub staleness_threshold: Nanos,
}

fn from_seconds(seconds: f64) -> Nanos {
    from_ms(seconds * 1e3)
}

impl Rules {
    pub fn new(settings: &RouterSettings, role: Role) -> Self {
        let kind = settings.kind.unwrap_or_default();
        let or = |time: Option<Duration>, default| time.map_or(default, |time| time.0);
        let use_events = match kind {
            RouterKind::Kv => settings.use_kv_events.unwrap_or(true),
            RouterKind::LlmD => settings.use_kv_events.unwrap_or(false),
            _ => true,
        };
        let ttl = if use_events {
            settings.predicted_ttl_secs
        } else {
            settings.ttl_secs.or(Some(120.0))
        };
        let is_conditional =
            (kind, role, settings.conditional_disagg) == (RouterKind::Kv, Role::Decode, Some(true));
        Self {
            kind,
            credit: settings.overlap_score_credit.unwrap_or(1.0),
            credit_decay: settings.overlap_score_credit_decay.unwrap_or(0.0),
            prefill_scale: settings.prefill_load_scale.unwrap_or(1.0),
            request_weight: settings.decode_active_request_weight.unwrap_or(0.0),
            host_weight: settings.host_cache_hit_weight.unwrap_or(0.75),
            disk_weight: settings.disk_cache_hit_weight.unwrap_or(0.25),
            temperature: settings.temperature.unwrap_or(0.0),
            track_blocks: settings.track_active_blocks.unwrap_or(true),
            track_prefill: settings.track_prefill_tokens.unwrap_or(true),
            assume_reuse: settings.assume_kv_reuse.unwrap_or(true),
            event_delay: settings.kv_event_delay.unwrap_or_default().0,
            queue_threshold: settings.queue_threshold,
            queue_policy: settings.queue_policy.unwrap_or_default(),
            queue_classes: settings.queue_classes.clone().unwrap_or_default(),
            use_events,
            placement_ttl: ttl.filter(|_| kind == RouterKind::Kv).map(from_seconds),
            local_prefill: is_conditional.then(|| LocalPrefill {
                tokens: settings.conditional_disagg_eff_isl_threshold.unwrap_or(2048),
                share: settings.conditional_disagg_eff_isl_ratio_threshold.unwrap_or(0.7),
            }),
            poll_interval: match kind {
                RouterKind::PowerOfTwo => {
                    Some(or(settings.worker_startup_check_interval, 30 * SECOND))
                }
                RouterKind::LlmD => Some(or(settings.refresh_metrics_interval, 50 * MILLISECOND)),
                RouterKind::VllmDp => Some(SNAPSHOT_INTERVAL),
                _ => None,
            },
            cache_aware: CacheAwareRules {
                cache_threshold: settings.cache_threshold.unwrap_or(0.3),
                balance_abs: settings.balance_abs_threshold.unwrap_or(64),
                balance_rel: settings.balance_rel_threshold.unwrap_or(1.5),
                eviction_interval: from_seconds(settings.eviction_interval_secs.unwrap_or(60.0)),
                max_tree_size: settings.max_tree_size.unwrap_or(1 << 26),
            },
            llm_d: LlmDRules {
                weights: [
                    settings.queue_weight.unwrap_or(2.0),
                    settings.kv_utilization_weight.unwrap_or(2.0),
                    settings.prefix_weight.unwrap_or(3.0),
                ],
                queue_threshold: settings.queue_depth_threshold.unwrap_or(5),
                kv_threshold: settings.kv_cache_util_threshold.unwrap_or(0.8),
                staleness_threshold: or(settings.metrics_staleness_threshold, 200 * MILLISECOND),
            },
            session_key: settings.session_key().into(),
            stats_window: or(settings.request_stats_window, 60 * SECOND),
            api_servers: settings.api_server_count.unwrap_or(1),
        }
    }

    /// With no credit for the GPU's blocks, Dynamo looks at no cache at all.
    pub fn consults_caches(&self) -> bool {
        self.kind != RouterKind::Kv || self.credit > 0.0
    }

    /// The same as settings, with only the keys that apply to its kind.
    pub fn settings(&self) -> RouterSettings {
        let kv = self.kind == RouterKind::Kv;
        let common = RouterSettings {
            kind: Some(self.kind),
            overlap_score_credit: kv.then_some(self.credit),
            overlap_score_credit_decay: kv.then_some(self.credit_decay),
            prefill_load_scale: kv.then_some(self.prefill_scale),
            decode_active_request_weight: kv.then_some(self.request_weight),
            host_cache_hit_weight: kv.then_some(self.host_weight),
            disk_cache_hit_weight: kv.then_some(self.disk_weight),
            temperature: kv.then_some(self.temperature),
            track_active_blocks: kv.then_some(self.track_blocks),
            track_prefill_tokens: (kv || self.queue_threshold.is_some())
                .then_some(self.track_prefill),
            assume_kv_reuse: kv.then_some(self.assume_reuse),
            kv_event_delay: (self.use_events && (kv || self.kind == RouterKind::LlmD))
                .then_some(Duration(self.event_delay)),
            queue_threshold: self.queue_threshold,
            queue_policy: self.queue_threshold.map(|_| self.queue_policy),
            queue_classes: Some(self.queue_classes.clone()).filter(|classes| !classes.is_empty()),
            ..RouterSettings::default()
        };
        let (ttl, local) = (self.placement_ttl.map(to_seconds), self.local_prefill);
        let (cache_aware, llm_d, poll) = (self.cache_aware, self.llm_d, self.poll_interval);
        match self.kind {
            RouterKind::Kv => RouterSettings {
                use_kv_events: Some(self.use_events),
                ttl_secs: ttl.filter(|_| !self.use_events),
                predicted_ttl_secs: ttl.filter(|_| self.use_events),
                conditional_disagg: local.map(|_| true),
                conditional_disagg_eff_isl_threshold: local.map(|local| local.tokens),
                conditional_disagg_eff_isl_ratio_threshold: local.map(|local| local.share),
                ..common
            },
            RouterKind::CacheAware => RouterSettings {
                cache_threshold: Some(cache_aware.cache_threshold),
                balance_abs_threshold: Some(cache_aware.balance_abs),
                balance_rel_threshold: Some(cache_aware.balance_rel),
                eviction_interval_secs: Some(to_seconds(cache_aware.eviction_interval)),
                max_tree_size: Some(cache_aware.max_tree_size),
                ..common
            },
            RouterKind::PowerOfTwo => {
                RouterSettings { worker_startup_check_interval: poll.map(Duration), ..common }
            }
            RouterKind::LlmD => RouterSettings {
                use_kv_events: Some(self.use_events),
                queue_weight: Some(llm_d.weights[0]),
                kv_utilization_weight: Some(llm_d.weights[1]),
                prefix_weight: Some(llm_d.weights[2]),
                refresh_metrics_interval: poll.map(Duration),
                queue_depth_threshold: Some(llm_d.queue_threshold),
                kv_cache_util_threshold: Some(llm_d.kv_threshold),
                metrics_staleness_threshold: Some(Duration(llm_d.staleness_threshold)),
                ..common
            },
            RouterKind::Session => RouterSettings {
                session_key: Some(self.session_key.clone()),
                request_stats_window: Some(Duration(self.stats_window)),
                ..common
            },
            RouterKind::VllmDp => {
                RouterSettings { api_server_count: Some(self.api_servers), ..common }
            }
            RouterKind::RoundRobin | RouterKind::Random | RouterKind::LeastLoaded => common,
        }
    }
}
