//! Each built-in scenario teaches its lesson within ten seconds of the dashboard's clock, and
//! stops teaching it when the setting at stake is changed.

use serde_json::Value;

use crate::support::{Sandbox, number, sum};

struct Lesson {
    report: Value,
    requests: Vec<Value>,
    series: Vec<Value>,
}

impl Lesson {
    /// The traffic that arrives in the dashboard's first ten seconds.
    fn of(name: &str, overrides: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("new scenario.yaml --from {name}")).ok();
        let text = sandbox.read("scenario.yaml");
        let speed = text.lines().find_map(|line| line.strip_prefix("  speed: ")).unwrap_or("1");
        let mut command =
            sandbox.command(&format!("run {name} --json --requests r.jsonl --series s.csv"));
        if text.contains("\n    duration: ") {
            let seconds = 10.0 * speed.parse::<f64>().expect("a speed");
            command.args(["--set", &format!("workload.synthetic.duration={seconds}s")]);
        }
        command.args(overrides.iter().flat_map(|assignment| ["--set", assignment]));
        let report = crate::support::Finished::from(command.output().expect("it starts")).json();
        Self { report, requests: sandbox.json_lines("r.jsonl"), series: sandbox.csv_rows("s.csv") }
    }

    fn figure(&self, key: &str) -> f64 {
        number(&self.report, key)
    }

    fn hits(&self) -> f64 {
        self.figure("first_admission_prefix_cache_reused_ratio")
    }

    /// The values of `key` among the completed requests that `keep` keeps.
    fn values(&self, key: &str, keep: impl Fn(&Value) -> bool) -> Vec<f64> {
        let kept = self.requests.iter().filter(|row| row["status"] == "completed" && keep(row));
        let values: Vec<_> = kept.map(|row| number(row, key)).collect();
        assert!(!values.is_empty(), "no request was kept");
        values
    }

    fn mean(&self, key: &str, keep: impl Fn(&Value) -> bool) -> f64 {
        let values = self.values(key, keep);
        values.iter().sum::<f64>() / values.len() as f64
    }

    fn worst(&self, key: &str, keep: impl Fn(&Value) -> bool) -> f64 {
        self.values(key, keep).into_iter().fold(0.0, f64::max)
    }

    /// The highest `key` of the series among the rows that `keep` keeps.
    fn peak(&self, key: &str, keep: impl Fn(&Value) -> bool) -> f64 {
        self.series.iter().filter(|row| keep(row)).map(|row| number(row, key)).fold(0.0, f64::max)
    }
}

fn arrived(from_s: f64, to_s: f64) -> impl Fn(&Value) -> bool + Copy {
    move |row| (from_s * 1e3..to_s * 1e3).contains(&number(row, "arrival_ms"))
}

fn all(_: &Value) -> bool {
    true
}

#[track_caller]
fn assert_times(larger: f64, factor: f64, smaller: f64) {
    assert!(larger > factor * smaller, "{larger} is not over {factor} times {smaller}");
}

#[test]
fn rush_hour_is_lively_at_once_and_recovers() {
    let run = Lesson::of("rush-hour", &[]);
    let at_once = |row: &Value| number(row, "time_ms") <= 6000.0;
    assert!(run.peak("queue", at_once) >= 5.0);
    assert!(run.peak("kv_active_blocks", at_once) >= 0.95 * 3000.0);
    assert!(run.peak("preemptions", at_once) >= 2.0);
    assert_times(
        run.mean("ttft_ms", arrived(4.0, 7.0)),
        5.0,
        run.mean("ttft_ms", arrived(18.0, 20.0)),
    );
    assert_times(
        run.figure("preemptions"),
        10.0,
        Lesson::of("rush-hour", &["cluster.workers=12"]).figure("preemptions"),
    );
}

/// Each engine has its own default block size, so a cache given in blocks must state one.
#[test]
fn another_engine_gets_the_same_cache() {
    let list = Sandbox::new().run("list").ok().stdout;
    for name in list.lines().filter_map(|line| line.split(' ').next()) {
        let run = Lesson::of(name, &["engine.kind=sglang"]);
        let never_fits = |row: &&Value| row["reason"].to_string().contains("never fits");
        assert_eq!(run.requests.iter().find(never_fits), None, "{name}");
    }
}

