//! The report as one flat object, under the peer's key names where it has them.

use serde_json::{Map, Value, json};

use super::{Figures, Report, Stats, Verdict, ratio, total};
use crate::base::time::to_seconds;
use crate::cluster::WorkerStatus;
use crate::event::Role;
use crate::kv::{Medium, TierStatus};

type Object = Map<String, Value>;

fn extend(object: &mut Object, more: Value) {
    if let Value::Object(more) = more {
        object.extend(more);
    }
}

impl Report {
    /// The flat object of `run --json`.
    pub fn to_json(&self) -> Object {
        let (tally, workers) = (&self.tally, &self.workers[..]);
        let mut object = Object::new();
        extend(
            &mut object,
            json!({"num_requests": tally.arrived, "duration_ms": self.duration_ms}),
        );
        object.extend(figures(&self.overall));
        object.extend(stats("itl_ms", &self.itl));
        object.extend(stats("output_token_throughput_per_user", &self.tokens_per_second_per_user));
        let decoded = total(workers, |counters| counters.decode_tokens);
        let engines = json!({
            "preemptions": self.preemptions,
            "recomputed_tokens": self.recomputed_tokens,
            "committed_prefill_tokens": total(workers, |counters| counters.prefill_tokens),
            "processed_tokens": self.overall.input_tokens + self.overall.output_tokens,
            "passes": total(workers, |counters| counters.passes),
            "evicted_blocks": total(workers, |counters| counters.evicted_blocks),
            "mean_accept_length": ratio(decoded, total(workers, |counters| counters.decode_steps)),
        });
        let cluster = json!({
            "max_in_flight": tally.max_in_flight,
            "max_router_queue": tally.max_at_router,
            "retries": tally.retries,
            "worker_failures": tally.worker_failures,
            "kv_transfers": tally.transfers,
            "kv_transfer_bytes": tally.transfer_bytes,
            "max_workers": tally.max_workers,
            "prefill_worker_seconds": self.prefill_pool.worker_seconds,
            "decode_worker_seconds": self.decode_pool.worker_seconds,
            "prefill_gpus_per_worker": self.prefill_pool.gpus_per_worker,
            "decode_gpus_per_worker": self.decode_pool.gpus_per_worker,
            "gpu_hours": self.gpu_hours,
        });
        for part in [engines, cluster, self.findings()] {
            extend(&mut object, part);
        }
        object
    }

    fn findings(&self) -> Value {
        let phases: Object =
            self.phases.iter().map(|(p, ms)| (p.key().into(), json!(ms))).collect();
        let class = |(name, class): &(String, Figures)| {
            Value::Object(
                [("name".into(), json!(name))].into_iter().chain(figures(class)).collect(),
            )
        };
        let prompt_tokens = total(&self.workers, |counters| counters.prompt_tokens);
        json!({
            "slo_met": self.meets_objective(),
            "slo": self.verdicts.iter().map(verdict).collect::<Value>(),
            "bottleneck": self.bottleneck.as_ref().map(|bottleneck| bottleneck.name),
            "bottleneck_setting": self.bottleneck.as_ref().map(|bottleneck| &bottleneck.setting),
            "mean_phase_ms": phases,
            "classes": self.classes.iter().map(class).collect::<Value>(),
            "tiers": self.tiers.iter().map(|status| tier(status, prompt_tokens)).collect::<Value>(),
            "workers": self.workers.iter().map(|w| worker(w, &self.groups)).collect::<Value>(),
        })
    }
}

fn figures(figures: &Figures) -> Object {
    let mut object = Object::new();
    let counts = json!({
        "completed_requests": figures.completed,
        "rejected_requests": figures.rejected,
        "failed_requests": figures.failed,
        "shortened_requests": figures.shortened,
        "total_input_tokens": figures.input_tokens,
        "total_output_tokens": figures.output_tokens,
        "request_throughput_rps": figures.request_throughput,
        "input_throughput_tok_s": figures.input_throughput,
        "output_throughput_tok_s": figures.output_throughput,
        "total_throughput_tok_s": figures.input_throughput + figures.output_throughput,
        "prefix_cache_reused_ratio": figures.reused_ratio,
        "first_admission_prefix_cache_reused_ratio": figures.first_admission_reused_ratio,
        "num_ttft_samples": figures.ttft.count,
        "num_tpot_samples": figures.tpot.count,
        "num_e2e_latency_samples": figures.e2e.count,
    });
    extend(&mut object, counts);
    if let Some(goodput) = figures.goodput {
        let goodput = json!({
            "goodput_completed_requests": goodput.requests,
            "goodput_request_throughput_rps": goodput.request_throughput,
            "goodput_output_throughput_tok_s": goodput.output_throughput,
        });
        extend(&mut object, goodput);
    }
    object.extend(stats("ttft_ms", &figures.ttft));
    object.extend(stats("ttst_ms", &figures.ttst));
    object.extend(stats("tpot_ms", &figures.tpot));
    object.extend(stats("max_gap_ms", &figures.max_gap));
    object.extend(stats("e2e_latency_ms", &figures.e2e));
    object
}

fn stats(name: &str, stats: &Stats) -> [(String, Value); 9] {
    let Stats { mean, min, max, median, p75, p90, p95, p99, std, .. } = *stats;
    let named = [
        ("mean", mean),
        ("min", min),
        ("max", max),
        ("median", median),
        ("p75", p75),
        ("p90", p90),
        ("p95", p95),
        ("p99", p99),
        ("std", std),
    ];
    named.map(|(stat, value)| (format!("{stat}_{name}"), json!(value)))
}

fn verdict(verdict: &Verdict) -> Value {
    json!({
        "class": verdict.class,
        "metric": verdict.metric.key(),
        "percentile": verdict.percentile,
        "bound_ms": verdict.bound_ms,
        "measured_ms": verdict.measured_ms,
        "met": verdict.met,
    })
}

fn tier(tier: &TierStatus, prompt_tokens: u64) -> Value {
    json!({
        "tier": match tier.medium {
            Medium::Gpu => "gpu",
            Medium::Host => "host",
            Medium::Disk => "disk",
            Medium::ObjectStore => "object_store",
        },
        "capacity_blocks": tier.bounded.then(|| tier.usage.total()),
        "used_blocks": tier.usage.active + tier.usage.cached,
        "bytes_written": tier.traffic.bytes_written,
        "bytes_read": tier.traffic.bytes_read,
        "hit_tokens": tier.traffic.hit_tokens,
        "hit_ratio": ratio(tier.traffic.hit_tokens, prompt_tokens),
    })
}

fn worker(worker: &WorkerStatus, groups: &[String]) -> Value {
    let counters = &worker.counters;
    json!({
        "worker": worker.id,
        "group": groups[worker.group],
        "role": match worker.role {
            Role::Aggregated => "aggregated",
            Role::Prefill => "prefill",
            Role::Decode => "decode",
        },
        "state": worker.state.key(),
        "routed_requests": counters.routed,
        "completed_requests": counters.completed,
        "output_tokens": counters.output_tokens,
        "passes": counters.passes,
        "busy_ratio": ratio(counters.busy, worker.uptime),
        "prefix_cache_reused_ratio": ratio(counters.cached_tokens, counters.prompt_tokens),
        "preemptions": counters.preemptions,
        "recomputed_tokens": counters.recomputed_tokens,
        "evicted_blocks": counters.evicted_blocks,
        "worker_seconds": to_seconds(worker.uptime),
    })
}
