//! Small random scenarios that combine every feature, with memory tight and many exact ties.

use rand::RngExt;
use serde_json::{Value, json};

use crate::base::random::{self, Stream};
use crate::scenario::Scenario;

struct Dice(Stream);

impl Dice {
    fn range(&mut self, least: u32, most: u32) -> u32 {
        self.0.random_range(least..=most)
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.range(1, 100) <= percent
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.range(0, options.len() as u32 - 1) as usize]
    }

    fn ms(&mut self, least: u32, most: u32) -> String {
        format!("{}ms", self.range(least, most))
    }

    /// The value that often, and otherwise null.
    fn maybe(&mut self, percent: u32, value: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.chance(percent) { value(self) } else { Value::Null }
    }
}

/// What the parts of one scenario must agree on.
#[derive(Clone, Copy)]
struct Plan {
    block_size: u32,
    tiers: bool,
    closed_loop: bool,
    /// How often, in percent, an engine or a request uses each of the rarer modes.
    modes: u32,
    /// About how long requests keep arriving, in ms.
    span: u32,
}

pub fn random_scenario(seed: u64) -> Scenario {
    let dice = &mut Dice(random::stream(seed, "test scenario", 0));
    let plan = Plan {
        block_size: dice.pick(&[1, 2, 4, 4, 8, 16]),
        tiers: dice.chance(40),
        closed_loop: dice.chance(20),
        modes: dice.pick(&[0, 15, 40]),
        span: dice.pick(&[5, 60, 300, 1000]),
    };
    let (cluster, workers) = cluster(dice, plan);
    let events = (0..dice.pick(&[0, 0, 1, 3, 8])).map(|_| event(dice, plan, workers));
    let events: Value = events.collect();
    let mut scenario = json!({
        "version": dice.maybe(2 * plan.modes, |_| json!(2)),
        "seed": seed,
        "workload": workload(dice, plan),
        "cluster": cluster,
        "router": router(dice),
        "timing": timing(dice),
        "kv_tiers": if plan.tiers { tiers(dice, plan) } else { Value::Null },
        "faults": {
            "on_worker_failure": dice.pick(&["retry", "retry", "fail"]),
            "timeout": dice.maybe(15, |dice| json!(dice.ms(5, 400))),
            "cancel": dice.maybe(15, |dice| json!({"share": 0.3, "after": dice.ms(0, 60)})),
            "max_queue": dice.maybe(15, |dice| json!(dice.range(1, 6))),
        },
        "slo": dice.maybe(30, |dice| json!({"ttft_ms": dice.range(2, 200), "itl_ms": 20})),
        "warmup": dice.maybe(20, |dice| json!(dice.ms(1, plan.span))),
        "events": events,
    });
    let dice = &mut Dice(random::stream(seed, "test scenario", 1));
    hold_prefills_back(&mut scenario, dice, plan);
    deploy_router(&mut scenario, &mut Dice(random::stream(seed, "test scenario", 2)));
    if scenario["timing"]["kind"] == "roofline" {
        scenario["timing"]["model"] = dice.maybe(60, |_| windowed_mixture());
    }
    drop_nulls(&mut scenario);
    serde_json::from_value(scenario).unwrap()
}

/// In every engine that has a setting for it.
fn hold_prefills_back(value: &mut Value, dice: &mut Dice, plan: Plan) {
    let key = match value["kind"].as_str() {
        Some("sglang") => Some("scheduler_recv_interval"),
        Some("trtllm") => Some("batch_wait_timeout_iters"),
        _ => None,
    };
    match (key, value) {
        (Some(key), engine) => engine[key] = dice.maybe(plan.modes, |dice| json!(dice.range(2, 9))),
        (_, Value::Object(keys)) => {
            keys.values_mut().for_each(|it| hold_prefills_back(it, dice, plan))
        }
        (_, Value::Array(items)) => {
            items.iter_mut().for_each(|it| hold_prefills_back(it, dice, plan))
        }
        _ => {}
    }
}