#[test]
fn tiny_has_a_hit_and_a_preemption() {
    let (run, roomy) = (Lesson::of("tiny", &[]), Lesson::of("tiny", &["engine.num_gpu_blocks=16"]));
    assert_eq!(run.worst("cached_tokens", |row| row["request_id"] == "cy"), 8.0);
    assert!(run.worst("preemptions", |row| row["request_id"] == "cy") >= 1.0);
    assert_eq!(roomy.figure("preemptions"), 0.0);
}

#[test]
fn steady_is_calm_because_of_batching() {
    let (run, narrow) =
        (Lesson::of("steady", &[]), Lesson::of("steady", &["engine.max_num_seqs=4"]));
    assert_eq!(run.figure("preemptions"), 0.0);
    assert!(run.figure("p99_ttft_ms") < 200.0);
    assert_times(narrow.figure("mean_ttft_ms"), 50.0, run.figure("mean_ttft_ms"));
}

#[test]
fn a_burst_is_felt_long_after_it_ends() {
    let (run, large) = (Lesson::of("burst", &[]), Lesson::of("burst", &["cluster.workers=8"]));
    let (before, after) = (arrived(0.0, 4.0), arrived(10.0, 11.0));
    assert_times(run.mean("ttft_ms", after), 10.0, run.mean("ttft_ms", before));
    assert_times(run.mean("ttft_ms", after), 10.0, large.mean("ttft_ms", after));
}

#[test]
fn a_preemption_storm_ends_with_fewer_sequences() {
    let run = Lesson::of("preemption-storm", &[]);
    let capped = Lesson::of("preemption-storm", &["engine.max_num_seqs=16"]);
    assert!(run.figure("preemptions") >= 40.0);
    assert_eq!(capped.figure("preemptions"), 0.0);
    assert_times(run.figure("max_itl_ms"), 5.0, capped.figure("max_itl_ms"));
}

#[test]
fn prefix_caching_cuts_ttft() {
    let run = Lesson::of("prefix-caching", &[]);
    let off = Lesson::of("prefix-caching", &["engine.enable_prefix_caching=false"]);
    assert!(run.hits() > 0.7 && off.hits() == 0.0);
    assert_times(off.figure("median_ttft_ms"), 5.0, run.figure("median_ttft_ms"));
}

#[test]
fn chunked_prefill_unblocks_chat() {
    let (run, never) =
        (Lesson::of("chunked-prefill", &[]), Lesson::of("chunked-prefill", &["events=null"]));
    let chat = |from, to| move |row: &Value| row["class"] == "chat" && arrived(from, to)(row);
    let chunked = run.worst("ttft_ms", chat(17.0, 30.0));
    assert_times(run.worst("ttft_ms", chat(0.0, 14.0)), 4.0, chunked);
    assert_times(never.worst("ttft_ms", chat(17.0, 30.0)), 4.0, chunked);
}

#[test]
fn kv_routing_pools_the_caches() {
    let (run, blind) = (Lesson::of("kv-routing", &[]), Lesson::of("kv-routing", &["events=null"]));
    let late = arrived(15.0, 30.0);
    assert_times(run.mean("cached_tokens", late), 1.8, blind.mean("cached_tokens", late));
    assert_times(blind.mean("ttft_ms", late), 2.0, run.mean("ttft_ms", late));
}

#[test]
fn lpm_gets_more_from_the_radix_tree() {
    let few = "workload.synthetic.requests=200";
    let run = Lesson::of("sglang-radix", &[few]);
    let fcfs = Lesson::of("sglang-radix", &[few, "engine.schedule_policy=fcfs"]);
    assert_times(run.hits(), 2.0, fcfs.hits());
    assert_times(run.figure("request_throughput_rps"), 1.5, fcfs.figure("request_throughput_rps"));
}

