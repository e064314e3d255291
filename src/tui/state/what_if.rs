//! The settings that can be changed during a run, and the scenario event that each change becomes.

use serde_json::{Value, json};

use crate::cluster::Group;
use crate::event::WorkerState;
use crate::input::yaml;
use crate::live::Side;
use crate::scenario::TimedEvent;

/// Keys of `engine` and `router`, offered when they apply to the kind in use.
const SETTINGS: [(&str, &str); 26] = [
    ("router.kind", "Router: kv, cache_aware, llm_d, round_robin…"),
    ("engine.max_num_seqs", "Most requests running at once"),
    ("engine.max_num_batched_tokens", "Token budget of a pass"),
    ("engine.enable_chunked_prefill", "Chunked prefill: true, false"),
    ("engine.long_prefill_token_threshold", "Most tokens for one request in a pass"),
    ("engine.reserve_full_prompt", "Reserve the whole prompt: true, false"),
    ("engine.scheduling_policy", "Queue order: fcfs, priority"),
    ("engine.preemption_mode", "Who is preempted: lifo, fifo"),
    ("engine.schedule_policy", "Queue order: fcfs, lpm"),
    ("engine.chunked_prefill_size", "Prefill tokens in a pass"),
    ("engine.max_prefill_tokens", "Second cap on a pass's prefill"),
    ("engine.schedule_conservativeness", "Scale of the output reservation"),
    ("router.overlap_score_credit", "Router credit for a cached block"),
    ("router.host_cache_hit_weight", "Router credit for a block on the host"),
    ("router.temperature", "Router temperature"),
    ("router.kv_event_delay", "Delay of KV events, like 500ms"),
    ("router.use_kv_events", "Router hears KV events: true, false"),
    ("router.cache_threshold", "Router follows a match above this share"),
    ("router.balance_abs_threshold", "Router balances past a gap in flight of"),
    ("router.worker_startup_check_interval", "Time between polls, like 1s"),
    ("router.refresh_metrics_interval", "Time between scrapes, like 500ms"),
    ("router.queue_weight", "Router weight of a short queue"),
    ("router.kv_utilization_weight", "Router weight of free KV"),
    ("router.prefix_weight", "Router weight of a matched prefix"),
    ("router.queue_threshold", "Router queue threshold, in token budgets"),
    ("router.queue_policy", "Router queue order: fcfs, lcfs, wspt"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub title: String,
    /// The dotted key in a scenario event.
    pub key: &'static str,
    /// The value in force, or else a suggestion.
    pub value: String,
    group: Option<String>,
    worker: u32,
}

impl Setting {
    /// Those for a group are for the selected worker's; `request` is the selected one's label.
    pub fn all(side: &Side, worker: u32, request: Option<String>) -> Vec<Self> {
        let status = side.workers.get(worker as usize);
        let own_group = status.map_or(0, |status| status.group);
        let name = |group: &Group| (side.groups.len() > 1).then(|| group.name.clone());
        let setting = |key, title: &str, value: &dyn ToString, group: Option<String>| Self {
            title: group.as_ref().map_or(title.into(), |name| format!("{name}: {title}")),
            key,
            value: value.to_string(),
            group,
            worker,
        };
        let mut offered = vec![match side.concurrency {
            Some(count) => setting("concurrency", "Load: requests kept in flight", &count, None),
            None => setting("speedup", "Load: multiple of the arrival rate", &side.speedup, None),
        }];
        for (index, group) in side.groups.iter().enumerate() {
            let members = side.workers.iter().filter(|worker| worker.group == index);
            let kept = |state| !matches!(state, WorkerState::Draining | WorkerState::Removed);
            let count = members.filter(|worker| kept(worker.state)).count();
            offered.push(setting("scale_to", "Workers", &count, name(group)));
        }
        offered.push(setting(
            "burst",
            "Inject a burst: requests, prompt, output",
            &"50 2000 200",
            None,
        ));
        if let Some(group) = side.groups.get(own_group) {
            let settings = json!({"engine": group.engine, "router": group.router});
            offered.extend(SETTINGS.into_iter().filter_map(|(key, title)| {
                let value = match settings.pointer(&format!("/{}", key.replace('.', "/")))? {
                    Value::Null if key == "router.queue_threshold" => String::new(),
                    Value::Null => return None,
                    value => value.to_string().replace('"', ""),
                };
                Some(setting(key, title, &value, name(group)))
            }));
        }
        let failed = side.workers.iter().find(|worker| worker.state == WorkerState::Failed);
        offered.push(setting("fail_worker", "Fail a worker", &worker, None));
        offered.extend(failed.map(|w| setting("recover_worker", "Recover a worker", &w.id, None)));
        offered.extend([
            setting("slow_worker", &format!("Slow w{worker} down by a factor"), &3, None),
            setting("cancel", "Cancel a request", &request.unwrap_or_default(), None),
            setting("timeout", "Clients time out after, like 10s", &"", None),
            setting("max_queue", "Shed load past a queue of", &"", None),
        ]);
        offered
    }

    pub fn event(&self, text: &str) -> Result<TimedEvent, String> {
        let value: Value = match self.key {
            "burst" => match text.replace(',', " ").split_whitespace().collect::<Vec<_>>()[..] {
                [requests, input, output] => json!({
                    "requests": requests,
                    "input_tokens": input,
                    "output_tokens": output,
                }),
                _ => return Err("give three numbers: requests, prompt and output tokens".into()),
            },
            "slow_worker" => json!({"worker": self.worker, "factor": text}),
            "fail_worker" | "recover_worker" => text.trim_start_matches('w').into(),
            _ => text.into(),
        };
        if text.is_empty() {
            return Err("give a value, or press esc to leave it".into());
        }
        let tree = self.key.rsplit('.').fold(value, |inner, key| json!({key: inner}));
        // Read as a scenario is, for the same spellings and the same messages.
        let tree = yaml::parse(&tree.to_string()).map_err(|error| error.message)?;
        let event: TimedEvent = yaml::decode(&tree).map_err(|invalid| invalid.message)?;
        event.validate().map_err(|invalid| invalid.message)?;
        Ok(TimedEvent { group: self.group.clone(), ..event })
    }
}