/// Its requests outgrow the window in mid-decode.
fn windowed_mixture() -> Value {
    json!({"num_hidden_layers": 8, "hidden_size": 1024, "vocab_size": 1000, "layers": [
        {"count": 4, "attention": {"heads": 8, "head_dim": 128, "window": 24}},
        {"count": 4, "attention": {"heads": 8, "head_dim": 128}},
        {"count": 8, "experts": {"routed": 8, "per_token": 2, "width": 512}},
    ]})
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(object) => {
            object.retain(|_, value| !value.is_null());
            object.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn workload(dice: &mut Dice, plan: Plan) -> Value {
    let concurrency = plan.closed_loop.then(|| dice.range(1, 12));
    let (requests, longest_output) = (dice.range(3, 40), dice.pick(&[4, 20, 60]));
    if dice.chance(30) {
        let synthetic = json!({
            "requests": requests,
            "rate": f64::from(requests) * 400.0 / f64::from(plan.span),
            "input_tokens": {"min": 1, "max": 30},
            "output_tokens": {"min": 1, "max": longest_output.min(20)},
            "shared_prefix": {"groups": 2, "tokens": dice.range(1, 20)},
            "turns": dice.range(2, 3),
            "fan_out": dice.maybe(30, |_| json!(2)),
            "think_time": dice.ms(0, 30),
            "classes": [{"name": "a", "priority": 1}, {"name": "b"}],
        });
        return json!({"synthetic": synthetic, "concurrency": concurrency});
    }
    let (trace_block_size, variety) = (dice.pick(&[2, 4, 8, 16]), dice.range(1, 4));
    let row = |index: u32| {
        let input_length = dice.range(1, 80);
        let ids: Value = (0..input_length.div_ceil(trace_block_size))
            .map(|_| if dice.chance(75) { 0 } else { dice.range(0, variety) })
            .collect();
        let timestamp = dice.range(0, plan.span);
        json!({
            "request_id": format!("r{index}"),
            "timestamp": timestamp,
            "stop_token": dice.maybe(plan.modes, |_| json!(true)),
            "max_tokens": dice.maybe(plan.modes / 2, |dice| json!(dice.range(1, 90))),
            "abort_at": dice.maybe(plan.modes / 3, |dice| json!(timestamp + dice.range(0, 30))),
            "accepted": dice.maybe(plan.modes / 10, |dice| json!([dice.range(0, 4), 1])),
            "input_length": input_length,
            "output_length": dice.range(0, longest_output),
            "hash_ids": ids,
            "priority": dice.range(0, 2),
            "class": dice.pick(&["a", "b"]),
            "wait_for": dice.maybe(10 * index.min(1), |dice| json!([format!("r{}", dice.range(0, index - 1))])),
        })
    };
    let rows: Value = (0..requests).map(row).collect();
    json!({"requests": rows, "block_size": trace_block_size, "concurrency": concurrency})
}

/// Also returns the number of workers.
fn cluster(dice: &mut Dice, plan: Plan) -> (Value, u32) {
    let mut workers = 0;
    let mut group = |dice: &mut Dice| {
        let size = dice.pick(&[1, 1, 2, 3]);
        workers += size;
        let autoscaler = dice.maybe(12, |dice| {
            let (metric, target) = dice.pick(&[("in_flight", 2.0), ("queue", 1.0), ("kv", 0.5)]);
            let (interval, cooldown) = (dice.ms(5, 40), dice.ms(0, 60));
            json!({"metric": metric, "target": target, "max": 4, "interval": interval, "cooldown": cooldown})
        });
        json!({"workers": size, "engine": engine(dice, plan), "autoscaler": autoscaler})
    };
    let mut cluster = match dice.range(1, 10) {
        1..=4 => json!({"groups": [group(dice)]}),
        5..=6 => json!({"groups": [group(dice), group(dice)]}),
        _ => json!({
            "prefill": group(dice),
            "decode": group(dice),
            "kv_transfer": dice.maybe(70, |dice| json!({
                "gigabytes_per_second": 1,
                "bytes_per_token": dice.pick(&[1_000, 250_000]),
                "shared": dice.maybe(plan.modes, |dice| json!(dice.chance(70))),
                "mode": dice.pick(&["full_prompt", "destination_missing"]),
            })),
        }),
    };
    cluster["startup"] = dice.maybe(50, |dice| json!(dice.ms(1, 50)));
    (cluster, workers)
}

fn engine(dice: &mut Dice, plan: Plan) -> Value {
    let kind = dice.pick(&["vllm", "vllm", "vllm", "trtllm", "sglang", "sglang"]);
    let kind = if dice.chance(plan.modes / 4) { "static" } else { kind };
    let mut engine = scheduling_limits(dice, plan, kind);
    engine["kind"] = json!(kind);
    engine["block_size"] = json!(plan.block_size);
    engine["num_gpu_blocks"] = json!(dice.pick(&[70, 110, 150, 240, 600]) / plan.block_size);
    engine["max_model_len"] = dice.maybe(15, |dice| json!(dice.range(40, 120)));
    engine["enable_prefix_caching"] = json!(plan.tiers || dice.chance(85));
    engine["dp_size"] = dice.maybe(15, |_| json!(2));
    engine["speculative"] = dice.maybe(15, |dice| json!({"draft_tokens": dice.range(1, 4)}));
    engine["pipeline_parallel"] = dice.maybe(plan.modes / 2, |dice| json!(dice.range(2, 4)));
    if kind != "sglang" || engine["pipeline_parallel"].is_null() {
        engine["async_scheduling"] = dice.maybe(plan.modes, |dice| json!(dice.chance(80)));
    }
    if engine["enable_chunked_prefill"] == true && !engine["pipeline_parallel"].is_null() {
        engine["pp_microbatch_min_tokens"] = json!(dice.pick(&[0, 1, 8, 4096]));
    }
    if kind != "static" && dice.chance(plan.modes) {
        let groups = cache_groups(dice);
        let blocks = engine["num_gpu_blocks"].as_u64().unwrap() * groups.len() as u64;
        (engine["num_gpu_blocks"], engine["kv_cache_groups"]) = (json!(blocks), json!(groups));
    }
    engine
}

fn cache_groups(dice: &mut Dice) -> Vec<Value> {
    let group = |dice: &mut Dice| match dice.range(1, 5) {
        1 => json!({"kind": "full"}),
        2..=3 => json!({"kind": "sliding_window", "window": dice.pick(&[1, 4, 9, 32])}),
        _ => json!({"kind": "mamba"}),
    };
    let mut groups: Vec<_> = (0..dice.range(1, 2)).map(|_| group(dice)).collect();
    if dice.chance(85) {
        groups.insert(dice.range(0, 1) as usize, json!({"kind": "full"}));
    }
    groups
}

fn scheduling_limits(dice: &mut Dice, plan: Plan, kind: &str) -> Value {
    let max_num_seqs = dice.pick(&[1, 2, 4, 256, 256]);
    if kind == "static" {
        return json!({"max_num_seqs": max_num_seqs});
    } else if kind == "sglang" {
        let chunk = plan.block_size * dice.range(1, 16);
        let (is_chunked, ignore_eos) = (dice.chance(80), dice.chance(plan.modes));
        return json!({
            "max_num_seqs": max_num_seqs,
            "schedule_policy": dice.pick(&["fcfs", "lpm"]),
            "chunked_prefill_size": if is_chunked { i64::from(chunk) } else { -1 },
            "max_prefill_tokens": dice.pick(&[16, 64, 16_384]),
            "clip_max_new_tokens": dice.pick(&[0, 4, 4096]),
            "schedule_conservativeness": (!ignore_eos).then(|| dice.pick(&[0.0, 0.2, 1.0])),
            "ignore_eos": ignore_eos,
            "enable_mixed_chunk": is_chunked && dice.chance(plan.modes),
        });
    }
    let (chunked, by_priority, vllm) = (dice.chance(80), dice.chance(25), kind == "vllm");
    json!({
        "max_num_seqs": max_num_seqs,
        "max_num_batched_tokens": dice.pick(&[3, 16, 64, 90, 8192]),
        "enable_chunked_prefill": chunked,
        "long_prefill_token_threshold": chunked.then(|| dice.pick(&[0, 0, 3, 10])),
        "scheduling_policy": if by_priority { "priority" } else { "fcfs" },
        "reserve_full_prompt": vllm.then(|| dice.chance(65)),
        "preemption_mode": (vllm && !by_priority).then(|| dice.pick(&["lifo", "lifo", "fifo"])),
    })
}

fn router(dice: &mut Dice) -> Value {
    let kind = dice.pick(&["round_robin", "random", "least_loaded", "kv", "kv", "kv"]);
    let (kv, queues) = (kind == "kv", dice.chance(25));
    json!({
        "kind": kind,
        "temperature": kv.then(|| dice.pick(&[0.0, 0.0, 0.5])),
        "overlap_score_credit": kv.then(|| dice.pick(&[1.0, 4.0])),
        "overlap_score_credit_decay": kv.then(|| dice.pick(&[0.0, 1.0])),
        "assume_kv_reuse": kv.then(|| dice.chance(80)),
        "kv_event_delay": dice.maybe(20 * u32::from(kv), |dice| json!(dice.ms(1, 30))),
        "queue_threshold": queues.then(|| dice.pick(&[0.0, 0.5, 2.0])),
        "queue_policy": queues.then(|| dice.pick(&["fcfs", "lcfs", "wspt"])),
        "queue_classes": dice.maybe(40 * u32::from(queues), |_| json!([{"name": "a", "quantum": 20}])),
    })
}

/// Often turns the router into one that people deploy, from the start or by an event.
fn deploy_router(scenario: &mut Value, dice: &mut Dice) {
    let is_disaggregated = !scenario["cluster"]["decode"].is_null();
    let router = &mut scenario["router"];
    if router["kind"] == "kv" && dice.chance(60) {
        let has_events = dice.chance(70);
        router["use_kv_events"] = json!(has_events);
        let ttl = if has_events { "predicted_ttl_secs" } else { "ttl_secs" };
        router[ttl] = dice.maybe(50, |dice| json!(dice.pick(&[0.002, 0.03])));
        router["conditional_disagg"] =
            dice.maybe(80 * u32::from(is_disaggregated), |_| json!(true));
        router["conditional_disagg_eff_isl_ratio_threshold"] = json!(dice.pick(&[0.7, 1.0]));
    } else if dice.chance(60) {
        merge(router, gateway(dice));
    }
    let events = scenario["events"].as_array_mut().unwrap();
    for event in events.iter_mut().filter(|event| !event["router"].is_null()) {
        if dice.chance(70) {
            event["router"] = gateway(dice);
        }
    }
    for row in scenario["workload"]["requests"].as_array_mut().into_iter().flatten() {
        row["routing_key"] = dice.maybe(40, |dice| json!(dice.pick(&["s1", "s2", "s3"])));
        row["dp_rank"] = dice.maybe(5, |dice| json!(dice.range(0, 2)));
        if dice.chance(10) {
            row["priority"] = json!(-1);
        }
    }
}

fn merge(object: &mut Value, keys: Value) {
    object.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
}

fn gateway(dice: &mut Dice) -> Value {
    match dice.range(1, 6) {
        1 => json!({
            "kind": "cache_aware",
            "balance_abs_threshold": dice.pick(&[1, 64]),
            "eviction_interval_secs": 0.02,
            "max_tree_size": dice.pick(&[0, 200, 4000]),
        }),
        2 => json!({"kind": "power_of_two", "worker_startup_check_interval": dice.ms(1, 30)}),
        3..=4 => {
            json!({"kind": "llm_d", "use_kv_events": dice.chance(30), "queue_depth_threshold": 1})
        }
        5 => json!({"kind": "session", "request_stats_window": dice.ms(1, 50)}),
        _ => json!({"kind": "vllm_dp", "api_server_count": dice.range(1, 3)}),
    }
}

fn timing(dice: &mut Dice) -> Value {
    let overhead = dice.maybe(15, |_| json!(2));
    match dice.range(1, 10) {
        1..=6 => json!({"kind": "constant", "pass_ms": 1, "request_overhead_ms": overhead}),
        7..=8 => json!({"kind": "polynomial", "speedup_ratio": 10}),
        _ => json!({"kind": "roofline", "request_overhead_ms": overhead}),
    }
}

fn tiers(dice: &mut Dice, plan: Plan) -> Value {
    let tier = |dice: &mut Dice, tokens: &[u32]| {
        let blocks = dice.pick(tokens).div_ceil(plan.block_size);
        json!({"blocks": blocks, "gigabytes_per_second": dice.pick(&[0.1, 1.0, 20.0])})
    };
    json!({
        "offload": dice.pick(&["write_through", "on_eviction"]),
        "bytes_per_token": 125_000,
        "host": tier(dice, &[16, 100, 400, 4000]),
        "disk": dice.maybe(50, |dice| tier(dice, &[50, 4000])),
        "object_store": dice.maybe(30, |_| json!({})),
    })
}

fn event(dice: &mut Dice, plan: Plan, workers: u32) -> Value {
    let worker = dice.range(0, workers - 1);
    let mut event = match dice.range(1, 14) {
        1..=2 => json!({"scale_to": dice.range(1, 4)}),
        3..=5 => json!({"fail_worker": worker}),
        6..=7 => json!({"recover_worker": worker}),
        8 => json!({"slow_worker": {"worker": worker, "factor": dice.pick(&[0.5, 1.0, 3.0])}}),
        9 if plan.closed_loop => json!({"concurrency": dice.range(1, 12)}),
        9 => json!({"speedup": dice.pick(&[0.5, 2.0, 7.0])}),
        10 => {
            json!({"burst": {"requests": 5, "input_tokens": 20, "output_tokens": 12, "over": dice.ms(0, 9)}})
        }
        11 => json!({"router": {"kind": dice.pick(&["kv", "least_loaded"])}}),
        12 if dice.chance(plan.modes) => json!({"engine": {
            "max_num_batched_tokens": dice.pick(&[2, 8192]),
            "enable_mixed_chunk": dice.chance(50),
            "ignore_eos": dice.chance(50),
        }}),
        12 => json!({"engine": {"max_num_seqs": dice.range(1, 6)}}),
        13 => json!({"cancel": format!("r{}", dice.range(0, 10))}),
        _ => json!({"max_queue": dice.range(1, 6), "timeout": dice.ms(20, 300)}),
    };
    event["at"] = json!(dice.ms(0, plan.span + 40));
    event
}
