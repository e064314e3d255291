//! A router's settings with every default filled in.

use crate::base::time::{Duration, Nanos};
use crate::scenario::{QueueClass, QueuePolicy, RouterKind, RouterSettings};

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
}

impl Rules {
    pub fn new(settings: &RouterSettings) -> Self {
        Self {
            kind: settings.kind.unwrap_or_default(),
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
        }
    }

    /// The same as settings, with only the keys that apply to its kind.
    pub fn settings(&self) -> RouterSettings {
        let kv = self.kind == RouterKind::Kv;
        RouterSettings {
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
            kv_event_delay: kv.then_some(Duration(self.event_delay)),
            queue_threshold: self.queue_threshold,
            queue_policy: self.queue_threshold.map(|_| self.queue_policy),
            queue_classes: Some(self.queue_classes.clone()).filter(|classes| !classes.is_empty()),
        }
    }
}