#[test]
fn each_engine_pays_differently() {
    let run = Lesson::of("mixed-engines", &[]);
    let on = |worker: u32| move |row: &Value| row["worker"].as_f64() == Some(worker.into());
    assert!(run.worst("preemptions", on(0)) >= 1.0);
    assert_eq!(run.worst("preemptions", on(1)), 0.0);
    assert_times(run.mean("ttft_ms", on(1)), 1.5, run.mean("ttft_ms", on(0)));
    assert_times(run.mean("itl_ms", on(0)), 2.0, run.mean("itl_ms", on(2)));
    assert_eq!((run.worst("rank", on(3)), run.worst("preemptions", on(3))), (1.0, 0.0));
    let eager = Lesson::of("mixed-engines", &["cluster.groups.1.engine.kind=vllm"]);
    assert!(eager.worst("preemptions", on(1)) >= 1.0);
}

#[test]
fn a_router_queue_lets_urgent_requests_pass() {
    let run = Lesson::of("router-queue", &[]);
    let eager = Lesson::of("router-queue", &["router.queue_threshold=null"]);
    let urgent = |row: &Value| row["class"] == "interactive";
    assert_times(eager.mean("ttft_ms", urgent), 4.0, run.mean("ttft_ms", urgent));
}

#[test]
fn stale_events_cost_hits() {
    let (run, fresh) =
        (Lesson::of("stale-routing", &[]), Lesson::of("stale-routing", &["events=null"]));
    let late = arrived(15.0, 30.0);
    assert_times(fresh.mean("cached_tokens", late), 2.0, run.mean("cached_tokens", late));
    assert_times(run.mean("ttft_ms", late), 1.5, fresh.mean("ttft_ms", late));
}

#[test]
fn disaggregation_evens_out_the_tokens() {
    let (run, mixed) =
        (Lesson::of("disaggregated", &[]), Lesson::of("disaggregated", &["cluster={workers: 4}"]));
    assert_times(mixed.figure("p99_itl_ms"), 4.0, run.figure("p99_itl_ms"));
    assert!(run.figure("kv_transfers") == run.figure("num_requests"));
}

#[test]
fn tiers_serve_what_the_gpu_evicted() {
    let (run, bare) = (Lesson::of("kv-tiers", &[]), Lesson::of("kv-tiers", &["kv_tiers=null"]));
    assert_times(sum(&run.requests, "onboarded_tokens"), 0.4, run.figure("total_input_tokens"));
    let warm = arrived(15.0, 40.0);
    assert_times(bare.mean("ttft_ms", warm), 2.0, run.mean("ttft_ms", warm));
}

#[test]
fn agents_reuse_their_history() {
    let (run, blind) =
        (Lesson::of("agents", &[]), Lesson::of("agents", &["router.kind=round_robin"]));
    let later = |row: &Value| number(row, "turn_index") > 0.0;
    assert_times(run.mean("cached_tokens", later), 0.8, run.mean("input_length", later));
    assert_times(blind.mean("ttft_ms", later), 2.0, run.mean("ttft_ms", later));
}

#[test]
fn an_autoscaler_lags_by_its_startup_and_saves_gpu_hours() {
    let run = Lesson::of("autoscaling", &[]);
    let instant = Lesson::of("autoscaling", &["cluster.startup=0s"]);
    let peak_sized = Lesson::of("autoscaling", &["cluster={workers: 10}"]);
    assert!(run.peak("worker", all) >= 5.0);
    assert_times(run.figure("p99_ttft_ms"), 2.0, instant.figure("p99_ttft_ms"));
    assert_times(peak_sized.figure("gpu_hours"), 1.1, run.figure("gpu_hours"));
}

#[test]
fn retries_and_shedding_contain_a_failure() {
    let run = Lesson::of("faults", &[]);
    let unbounded = Lesson::of("faults", &["faults.max_queue=null"]);
    let lost = Lesson::of("faults", &["faults.on_worker_failure=fail"]);
    assert!(run.worst("retries", all) >= 1.0 && run.figure("rejected_requests") > 0.0);
    assert!(lost.figure("failed_requests") > run.figure("failed_requests"));
    assert_times(unbounded.figure("p90_ttft_ms"), 3.0, run.figure("p90_ttft_ms"));
}
